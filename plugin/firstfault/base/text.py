"""Users' names and lines, made fit to show."""

from collections.abc import Sequence

_MOST_NAMED = 8


def printable(text: str) -> str:
    """Names and log lines come from users, and must not steer a terminal."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
