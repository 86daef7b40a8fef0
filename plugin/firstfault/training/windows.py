"""Trains GSTGPT on plain arrays, as its paper does: one system's own metrics, log templates and trace counts.

Shapes: T ticks, N instances, E edges.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from firstfault.base.columns import Array
from firstfault.errors import InputError
from firstfault.models.gstgpt import GSTGPT, SHIPPED, Size
from firstfault.models.inputs import WINDOW_TICKS
from firstfault.training import detector, export
from firstfault.training.runs import ABNORMAL, NORMAL, UNKNOWN


class Series:
    """A system over time. `edges` is (E, 2), caller and callee; the others are (T, N or E, features)."""

    def __init__(self, metrics: ArrayLike, logs: ArrayLike, traces: ArrayLike, edges: ArrayLike) -> None:
        try:
            self.metrics, self.logs, traced = (np.asarray(each, np.float32) for each in (metrics, logs, traces))
            ends = np.asarray(edges, np.int64).reshape(-1, 2)
        except (TypeError, ValueError) as error:
            raise InputError(f"the arrays must hold numbers, and edges must be pairs: {error}") from error
        for name, each in (("metrics", self.metrics), ("logs", self.logs), ("traces", traced)):
            if each.ndim != 3 or not each.shape[2] or not np.isfinite(each).all():
                raise InputError(f"{name} must be finite, and shaped (ticks, rows, features), not {each.shape}")
        self.ticks, self.instances = self.metrics.shape[:2]
        if self.logs.shape[:2] != self.metrics.shape[:2] or traced.shape[:2] != (self.ticks, len(ends)):
            shapes = f"metrics {self.metrics.shape}, logs {self.logs.shape}, traces {traced.shape}, edges {ends.shape}"
            raise InputError(f"the shapes do not agree: {shapes}")
        if self.ticks < WINDOW_TICKS or not self.instances:
            raise InputError(f"a series needs at least {WINDOW_TICKS} ticks and one instance")
        if ((ends < 0) | (ends >= self.instances)).any():
            raise InputError(f"edges must name instances from 0 to {self.instances - 1}")
        self.traces = np.pad(traced, [(0, 0), (self.instances, 0), (0, 0)])  # Each instance's loop comes first.
        self.ends = np.r_[np.arange(self.instances).repeat(2).reshape(-1, 2), ends].T.copy()
        self.widths = tuple(each.shape[2] for each in (self.metrics, self.logs, self.traces))

    def window(self, tick: int) -> detector.PlainWindow:
        """The ten ticks that end with this one."""
        metrics, logs, traces = (
            each[tick + 1 - WINDOW_TICKS : tick + 1].swapaxes(0, 1).copy()
            for each in (self.metrics, self.logs, self.traces)
        )
        return detector.PlainWindow(metrics, logs, traces, *self.ends)


@dataclass(frozen=True)
class Forecaster:
    network: GSTGPT = field(repr=False)

    def predict(self, series: Series) -> tuple[Array, Array]:
        """Each instance's probability of being abnormal, and its forecast error: (T, N), NaN for the first nine."""
        if series.widths != self.network.widths:
            raise InputError(f"the model was trained on {self.network.widths} features, not {series.widths}")
        probability, error = np.full((2, series.ticks, series.instances), np.nan, np.float32)
        with torch.no_grad():
            for tick in range(WINDOW_TICKS - 1, series.ticks):
                logit, errors = self.network(*map(torch.from_numpy, series.window(tick)))
                probability[tick], error[tick] = logit[:, -1].sigmoid(), errors[:, -1].mean(-1)
        return probability, error

    def export(self, path: str | Path) -> None:
        """Writes one ONNX file, whose inputs are the fields of `Series.window`."""
        export.export_gstgpt(self.network, Path(path))


def train_gstgpt(
    series: Series,
    labels: ArrayLike | None = None,
    *,
    size: Size = SHIPPED,
    steps: int = 300,
    batch: int = 8,
    rate: float = 3e-3,
    seed: int = 0,
) -> Forecaster:
    """`labels` is (T, N): 1 abnormal, 0 normal, -1 unknown. Without them, the model only learns to forecast."""
    targets = np.zeros((series.ticks, series.instances), int) if labels is None else np.asarray(labels)
    if targets.shape != (series.ticks, series.instances) or not np.isin(targets, [UNKNOWN, NORMAL, ABNORMAL]).all():
        raise InputError(f"labels must be -1, 0 or 1, and shaped {series.ticks, series.instances}, not {targets.shape}")
    if min(steps, batch) < 1 or not rate > 0:
        raise InputError("steps, batch and rate must be above 0")
    ticks = np.arange(WINDOW_TICKS - 1, series.ticks)
    faulty = ticks[(targets[ticks] == ABNORMAL).any(axis=1)]
    healthy = np.setdiff1d(ticks, faulty)

    def draw(*pools: Array) -> list[detector.Lesson]:
        chosen = [pool[row] for pool in pools if len(pool) for row in torch.randint(len(pool), [batch]).tolist()]
        return [detector.Lesson(series.window(tick), targets[tick].astype(int), 1 / len(chosen)) for tick in chosen]

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = GSTGPT(size, series.widths)
        detector.pretrain(network, lambda: draw(healthy if len(healthy) else ticks), steps, rate)
        if labels is not None:
            detector.fine_tune(network, lambda: draw(healthy, faulty), steps, rate)
    return Forecaster(network)
