"""Writes the models as ONNX, and reads their parameters back."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx.numpy_helper import from_array, to_array
from onnxscript import opset20
from torch import nn

from firstfault.models import inputs
from firstfault.models.diagmlp import Ensemble
from firstfault.models.gstgpt import GSTGPT
from firstfault.models.served import Detector, Ranker
from firstfault.models.suspects import case_width

_KEPT = "parameter:"


def _huber(expected: Any, actual: Any, reduction: int = 0, beta: float = 1) -> Any:
    """Without the exporter's Where and Pow, which are slow in ONNX Runtime."""
    assert (reduction, beta) == (0, 1)
    op: Any = opset20
    near = op.Clip(error := op.Sub(expected, actual), -1.0, 1.0)
    return op.Mul(near, op.Sub(error, op.Mul(near, 0.5)))


def _export(
    model: nn.Module, example: dict[str, torch.Tensor], sizes: list[dict[int, Any]], outputs: list[str], path: Path
) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists every optional package that is absent.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "# The axis name")  # Several inputs share each axis, as they should.
        program = torch.onnx.export(
            model.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=tuple(sizes),
            opset_version=20,
            custom_translation_table={torch.ops.aten.smooth_l1_loss.default: _huber},
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter notes the source file and line of every node, which are of no use to anyone else.
    graph = proto.graph
    parts: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in parts:
        del part.metadata_props[:]
    # Folding constants loses their names, so a copy of each parameter is kept for `load`. No node reads it.
    graph.initializer.extend(from_array(each.numpy(), _KEPT + name) for name, each in model.state_dict().items())
    onnx.save(proto, path)


def load(model: nn.Module, path: Path) -> None:
    """Sets a model's parameters to those of an exported one of the same size."""
    kept = {each.name: torch.tensor(to_array(each)) for each in onnx.load(path).graph.initializer}
    model.load_state_dict({name: kept[_KEPT + name] for name in model.state_dict()})


def export_gstgpt(model: GSTGPT, path: Path) -> None:
    ticks, instances, edges = inputs.WINDOW_TICKS, {0: torch.export.Dim("instances")}, {0: torch.export.Dim("edges")}
    rows = [torch.zeros(count, ticks, width) for count, width in zip((3, 3, 5), model.widths, strict=True)]
    values = [*rows, torch.zeros(3, ticks), torch.tensor([0, 1, 2, 0, 1]), torch.tensor([0, 1, 2, 1, 2])]
    example = dict(zip(inputs.Window._fields, values, strict=True))
    if not isinstance(model, Detector):
        del example["rule"]
    sizes = [edges if name in ("traces", "source", "target") else instances for name in example]
    _export(model, example, sizes, ["logit", "error"], path)


def export_diagmlp(model: Ranker, path: Path) -> None:
    example = {"features": torch.zeros(1, 3, case_width(model.layout)), "rule": torch.zeros(1, 3)}
    example["signs"] = torch.zeros(1, 3, len(model.layout.faults))
    _export(model, example, [{1: torch.export.Dim("instances")}] * 3, ["cause", "kind"], path)


def export_ensemble(model: Ensemble, instances: int | None, features: int, path: Path) -> None:
    """The file takes any number of cases, and any number of instances if `instances` is None."""
    sizes = {0: torch.export.Dim("cases")} | ({} if instances else {1: torch.export.Dim("instances")})
    example = {"features": torch.zeros(2, instances or 3, features)}
    _export(model, example, [sizes], ["abnormal", "cause", "kind"], path)
