"""What firstfault says about an incident. These are the objects of `--json` and the API."""

from msgspec import Struct, field

from firstfault.base.text import printable
from firstfault.conventions.instance import titled

WARNING, CRITICAL = "warning", "critical"
_ENDINGS: dict[str | None, str] = {
    "accepted": ", but it has not recovered: it lasted long enough to be learned as usual",
    "lost_sight": ", when firstfault lost sight of it",
}


class Reason(Struct):
    text: str
    since: str
    until: str | None = None
    """The end of the time that its figures cover, if they were counted from spans or logs."""


class Cause(Struct):
    service: str
    instance: str
    score: float
    node: str
    evidence: list[Reason]


class Verdict(Struct):
    id: str
    started_at: str
    detected_at: str
    ended_at: str | None
    kind: str
    summary: str
    causes: list[Cause]
    suspect: str = ""
    impact: list[str] = field(default_factory=list)
    changed: str = ""
    path: list[str] = field(default_factory=list)
    blind: list[str] = field(default_factory=list)
    examples: list[tuple[str, str]] = field(default_factory=list)
    """The trace and span ids of some requests that were hurt."""
    severity: str = WARNING
    outcome: str | None = None
    errors: list[str] = field(default_factory=list)
    recurrences: int = 0
    who: list[str] = field(default_factory=list)
    other_changes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        first = self.causes[0].evidence if self.causes else []
        sections = {
            "IMPACT": self.impact,
            "SUSPECT": [self.suspect],
            "CHANGED": [self.changed],
            "ERROR": self.errors,
            "WHO": self.who,
            "WHY": [f"{reason.since[11:19]} {reason.text}" for reason in first],
            "PATH": [" → ".join(self.path) if len(self.path) > 1 else ""],
            "ALSO": [
                ", ".join(
                    f"{titled(cause.service, cause.instance)} ({cause.score:.0%})"
                    for cause in self.causes[1:]
                    if cause.score >= 0.05
                )
            ],
            "OTHER": self.other_changes,
            "BLIND": self.blind,
            "TRACE": [trace for trace, _ in self.examples[:1]],
            "ENDED": [self.ended_at + _ENDINGS.get(self.outcome, "") if self.ended_at else ""],
        }
        lines = [f"{self.severity.upper():9}{self.summary}"]
        for title, texts in sections.items():
            lines += [f"{'' if number else title:9}{text}" for number, text in enumerate(filter(None, texts))]
        return "\n".join(map(printable, lines))
