"""What the recorder needs of a backend."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from firstfault.backends.client import Client
from firstfault.backends.slicing import Period


class Piece(NamedTuple):
    """The part of a recording that becomes one file."""

    period: Period
    whole: Period
    """The period that it was cut from."""
    incomplete: Callable[[str], None]
    """Takes the reason why some of its data is missing."""


class Source(Protocol):
    client: Client
    signal: str
    suffix: str
    """Of its files, before that of the compression."""
    choice: object
    """Plain data that says which part of the server's data is wanted."""

    def look(self, period: Period) -> None:
        """Finds out what the server has, before anything is fetched."""

    def fetch(self, piece: Piece) -> list[Iterator[bytes]]:
        """The content of the piece's file, in parts that ask the server only as they are read."""

    def why_empty(self) -> str: ...
