"""After a migration, the same log line may belong to another template. That must not look like a fault."""

import numpy as np
from msgspec import Struct

from firstfault.baseline.deviation import Deviations
from firstfault.baseline.history import History
from firstfault.baseline.series import Series
from firstfault.summary.summary import LINE_LEVELS

TICKS_ON_TRUST = 12
"""A line that is frequent enough to raise an incident shows within this many ticks with logs."""


class Renaming(Struct):
    at: int = 0
    """The end of the last tick that had the former templates, or 0."""
    ticks_left: int = 0

    def take_on_trust(self, series: Series, history: History, first_new: int, now: int) -> None:
        """A template that appears soon after may only have another name, so it is not taken to have been absent."""
        if self.ticks_left and now > self.at:
            templates = np.isin(series.channel, list(LINE_LEVELS))
            new = first_new + np.flatnonzero(templates[first_new:])
            history.baseline[:, new] = history.recent[1:, :, new] = 0
            self.ticks_left -= bool((history.seen[templates] == now).any())

    def excuse(self, series: Series, history: History, deviations: Deviations, now: int) -> None:
        """A former template is missed only once it has been seen again."""
        if 0 < self.at < now:
            unseen = np.bincount(series.pool, history.seen > self.at)[series.pool] == 0
            deviations.z[:, unseen & np.isin(series.channel, list(LINE_LEVELS))] = 0
