"""Serves both models with ONNX Runtime."""

import os
import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from firstfault.base.columns import Array
from firstfault.errors import InputError
from firstfault.graph.case import Case
from firstfault.graph.graph import Graph
from firstfault.graph.scores import detection_score
from firstfault.models import inputs, manifest
from firstfault.models.kinds import KINDS
from firstfault.models.layout import Layout
from firstfault.models.suspects import NOBODY, RANKING_GAIN, SHORTLIST, Suspects, case_width, suspects

_LEAST_DOUBT = 0.05
"""GSTGPT is never taken to be surer than this that somebody is abnormal."""
_USUAL_INSTANCES = 40
SHIPPED = Path(__file__).parent / "weights"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Judge(Protocol):
    """What the incidents need from a pair of models."""

    def anomaly(self, graphs: Sequence[Graph]) -> Array:
        """The probability that each instance of the last graph is abnormal."""

    def causes(self, case: Case) -> tuple[Array, Array]:
        """Each instance's probability of being the cause, and the probability of each kind if it is."""


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    result: Array = weights / weights.sum(axis=-1, keepdims=True)
    return result


def session(path: Path, device: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import; without it the Linux wheels report usage.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The models are small, and idle pool threads spin.
    options.log_severity_level = 3
    providers: list[Any] = [CPU]
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        providers.insert(0, (CUDA, {"use_tf32": "0"}))
    try:
        # On the CPU, this fused kernel takes three times as long as the two that it replaces.
        loaded = onnxruntime.InferenceSession(path, options, providers, disabled_optimizers=["SkipLayerNormFusion"])
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise InputError(f"cannot load {path}: {error}") from error
    # Without CUDA's libraries a session falls back to the CPU, and says so only here.
    if device == "cuda" and loaded.get_providers()[0] != CUDA:
        raise InputError(
            "device is cuda, but ONNX Runtime cannot use a GPU: it needs onnxruntime-gpu and CUDA's libraries"
        )
    return loaded


def chances(logits: Array, case: Case) -> Array:
    """The causes' probabilities. That none of them is at fault is only as likely as GSTGPT leaves it."""
    return softmax(np.r_[logits, NOBODY + np.log(max(1 - case.anomaly.max(initial=0), _LEAST_DOUBT))])[:-1]


def anomaly(gstgpt: Any, layout: Layout, graphs: Sequence[Graph]) -> Array:
    """Runs GSTGPT around the instances that are not calm, so its cost follows the trouble and not the system's size."""
    probability = np.zeros(len(graphs[-1].instances), np.float32)
    if len(rows := np.flatnonzero(detection_score(graphs[-1].evidence) > inputs.CALM_BELOW)):
        window = inputs.window(graphs, inputs.neighbourhood(graphs[-1], rows), layout)
        (logit,) = gstgpt.run(["logit"], window._asdict())
        probability[rows] = 1 / (1 + np.exp(-logit[: len(rows), -1]))
    return probability


class Models:
    def __init__(self, folder: Path | None = None, device: str = "auto") -> None:
        self.folder = folder or SHIPPED
        self.manifest = manifest.read(self.folder)
        self.layout = self.manifest.columns
        self.name = f"{folder.resolve().name} {self.manifest.id}" if folder else "shipped"
        self._gstgpt, self._diagmlp = self._sessions(device)
        if folder:
            self._try_out()
        # Sending a small input to a GPU can take longer than the CPU takes for all of the work.
        if device == "auto" and self.provider != CPU:
            on_gpu, seconds = (self._gstgpt, self._diagmlp), self._seconds()
            self._gstgpt, self._diagmlp = self._sessions("cpu")
            if seconds < self._seconds():
                self._gstgpt, self._diagmlp = on_gpu

    @property
    def provider(self) -> str:
        return str(self._gstgpt.get_providers()[0])

    def _sessions(self, device: str) -> tuple[Any, Any]:
        return session(self.folder / manifest.GSTGPT, device), session(self.folder / manifest.DIAGMLP, device)

    def _seconds(self) -> float:
        """Of the quickest of a few runs. The first one on a GPU is slow."""
        return min(timeit.repeat(self._try_out, number=1, repeat=5))

    def _try_out(self) -> None:
        """Runs both on an incident of a usual size. A file can load, and yet want other inputs or give nonsense."""
        shape, loops = (_USUAL_INSTANCES, inputs.WINDOW_TICKS), np.arange(_USUAL_INSTANCES)
        metrics, logs, traces = (np.ones((*shape, width), np.float32) for width in inputs.widths(self.layout))
        window = inputs.Window(metrics, logs, traces, np.ones(shape, np.float32), loops, loops)
        widths: list[list[int]] = [[case_width(self.layout)], [], [len(self.layout.faults)]]
        case = Suspects(*(np.ones((1, SHORTLIST, *width), np.float32) for width in widths))
        try:
            outputs = self._gstgpt.run(["logit"], window._asdict())
            outputs += self._diagmlp.run(["cause", "kind"], case._asdict())
        except Exception as error:
            raise InputError(f"the models in {self.folder} do not run: {error}") from error
        if not all(np.isfinite(each).all() for each in outputs):
            raise InputError(f"the models in {self.folder} give outputs that are not numbers")

    def anomaly(self, graphs: Sequence[Graph]) -> Array:
        return anomaly(self._gstgpt, self.layout, graphs)

    def causes(self, case: Case) -> tuple[Array, Array]:
        rows, seen = suspects(case, self.layout)
        cause, kind = self._diagmlp.run(["cause", "kind"], seen.told_apart(self.layout)._asdict())
        # A kind of fault that is newer than the network is left to its sign.
        logits = RANKING_GAIN * np.log1p(seen.signs[0])
        logits[:, [*map(KINDS.index, self.layout.faults)]] = kind[0]
        causes, kinds = np.zeros(len(case.anomaly)), np.zeros((len(case.anomaly), len(KINDS)))
        causes[rows], kinds[rows] = chances(cause[0], case), softmax(logits)
        return causes, kinds
