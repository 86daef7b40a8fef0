"""The doctor's report, as data and as text."""

from msgspec import Struct, field

from firstfault.base.text import printable, some
from firstfault.conventions.instance import titled

LISTED, GUESSED, UNKNOWN, IGNORED = "listed", "guessed", "unknown", "ignored"


class Seen(Struct):
    service: str
    instance: str
    role: str
    signals: list[str]


class Edge(Struct):
    caller: str
    callee: str
    calls: int
    caller_service: str = ""
    callee_service: str = ""

    def __str__(self) -> str:
        ends = (self.caller_service, self.caller), (self.callee_service, self.callee)
        return " → ".join(titled(service or name, name) for service, name in ends) + f" ({self.calls:,})"


class Metric(Struct):
    name: str
    known: str
    """Whether a table lists it, its meaning is guessed from its words or is unknown, or it says nothing of health."""
    evidence: list[str]


def _grouped(metrics: list[Metric]) -> list[str]:
    groups: dict[tuple[int, str], list[str]] = {}
    for each in metrics:
        for kind in each.evidence or [""]:
            what = "only supporting" if kind == "other_metric" else kind
            titles = {LISTED: what, GUESSED: f"{what}, by a guess", UNKNOWN: "not understood", IGNORED: "not watched"}
            groups.setdefault(([*titles].index(each.known), titles[each.known]), []).append(each.name)
    return [f"{title}: {some(names)}" for (_, title), names in sorted(groups.items())]


class Advice(Struct):
    text: str
    paste: str = ""
    urgent: bool = False
    """Whether it is about telemetry that is being lost."""

    def lines(self) -> list[str]:
        # What is to be pasted is not indented, since indentation has a meaning in it.
        return [self.text, *(["", *self.paste.split("\n")] if self.paste else [])]


class Report(Struct):
    spans: int
    logs: int
    points: int
    log_templates: int
    instances: list[Seen]
    edges: list[Edge]
    dropped: dict[str, int]
    joined: float | None
    """The share of spans whose parent arrived, of those that name one."""
    lacking: dict[str, list[str]]
    """The services without each of traces, logs, resources and traced logs."""
    skews: dict[str, float]
    """Seconds by which an instance's clock is ahead."""
    advice: list[Advice]
    metrics: list[Metric] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [line for advice in self.advice if advice.urgent for line in (*advice.lines(), "")]
        lines += [
            f"Read {self.spans:,} spans, {self.logs:,} logs ({self.log_templates:,} templates) "
            f"and {self.points:,} metric points."
        ]
        lines += [] if self.joined is None else [f"Spans joined to their parent: {self.joined:.1%}"]
        sections = {
            "Instances": [
                f"{each.instance} ({each.service}): {', '.join(each.signals) or 'seen from its callers'}"
                for each in self.instances
            ],
            "Calls": list(map(str, self.edges)),
            "Metrics": _grouped(self.metrics),
        }
        for title, items in sections.items():
            lines += ["", title, *(f"  {item}" for item in items)] if items else []
        lines += [line for advice in self.advice if not advice.urgent for line in ("", *advice.lines())]
        return "\n".join(map(printable, lines))
