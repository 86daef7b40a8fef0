"""Cuts time into queries that are small enough for a server to answer whole."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from firstfault.base.time import MILLISECOND, format_time
from firstfault.errors import InputError

MOST_TIMEOUTS = 3
"""When so many queries in a row have timed out, each half as long as the last, their length is not the trouble."""
_REGROWTH = 1.1
"""Each answer lets the next query be this much longer, so that one burst does not slow all the rest."""

T = TypeVar("T")


class TooMuchError(InputError):
    """The server could not give the whole answer, and may be able to for a shorter time."""


class TooSlowError(TooMuchError):
    """The answer did not come in time."""


class Period(NamedTuple):
    """The time after `start`, up to and including `end`. Both are whole milliseconds."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def __str__(self) -> str:
        return f"from {format_time(self.start)} to {format_time(self.end)}"


class Slicer:
    def __init__(self, shortest: int, remedy: str) -> None:
        """`remedy` is what the user can do when even the `shortest` query is too much."""
        self._shortest, self._remedy = shortest, remedy
        self._steps: dict[str, float] = {}
        """For each subject, the length to try first. A refusal costs the server as much as an answer does."""

    def answers(self, subject: str, period: Period, ask: Callable[[Period], T]) -> Iterator[T]:
        start, timeouts, step = period.start, 0, self._steps.get(subject, period.length)
        while start < period.end:
            length = max(int(step) // MILLISECOND * MILLISECOND, self._shortest)
            part = Period(start, min(start + length, period.end))
            try:
                answer = ask(part)
            except TooMuchError as error:
                timeouts += isinstance(error, TooSlowError)
                if part.length <= self._shortest or timeouts >= MOST_TIMEOUTS:
                    asked = f"{part.length / 1e9:g} s of {subject} at {format_time(start)}"
                    raise InputError(f"{error}. It was asked for only {asked}; {self._remedy}") from None
                self._steps[subject] = step = max(part.length / 2, self._shortest)
                continue
            start, timeouts, step = part.end, 0, min(step * _REGROWTH, max(period.length, step))
            if subject in self._steps:
                self._steps[subject] = step
            yield answer
