"""Raw samples, through the HTTP API of Prometheus."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from firstfault.backends.client import Client, RefusedError
from firstfault.backends.families import Family, families, matches
from firstfault.backends.samples import Series, to_requests
from firstfault.backends.slicing import Period, Slicer, TooMuchError
from firstfault.backends.source import Piece
from firstfault.backends.targets import TARGET_INFO, UP, Targets
from firstfault.base.known_metric import IGNORED
from firstfault.base.time import MILLISECOND, MINUTE, SECOND
from firstfault.conventions.meaning import shipped
from firstfault.errors import InputError
from firstfault.settings import Settings

_SHORTEST_QUERY = SECOND
_TARGET_MARGIN = 2 * MINUTE
"""A target is looked for this far around its samples. cAdvisor dates its own, and target_info can come seldom."""

T = TypeVar("T")


class _Answer(Struct, Generic[T]):
    data: T | None = None
    status: str = ""
    error: str = ""
    warnings: list[str] = []
    is_partial: bool = field(name="isPartial", default=False)


class _Matrix(Struct):
    result: list[Series] | None = None


class _Metadata(Struct):
    type: str = ""


def _any_of(label: str, values: Iterable[str]) -> str:
    first, *others = values = sorted(values)
    if not others:
        return f"{label}={json.dumps(first, ensure_ascii=False)}"
    pattern = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in values)
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"


def _seconds(time: int) -> str:
    return f"{time / SECOND:.3f}"


class Prometheus:
    signal, suffix = "metrics", ".pb"

    def __init__(self, client: Client, settings: Settings, note: Callable[[str], None]) -> None:
        self.client, self._note = client, note
        self._selector, self._more = settings.prometheus_selector, settings.prometheus_metrics
        self._entries = [*settings.metrics, *shipped()]
        own = (name for entry in settings.metrics if entry.evidence != IGNORED for name in entry.name)
        self._prefixes = [name for name in own if name.endswith("*")]
        self.choice: object = [self._selector, self._more, [entry.name for entry in settings.metrics]]
        self._slicer = Slicer(_SHORTEST_QUERY, "narrow it with --selector, or raise the limit")
        self._names: set[str] = set()
        self._families: list[Family] = []
        self._doubts: list[str] = []
        """Why the list of names may lack some."""

    def _ask(self, path: str, kind: Any, incomplete: Callable[[str], None], **parameters: str) -> Any:
        body = self.client.ask(f"/api/v1/{path}", parameters, post=path == "query")
        try:
            answer = msgspec.json.decode(body.decode(errors="replace"), type=_Answer[kind])
        except msgspec.DecodeError as error:
            raise InputError(f"{self.client.name} does not answer as Prometheus does: {error}") from None
        if answer.status != "success":
            raise InputError(f"{self.client.name} refused a query: {self.client.quote(answer.error or 'no reason')}")
        for warning in answer.warnings or ["not all of its storage answered"] * answer.is_partial:
            incomplete(f"{self.client.name} gave a partial answer: {self.client.quote(warning)}")
        return answer.data

    def _types(self) -> dict[str, str]:
        try:
            metadata = self._ask("metadata", dict[str, list[_Metadata]], lambda _: None, limit_per_metric="1")
        except (RefusedError, TooMuchError):  # Not every server has it, and not every proxy lets it through.
            return {}
        return {name: entries[0].type for name, entries in (metadata or {}).items() if entries}

    def look(self, period: Period) -> None:
        start, end = map(_seconds, period)
        names = self._ask("label/__name__/values", list[str], self._doubts.append, start=start, end=end)
        self._names = set(names or ())
        self._families = families(self._names, self._types(), self._entries, [*self._more, *self._prefixes])
        for pattern in self._more:
            if not any(matches(family, pattern) for family in self._families):
                self._note(f"{self.client.name} has no metric that matches {pattern}.")

    def _samples(self, matchers: str, piece: Piece, period: Period) -> tuple[Period, list[Series]]:
        query = f"{{{matchers}}}[{period.length // MILLISECOND}ms]"
        matrix = self._ask("query", _Matrix, piece.incomplete, query=query, time=_seconds(period.end))
        return period, (matrix and matrix.result) or []

    def _find_targets(self, jobs: set[str], piece: Piece, targets: Targets) -> None:
        """The selector is not used, because target_info often lacks the labels of its series."""
        around = Period(piece.period.start - _TARGET_MARGIN, piece.period.end + _TARGET_MARGIN)
        for name in sorted(self._names & {UP, TARGET_INFO}):
            ask = partial(self._samples, f"{_any_of('__name__', [name])},{_any_of('job', jobs)}", piece)
            for _, answer in self._slicer.answers(name, around, ask):
                for series in answer:
                    targets.add(series.metric, series.values[0][0] if series.values else 0)

    def fetch(self, piece: Piece) -> list[Iterator[bytes]]:
        for doubt in self._doubts:
            piece.incomplete(doubt)
        targets, seen = Targets(label for entry in self._entries for label in entry.labels), set[str]()

        def framed(family: Family) -> Iterator[bytes]:
            matchers = ",".join(filter(None, [_any_of("__name__", family.names), self._selector]))
            ask = partial(self._samples, matchers, piece)
            for period, answer in self._slicer.answers(family.stored, piece.period, ask):
                if jobs := {series.metric["job"] for series in answer if "job" in series.metric} - seen:
                    self._find_targets(jobs, piece, targets)
                    seen.update(jobs)
                try:
                    yield from (len(each).to_bytes(4) + each for each in to_requests(family, answer, period, targets))
                except ValueError:
                    raise InputError(f"{self.client.name} gave a value of {family.stored} that is no number") from None

        return list(map(framed, self._families))

    def why_empty(self) -> str:
        if not self._names:
            return "check the times, the tenant, and how long it keeps its data"
        if not self._families:
            return f"the conventions know none of its {len(self._names):,} metrics, so name some with --metric"
        return f"no series matches {{{self._selector}}} then" if self._selector else "check the times"
