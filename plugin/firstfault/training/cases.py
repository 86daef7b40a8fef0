"""Checks the arrays that a user trains DiagMLP on.

Shapes: B cases, N instances, F features.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from firstfault.base.columns import Array
from firstfault.errors import InputError

NONE = -1
"""The cause or kind of a case that is healthy, or for which nobody knows it."""


class Cases(NamedTuple):
    features: Tensor  # (B, N, F)
    abnormal: Tensor  # (B,), and so are the rest
    cause: Tensor
    kind: Tensor


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype.name}")
    return array


def checked_features(values: ArrayLike) -> Tensor:
    array = _numbers("features", values)
    if array.ndim != 3 or not array.size:
        raise InputError(f"features must be (cases, instances, features), each at least 1, not {array.shape}")
    with np.errstate(over="ignore"):  # What overflows is reported next.
        array = np.array(array, np.float32, order="C")
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(f"features{bad[0].tolist()} is not a finite float32: fill gaps, and mark them in a column")
    return torch.from_numpy(array)


def _labels(name: str, values: ArrayLike, cases: int, low: int, high: int) -> Tensor:
    array = _numbers(name, values)
    if array.shape != (cases,):
        raise InputError(f"{name} must have one label for each of the {cases} cases, not the shape {array.shape}")
    if len(bad := np.flatnonzero(~np.isin(array, np.arange(low, high + 1)))):
        raise InputError(f"{name}[{bad[0]}] is {array[bad[0]]}, but must be a whole number from {low} to {high}")
    return torch.from_numpy(array.astype(np.int64))


def checked_cases(features: ArrayLike, cause: ArrayLike, kind: ArrayLike | None, abnormal: ArrayLike | None) -> Cases:
    values = checked_features(features)
    count, instances, _ = values.shape
    causes = _labels("cause", cause, count, NONE, instances - 1)
    # The largest kind sizes a layer, so an id or a timestamp in its place must not pass.
    kinds = torch.full_like(causes, NONE) if kind is None else _labels("kind", kind, count, NONE, 999)
    named = (causes != NONE) | (kinds != NONE)
    faulty = named if abnormal is None else _labels("abnormal", abnormal, count, 0, 1).bool()
    if len(bad := (named & ~faulty).nonzero()):
        raise InputError(f"case {int(bad[0])} has a cause or a kind, but is not abnormal: give it {NONE} for both")
    if not faulty.any():
        raise InputError("every case is healthy, so there is nothing to learn")
    return Cases(values, faulty.float(), causes, kinds)
