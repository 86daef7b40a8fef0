"""Whole traces, through the OTLP query API of Jaeger (/api/v3)."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from firstfault.backends.client import Client, RefusedError
from firstfault.backends.slicing import Period, Slicer, TooMuchError
from firstfault.backends.source import Piece
from firstfault.base.text import some
from firstfault.base.time import MILLISECOND, format_time
from firstfault.errors import InputError
from firstfault.settings import Settings

SEARCH_DEPTH = 500
"""The traces that one search asks for. Jaeger does not say whether it had more, so a full answer is not trusted."""
_SPANS_PER_DEPTH = 3
"""On Cassandra a search also ends once it has met this many of the service's spans for each trace asked for."""
_ITS_OWN = {"jaeger", "jaeger-all-in-one", "jaeger-query"}
"""Jaeger traces the queries that it answers, and those are no part of the user's system."""
_BASE64_ID = re.compile(r'("(?:trace|span|parentSpan)Id": ?")([A-Za-z0-9+/]++=+)')
"""Early releases give these where OTLP has hex."""


class _Pair(Struct):
    key: str = ""
    value: dict[str, Any] = {}


class _Resource(Struct):
    attributes: list[_Pair] = []


class _Scope(Struct, omit_defaults=True):
    spans: list[Raw] = []
    scope: Any = None


class _Group(Struct, rename="camel", omit_defaults=True):
    resource: _Resource = field(default_factory=_Resource)
    scope_spans: list[_Scope] = []
    instrumentation_library_spans: list[_Scope] = []
    """What early releases call the same."""

    @property
    def service(self) -> str:
        names = (pair.value.get("stringValue") for pair in self.resource.attributes if pair.key == "service.name")
        return str(next(names, ""))


class _Traces(Struct, rename="camel"):
    resource_spans: list[_Group] = []


class _Chunk(Struct):
    """Jaeger may stream its answer, and fail in the middle."""

    result: _Traces | None = None
    error: Any = None
    services: list[str] | None = None


class _Head(Struct, rename="camel", gc=False):
    trace_id: str = ""
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0


class _Span(NamedTuple):
    service: str
    start: int
    end: int
    text: Raw
    kept: list[Raw]
    """The list to which it is added if it is to be written."""


class _Answer(NamedTuple):
    services: list[str]
    groups: list[_Group]
    traces: dict[str, list[_Span]]
    errors: list[str]


_CHUNKS, _HEADS = msgspec.json.Decoder(_Chunk), msgspec.json.Decoder(_Head, strict=False)


def _time(nanoseconds: int) -> str:
    return format_time(nanoseconds, "%Y-%m-%dT%H:%M:%S.%fZ")


def _parsed(text: str) -> _Answer:
    """The spans are taken out of their groups, so that only those to be written are put back."""
    answer = _Answer([], [], defaultdict(list), [])
    for chunk in _CHUNKS.decode_lines(_BASE64_ID.sub(lambda found: found[1] + b64decode(found[2]).hex(), text)):
        answer.services.extend(chunk.services or ())
        answer.groups.extend(chunk.result.resource_spans if chunk.result else ())
        answer.errors.extend([str(chunk.error)] if chunk.error else ())
    for group in answer.groups:
        group.scope_spans += group.instrumentation_library_spans
        group.instrumentation_library_spans, service = [], group.service
        for scope in group.scope_spans:
            spans, scope.spans = scope.spans, []
            for span, head in zip(spans, map(_HEADS.decode, spans), strict=True):
                times = head.start_time_unix_nano, head.end_time_unix_nano
                answer.traces[head.trace_id].append(_Span(service, times[0], max(times), span, scope.spans))
    return answer


class Jaeger:
    signal, suffix = "traces", ".jsonl"

    def __init__(self, client: Client, settings: Settings) -> None:
        self.client, self._chosen = client, settings.jaeger_services
        self.choice: object = self._chosen
        self._slicer = Slicer(MILLISECOND, "choose other services with --service, or raise the limit")
        self._services: set[str] = set()

    def _ask(self, path: str, parameters: dict[str, str]) -> _Answer:
        try:
            answer = _parsed(self.client.ask(f"/api/v3/{path}", parameters).decode(errors="replace"))
        except ValueError as error:
            raise InputError(f"{self.client.name} does not answer as Jaeger does: {error}") from None
        if answer.errors:
            raise TooMuchError(f"{self.client.name} broke off its answer: {self.client.quote(answer.errors[0])}")
        return answer

    def look(self, period: Period) -> None:
        known = set(self._ask("services", {}).services)
        if unknown := sorted(set(self._chosen) - known):
            there = self.client.quote(some(sorted(known))) or "none at all"
            raise InputError(f"{self.client.name} has no service called {unknown[0]}; it has {there}")
        self._services = set(self._chosen) or known - _ITS_OWN

    def _search(self, service: str, piece: Piece, period: Period) -> tuple[list[_Group], dict[str, list[_Span]]]:
        query = {
            "query.service_name": service,
            "query.start_time_min": _time(period.start),
            "query.start_time_max": _time(period.end),
            "query.num_traces": str(SEARCH_DEPTH),
            "query.search_depth": str(SEARCH_DEPTH),  # Its later name.
            "query.raw_traces": "true",
        }
        try:
            _, groups, traces, _ = self._ask("traces", query)
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND or "traces found" not in str(error).lower():
                raise
            return [], {}
        spans = (span for trace in traces.values() for span in trace)
        met = sum(span.service == service and period.start <= span.start <= period.end for span in spans)
        if len(traces) >= SEARCH_DEPTH or met >= SEARCH_DEPTH * _SPANS_PER_DEPTH:
            if period.length > MILLISECOND:
                raise TooMuchError
            piece.incomplete(
                f"{self.client.name} cut a search short: more spans of {self.client.quote(service)} began "
                f"within a millisecond of {_time(period.start)} than one search gives"
            )
        return groups, traces

    def _belongs(self, trace: list[_Span], piece: Piece) -> bool:
        """Many searches find the same trace. It is written with the piece in which the first of them could."""
        starts = (span.start for span in trace if span.service in self._services and span.start > piece.whole.start)
        return piece.period.start < min(starts, default=0) <= piece.period.end

    def fetch(self, piece: Piece) -> list[Iterator[bytes]]:
        written: set[str] = set()

        def lines(service: str) -> Iterator[bytes]:
            for groups, traces in self._slicer.answers(service, piece.period, partial(self._search, service, piece)):
                for key in [key for key, trace in traces.items() if key not in written and self._belongs(trace, piece)]:
                    written.add(key)
                    for span in traces[key]:
                        if piece.whole.start < span.end <= piece.whole.end:
                            span.kept.append(span.text)
                if groups := [group for group in groups if any(scope.spans for scope in group.scope_spans)]:
                    yield msgspec.json.encode(_Traces(groups)).replace(b"\n", b" ") + b"\n"

        return list(map(lines, sorted(self._services)))

    def why_empty(self) -> str:
        if not self._services:
            return "it knows of no service, so check the tenant"
        return "check the times, and how long it keeps its data"
