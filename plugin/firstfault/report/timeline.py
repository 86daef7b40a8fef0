"""Who deviated first in an incident, and in what."""

from collections.abc import Sequence

from msgspec.structs import replace

from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ODD
from firstfault.conventions.instance import Instance
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Finding
from firstfault.incidents.wording import describe
from firstfault.report.dossier import Deviation

MAX_ROWS = 10
_SYMPTOMS = (Evidence.LATENCY, Evidence.ERRORS)


def _row(instance: Instance, finding: Finding, since: int, now: int) -> Deviation:
    return Deviation(instance.name, instance.service, since / SECOND, now / SECOND, describe(finding, instance.id), [])


def timeline(
    case: Case, suspect: Instance, hurt: Sequence[Instance], started: int, earlier: Sequence[Deviation]
) -> list[Deviation]:
    """A row for the suspect, and one for each other service, which is that of its first instance to deviate."""
    now, rows = case.graph.end, list(earlier)
    for instance in hurt:
        # A weak metric wanders all day, and would often seem to have come first.
        found = [
            each for each in case.findings(instance.id) if (each.z if each.evidence in _SYMPTOMS else each.weight) > ODD
        ]
        if found and instance.id in case.graph.findings:
            rows.append(_row(instance, found[0], found[0].since, now))
    services: dict[str, Deviation] = {}
    for row in sorted((row for row in rows if row.instance != suspect.name), key=lambda row: row.since):
        first = services.setdefault(row.service, row)
        others = {*first.others, *row.others, row.instance} - {first.instance, suspect.name}
        text = row.text if row.instance == first.instance and row.until >= first.until else first.text
        services[row.service] = replace(first, until=max(first.until, row.until), others=sorted(others), text=text)
    # The suspect's onset is the verdict's.
    own = [_row(suspect, finding, started, now) for finding in case.findings(suspect.id)[:1]]
    return sorted([*own, *services.values()][:MAX_ROWS], key=lambda row: row.since)
