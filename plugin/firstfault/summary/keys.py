"""What the rows of a summary count, one at a time and as columns."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from firstfault.base.columns import Array, Coded, Table, distinct, mixed
from firstfault.conventions.instance import is_node

T = TypeVar("T", bound=Hashable)


class Key(NamedTuple):
    instance: str
    channel: int
    subject: str = ""
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Keys(Table):
    instance: Coded[str]
    channel: Array
    subject: Coded[str]
    detail: Coded[str]

    @staticmethod
    def of(keys: Sequence[Key]) -> "Keys":
        instance, channel, subject, detail = zip(*keys, strict=True) if keys else ((),) * 4
        return Keys(Coded.of(instance), np.array(channel, np.int8), Coded.of(subject), Coded.of(detail))

    def __len__(self) -> int:
        return len(self.channel)

    def __iter__(self) -> Iterator[Key]:
        return map(Key, self.instance.tolist(), self.channel.tolist(), self.subject.tolist(), self.detail.tolist())

    @property
    def channels(self) -> Coded[int]:
        row, group = distinct(self.channel)
        return Coded(group, self.channel[row].tolist())

    def among(self, channels: Iterable[int]) -> Array:
        """Whether each row is of one of some channels."""
        chosen = np.zeros(256, bool)
        chosen[list(channels)] = True
        return chosen.take(self.channel)

    def hashes(self) -> Array:
        """One number for each key, by which it is found. They hold only within one process."""
        return mixed(self.instance.hashes(), self.channel, self.subject.hashes(), self.detail.hashes())

    def kinds(self) -> Coded[tuple[int, str, str]]:
        """Each key less its instance. Siblings share these, so there are far fewer of them than rows."""
        row, group = distinct(self.channel, self.subject.codes, self.detail.codes)
        return Coded(group, [key[1:] for key in self.take(row)])

    def by_kind(self, function: Callable[[Key], T]) -> Coded[T]:
        """Applies a function for which an instance matters only as far as it is a node or not."""
        row, group = distinct(self.instance.test(is_node), self.channel, self.subject.codes, self.detail.codes)
        return Coded.of(map(function, self.take(row))).take(group)

    def unique(self) -> tuple["Keys", Array]:
        """The distinct keys in order, and the place of each row among them."""
        keys = Keys(self.instance.ordered(), self.channel, self.subject.ordered(), self.detail.ordered())
        texts = np.unique(
            keys.subject.codes * np.int64(len(keys.detail.values)) + keys.detail.codes, return_inverse=True
        )
        found, place = np.unique(
            (keys.instance.codes * np.int64(128) + keys.channel) * len(texts[0]) + texts[1], return_inverse=True
        )
        row = np.empty(len(found), np.intp)
        row[place] = np.arange(len(place))
        return keys.take(row), place
