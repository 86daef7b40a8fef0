"""The accuracy table: firstfault beside the best rule, BARO, and itself with a part taken away.

    python benchmarks/accuracy.py DATA

DATA holds nezha.tar.zst, sockshop.tar.zst and mesh.tar.zst, or those data sets unpacked as folders of the same names.
"""

import argparse
import gc
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import hard_set
import importers
import variants
from firstfault.base.time import parse_time
from firstfault.incidents.labels import read_labels
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import stream
from peers import Baro

PARTS = ("real", "mesh", "hard", "quiet")
HARD = "Hard set"
BINS = (0, 0.5, 0.8, 0.95, 1.01)
SYSTEMS = {"2023": "Train Ticket", "2022": "Online Boutique", "sock": "Sock Shop"}
UNLABELLED = ("Train Ticket", "Online Boutique")
"""These have faults with no label, so their other incidents are not known to be false."""
MESHES = {"bookinfo": "Bookinfo", "changerca": "ChangeRCA"}
KINDS = {
    "cpu_contention": {"cpu"},
    "cpu_consumed": {"cpu"},
    "cpu-stress": {"cpu"},
    "memory-stress": {"memory"},
    "network_delay": {"network"},
    "cpu_load": {"cpu"},
    "mem_load": {"memory"},
    "net_latency": {"network"},
    "return": {"early_return"},
    "exception": {"error"},
}
"""The kind that each published label should get. Sock Shop's delays, which its metrics hardly show, are not scored."""
DAY = 86400 * 10**9


def tally(result, false):
    right = [each for each in result.outcomes if each.rank == 1]
    counts = Counter({name: getattr(result, name) for name in ("faults", "top1", "top3", "caught", "named")})
    counts.update(kind=sum(each.found_kind in KINDS.get(each.kind, {each.kind}) for each in right), false=len(false))
    counts["critical"] = sum(each.severity == "critical" for each in false)
    counts["faults"] += len(result.unscored)  # A variant that has no data for a fault has missed it.
    for each in result.outcomes:
        band = int(np.digitize(each.score, BINS)) - 1
        counts.update({("said", band): 1, ("score", band): each.score, ("right", band): each.rank == 1})
    return counts


def score(summaries, labels, false):
    """The counts of every variant, and firstfault's outcomes. `false` says which other incidents count as false."""
    results = variants.by_judge(summaries, labels) | variants.by_signal(summaries, labels)
    counts = {name: tally(result, list(filter(false, result.false))) for name, result in results.items()}
    ranks = Baro(summaries).ranks(labels)
    counts["BARO"] = Counter(faults=len(labels), top1=ranks.count(1), top3=sum(rank in (1, 2, 3) for rank in ranks))
    return counts, results["firstfault"].outcomes


def real(folder):
    labels = [label for label in read_labels(folder / "labels.csv") if label.kind in KINDS]
    # Only Sock Shop has quiet hours. They end days before its first fault.
    quiet = labels[0].start - DAY
    counts, outcomes = score(list(Playback([folder], Settings())), labels, lambda v: parse_time(v.detected_at) < quiet)
    misses = [
        f"{each.start} {each.service} {each.kind}: rank {each.rank}, first {each.first_cause}, {each.found_kind}; "
        + ("named" if each.named else "caught, not named" if each.incident else "not caught")
        for each in outcomes
        if each.rank != 1 or not each.named or each.found_kind not in KINDS[each.kind]
    ]
    return {SYSTEMS[folder.name[:4]]: counts}, misses


def mesh(folder):
    """These have only metrics, so there is no signal to take away."""
    labels = read_labels(folder.with_suffix(".csv"))
    results = variants.by_judge(list(Playback([folder], Settings())), labels)
    return {MESHES[folder.parent.name]: {name: tally(each, each.false) for name, each in results.items()}}, []


def hard(seed, family, number):
    world = hard_set.faulty_world(seed, family, number)
    counts, _ = score(list(scenarios.summaries(stream(world, 60))), world.labels, lambda _: True)
    return {HARD: counts, f"{HARD}: {family}": {name: counts[name] for name in ("firstfault", "best rule")}}, []


def quiet(seed):
    world, lines = hard_set.quiet_world(seed), []
    for name, result in variants.by_judge(scenarios.summaries(stream(world, 60)), []).items():
        days = Counter(((parse_time(v.detected_at) - world.start * 10**9) // DAY + 1, v.severity) for v in result.false)
        size = sum(world.system.replicas.values())
        lines.append(f"Quiet, {size} pods, {name}: false incidents by day {sorted(days.items())}")
        if name == "firstfault":
            lines += [f"  {each.summary}: {each.causes[0].evidence[0].text}" for each in result.false]
    return {}, lines


def row(data, variant, count):
    detects = variant != "BARO"
    simulated = data.startswith(HARD)
    f1 = 2 * count["caught"] / (count["faults"] + count["caught"] + count["false"])
    cells = [
        f"{data} ({count['faults']})",
        variant,
        f"{count['top1']} ({count['top1'] / count['faults']:.1%})" if simulated else count["top1"],
        count["top3"],
        count["kind"] if detects else "",
        count["caught"] if detects else "",
        count["named"] if detects else "",
        f"{count['false']} ({count['critical']})" if detects and data not in UNLABELLED else "",
        f"{f1:.3f}" if detects and simulated else "",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def report(totals):
    print(
        "| Data | Variant | Top-1 | Top-3 | Right kind | Caught | Named | False (critical) | F1 |\n" + "|---" * 9 + "|"
    )
    for data, counts in totals.items():
        print(*(row(data, variant, count) for variant, count in counts.items()), sep="\n")
    print("\n| Data | First cause's score | Verdicts | Mean score | Right |\n" + "|---" * 5 + "|")
    for title, names in (("Real", SYSTEMS.values()), (HARD, [HARD])):
        count = sum((totals[name]["firstfault"] for name in names if name in totals), Counter())
        for band in (band for band in range(len(BINS) - 1) if count["said", band]):
            said, scores = count["said", band], f"{BINS[band]:.2f} to {min(BINS[band + 1], 1):.2f}"
            mean, right = count["score", band] / said, count["right", band] / said
            print(f"| {title} | {scores} | {said} | {mean:.0%} | {right:.0%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(".cache/accuracy"), help="keeps the imported recordings")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--practice", action="store_true", help="use other simulated systems than the frozen ones")
    arguments = parser.parse_args()
    seed = hard_set.PRACTICE if arguments.practice else hard_set.FROZEN
    jobs = [(quiet, seed + 999)] * ("quiet" in arguments.only)
    if "real" in arguments.only:
        jobs += [(real, folder) for folder in importers.recordings(arguments.data, arguments.work)]
    if "mesh" in arguments.only:
        folders = importers.unpacked("mesh", arguments.data, arguments.work).glob("*/*.csv")
        jobs += [(mesh, labels.with_suffix("")) for labels in sorted(folders)]
    if "hard" in arguments.only:
        jobs += [(hard, *world) for world in hard_set.worlds(seed)]
    totals, notes = defaultdict(lambda: defaultdict(Counter)), []
    # Millions of summary keys stay alive, and the collector would spend a third of the time looking at them.
    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=(200_000, 50, 100)) as pool:
        for future in [pool.submit(*job) for job in jobs]:
            counts, lines = future.result()
            notes += lines
            for data, each in counts.items():
                for variant, count in each.items():
                    totals[data][variant].update(count)
    report(totals)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
