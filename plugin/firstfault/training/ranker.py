"""Trains the DiagMLP that is served: which instance is the cause, if any is, and of what kind."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import NOTABLE
from firstfault.graph.case import Case, Frame
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.scores import METRICS
from firstfault.incidents.engine import REMEMBERED_TICKS
from firstfault.incidents.inquiry import UNCERTAINTY, Inquiry
from firstfault.incidents.labels import Label
from firstfault.incidents.revision import case_of
from firstfault.models.layout import Layout
from firstfault.models.served import Ranker
from firstfault.models.suspects import NOBODY, Suspects, suspects
from firstfault.training.optimize import DEVICE, Progress, optimize
from firstfault.training.runs import Run

CASES_PER_STEP = 64
_NO_KIND = -1
_RESTRAINT = 0.05
"""The price of departing from the ranking score, so that the network does so only where it gains much."""


class Example(NamedTuple):
    suspects: Suspects
    causes: Array
    """Which instances it would be right to name. There may be none."""
    kind: int


def _asked(frames: list[Frame], at: int) -> Case | None:
    inquiry = Inquiry(at)
    inquiry.frames = [frame for frame in frames if inquiry.wants(frame.graph.end)]
    return inquiry.case()


def _cases(frames: list[Frame], label: Label, rng: Generator) -> Iterator[Case | None]:
    """One fault as `diagnose` meets it, with a rough time, and as an open incident does, at some age."""
    yield _asked(frames, label.start + int(rng.uniform(-0.7, 1) * UNCERTAINTY))
    detected = label.start + int(rng.uniform(15, 60) * SECOND)
    until = rng.uniform(detected, np.clip(label.end, detected, label.start + 300 * SECOND))
    so_far = [frame for frame in frames if frame.graph.end <= until][-REMEMBERED_TICKS:]
    yield case_of(so_far, detected) if so_far and so_far[-1].graph.end >= detected else None


def _shaken(case: Case, rng: Generator) -> Case:
    """The case as another system might show it: each kind of evidence louder, fainter or absent, and metrics late."""
    kinds = (len(Evidence), 1)
    evidence = case.graph.evidence * np.exp(rng.normal(0, 0.3, kinds)) * (rng.random(kinds) > 0.1)
    if rng.random() < 0.3:
        evidence[:, METRICS] *= [rng.random(), 1, rng.random() ** 2]
    onsets = case.onsets + rng.exponential(rng.exponential(10), case.onsets.shape)
    anomaly = case.anomaly ** np.exp(rng.normal(0, 1, len(case.anomaly)))
    return replace(case, graph=replace(case.graph, evidence=evidence), onsets=onsets, anomaly=anomaly)


def examples(
    run: Run, anomaly: Callable[[Sequence[Graph]], Array], layout: Layout, rng: Generator, views: int
) -> Iterator[Example]:
    """Each fault of a run seen in several ways, and some times at which nothing was wrong."""
    ends = np.array([graph.end for graph in run.graphs])

    def frames_around(moment: int) -> list[Frame]:
        ticks = np.flatnonzero(np.abs(ends - moment) <= 300 * SECOND).tolist()
        return [Frame(run.graphs[tick], anomaly(run.window(tick))) for tick in ticks]

    for label in run.faults:
        frames, kind = (
            frames_around(label.start),
            layout.faults.index(label.kind) if label.kind in layout.faults else _NO_KIND,
        )
        for case in (case for _ in range(views) for case in _cases(frames, label, rng) if case):
            causes = np.array([label.names(each.service, each.name) for each in case.graph.instances])
            for rows, seen in (suspects(each, layout) for each in (case, _shaken(case, rng), _shaken(case, rng))):
                # A cause that leaves no mark could only be guessed.
                yield Example(seen.told_apart(layout), causes[rows] & (seen.rule[0] > NOTABLE), kind)
    for at in rng.choice(ends, 3 * views).tolist() if len(ends) else ():
        calm = all(abs(at - np.clip(at, label.start, label.end)) > 3 * UNCERTAINTY for label in run.labels)
        if calm and (quiet := _asked(frames_around(at), at)):
            rows, seen = suspects(quiet, layout)
            yield Example(seen.told_apart(layout), np.zeros(len(rows), bool), _NO_KIND)


def train(
    model: Ranker, sources: Sequence[Sequence[Example]], steps: int, rate: float, progress: Progress | None = None
) -> None:
    """Each of the sources has an equal share of every batch."""
    cases = [case for source in sources for case in source]
    chance = torch.tensor([1 / len(source) for source in sources for _ in source])

    def stacked(arrays: Iterable[Array], padding: float = 0) -> Tensor:
        return pad_sequence([torch.from_numpy(each) for each in arrays], True, padding).to(DEVICE)

    columns = (
        stacked(each.suspects.features[0] for each in cases),
        stacked((each.suspects.rule[0] for each in cases), -1),
        stacked(each.suspects.signs[0] for each in cases),
        stacked(each.causes for each in cases),
        torch.tensor([each.kind for each in cases], device=DEVICE),
    )

    def loss() -> Tensor:
        batch = torch.multinomial(chance, CASES_PER_STEP, replacement=True)
        *seen, right, kind = (column[batch] for column in columns)
        causes, kinds, correction = model.each(*seen)
        chances = F.pad(causes, (0, 1), value=NOBODY).log_softmax(-1)  # (members, cases, instances + 1)
        found = chances.where(torch.cat([right, ~right.any(1, keepdim=True)], 1), -1e4).logsumexp(-1)
        wanted = right[..., None] & (kind[:, None, None] == torch.arange(kinds.shape[-1], device=DEVICE))
        named = (kinds.log_softmax(-1) * wanted).sum((-1, -2)) / right.sum(1).clamp(min=1)
        return _RESTRAINT * correction.square().mean() - (found + named).mean()

    optimize(model, loss, steps, rate, stage="Training DiagMLP", progress=progress)
