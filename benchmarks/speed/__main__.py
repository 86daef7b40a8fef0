"""Every speed figure, each beside its peer in the same run. It prints the tables of docs/speed.md.

    collector-config/build benchmarks/speed/manifest.yaml
    python benchmarks/speed DATA

DATA holds otlp/ and nezha.tar.zst.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

PARTS = ("added", "spans", "logs", "points", "ways", "models", "window", "scoring", "memory", "commands")
MODULES = {"spans": "ingest", "logs": "ingest", "points": "ingest", "ways": "ingest", "memory": "commands"}
MODULES |= {"window": "scoring"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of so many")
    parser.add_argument("--work", type=Path, default=Path(".cache/accuracy"), help="keeps the imported recordings")
    options = parser.parse_args()
    root = Path(__file__).resolve().parents[2]
    sys.path[:1] = [str(root / "benchmarks"), str(root / "tests")]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for part in options.only:
        print(f"\n{part}\n")
        for number, row in enumerate(getattr(import_module(f"speed.{MODULES.get(part, part)}"), part)(options)):
            if not number:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


main()
