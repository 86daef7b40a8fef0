"""Who deviated first in an incident, and in what."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from firstfault.graph.case import Case
from firstfault.graph.evidence import ODD, Evidence, weighed
from firstfault.graph.graph import Finding
from firstfault.incidents.dossier import Deviation
from firstfault.incidents.wording import describe
from firstfault.otlp.columns import SECOND
from firstfault.otlp.instance import Instance

MAX_ROWS = 10
_SYMPTOMS = (Evidence.LATENCY, Evidence.ERRORS)


def ranked(case: Case, instance: Instance) -> list[tuple[float, Finding]]:
    """An instance's findings with their weights, strongest first."""
    found = [(float(weighed(np.array(each.z), each.evidence)), each) for each in case.findings(instance.id)]
    return sorted(found, key=lambda pair: -pair[0])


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
            each for weight, each in ranked(case, instance) if (each.z if each.evidence in _SYMPTOMS else weight) > ODD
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
    own = [_row(suspect, finding, started, now) for _, finding in ranked(case, suspect)[:1]]
    return sorted([*own, *services.values()][:MAX_ROWS], key=lambda row: row.since)
