"""How far each series is from usual, in standard deviations that allow for its sample size."""

from dataclasses import dataclass

from firstfault.otlp.columns import Array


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
