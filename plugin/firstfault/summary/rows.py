"""Collects the rows of a summary from columns."""

import numpy as np

from firstfault.otlp.columns import Array, Coded, distinct, fairly
from firstfault.otlp.instance import Instance
from firstfault.summary.summary import TIME_FLOOR, Channel, Key, Summary, by_id, merge


class Rows:
    def __init__(self, end: int) -> None:
        self.end = end
        self.instances: list[Instance] = []
        self.examples: dict[str, tuple[float, str]] = {}
        self._keys: list[Key] = []
        self._values = [np.zeros((0, 5))]

    def add(
        self,
        channel: Channel,
        where: Array,
        owner: Coded[Instance],
        *parts: Coded[str],
        weight: Array | None = None,
        value: Array | None = None,
    ) -> None:
        """Groups the chosen records by owner, subject and detail. `where` is a mask or a list of rows."""
        codes = [column.codes[where] for column in (owner, *parts)]  # type: ignore[attr-defined]
        if not len(codes[0]):
            return
        first, group = distinct(*codes)
        values = np.zeros((len(first), 5))
        values[:, 0] = np.bincount(group)
        weights = np.ones(len(group)) if weight is None else weight[where]
        terms = [weights]
        if value is not None:
            terms.append(weights * value[where])
            if channel < Channel.LEVEL:
                logs = np.log(value[where] + TIME_FLOOR)
                terms += [weights * logs, weights * logs * logs]
        for column, term in enumerate(terms, 1):
            values[:, column] = np.bincount(group, term)
        owners = [owner.values[code].id for code in codes[0][first].tolist()]
        texts = [[part.values[code] for code in c[first].tolist()] for part, c in zip(parts, codes[1:], strict=True)]
        self._keys += map(Key, owners, [int(channel)] * len(owners), *texts)
        self._values.append(values)

    def put(self, key: Key, count: float) -> None:
        self._keys.append(key)
        self._values.append(np.array([[count, count, 0, 0, 0]]))

    def summary(self, limit: int) -> tuple[Summary, int]:
        """The summary, and how many rows were left out of it to keep it within `limit`."""
        instances, keys, values = by_id(self.instances), self._keys, np.concatenate(self._values)
        if len(keys) > limit:
            rows = _within(keys, instances, limit)
            keys, values = [keys[row] for row in rows.tolist()], values[rows]
        return merge([Summary(self.end, instances, keys, values, self.examples)]), len(self._keys) - len(keys)


def _within(keys: list[Key], instances: dict[str, Instance], limit: int) -> Array:
    """A subject's rows stay or go together, since a share that is left out beside its base would read as zero."""
    index: dict[tuple[str, str], int] = {}
    subject = np.array([index.setdefault((key.instance, key.subject), len(index)) for key in keys])
    owners = Coded(subject, list(index)).map(lambda pair: instances[pair[0]].workload if pair[0] in instances else "")
    order = np.lexsort((subject, np.bincount(subject)[subject]))
    cut = subject[order[~fairly(owners.codes[order], limit)]]
    return np.flatnonzero(~np.isin(subject, cut))


def same(text: str, length: int) -> Coded[str]:
    return Coded(np.zeros(length, np.int32), [text])
