"""Collects the rows of a summary from columns."""

from dataclasses import replace

import numpy as np

from firstfault.base.columns import Array, Coded, distinct, fairly, indices, same
from firstfault.conventions.instance import Instance
from firstfault.summary.keys import Key, Keys
from firstfault.summary.summary import TIME_FLOOR, Channel, Summary, by_id


class Rows:
    def __init__(self, end: int) -> None:
        self.end = end
        self.instances: list[Instance] = []
        self.examples: dict[str, tuple[float, str]] = {}
        self._keys, self._values = [Keys.of([])], [np.zeros((0, 5))]

    def add(
        self,
        channel: Channel,
        where: Array,
        owner: Coded[Instance],
        *parts: Coded[str],
        weight: Array | None = None,
        value: Array | None = None,
        samples: Array | None = None,
    ) -> None:
        """Groups the chosen records by owner, subject and detail. `where` is a mask or a list of rows.

        A record is one sample, unless it sums up several.
        """
        if not len(rows := indices(where)):
            return
        first, group = distinct(owner.codes.take(rows), *(part.codes.take(rows) for part in parts))
        values = np.zeros((len(first), 5))
        values[:, 0] = np.bincount(group, None if samples is None else samples.take(rows))
        terms = [weights := np.ones(len(group)) if weight is None else weight.take(rows)]
        if value is not None:
            terms.append(weights * (value := value.take(rows)))
            if channel < Channel.LEVEL:
                logs = np.log(value + TIME_FLOOR)
                terms += [weighted := weights * logs, weighted * logs]
        for column, term in enumerate(terms, 1):
            values[:, column] = np.bincount(group, term)
        rows = rows.take(first)
        ids = Coded(owner.codes.take(rows), [instance.id for instance in owner.values])
        subject, detail, *_ = [*(part.take(rows) for part in parts), same("", len(rows))]
        self._keys.append(Keys(ids, np.full(len(rows), channel, np.int8), subject, detail))
        self._values.append(values)

    def put(self, counts: dict[Key, int]) -> None:
        if counts:
            self._keys.append(Keys.of(list(counts)))
            self._values.append(np.outer(list(counts.values()), [1.0, 1, 0, 0, 0]))

    def summary(self, limit: int) -> tuple[Summary, int]:
        """The summary, and how many rows were left out of it to keep it within `limit`."""
        keys, values = Keys.concatenate(self._keys), np.concatenate(self._values)
        summary = Summary(self.end, by_id(self.instances), keys, values, self.examples)
        if len(keys) > limit:
            summary = summary.take(_within(summary, limit))
            summary = replace(summary, keys=Keys.concatenate([summary.keys]))  # It lets go of the text that was cut.
        return summary.summed(), len(keys) - len(summary.keys)


def _within(summary: Summary, limit: int) -> Array:
    """A subject's rows stay or go together, since a share that is left out beside its base would read as zero."""
    subject = distinct(summary.keys.instance.codes, summary.keys.subject.codes)[1]
    order = np.lexsort((subject, np.bincount(subject)[subject]))
    cut = subject[order[~fairly(summary.workloads().codes[order], limit)]]
    return np.flatnonzero(~np.isin(subject, cut))
