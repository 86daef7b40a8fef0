"""What people say about a verdict, and the label that it makes."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from firstfault.base.spelling import hint, is_slip, spellings
from firstfault.base.text import printable
from firstfault.base.time import format_time, parse_time
from firstfault.errors import InputError
from firstfault.incidents.labels import HEALTHY, UNSURE, Label
from firstfault.incidents.verdict import Verdict
from firstfault.models.kinds import KINDS

LONGEST_CAUSE = 100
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
    outside: bool = False
    """Whether the cause is nothing that firstfault saw, such as DNS."""

    def __str__(self) -> str:
        if self.answer == "not_an_incident":
            return "Not an incident"
        kind = f" ({self.kind})" if self.kind else ""
        unseen = ", which firstfault does not see" * self.outside
        return printable(f"{self.answer.capitalize()}: it was {self.instance or self.service}{kind}{unseen}")

    def label(self, verdict: Verdict, now: int) -> Label:
        """An incident that is still open lasts until `now`."""
        start, end = parse_time(verdict.started_at), parse_time(verdict.ended_at) if verdict.ended_at else now
        if self.outside:  # Training must learn neither that nothing was wrong, nor that the suspect was to blame.
            return Label(start, max(start, end), "", "", UNSURE)
        return Label(start, max(start, end), self.service, self.instance, self.kind)


class Receipt(Feedback, kw_only=True):
    saved: bool
    """Whether it outlasts a restart."""


def _named(cause: str, names: Mapping[str, str]) -> tuple[str, str]:
    """The service and the instance. A name that is like none of them is taken for something outside."""
    if len(found := spellings(cause, known := {*names, *names.values()})) != 1:
        if found or is_slip(cause, known):
            raise InputError(f"there was no instance or service {cause!r} during this incident{hint(cause, known)}")
        if len(cause) > LONGEST_CAUSE:
            raise InputError(f"the name of a cause may have up to {LONGEST_CAUSE} characters")
        return cause, ""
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
    service, instance = _named(cause, known)
    if (outside := service not in known.values()) and remark.answer == "right":
        raise InputError(f"there was no instance or service {cause!r} during this incident")
    return Feedback(verdict.id, remark.answer, service, instance, kind, format_time(now), outside)
