"""What people say about a verdict, and the label that it makes."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from firstfault.base.spelling import hint, spellings
from firstfault.base.text import printable
from firstfault.base.time import format_time, parse_time
from firstfault.errors import InputError
from firstfault.incidents.labels import HEALTHY, Label
from firstfault.incidents.verdict import Verdict
from firstfault.models.kinds import KINDS

Answer = Literal["right", "wrong", "not_an_incident"]


class Remark(Struct, forbid_unknown_fields=True):
    """Feedback as it is sent."""

    answer: Answer
    cause: str = ""
    """An instance or a service. With 'right' it is the suspect that the sender saw, which may have changed since."""
    kind: str = ""


class Feedback(Struct):
    incident: str
    answer: Answer
    service: str
    instance: str
    kind: str
    given_at: str

    def __str__(self) -> str:
        if self.answer == "not_an_incident":
            return "Not an incident"
        kind = f" ({self.kind})" if self.kind else ""
        return printable(f"{self.answer.capitalize()}: it was {self.instance or self.service}{kind}")

    def label(self, verdict: Verdict, now: int) -> Label:
        """An incident that is still open lasts until `now`."""
        start, end = parse_time(verdict.started_at), parse_time(verdict.ended_at) if verdict.ended_at else now
        return Label(start, max(start, end), self.service, self.instance, self.kind)


def _named(cause: str, names: Mapping[str, str]) -> tuple[str, str]:
    if len(found := spellings(cause, known := {*names, *names.values()})) != 1:
        raise InputError(f"there was no instance or service {cause!r} during this incident{hint(cause, known)}")
    return (names[found[0]], found[0]) if found[0] in names else (found[0], "")


def understood(remark: Remark, verdict: Verdict, names: Mapping[str, str], now: int) -> Feedback:
    """`names` gives the service of each instance that there was."""
    cause, kind, first = remark.cause.strip(), remark.kind.strip().lower(), verdict.causes[0]
    if kind and kind not in KINDS:
        raise InputError(f"{remark.kind!r} is not a kind of fault; there are {', '.join(KINDS)}")
    if remark.answer == "not_an_incident":
        if cause or kind:
            raise InputError("what was not an incident has no cause or kind")
        return Feedback(verdict.id, remark.answer, "", "", HEALTHY, format_time(now))
    if remark.answer == "right":
        cause, kind = cause or first.instance, kind or (verdict.kind if verdict.kind in KINDS else "")
    elif not cause:
        raise InputError("say which instance or service it was")
    known = {each.instance: each.service for each in verdict.causes} | dict(names)
    return Feedback(verdict.id, remark.answer, *_named(cause, known), kind, format_time(now))
