"""Trains both served models, one after the other, and writes them as ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from firstfault.models import manifest, runtime
from firstfault.models.served import Detector, Ranker
from firstfault.training import detector, export, ranker
from firstfault.training.optimize import Progress
from firstfault.training.runs import ABNORMAL, NORMAL, Run


@dataclass(frozen=True)
class Plan:
    steps: int
    """Of each model's training with labels. Pre-training takes a fifth as many."""
    rate: float
    seed: int = 0


@dataclass(frozen=True)
class Source:
    """Runs that have an equal share of each batch with those of every other source."""

    runs: Sequence[Run]
    weight: float = 1
    """What its labels count for with GSTGPT. It is 0 where there are none."""
    views: int = 3
    """How many ways each fault is looked at."""


def train_detector(model: Detector, sources: Sequence[Source], plan: Plan, progress: Progress, pretrain: bool) -> None:
    pools = [(detector.Pools(source.runs, model.layout), source.weight) for source in sources]

    def healthy() -> list[detector.Lesson]:
        return [lesson for each, _ in pools for lesson in each.draw(NORMAL)]

    def mixed() -> list[detector.Lesson]:
        # Without labels, "normal" is only the absence of an incident. It is good for forecasting and nothing more.
        return [
            lesson._replace(weight=lesson.weight * weight)
            for each, weight in pools
            for lesson in each.draw(NORMAL, ABNORMAL)
        ]

    torch.manual_seed(plan.seed)
    if pretrain:
        detector.pretrain(model, healthy, plan.steps // 5, plan.rate, progress)
    detector.fine_tune(model, mixed, plan.steps, plan.rate, progress)


def train(
    gstgpt: Detector, diagmlp: Ranker, sources: Sequence[Source], plan: Plan, folder: Path, progress: Progress
) -> None:
    torch.set_num_threads(1)  # Sums then add up in one order, so a rerun gives the same weights.
    train_detector(gstgpt, sources, plan, progress, pretrain=True)
    export.export_gstgpt(gstgpt, folder / manifest.GSTGPT)
    anomaly = partial(runtime.anomaly, runtime.session(folder / manifest.GSTGPT, "auto"), gstgpt.layout)
    rng, cases = np.random.default_rng(plan.seed), []
    for source in (source for source in sources if source.weight):
        runs = progress.track(source.runs, "Gathering cases")
        cases.append(
            [case for run in runs for case in ranker.examples(run, anomaly, diagmlp.layout, rng, source.views)]
        )
    torch.manual_seed(plan.seed)
    ranker.train(diagmlp, list(filter(None, cases)), plan.steps, plan.rate, progress)
    export.export_diagmlp(diagmlp, folder / manifest.DIAGMLP)
