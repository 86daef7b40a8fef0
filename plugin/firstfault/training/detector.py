"""Trains GSTGPT: first to forecast healthy graphs, then to tell abnormal instances by their forecast errors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from pytorch_optimizer import AdaBelief
from torch import Tensor
from torch.nn import functional as F

from firstfault.base.columns import Array
from firstfault.baseline.deviation import ODD
from firstfault.graph.scores import detection_score
from firstfault.models import inputs
from firstfault.models.gstgpt import GSTGPT
from firstfault.models.layout import Layout
from firstfault.training.optimize import DEVICE, Progress, optimize
from firstfault.training.runs import ABNORMAL, NORMAL, UNKNOWN, Run

WINDOWS_PER_POOL = 4
FALSE_ALARM = 6
"""How many missed ticks one false alarm is worth. Training data is also faulty far more often than real systems are."""
_SHORTEST_PROMPT = 4


class PlainWindow(NamedTuple):
    """The input of the paper's network, which has no score to start from."""

    metrics: Array
    logs: Array
    traces: Array
    source: Array
    target: Array


class Lesson(NamedTuple):
    window: inputs.Window | PlainWindow
    targets: Array
    """(instances,): each one's label in the last tick."""
    weight: float


Draw = Callable[[], list[Lesson]]


class Pools:
    """The labelled moments of some runs. Weak faults, and healthy ticks that look like faults, are rare and teach the
    most, so each has a pool of its own, and weights undo the bias."""

    def __init__(self, runs: Sequence[Run], layout: Layout) -> None:
        self._layout = layout
        self._pools: dict[tuple[int, bool], list[tuple[Run, int, int]]] = defaultdict(list)
        for run in runs:
            for tick, row, target in run.targets():
                if target != UNKNOWN:
                    alarm = detection_score(run.graphs[tick].evidence[row])
                    self._pools[target, bool(alarm > (2 * ODD if target == ABNORMAL else ODD))].append((run, tick, row))

    def draw(self, *wanted: int) -> list[Lesson]:
        lessons, total = [], sum(map(len, self._pools.values()))
        for (target, _), pool in self._pools.items():
            weight = len(pool) / total / WINDOWS_PER_POOL * (FALSE_ALARM if target == NORMAL else 1)
            for place in torch.randint(len(pool), [WINDOWS_PER_POOL * (target in wanted)]).tolist():
                run, tick, row = pool[place]
                rows = inputs.neighbourhood(run.graphs[tick], np.array([row]))
                targets = np.where(rows == row, target, UNKNOWN)
                lessons.append(Lesson(inputs.window(run.window(tick), rows, self._layout), targets, weight))
        return lessons


def _joined(windows: Sequence[inputs.Window | PlainWindow]) -> list[Tensor]:
    """Several windows as one graph of unconnected parts, with all the instances' loops first."""
    sizes = [len(each.metrics) for each in windows]
    shifted = [
        each._replace(source=each.source + offset, target=each.target + offset)
        for each, offset in zip(windows, np.cumsum([0, *sizes]), strict=False)
    ]
    columns = [
        np.concatenate(
            [part[:size] for part, size in zip(parts, sizes, strict=True)]
            + [part[size:] for part, size in zip(parts, sizes, strict=True)]
        )
        for parts in zip(*shifted, strict=True)
    ]
    return [torch.from_numpy(column).to(DEVICE) for column in columns]


def _losses(model: GSTGPT, lessons: list[Lesson], prompt: int = inputs.WINDOW_TICKS) -> tuple[Tensor, Tensor]:
    """The Huber loss of the normal instances' forecasts, and the loss of the labelled ones' anomaly logits."""
    *seen, source, target = _joined([each.window for each in lessons])
    # The prompt is the last few ticks, moved to the front. The causal mask hides what wraps round behind them.
    logit, error = model(*(each.roll(prompt, 1) for each in seen), source, target)
    targets = torch.from_numpy(np.concatenate([each.targets for each in lessons])).to(DEVICE)
    weight = torch.tensor([each.weight for each in lessons for _ in each.targets], device=DEVICE) * (targets != UNKNOWN)
    normal = error[targets == NORMAL, :prompt]
    missed = F.binary_cross_entropy_with_logits(logit[:, prompt - 1], targets.float(), weight, reduction="sum")
    return normal.sum() / max(normal.numel(), 1), missed


def pretrain(model: GSTGPT, draw: Draw, steps: int, rate: float, progress: Progress | None = None) -> None:
    def loss() -> Tensor:
        return _losses(model, draw())[0]

    optimize(model, loss, steps, rate, algorithm=AdaBelief, stage="Pre-training GSTGPT", progress=progress)


def fine_tune(model: GSTGPT, draw: Draw, steps: int, rate: float, progress: Progress | None = None) -> None:
    def loss() -> Tensor:
        # Most prompts are whole windows, since those are what is served.
        prompt = min(int(torch.randint(_SHORTEST_PROMPT, 3 * inputs.WINDOW_TICKS, [])), inputs.WINDOW_TICKS)
        forecast, missed = _losses(model, draw(), prompt)
        return forecast + missed

    optimize(model, loss, steps, rate, algorithm=AdaBelief, stage="Fine-tuning GSTGPT", progress=progress)
