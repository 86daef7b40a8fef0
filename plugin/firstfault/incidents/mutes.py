"""Applies the mutes: some series are left out of the analysis, and some incidents are told to nobody."""

import fnmatch
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from firstfault.base.columns import zipped
from firstfault.base.mute import Mute
from firstfault.base.spelling import hint
from firstfault.base.time import SECOND
from firstfault.baseline.deviation import ALARM
from firstfault.conventions.instance import Instance
from firstfault.conventions.masking.text import Text, mask, without_numbers
from firstfault.graph.case import Case
from firstfault.summary.summary import LINE_LEVELS, Channel, Summary

_NEVER_LEFT_OUT = (Channel.REQUESTS, Channel.WROTE, Channel.UNTRACED_LINE)
"""The absence of these is evidence in itself: of a silent instance, or of a skipped line."""
_HARM_FOLLOWS = (
    *(Channel.REQUEST_TIME, Channel.REQUEST_BUCKET, Channel.REQUEST_ERRORS, Channel.REFUSALS),
    *range(Channel.CALL_TIME, Channel.FATAL_ANSWERS + 1),
)
"""Without these, the harm that a muted operation does to its callers would be put down to somebody else."""


@lru_cache(maxsize=1024)
def _compiled(pattern: str, kind: Text) -> re.Pattern[str]:
    """Only * is special, because names and log lines are full of brackets."""
    # What it is matched with is masked, so text that is pasted from telemetry has to be masked too. A piece of a line
    # may end in a word that only looks like a value, and so it is also tried with just its numbers masked.
    forms = {pattern, mask(pattern, kind), without_numbers(pattern) if kind is Text.LINE else pattern}
    globs = (re.sub(r"[\[?]", r"[\g<0>]", f"*{form}*" if kind is Text.LINE else form) for form in forms)
    return re.compile("|".join(map(fnmatch.translate, sorted(globs))), re.IGNORECASE)


def _like(text: str, pattern: str, kind: Text = Text.NAME) -> bool:
    return _compiled(pattern, kind).match(text) is not None


def _owns(mute: Mute, instance: Instance) -> bool:
    return not mute.service or _like(instance.service, mute.service)


def _names(mute: Mute, channel: int, subject: str, detail: str) -> bool:
    if mute.log:
        return channel in LINE_LEVELS and _like(without_numbers(detail), mute.log, Text.LINE)
    if mute.metric:
        return channel >= Channel.LEVEL and _like(subject.partition("\t")[0], mute.metric)
    if mute.operation:
        by_operation = Channel.HANDLED <= channel <= Channel.WROTE or (channel == Channel.TRANSIT and bool(subject))
        return by_operation and _like(subject, mute.operation, Text.OPERATION)
    return True


def unmatched(mutes: Sequence[Mute], services: Collection[str]) -> Iterator[str]:
    """A warning for each service that is muted and is not in the data."""
    for pattern in dict.fromkeys(mute.service for mute in mutes if mute.service):
        if not any(_like(service, pattern) for service in services):
            yield f"The mute for the service {pattern!r} matches nothing in the data{hint(pattern, services) or '.'}"


class Mutes:
    def __init__(self, mutes: Sequence[Mute]) -> None:
        self._mutes = mutes
        # A window leaves the data alone. Otherwise its hours would be learned as usual, and its end as a fault.
        self._lasting = [mute for mute in mutes if mute.narrow and not mute.timed]
        self._naming = lru_cache(maxsize=1 << 16)(self._lasting_for)

    def _lasting_for(self, series: tuple[int, str, str]) -> tuple[Mute, ...]:
        return tuple(
            mute
            for mute in self._lasting
            if series[0] not in (*_NEVER_LEFT_OUT, *_HARM_FOLLOWS) and _names(mute, *series)
        )

    def filtered(self, summary: Summary) -> Summary:
        if not self._lasting:
            return summary
        naming = summary.keys.kinds().map(self._naming)
        rows = np.flatnonzero(naming.test(bool))
        cases = zipped(naming.take(rows), summary.keys.instance.map(summary.instances.get).take(rows))
        kept = np.ones(len(summary.keys), bool)
        kept[rows] = ~cases.test(lambda case: case[1] and any(_owns(mute, case[1]) for mute in case[0]))
        return summary.take(kept)

    def __bool__(self) -> bool:
        return bool(self._mutes)

    def reason(self, case: Case, suspect_id: str) -> str:
        """Why an incident is muted, or ''."""
        suspect, findings = case.graph.instances[case.graph.index[suspect_id]], case.findings(suspect_id)
        moment = datetime.fromtimestamp(case.graph.end / SECOND, UTC)
        holding = [mute for mute in self._mutes if mute.holds(moment) and _owns(mute, suspect)]
        if whole := [mute for mute in holding if not mute.narrow]:
            return str(whole[0])
        strong = [finding for rank, finding in enumerate(findings) if finding.weight >= ALARM or not rank]
        covers = [next((mute for mute in holding if _names(mute, *each.key[1:])), None) for each in strong]
        return str(covers[0]) if covers and all(covers) else ""
