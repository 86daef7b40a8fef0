"""The samples of the metrics that describe instances, services and incidents. Each sort has a bound."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from firstfault.base.time import SECOND
from firstfault.conventions.instance import SERVICE
from firstfault.graph.scores import KINDS_OF
from firstfault.report.dossier import Chart
from firstfault.serve.status import Open, Status
from firstfault_exporters.notice import inert, inert_lines

MAX_SCORED = 5000
MAX_SERVICES = 1000
MAX_CALLS = 2000
MAX_DESCRIBED = 20
_LONGEST = 300

Sample = tuple[tuple[str, ...], float]


def anomalies(status: Status) -> Iterator[Sample]:
    if status.frame and status.state != "blind":
        graph, anomaly = status.frame
        for row in (-anomaly).argsort()[:MAX_SCORED].tolist():
            if graph.measured[row].any():  # An instance that cannot be seen has no score, rather than a healthy one.
                each = graph.instances[row]
                yield (each.service, each.name, each.id), round(float(anomaly[row]), 4)


def coverage(status: Status) -> Iterator[Sample]:
    if status.frame:
        graph = status.frame.graph
        sizes = Counter(each.service for each in graph.instances if each.role == SERVICE)
        # A missing worker takes a share of every service's spans and logs with it, but the metrics of whole instances.
        reported = 1 - status.workers.get("missing", 0) / max(sum(status.workers.values()), 1)
        for signal, kinds in KINDS_OF.items():
            known = (graph.measured[:, kinds].sum(axis=1) > 0) & (status.state != "blind")
            judged: dict[str, float] = defaultdict(float)
            for each, seen in zip(graph.instances, known, strict=True):
                if seen and each.role == SERVICE:
                    judged[each.service] += status.arrived.get((signal, each.workload), 1)
            for service, size in sizes.most_common(MAX_SERVICES):
                yield (service, signal), judged[service] / size * (1 if signal == "metrics" else reported)


def missing(status: Status) -> Iterable[Sample]:
    found = reversed(status.missing[:MAX_SERVICES])
    return {(inert(each.service), signal): each.since / SECOND for each in found for signal in each.signals}.items()


def calls(status: Status) -> Iterator[Sample]:
    if status.frame and status.state != "blind":
        graph = status.frame.graph
        path = {(caller, callee) for each in status.open for callee, caller in pairwise(each.verdict.path)}
        pairs = {(graph.instances[a].service, graph.instances[b].service) for a, b in graph.calls.tolist()}
        for pair in sorted((each for each in pairs if each[0] != each[1]), key=lambda each: (each not in path, each))[
            :MAX_CALLS
        ]:
            yield pair, float(pair in path)


def suspects(status: Status) -> Iterator[Sample]:
    for each in status.open:
        first = each.verdict.causes[0]
        yield (each.verdict.id, first.service, first.instance, each.verdict.kind), first.score


def _described(status: Status) -> list[Open]:
    return status.open[-MAX_DESCRIBED:]


def causes(status: Status) -> Iterator[Sample]:
    for each in _described(status):
        for cause in each.verdict.causes:
            if cause.score >= 0.05 or cause is each.verdict.causes[0]:
                yield (each.verdict.id, cause.service, cause.instance), cause.score


def facts(status: Status) -> Iterator[Sample]:
    for each in _described(status):
        verdict, first, links = each.quoted, each.quoted.causes[0], each.links
        texts = (inert(text)[:_LONGEST] for text in (verdict.summary, first.instance, first.service))
        yield (verdict.id, *texts, verdict.kind, verdict.severity, links.page, links.trace, links.runbook), 1


def lines(status: Status) -> Iterator[Sample]:
    for each in _described(status):
        for position, line in enumerate(inert_lines(each.quoted)[1:], 1):
            yield (each.verdict.id, f"{position:02}", line[:_LONGEST]), 1


def _charts(status: Status) -> dict[tuple[str, ...], Chart]:
    return {
        (each.verdict.id, chart.lines[0].instance, inert(chart.title)[:_LONGEST], chart.unit): chart
        for each in _described(status)
        for chart in each.charts
    }


def observed(status: Status) -> Iterator[Sample]:
    for labels, chart in _charts(status).items():
        yield labels, next((value for value in reversed(chart.lines[0].values) if value is not None), 0)


def usual(status: Status) -> Iterator[Sample]:
    return ((labels, chart.usual) for labels, chart in _charts(status).items())
