"""Adapts the models to one system: the work of `firstfault train`."""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import torch

from firstfault.base.time import MINUTE, format_time, parse_time
from firstfault.errors import InputError
from firstfault.graph.builder import graphs_of
from firstfault.incidents.labels import HEALTHY, UNSURE, Label, checked
from firstfault.models import diagmlp, gstgpt, manifest
from firstfault.models.layout import Layout
from firstfault.models.runtime import Models
from firstfault.models.served import Detector, Ranker
from firstfault.settings import Settings
from firstfault.summary.summary import Summary
from firstfault.training import export, pipeline, report, scores, simulated
from firstfault.training.optimize import DEVICE, Progress, on_terminal
from firstfault.training.runs import Run

HELD_OUT = 0.3
GAP = 3 * MINUTE
"""Left out after the cut. No window of evidence is longer, so nothing that is held out sees across it."""
FEWEST_TICKS = 30
REJECTED = "rejected"
SIZES = {"small": (gstgpt.SHIPPED, diagmlp.SHIPPED), "paper": (gstgpt.PAPER, diagmlp.PAPER)}
_OWN, _SIMULATED = "Held out", "Simulated"
_RATE, _VIEWS = 1e-3, 12
_OWN_WEIGHT = 8
"""Where the system's own labels and the simulated ones disagree, its own must win."""
_REHEARSAL_SEED, _CHECK_SEED = 1, 100_000
_SLACK = 0.1
"""The share of the simulated faults that adapting to one system may cost."""


@dataclass(frozen=True)
class Order:
    out: Path
    source: str
    """Where the summaries come from."""
    labels: Sequence[Label]
    complete: bool
    """Whether the labels list every fault. If not, an incident that has none is unknown rather than false."""
    size: str
    steps: int
    systems: int
    seed: int


def split(run: Run, labels: Sequence[Label]) -> tuple[Run, Run]:
    """The earlier part to learn from and the later part to judge by, cut between two labels."""
    cut = run.graphs[int(len(run.graphs) * (1 - HELD_OUT))].end
    if learned := len(labels) - int(len(labels) * HELD_OUT):
        cut = max(label.end for label in labels[:learned]) + MINUTE
    if learned < len(labels):
        cut = max(cut, labels[learned].start - 2 * GAP)
    for label in run.labels:  # One that begins before the gap ends is learned from, whole.
        if label.start <= cut + GAP:
            cut = max(cut, label.end)
    return run.between(-math.inf, cut), run.between(cut + GAP, math.inf)


def _labelled(run: Run, order: Order, current: Models) -> tuple[Run, list[Label]]:
    """The run with all that is known about it, and the user's labels that fall within it."""
    if len(run.graphs) < FEWEST_TICKS:
        raise InputError(f"{order.source} has {len(run.graphs)} ticks with data, and training needs {FEWEST_TICKS}")
    first, last = run.graphs[0].end, run.graphs[-1].end
    seen = {(each.service, each.name) for graph in run.graphs for each in graph.instances}
    labels = [checked(label, seen).label for label in order.labels]
    told = [label for label in labels if label.is_fault or label.kind == HEALTHY]
    given = sorted(label for label in told if first < label.end and label.start < last)
    if order.complete and not given:
        raise InputError(f"no label falls within the data, which runs from {format_time(first)} to {format_time(last)}")
    for label in given:
        if problem := checked(label, seen).problem:
            raise InputError(f"the label at {format_time(label.start)} {problem}")
    known = [label for label in labels if label.kind != HEALTHY]
    for verdict in [] if order.complete else Run(run.graphs, known).evaluate(current).false:
        start, end = parse_time(verdict.started_at), parse_time(verdict.ended_at) if verdict.ended_at else last
        if not any(label.start <= end and start <= label.end for label in given):
            known.append(Label(start - MINUTE, end, "", "", UNSURE))
    return Run(run.graphs, sorted(known)), given


