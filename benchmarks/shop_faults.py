"""Records the example shop through a fixed schedule of quiet time and faults, and scores firstfault on the recording.

python benchmarks/shop_faults.py record DIR    about 78 minutes; `plan` prints the schedule
python benchmarks/shop_faults.py score DIR
"""

import argparse
import json
import math
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from examples.shop.pipeline import COLLECTOR
from examples.shop.process import ShopError
from examples.shop.shop import REPLICAS, Shop

from firstfault.settings import Settings

SEED = 1
MINUTE = 60
RESTART_AT = 9 * MINUTE
SURGE_AT, SURGE_LENGTH, SURGE_FACTOR = 17 * MINUTE, 5 * MINUTE, 3
QUIET = 30 * MINUTE
FAULT_LENGTH, GAP = 60, 75

EVERY_SERVICE = list(REPLICAS)
# Each kind runs once at each size, in the units of examples/shop/faults.py.
SIZES = {
    "cpu": (0.5, 0.75, 1.0),
    "memory": (2, 4, 6),
    "network": (0.05, 0.15, 0.3),
    "error": (0.2, 0.5, 1.0),
    "early_return": (0.5, 0.8, 1.0),
    "dependency": (0.05, 0.15, 0.3),
    "crash": (1, 1, 1),
}
TARGETS = {
    "cpu": EVERY_SERVICE,
    "memory": EVERY_SERVICE,
    # The frontend's callers send no telemetry, so no span covers its link.
    "network": [service for service in REPLICAS if service != "frontend"],
    "error": EVERY_SERVICE,
    "early_return": EVERY_SERVICE,
    "dependency": ["postgresql"] * 3,
    "crash": [service for service, count in REPLICAS.items() if count > 1] * 2,
}


@dataclass(frozen=True)
class Planned:
    kind: str
    service: str
    replica: int
    size: float


def plan() -> list[Planned]:
    chance = random.Random(SEED)
    faults = [
        Planned(kind, service, chance.randrange(REPLICAS.get(service, 1)), size)
        for kind, sizes in SIZES.items()
        for service, size in zip(chance.sample(TARGETS[kind], len(sizes)), sizes, strict=True)
    ]
    chance.shuffle(faults)
    while any(first.service == second.service for first, second in pairwise(faults)):
        chance.shuffle(faults)
    return faults


def record(folder: Path, collector: Path) -> None:
    faults = plan()
    with Shop(folder, sidecar=False, collector=collector) as shop:
        began = time.monotonic()

        def at(second: float, what: str) -> None:
            time.sleep(max(0, began + second - time.monotonic()))
            print(datetime.now(UTC).isoformat(timespec="seconds"), what, flush=True)

        at(0, "quiet")
        at(RESTART_AT, "rolling restart of every service")
        shop.restart()
        at(RESTART_AT, "restarted")
        at(SURGE_AT, f"load times {SURGE_FACTOR}")
        shop.set_load(SURGE_FACTOR)
        at(SURGE_AT + SURGE_LENGTH, "usual load")
        shop.set_load(1)
        for index, fault in enumerate(faults):
            start = QUIET + index * (FAULT_LENGTH + GAP)
            instance = fault.service if fault.kind == "dependency" else shop.instances(fault.service)[fault.replica]
            at(start, f"{fault.kind} {instance} {fault.size}")
            shop.inject(fault.kind, instance, fault.size)
            at(start + FAULT_LENGTH, "clear")
            shop.clear()
        at(QUIET + len(faults) * (FAULT_LENGTH + GAP), "done")


def score(folder: Path) -> None:
    program = shutil.which("firstfault", path=Path(sys.executable).parent) or "firstfault"
    command = [program, "evaluate", str(folder), "--labels", str(folder / "labels.csv"), "--json"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    result = json.loads(output.splitlines()[-1])
    for key in ("faults", "named", "false_incidents"):
        print(f"{key}: {result[key]}")
    # Live, firstfault_tick_lag_seconds is under a second more than `lateness`. A fault never named is the slowest.
    waits, lag = [], Settings().lateness + 1
    for each in result["outcomes"]:
        waits.append(each["seconds_to_name"] + lag if each["named"] else math.inf)
        print(f"{each['start']} {each['kind']:13}{each['instance']:12}{waits[-1]:5.1f} s")
    print(f"median seconds to the right name: {statistics.median(waits):.1f}")
    for each in result["false"]:
        print(f"false: {each['detected_at']} {each['summary']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("plan")
    recorder = commands.add_parser("record")
    recorder.add_argument("folder", type=Path)
    recorder.add_argument("--collector", type=Path, default=COLLECTOR)
    commands.add_parser("score").add_argument("folder", type=Path)
    arguments = parser.parse_args()

    if arguments.command == "plan":
        print(*plan(), sep="\n")
    elif arguments.command == "score":
        score(arguments.folder)
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            record(arguments.folder, arguments.collector)
        except ShopError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
