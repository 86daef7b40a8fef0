"""Finds incidents, for the page's history and for the API."""

from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from firstfault.base.time import parse_time
from firstfault.errors import InputError
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.ranking import UNKNOWN
from firstfault.incidents.verdict import CRITICAL, WARNING, Verdict
from firstfault.models.kinds import KINDS
from firstfault.report.dossier import Dossier


class Entry(NamedTuple):
    verdict: Verdict
    muted: str = ""
    feedback: Feedback | None = None
    dossier: Dossier | None = None

    @property
    def correction(self) -> Feedback | None:
        return self.feedback if self.feedback and self.feedback.answer == "wrong" else None

    @property
    def hurt(self) -> str:
        """The service whose requests suffered."""
        return (self.verdict.path or [self.verdict.causes[0].service])[-1]


class Search(Struct, rename={"since": "from", "until": "to"}):
    service: Annotated[str, Meta(description="Part of the name of the cause, or of a service on the path.")] = ""
    severity: Annotated[str, Meta(description="`critical` or `warning`.")] = ""
    kind: Annotated[str, Meta(description="A kind of fault.")] = ""
    since: Annotated[str, Meta(description="Only incidents that were still open at this time.")] = ""
    until: Annotated[str, Meta(description="Only incidents that had begun by this time.")] = ""
    limit: Annotated[int, Meta(ge=1, description="Only so many of the latest.")] = 1000
    before: Annotated[str, Meta(description="Only incidents that were detected before the one with this id.")] = ""

    @staticmethod
    def of(query: Mapping[str, str]) -> "Search":
        try:
            search = msgspec.convert({key: text.strip() for key, text in query.items() if text}, Search, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from None
        for name, known in {"severity": (CRITICAL, WARNING), "kind": (*KINDS, UNKNOWN)}.items():
            setattr(search, name, value := getattr(search, name).lower())
            if value not in ("", *known):
                raise InputError(f"{name} must be one of {', '.join(known)}")
        return search

    def _matches(self, entry: Entry) -> bool:
        verdict, fixed = entry.verdict, entry.correction
        names = [verdict.causes[0].service, verdict.causes[0].instance, *verdict.path, fixed.service if fixed else ""]
        return (
            any(self.service.casefold() in name.casefold() for name in names)
            and self.severity in ("", verdict.severity)
            and self.kind in ("", (fixed and fixed.kind) or verdict.kind)
        )

    def page(self, entries: Iterable[Entry]) -> tuple[list[Entry], bool]:
        """The entries that are asked for, newest first, and whether there are older ones. They come oldest first."""
        found = list(entries)[::-1]
        if self.before:
            if self.before not in (ids := [each.verdict.id for each in found]):
                raise InputError(f"before: there is no incident {self.before!r}")
            found = found[ids.index(self.before) + 1 :]
        if self.since:
            since = parse_time(self.since)
            found = [each for each in found if not each.verdict.ended_at or parse_time(each.verdict.ended_at) >= since]
        if self.until:
            until = parse_time(self.until)
            found = [each for each in found if parse_time(each.verdict.started_at) <= until]
        found = list(filter(self._matches, found))
        return found[: self.limit], len(found) > self.limit