def _worse(results: report.Results) -> list[str]:
    reasons = []
    for data, by_models in results.items():
        (new, _), (old, _) = by_models["new"], by_models["current"]
        slack = math.ceil(_SLACK * new.faults) if data == _SIMULATED else 0
        errors = [each.missed + each.false_incidents for each in (new, old)]
        if errors[0] > errors[1] + slack:
            reasons.append(f"{errors[0]} misses and false incidents against {errors[1]} ({data.lower()})")
        if new.top1 < old.top1 - slack:
            reasons.append(f"Top-1 of {new.top1} against {old.top1} ({data.lower()})")
    return reasons


def _publish(work: Path, out: Path) -> None:
    """The manifest goes last, since it is what tells a running `serve` that the folder is whole."""
    out.mkdir(parents=True, exist_ok=True)
    for name in (manifest.GSTGPT, manifest.DIAGMLP, report.FILE, report.PLOTS, manifest.FILE):
        (work / name).replace(out / name)
    shutil.rmtree(work)


def adapt(
    summaries: Iterable[Summary], settings: Settings, current: Models, order: Order, note: Callable[[str], None]
) -> str:
    """Trains on from the current models, writes a model folder, and returns the report."""
    size = order.size or current.manifest.size
    run, given = _labelled(Run(list(graphs_of(summaries, settings)), []), order, current)
    if outside := sum(label.kind != UNSURE for label in order.labels) - len(given):
        note(f"Labels that lie outside the data, and are not used: {outside}.")
    earlier, later = split(run.lean(), given)
    # Whatever an earlier run of the same order left here is taken up again.
    key = repr((replace(order, out=Path()), current.manifest.id))
    work = order.out / f".training-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    if work.is_dir():
        note("Resuming a run that was cut short.")
    try:
        work.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {order.out}: {error.strerror}") from error

    def simulate(first: int, count: int, purpose: str) -> list[Run]:
        runs = simulated.simulate_all(range(first, first + count), cache=work)
        return list(on_terminal(runs, f"Simulating systems {purpose}", count))

    # Simulated systems stay in every batch, or the models would forget the faults that this one has yet to meet.
    sources = [pipeline.Source(simulate(_REHEARSAL_SEED, order.systems, "to rehearse"))]
    sources.append(pipeline.Source([earlier], weight=_OWN_WEIGHT * bool(given), views=_VIEWS))
    torch.manual_seed(order.seed)
    layout = current.layout if size == current.manifest.size else Layout.latest()
    detector, ranker = Detector(layout, SIZES[size][0]), Ranker(layout, SIZES[size][1])
    if size == current.manifest.size:
        export.load(detector, current.folder / manifest.GSTGPT)
        export.load(ranker, current.folder / manifest.DIAGMLP)
    plan = pipeline.Plan(order.steps, _RATE, order.seed)
    pipeline.train(detector, ranker, sources, plan, work, Progress(on_terminal, work))

    training = {"from": current.manifest.id, "steps": order.steps, "seed": order.seed, "device": DEVICE.type}
    training["data"] = {
        "start": format_time(run.graphs[0].end),
        "held_out_after": format_time(earlier.graphs[-1].end),
        "end": format_time(run.graphs[-1].end),
        "labels": len(given),
        "simulated_systems": order.systems,
    }
    manifest.write(work, size, layout, training)
    judges = {"current": current, "new": Models(work, settings.device)}
    held_out = {_OWN: [later]} if later.graphs else {}
    held_out[_SIMULATED] = simulate(_CHECK_SEED, max(order.systems // 3, 2), "to check on")
    results = {
        data: {name: scores.score(runs, each) for name, each in judges.items()} for data, runs in held_out.items()
    }
    figures = {data: {name: each for name, (each, _) in by_models.items()} for data, by_models in results.items()}
    worse = _worse(results)
    manifest.write(
        work, size, layout, training, manifest.Comparison(current.manifest.id, worse, msgspec.to_builtins(figures))
    )

    out = order.out / REJECTED if worse and (order.out / manifest.FILE).exists() else order.out
    cut = format_time(earlier.graphs[-1].end)
    notes = [f"Trained on the data up to {cut}, with {len(earlier.faults)} labelled faults. The rest is held out."]
    notes.append(
        f"The new models are worse, so `serve` will not swap to them: {'; '.join(worse)}."
        if worse
        else "The new models are no worse."
    )
    text = report.write(results, notes, work)
    _publish(work, out)
    return f"{text} They are in {out}."
