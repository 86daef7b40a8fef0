"""How far each series is from usual, in standard deviations that allow for its sample size."""

from dataclasses import dataclass

import numpy as np

from firstfault.base.columns import Array

NOW, PEAK, SUSTAINED = VIEWS = range(3)
"""Three views of each deviation: the latest, the largest of any window, and what no single tick can explain."""

NOTABLE = 2.0
"""The deviation that can support a verdict, and is worth quoting in one."""
ODD = 3.0
"""The deviation that is worth a second look by itself."""
ALARM = 5.0
"""The weighted deviation at which an instance is as likely abnormal as not."""


@dataclass(frozen=True)
class Deviations:
    """One entry for each series. Means are logarithms for timings, and a metric includes its offset."""

    z: Array
    """(views, series), positive towards trouble."""
    known: Array
    """Whether the series has both recent data and a baseline."""
    sampled: Array
    """Whether it has three earlier samples from one instance."""
    window: Array
    """The length in ticks of the window in which it stands out most."""
    count: Array
    mean: Array
    usual: Array
    thinned: bool
    """Whether the latest spans are so few that a sampler may be choosing among them."""


def bent(z: Array, cap: Array) -> Array:
    """Bends each deviation to stay below its cap. The order is kept, so the larger of two huge ones still wins."""
    result: Array = z / np.sqrt(1 + (z / cap) ** 2)
    return result
