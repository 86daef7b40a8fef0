"""Trains both models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from firstfault.graph.case import Case, Frame
from firstfault.graph.graph import Graph
from firstfault.graph.learning import ODD
from firstfault.incidents.inquiry import UNCERTAINTY, Inquiry
from firstfault.incidents.tracker import case_of
from firstfault.models import inputs
from firstfault.models.diagmlp import DiagMLP
from firstfault.models.gstgpt import GSTGPT
from firstfault.otlp.columns import SECOND
from firstfault.training.dataset import NORMAL, UNKNOWN, Run

Track = Callable[[Iterable[int], str], Iterable[int]]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WINDOWS_PER_STEP = 8
CASES_PER_STEP = 64


class Example(NamedTuple):
    suspects: inputs.Suspects
    cause: int
    kind: int


def _optimize(model: nn.Module, loss: Callable[[], Tensor], steps: Iterable[int], count: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=count + 1, pct_start=0.1)
    model.to(DEVICE).train()
    for _ in steps:
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    model.cpu().eval()


def _batch(moments: Sequence[tuple[Run, int]]) -> tuple[list[Tensor], Tensor]:
    """Several windows as one graph of unconnected parts, with all the instances' loops first."""
    windows = [inputs.window(run.window(tick)) for run, tick in moments]
    sizes = [len(each.rule) for each in windows]
    shifted = [
        each._replace(source=each.source + offset, target=each.target + offset)
        for each, offset in zip(windows, np.cumsum([0, *sizes]), strict=False)
    ]
    columns = [
        np.concatenate(
            [part[:size] for part, size in zip(parts, sizes, strict=True)]
            + [p[s:] for p, s in zip(parts, sizes, strict=True)]
        )
        for parts in zip(*shifted, strict=True)
    ]
    targets = np.concatenate([run.targets(run.graphs[tick]) for run, tick in moments])
    return [torch.from_numpy(column).to(DEVICE) for column in columns], torch.from_numpy(targets).to(DEVICE)


def train_gstgpt(model: GSTGPT, runs: Sequence[Run], steps: int, rng: Generator, track: Track) -> None:
    """Pre-trains on forecasting healthy graphs, then fits the anomaly head and the rest together."""
    healthy, tempting, faulty = [], [], []
    for run in runs:
        for tick, graph in enumerate(run.graphs):
            if (run.targets(graph) != NORMAL).any():
                faulty.append((run, tick))
            else:
                healthy.append((run, tick))
                if inputs.alarm(graph).max() > ODD:
                    tempting.append((run, tick))

    def draw(*pools: list[tuple[Run, int]]) -> list[tuple[Run, int]]:
        chosen = [pools[place % len(pools)] or healthy for place in range(WINDOWS_PER_STEP)]
        return [pool[rng.integers(len(pool))] for pool in chosen]

    def forecasting() -> Tensor:
        error: Tensor = model(*_batch(draw(healthy))[0])[1]
        return error.mean()

    def detecting() -> Tensor:
        # Healthy ticks that look like faults are rare, and get a quarter of each batch: a false alarm costs the most.
        window, targets = _batch(draw(faulty, tempting, faulty, healthy))
        logit, error = model(*window)
        weight = (targets != UNKNOWN).float()
        missed = F.binary_cross_entropy_with_logits(logit[:, -1], targets.clamp(min=0).float(), weight, reduction="sum")
        loss: Tensor = missed / WINDOWS_PER_STEP + (error * (targets == NORMAL)[:, None, None]).mean()
        return loss

    _optimize(model, forecasting, track(range(steps // 3), "Pre-training GSTGPT"), steps // 3, 5e-3)
    _optimize(model, detecting, track(range(steps), "Fine-tuning GSTGPT"), steps, 3e-3)


def _cases(frames: list[Frame], start: int, end: int, rng: Generator) -> Iterator[Case | None]:
    """One fault as `diagnose` meets it, with a rough time, and as an open incident does, at different ages."""
    for _ in range(3):
        inquiry = Inquiry(start + int(rng.uniform(-0.7, 1) * UNCERTAINTY))
        inquiry.frames = [frame for frame in frames if inquiry.wants(frame.graph.end)]
        yield inquiry.case()
        detected = start + int(rng.uniform(15, 60) * SECOND)
        until = rng.uniform(detected, end)
        so_far = [frame for frame in frames if frame.graph.end <= until]
        yield case_of(so_far, detected) if so_far and so_far[-1].graph.end >= detected else None


def examples(run: Run, anomaly: Callable[[Sequence[Graph]], np.ndarray], rng: Generator) -> Iterator[Example]:
    """The cases of a run in which the cause shows at all."""
    for label in run.labels:
        frames = []
        for tick, graph in enumerate(run.graphs):
            if label.start - 3 * UNCERTAINTY < graph.end <= label.start + 3 * UNCERTAINTY:
                # GSTGPT is the slow part, and has nothing to say about a graph without evidence.
                calm = inputs.alarm(graph).max() < 2
                frames.append(Frame(graph, np.zeros(len(graph.instances)) if calm else anomaly(run.window(tick))))
        for case in filter(None, _cases(frames, label.start, label.end, rng)):
            names = [instance.name for instance in case.graph.instances]
            suspects = inputs.suspects(case)
            if label.instance in names and suspects.rule[0, names.index(label.instance)] > ODD - 0.5:
                yield Example(suspects, names.index(label.instance), inputs.KINDS.index(label.kind))


def train_diagmlp(model: DiagMLP, cases: Sequence[Example], steps: int, rng: Generator, track: Track) -> None:
    def loss() -> Tensor:
        batch = [cases[place] for place in rng.integers(len(cases), size=CASES_PER_STEP)]
        features = pad_sequence([torch.from_numpy(each.suspects.features[0]) for each in batch], batch_first=True)
        rule = pad_sequence([torch.from_numpy(each.suspects.rule[0]) for each in batch], True, padding_value=-1)
        cause, kind = torch.tensor([(each.cause, each.kind) for each in batch], device=DEVICE).T
        causes, kinds = model(features.to(DEVICE), rule.to(DEVICE))
        return F.cross_entropy(causes, cause) + F.cross_entropy(kinds[torch.arange(len(batch)), cause], kind)

    _optimize(model, loss, track(range(steps), "Training DiagMLP"), steps, 3e-3)
