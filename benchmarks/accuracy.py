"""The accuracy table: firstfault on real incidents, beside the plain rule, BARO, and itself with a part taken away.

    python benchmarks/accuracy.py DATA

DATA holds nezha.tar.zst and sockshop.tar.zst, or those data sets unpacked as nezha/ and sockshop/.
"""

import argparse
import tarfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyzstd

import importers
from firstfault.incidents.engine import Engine
from firstfault.incidents.labels import parse_time, read_labels
from firstfault.models.runtime import Models
from firstfault.offline.evaluation import evaluate
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from peers import Baro, Mixed, PlainRule

SYSTEMS = {"2023": "Train Ticket", "2022": "Online Boutique", "sock": "Sock Shop"}
KINDS = {
    "cpu_contention": {"cpu"},
    "cpu_consumed": {"cpu"},
    "cpu-stress": {"cpu"},
    "memory-stress": {"memory"},
    "network_delay": {"network"},
    "return": {"early_return"},
    "exception": {"error"},
}
"""The kind that each published label should get. Sock Shop's delays, which its metrics hardly show, are not scored."""
SIGNALS = ("traces", "logs", "metrics")
DAY = 86400 * 10**9


def recordings(data, work):
    """Imports each recording once, and returns their folders."""
    sources = {}
    for name in ("nezha", "sockshop"):
        sources[name] = data / name if (data / name).is_dir() else work / name
        if not sources[name].is_dir():
            with pyzstd.open(data / f"{name}.tar.zst") as file, tarfile.open(fileobj=file, mode="r|") as archive:
                archive.extractall(work, filter="data")
    days = sorted(path.name for path in (sources["nezha"] / "rca_data").iterdir() if path.is_dir())
    for day in days:
        if not (work / day / "labels.csv").exists():
            importers.nezha(sources["nezha"], day, work / day)
    if not (work / "sock" / "labels.csv").exists():
        importers.sock_shop(sources["sockshop"], work / "sock")
    return [work / name for name in ("sock", *days)]


def tally(result, labels):
    right = [each for each in result.outcomes if each.rank == 1]
    # Only Sock Shop has quiet hours. They end days before its first fault.
    quiet = [each for each in result.false if parse_time(each.detected_at) < labels[0].start - DAY]
    kinds = sum(each.found_kind in KINDS[each.kind] for each in right)
    return Counter(
        faults=result.faults, top1=result.top1, top3=result.top3, named=result.named, kind=kinds, false=len(quiet)
    )


def score(folder):
    """The counts of every variant on one recording, and firstfault's misses."""
    labels = [label for label in read_labels(folder / "labels.csv") if label.kind in KINDS]
    models, rule = Models(), PlainRule()
    judges = {
        "firstfault": models,
        "plain rule": rule,
        "without GSTGPT": Mixed(rule, models),
        "without DiagMLP": Mixed(models, rule),
    }
    summaries = list(playback := Playback([folder], Settings()))
    results = {name: evaluate(summaries, Engine(Settings(), judge), labels) for name, judge in judges.items()}
    present = [signal for signal in SIGNALS if playback.summarizer.counts.accepted[signal]]
    for signal in present if len(present) > 1 else ():
        files = [folder / f"{other}.pb.zst" for other in present if other != signal]
        results[f"without {signal}"] = evaluate(Playback(files, Settings()), Engine(Settings(), models), labels)
    counts = {name: tally(result, labels) for name, result in results.items()}
    ranks = Baro(summaries).ranks(labels)
    counts["BARO"] = Counter(faults=len(labels), top1=ranks.count(1), top3=sum(rank in (1, 2, 3) for rank in ranks))
    return counts, [each for each in results["firstfault"].outcomes if each.rank != 1 or not each.named]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--work", type=Path, default=Path(".cache/accuracy"), help="where the imported recordings are kept"
    )
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    folders, totals, misses = recordings(arguments.data, arguments.work), defaultdict(lambda: defaultdict(Counter)), []
    with ProcessPoolExecutor() as pool:
        for folder, (counts, missed) in zip(folders, pool.map(score, folders), strict=True):
            misses += missed
            for variant, count in counts.items():
                totals[SYSTEMS[folder.name[:4]]][variant].update(count)
    print(
        "| Data | Variant | Top-1 | Top-3 | Right kind | Named unassisted | False in quiet hours |\n" + "|---" * 7 + "|"
    )
    for system, variants in totals.items():
        for variant, count in variants.items():
            detects, classifies = variant != "BARO", variant not in ("BARO", "plain rule", "without DiagMLP")
            cells = [
                count["top1"],
                count["top3"],
                count["kind"] if classifies else "",
                count["named"] if detects else "",
            ]
            cells.append(count["false"] if detects and system == "Sock Shop" else "")
            print(f"| {system} ({count['faults']}) | {variant} | {' | '.join(map(str, cells))} |")
    print("\nMisses")
    for each in misses:
        unassisted = "named" if each.named else "caught, not named" if each.incident else "not caught"
        print(f"{each.start} {each.service} {each.kind}: rank {each.rank}, first {each.first_cause}; {unassisted}")


if __name__ == "__main__":
    main()
