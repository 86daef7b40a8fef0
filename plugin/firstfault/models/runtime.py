"""Serves both models with ONNX Runtime."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from firstfault.errors import InputError
from firstfault.graph.case import Case
from firstfault.graph.graph import Graph
from firstfault.models import inputs
from firstfault.otlp.columns import Array

SHIPPED = Path(__file__).parent / "weights"
FORMAT = 1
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
        loaded = onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise InputError(f"cannot load {path}: {error}") from error
    # Without CUDA's libraries a session falls back to the CPU, and says so only here.
    if device == "cuda" and loaded.get_providers()[0] != CUDA:
        raise InputError(
            "device is cuda, but ONNX Runtime cannot use a GPU: it needs onnxruntime-gpu and CUDA's libraries"
        )
    return loaded


def anomaly(gstgpt: Any, graphs: Sequence[Graph]) -> Array:
    if not graphs[-1].instances:
        return np.zeros(0, np.float32)
    (logit,) = gstgpt.run(["logit"], inputs.window(graphs)._asdict())
    result: Array = 1 / (1 + np.exp(-logit[:, -1]))
    return result


class Models:
    def __init__(self, folder: Path | None = None, device: str = "auto") -> None:
        folder = folder or SHIPPED
        try:
            manifest = json.loads((folder / "manifest.json").read_bytes())
            versions = manifest["format"], manifest["schema"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder} is not a model folder: its manifest.json cannot be read ({error})") from error
        if versions != (FORMAT, inputs.SCHEMA):
            raise InputError(
                f"{folder} has format and input schema {versions}; this release reads {FORMAT, inputs.SCHEMA}"
            )
        self._gstgpt, self._diagmlp = session(folder / "gstgpt.onnx", device), session(folder / "diagmlp.onnx", device)
        self.provider: str = self._gstgpt.get_providers()[0]

    def anomaly(self, graphs: Sequence[Graph]) -> Array:
        return anomaly(self._gstgpt, graphs)

    def causes(self, case: Case) -> tuple[Array, Array]:
        cause, kind = self._diagmlp.run(["cause", "kind"], inputs.suspects(case)._asdict())
        return softmax(cause[0]), softmax(kind[0])
