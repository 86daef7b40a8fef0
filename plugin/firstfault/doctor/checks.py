"""What firstfault can and cannot see, and the fix for each hole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from firstfault.base.columns import zipped
from firstfault.base.quantities import duration, percent
from firstfault.base.text import some
from firstfault.base.time import DAY
from firstfault.baseline.coverage.presence import Missing
from firstfault.conventions.events import SUBJECT
from firstfault.conventions.instance import DEPENDENCY, SERVICE, UNKNOWN_HOST, Instance
from firstfault.doctor import remedies
from firstfault.doctor.advice import Advice, Edge, Report, Seen
from firstfault.doctor.drops import on_drops, on_missing
from firstfault.doctor.metrics import Understanding, on_metrics
from firstfault.doctor.parentage import Tracing
from firstfault.graph.evidence import Evidence
from firstfault.graph.watching import Watching
from firstfault.settings import Settings
from firstfault.summary.buffer import Counts
from firstfault.summary.keys import Key
from firstfault.summary.summary import COUNT, LINE_LEVELS, Channel, Summary
from firstfault.summary.templates import Templates

_INFO_LINES: dict[int, str] = {Channel.WROTE: "traced logs", Channel.UNTRACED_LINE: "untraced logs"}
_WELL_JOINED, _ENOUGH_SPANS = 0.9, 20
_LACKS = {
    "traces": ("traces", "instrument them with an OpenTelemetry SDK", remedies.TRACES),
    "logs": ("logs", "collect their logs with the file_log receiver or an SDK's log bridge", remedies.LOGS),
    "resources": (
        "CPU or memory metrics",
        "add the kubelet_stats receiver, scrape cAdvisor, or turn on the SDK's process metrics",
        remedies.RESOURCES,
    ),
    "traced logs": (
        "logs joined to spans",
        "put trace and span ids in their log records, to tell skipped lines from less traffic",
        remedies.TRACED_LOGS,
    ),
}


def _on_tracing(tracing: Tracing) -> Iterator[Advice]:
    shares = {name: tracing.joined[name] / count for name, count in tracing.sampled.items() if count >= _ENOUGH_SPANS}
    if poor := sorted((share, name) for name, share in shares.items() if share < _WELL_JOINED):
        yield Advice(
            f"Too few spans find their parent in {some([f'{name} ({percent(share)})' for share, name in poor])}: send "
            "their callers' spans to this firstfault too, before any sampling in the Collector, and sample by parent.",
            remedies.PARENTS,
        )
    if skews := dict(sorted(tracing.skews.items(), key=lambda pair: -abs(pair[1]))):
        named = [
            f"{each.title} ({duration(abs(skew))} {'ahead' if skew > 0 else 'behind'})" for each, skew in skews.items()
        ]
        yield Advice(
            f"Clocks are off on {some(named)}: run a time service such as chrony on their hosts.",
            remedies.clocks(dict(list(skews.items())[:8])),
        )


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._watching, self._understanding = Watching(settings.metrics), Understanding(settings.metrics)
        self._instances: dict[str, Instance] = {}
        self._signals: dict[str, set[str]] = defaultdict(set)
        self._edges: Counter[tuple[str, str]] = Counter()
        self._days: dict[str, Counter[int]] = defaultdict(Counter)

    def _shown_by(self, key: Key) -> tuple[str, ...]:
        """What a row shows that its instance sends."""
        if key.subject == SUBJECT:
            return ("events",)
        if key.channel >= Channel.LEVEL:
            kind = self._watching.kind(key)
            return (
                ("metrics", "resources") if kind and kind.evidence in (Evidence.CPU, Evidence.MEMORY) else ("metrics",)
            )
        if key.channel in LINE_LEVELS:
            return "logs", _INFO_LINES.get(key.channel, "logs")
        return ("traces",) if key.channel < Channel.LINES else ()

    def add(self, summary: Summary) -> None:
        for key in summary.mistaken:
            self._instances.pop(key, None)
        for key, instance in summary.instances.items():
            self._instances[key] = self._instances.get(key, instance).merged(instance)
        self._understanding.add(summary)
        keys, counts = summary.keys, summary.values[:, COUNT]
        for owner, signals in zipped(keys.instance, keys.by_kind(self._shown_by)).values:
            self._signals[owner].update(signals)
        rows = np.flatnonzero((keys.channel == Channel.TRANSIT) | (keys.channel == Channel.LINK))
        edges = zipped(keys.instance.take(rows), keys.detail.take(rows))
        self._edges.update(
            dict(zip(edges.values, np.bincount(edges.codes, counts[rows]).astype(int).tolist(), strict=True))
        )
        for owner, count in zip(keys.instance.values, np.bincount(keys.instance.codes, counts).tolist(), strict=False):
            self._days[owner][summary.end // DAY] += int(count)

    def _strays(self) -> list[str]:
        """Sources of the few records that are dated a week or more from all the rest."""
        totals = sum(self._days.values(), Counter[int]())
        usual = [day for day, count in totals.items() if count > 0.02 * totals.total()] or list(totals)
        far = {day for day in totals if min(abs(day - other) for other in usual) > 7}
        return sorted(
            self._instances[key].title for key, days in self._days.items() if far & set(days) and key in self._instances
        )

    def _lacking(self, lost: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
        """A service whose signal is `lost` on the way is instrumented already, and needs other advice."""
        sent: dict[str, set[str]] = defaultdict(set)
        for key, instance in self._instances.items():
            if instance.role == SERVICE:
                sent[instance.service] |= self._signals[key]
        for service, signal in lost:
            if service in sent:
                sent[service].add("resources" if signal == "metrics" else signal)
        lacking = {}
        for signal in _LACKS:
            needs = {"traces", "untraced logs"} if signal == "traced logs" else set()
            lacking[signal] = sorted(
                name for name, signals in sent.items() if signal not in signals and needs <= signals
            )
        return lacking

    def _advice(self, lacking: dict[str, list[str]], tracing: Tracing) -> Iterator[Advice]:
        for signal, services in lacking.items():
            if services:
                words, fix, paste = _LACKS[signal]
                yield Advice(f"No {words} from {some(services)}: {fix}.", paste)
        if pools := sorted({each.service for each in self._instances.values() if each.is_pool}):
            yield Advice(
                f"The instance ids of {some(pools)} change with each request, so each of these services counts as one "
                "instance: give every process on a host the same id.",
                remedies.INSTANCE_ID,
            )
        if UNKNOWN_HOST.id in self._instances:
            yield Advice(
                "Some records name no service, pod or host, so they all count as one node called 'unknown host': add "
                "the name of the host in the Collector that gathers them.",
                remedies.HOST,
            )
        yield from _on_tracing(tracing)
        for source in self._strays():
            yield Advice(f"{source} dated some records far from the rest: check its clock.")

    def report(
        self,
        counts: Counts,
        templates: Templates,
        dropped: Mapping[str, int],
        tracing: Tracing,
        missing: Sequence[Missing] = (),
    ) -> Report:
        # A peer counts as a dependency until its own spans arrive.
        traced = {each.service for key, each in self._instances.items() if "traces" in self._signals[key]}
        known = {
            key: each for key, each in self._instances.items() if each.role != DEPENDENCY or each.name not in traced
        }
        accepted = counts.accepted
        instances = [
            Seen(
                each.service,
                each.name,
                each.role,
                sorted(self._signals[each.id] & {"traces", "logs", "metrics", "events"}),
            )
            for each in sorted(known.values(), key=lambda each: (each.service, each.name))
        ]
        edges = [
            (known[a].name, known[b].name, calls, known[a].service, known[b].service)
            for (a, b), calls in self._edges.items()
            if a in known and b in known
        ]
        sources = counts.sources
        stopped = [(each.service, signal) for each in missing for signal in each.signals]
        lost = [*on_drops(dropped, sources), *on_missing(missing)]
        lacking = self._lacking([*((each.service, each.signal) for each in sources), *stopped])
        metrics = self._understanding.metrics()
        return Report(
            spans=accepted["traces"],
            logs=accepted["logs"],
            points=accepted["metrics"],
            log_templates=templates.counts.total(),
            instances=instances,
            edges=[Edge(*edge) for edge in sorted(edges)],
            dropped=dict(dropped),
            joined=round(tracing.joined.total() / tracing.sampled.total(), 4) if tracing.sampled else None,
            lacking=lacking,
            skews={instance.name: round(skew, 3) for instance, skew in tracing.skews.items()},
            advice=[*lost, *self._advice(lacking, tracing), *on_metrics(metrics)],
            metrics=metrics,
        )
