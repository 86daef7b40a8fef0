"""Trains either form of DiagMLP on plain arrays.

Shapes: B cases, N instances, F features, K kinds.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from firstfault.base.columns import Array
from firstfault.errors import InputError
from firstfault.models.diagmlp import Ensemble, FixedForm, SetForm, Size
from firstfault.training.cases import NONE, Cases, checked_cases, checked_features
from firstfault.training.export import export_ensemble
from firstfault.training.optimize import DEVICE, optimize


@dataclass(frozen=True)
class Recipe:
    form: Literal["set", "fixed"] = "set"
    size: Size = field(default_factory=Size)
    members: int = 1
    """Networks that are trained apart, and averaged."""
    steps: int = 300
    batch: int = 32
    rate: float = 0.01
    hide: float = 0.3
    """The share of a case's feature columns that a step sets to zero."""
    shuffle: float = 0.0
    """The share of cases whose instances a step reorders, so that the fixed form learns at each place from all."""

    def __post_init__(self) -> None:
        if self.form not in ("set", "fixed"):
            raise InputError(f"form must be 'set' or 'fixed', not {self.form!r}")
        values = vars(self) | vars(self.size)
        for name in ("members", "steps", "batch", "width", "system", "position"):
            if not isinstance(values[name], int) or values[name] < 1:
                raise InputError(f"{name} must be a whole number above 0, not {values[name]!r}")
        for name in ("hide", "dropout"):
            if not 0 <= values[name] < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {values[name]}")
        if not 0 <= self.shuffle <= 1:
            raise InputError(f"shuffle must be from 0 to 1, not {self.shuffle}")
        if not 0 < self.rate < math.inf:
            raise InputError(f"rate must be above 0, not {self.rate}")


class Diagnosis(NamedTuple):
    """Probabilities. Those of the cause and the kind suppose that the case is abnormal."""

    abnormal: Array  # (B,)
    cause: Array  # (B, N)
    kind: Array  # (B, K)


@dataclass(frozen=True)
class Trained:
    network: Ensemble = field(repr=False)
    instances: int | None
    """None for the set form, which takes any number."""
    features: int

    def predict(self, features: ArrayLike) -> Diagnosis:
        values = checked_features(features)
        _, instances, width = values.shape
        if width != self.features:
            raise InputError(f"the model was trained on {self.features} features for each instance, not {width}")
        if self.instances not in (None, instances):
            raise InputError(f"this fixed form knows {self.instances} instances, not {instances}")
        with torch.no_grad():
            return Diagnosis(*(each.numpy() for each in self.network(values)))

    def export(self, path: str | Path) -> None:
        """Writes one ONNX file, whose input and outputs are those of `predict`."""
        export_ensemble(self.network, self.instances, self.features, Path(path))


def _draw(cases: Cases, recipe: Recipe) -> Cases:
    """One step's cases, augmented. They are drawn on the CPU, so a seed gives the same ones on any device."""
    rows = torch.randint(len(cases.cause), (recipe.batch,))
    features, abnormal, cause, kind = (each[rows] for each in cases)
    count, instances, width = features.shape
    features = features * ((torch.rand(count, 1, width) >= recipe.hide) / (1 - recipe.hide))
    if recipe.shuffle:
        shuffled = torch.rand(count, 1) < recipe.shuffle
        order = torch.where(shuffled, torch.rand(count, instances).argsort(1), torch.arange(instances))  # (B, N)
        features = features[torch.arange(count)[:, None], order]
        cause = torch.where(cause == NONE, NONE, (order == cause[:, None]).int().argmax(1))
    return Cases(*(each.to(DEVICE) for each in (features, abnormal, cause, kind)))


def _member(cases: Cases, recipe: Recipe) -> nn.Module:
    _, instances, width = cases.features.shape
    sizes = width, max(int(cases.kind.max()) + 1, 1), recipe.size
    model = FixedForm(instances, *sizes) if recipe.form == "fixed" else SetForm(*sizes)

    def loss() -> Tensor:
        batch = _draw(cases, recipe)
        abnormal, cause, kind = model(batch.features)
        # Sums, because the mean over a batch that lacks a label altogether is NaN.
        total = F.binary_cross_entropy_with_logits(abnormal, batch.abnormal, reduction="sum")
        for logits, labels in ((cause, batch.cause), (kind, batch.kind)):
            total = total + F.cross_entropy(logits, labels, ignore_index=NONE, reduction="sum")
        return total / recipe.batch

    optimize(model, loss, recipe.steps, recipe.rate)
    if not all(each.isfinite().all() for each in model.parameters()):
        raise InputError("training diverged: scale the features to about 1, or lower the rate")
    return model


def train_diagmlp(
    features: ArrayLike,
    cause: ArrayLike,
    kind: ArrayLike | None = None,
    abnormal: ArrayLike | None = None,
    *,
    recipe: Recipe | None = None,
    seed: int = 0,
) -> Trained:
    """Learns detection, localization and kind together, on a GPU if torch has one.

    `features` is (B, N, F), and each label is (B,). `cause` is an instance's index and `kind` counts from 0; either is
    -1 where there is none or it is unknown. Without `abnormal`, a case that has neither is healthy.
    """
    cases, recipe = checked_cases(features, cause, kind, abnormal), recipe or Recipe()
    with torch.random.fork_rng():  # The caller's own random numbers go on undisturbed.
        torch.manual_seed(seed)
        network = Ensemble(_member(cases, recipe) for _ in range(recipe.members)).eval()
    _, instances, width = cases.features.shape
    return Trained(network, instances if recipe.form == "fixed" else None, width)
