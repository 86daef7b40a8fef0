"""Who deviated first in an incident, and in what."""

from collections.abc import Sequence

from msgspec.structs import replace

from firstfault.base.time import SECOND, parse_time
from firstfault.baseline.deviation import ODD
from firstfault.conventions.instance import Instance
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence
from firstfault.incidents.recent import Recent
from firstfault.incidents.tally import Tally
from firstfault.incidents.verdict import Cause, Verdict
from firstfault.incidents.wording import describe
from firstfault.report.dossier import Deviation

MAX_ROWS = 10
_SYMPTOMS = (Evidence.LATENCY, Evidence.ERRORS)


def _of_cause(cause: Cause, now: float) -> Deviation:
    """The same sentence and time as the verdict has."""
    first, until = (
        cause.evidence[0],
        max(parse_time(each.until) / SECOND if each.until else now for each in cause.evidence),
    )
    return Deviation(cause.instance, cause.service, parse_time(first.since) / SECOND, until, first.text, [])


def _of_tally(instance: Instance, tally: Tally, now: float) -> Deviation:
    times, text = (tally.since / SECOND, tally.until / SECOND or now), describe(tally.finding, instance.id)
    return Deviation(instance.name, instance.service, *times, text, [], tally)


def _of_victim(case: Case, instance: Instance, old: Deviation | None, recent: Recent, started: int) -> Deviation | None:
    # A weak metric wanders all day, and would often seem to have come first.
    found = [f for f in case.findings(instance.id) if (f.z if f.evidence in _SYMPTOMS else f.weight) > ODD]
    known = [old.tally] if old and old.tally else []
    found = [each for each in found if each.key == known[0].key] if known else found[:2]
    tallies = recent.tallies(known, found, started) if instance.id in case.graph.findings else []
    return _of_tally(instance, tallies[0], case.graph.end / SECOND) if tallies else old


def timeline(
    case: Case, verdict: Verdict, hurt: Sequence[Instance], recent: Recent, earlier: Sequence[Deviation]
) -> list[Deviation]:
    """A row for the suspect, and one for each other service, which is that of its first instance to deviate."""
    now, started, suspect = case.graph.end / SECOND, parse_time(verdict.started_at), verdict.causes[0].instance
    rows, shown = (
        {each.instance: each for each in earlier},
        {each.service for each in earlier if each.instance != suspect},
    )
    for instance in hurt:
        if len(shown) < MAX_ROWS or instance.service in shown:
            is_listed = any(instance.name in each.others for each in earlier)
            if not is_listed and (row := _of_victim(case, instance, rows.get(instance.name), recent, started)):
                rows[instance.name] = row
                shown.add(instance.service)
    for cause in (each for each in verdict.causes[1:] if each.instance in rows and each.evidence[0].until):
        rows[cause.instance] = replace(_of_cause(cause, now), others=rows[cause.instance].others)
    services: dict[str, Deviation] = {}
    listed = {each.service: each.others for each in earlier}
    for row in sorted((row for row in rows.values() if row.instance != suspect), key=lambda row: row.since):
        first = services.setdefault(row.service, row)
        others = {*first.others, *listed.get(row.service, ()), row.instance} - {first.instance, suspect}
        services[row.service] = replace(first, others=sorted(others))
    return sorted([_of_cause(verdict.causes[0], now), *services.values()][:MAX_ROWS], key=lambda row: row.since)
