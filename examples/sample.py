"""The telemetry of docs/tutorial.md: nine minutes of the demo's simulated shop, in which one pod runs out of memory.

python examples/sample.py write FOLDER    writes it as a recording, with its labels
python examples/sample.py send URL        sends it to an OTLP/HTTP port
"""

import argparse
import sys
from pathlib import Path

import requests

from firstfault.base.time import format_time
from firstfault.incidents.labels import COLUMNS
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit
from firstfault.simulation.world import World


def write(world: World, folder: Path) -> None:
    exports = emit(world, period=10)
    folder.mkdir(parents=True)
    for signal in ("traces", "logs", "metrics"):
        messages = [each.data for each in exports if each.signal == signal]
        (folder / f"{signal}.pb").write_bytes(b"".join(len(each).to_bytes(4, "big") + each for each in messages))
    labels = [(format_time(each.start), format_time(each.end), *each[2:]) for each in world.labels]
    (folder / "labels.csv").write_text("".join(",".join(row) + "\n" for row in (COLUMNS, *labels)))
    print(f"Wrote {len(exports)} requests to {folder}.")


def send(world: World, url: str) -> None:
    exports, headers = emit(world, period=10), {"Content-Type": "application/x-protobuf"}
    for each in exports:
        requests.post(f"{url.rstrip('/')}/v1/{each.signal}", each.data, headers=headers, timeout=30).raise_for_status()
    print(f"Sent {len(exports)} requests.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "send"])
    parser.add_argument("target", metavar="FOLDER|URL")
    arguments = parser.parse_args()
    try:
        if arguments.action == "write":
            write(scenarios.demo(), Path(arguments.target))
        else:
            send(scenarios.demo(), arguments.target)
    except OSError as error:
        sys.exit(str(error))
