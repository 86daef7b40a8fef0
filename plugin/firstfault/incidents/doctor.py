"""What firstfault can and cannot see, and the fix for each hole."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from firstfault.graph.evidence import Evidence
from firstfault.graph.meaning import meaning
from firstfault.incidents.verdict import printable
from firstfault.otlp.columns import SECOND
from firstfault.otlp.instance import DEPENDENCY, NODE, SERVICE, Instance
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import COUNT, Channel, Summary

_DAY = 86400 * SECOND
_LOG_LINES = (Channel.UNTRACED_LINE, Channel.WARNING_LINE, Channel.ERROR_LINE, Channel.WROTE)
_FIXES = {
    "traces": "instrument them with an OpenTelemetry SDK, and send the traces pipeline to firstfault",
    "logs": "collect their logs with the file_log receiver or an SDK's log bridge",
    "resources": "add the kubelet_stats receiver, scrape cAdvisor, or turn on the SDK's process metrics",
    "traced logs": "put trace and span ids in their log records, to tell skipped lines from less traffic",
    "late": "check its clock, or raise `lateness`",
    "future": "check its clock",
    "undated": "its records have no time, or one before 2000",
    "too_many_series": "drop its high-cardinality labels before firstfault",
}


class Seen(Struct):
    service: str
    instance: str
    role: str
    signals: list[str]


class Edge(Struct):
    caller: str
    callee: str
    calls: int


class Report(Struct):
    spans: int
    logs: int
    points: int
    log_templates: int
    instances: list[Seen]
    edges: list[Edge]
    dropped: dict[str, int]
    advice: list[str]

    def __str__(self) -> str:
        lines = [
            f"Read {self.spans:,} spans, {self.logs:,} logs ({self.log_templates:,} templates) "
            f"and {self.points:,} metric points."
        ]
        lines += [f"Dropped as {reason}: {count:,}" for reason, count in self.dropped.items()]
        sections = {
            "Instances": [
                f"{each.instance} ({each.service}): {', '.join(each.signals) or 'seen from its callers'}"
                for each in self.instances
            ],
            "Calls": [f"{edge.caller} → {edge.callee} ({edge.calls:,})" for edge in self.edges],
            "To see more": self.advice,
        }
        for title, items in sections.items():
            lines += ["", title, *(f"  {item}" for item in items)] if items else []
        return "\n".join(map(printable, lines))


class Doctor:
    def __init__(self) -> None:
        self._instances: dict[str, Instance] = {}
        self._signals: dict[str, set[str]] = defaultdict(set)
        self._edges: Counter[tuple[str, str]] = Counter()
        self._days: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, summary: Summary) -> None:
        for key, instance in summary.instances.items():
            self._instances[key] = self._instances.get(key, instance).merged(instance)
        for (owner, channel, subject, detail), count in zip(
            summary.keys, summary.values[:, COUNT].tolist(), strict=True
        ):
            signals = self._signals[owner]
            if channel >= Channel.LEVEL:
                found = meaning(channel, subject, detail, owner.startswith(NODE))
                signals |= {"metrics", "resources"} if found and found.evidence <= Evidence.MEMORY else {"metrics"}
            elif channel in _LOG_LINES:
                signals |= {"logs", "traced logs"} if channel == Channel.WROTE else {"logs"}
            elif channel < Channel.LINES:
                signals.add("traces")
                if channel in (Channel.TRANSIT, Channel.LINK):
                    self._edges[owner, detail] += int(count)
            self._days[owner][summary.end // _DAY] += int(count)

    def _strays(self) -> list[str]:
        """Sources of the few records that are dated a week or more from all the rest."""
        totals = sum(self._days.values(), Counter[int]())
        usual = [day for day, count in totals.items() if count > 0.02 * totals.total()] or list(totals)
        far = {day for day in totals if min(abs(day - other) for other in usual) > 7}
        return sorted(
            self._instances[key].name for key, days in self._days.items() if far & set(days) and key in self._instances
        )

    def _advice(self, summarizer: Summarizer) -> list[str]:
        sent: dict[str, set[str]] = defaultdict(set)
        for key, instance in self._instances.items():
            if instance.role == SERVICE:
                sent[instance.service] |= self._signals[key]
        advice = []
        for signal, words in {
            "traces": "traces",
            "logs": "logs",
            "resources": "CPU or memory metrics",
            "traced logs": "logs joined to spans",
        }.items():
            needs = {"traces", "logs"} if signal == "traced logs" else set()
            if lacking := sorted(
                service for service, signals in sent.items() if signal not in signals and needs <= signals
            ):
                more = f" and {len(lacking) - 8} more" if len(lacking) > 8 else ""
                advice.append(f"No {words} from {', '.join(lacking[:8])}{more}: {_FIXES[signal]}.")
        for (reason, source), count in summarizer.counts.sources.most_common(20):
            advice.append(f"{source} lost {count:,} records as {reason}: {_FIXES[reason]}.")
        return advice + [
            f"{source} dated some records far from the rest: check its clock." for source in self._strays()
        ]

    def report(self, summarizer: Summarizer, dropped: Mapping[str, int]) -> Report:
        # A peer counts as a dependency until its own spans arrive.
        traced = {each.service for key, each in self._instances.items() if "traces" in self._signals[key]}
        known = {
            key: each for key, each in self._instances.items() if each.role != DEPENDENCY or each.name not in traced
        }
        accepted = summarizer.counts.accepted
        instances = [
            Seen(each.service, each.name, each.role, sorted(self._signals[each.id] & {"traces", "logs", "metrics"}))
            for each in sorted(known.values(), key=lambda each: (each.service, each.name))
        ]
        edges = [
            (known[a].name, known[b].name, calls) for (a, b), calls in self._edges.items() if a in known and b in known
        ]
        return Report(
            spans=accepted["traces"],
            logs=accepted["logs"],
            points=accepted["metrics"],
            log_templates=summarizer.templates.counts.total(),
            instances=instances,
            edges=[Edge(*edge) for edge in sorted(edges)],
            dropped=dict(dropped),
            advice=self._advice(summarizer),
        )
