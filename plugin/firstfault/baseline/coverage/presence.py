"""Summaries in, and out what is missing from them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec import convert

from firstfault.base.columns import zipped
from firstfault.base.packing import State
from firstfault.base.time import SECOND
from firstfault.baseline.coverage.absences import GIVEN_UP, SCALED_DOWN, Absences
from firstfault.baseline.coverage.answers import Answers, note_answers
from firstfault.baseline.coverage.sources import Source, Stream
from firstfault.conventions.events import SUBJECT
from firstfault.conventions.instance import SERVICE
from firstfault.summary.summary import COUNT, Channel, Summary

_OUTAGE = 70 * SECOND
"""A longer time with no data at all counts against nobody, unless data always comes as seldom."""
_MOST_NAMED = 3


class Missing(NamedTuple):
    service: str
    signals: list[str]
    instances: list[str]
    """Their names, if the service has others that still send."""
    since: int

    def __str__(self) -> str:
        names, more = ", ".join(self.instances[:_MOST_NAMED]), len(self.instances) - _MOST_NAMED
        signals = " or ".join(filter(None, [", ".join(self.signals[:-1]), self.signals[-1]]))
        return f"No {signals} from {self.service}" + f" ({names}{f' and {more} more' * (more > 0)})" * bool(names)


def _signal(row: tuple[int, bool]) -> str:
    channel, is_chatty = row
    if channel == Channel.LINES:  # From a quiet workload, no lines are good news.
        return "logs" if is_chatty else ""
    return "metrics" if channel >= Channel.LEVEL else "traces" if channel <= Channel.CALLS else ""


class Presence:
    def __init__(self, accept_after: int) -> None:
        self.missing: list[Missing] = []
        self.heard = 0
        """How many instances of services are sending."""
        self._accept_after, self._end, self._step = accept_after, 0, 0
        self._now = 0
        """A clock that stands still in an outage. The sources' times are on it."""
        self._sources: dict[str, Source] = {}
        self._answers: dict[str, Answers] = {}

    def update(self, summary: Summary) -> None:
        step = summary.end - self._end
        passed = step if self._end and step <= max(_OUTAGE, min(1.5 * self._step, SCALED_DOWN)) else SECOND
        self._end, self._step, self._now = summary.end, step if self._end else 0, self._now + passed
        self._note(summary)
        now, sources = self._now, self._sources
        overdue = {key: signals for key, source in sources.items() if (signals := source.overdue(now))}
        note_answers(self._answers, summary, now, passed, {sources[key].instance.workload for key in overdue})
        missed, silent = self._missed(overdue) if overdue else ({}, set())
        self.missing = self._described(missed)
        self._sources = {key: each for key, each in sources.items() if key in missed or now - each.last <= SCALED_DOWN}
        self.heard = sum(each.instance.role == SERVICE for key, each in self._sources.items() if key not in silent)

    def _note(self, summary: Summary) -> None:
        for key in summary.mistaken:
            self._sources.pop(key, None)
        # Events that stop are good news.
        keys = summary.keys.take((summary.values[:, COUNT] > 0) & summary.keys.subject.test(SUBJECT.__ne__))
        signals = zipped(keys.channels, keys.subject.map("chatty".__eq__)).map(_signal)
        for key, signal in zipped(keys.instance, signals).values:
            if signal and (instance := summary.instances.get(key)) and not instance.job:
                if not (source := self._sources.get(key)):
                    source = self._sources[key] = Source(instance, {})
                source.instance = source.instance.merged(instance)
                if not (stream := source.streams.get(signal)):
                    stream = source.streams[signal] = Stream(self._now, self._now)
                stream.arrived(self._now)

    def _missed(self, overdue: dict[str, list[str]]) -> tuple[dict[str, list[str]], set[str]]:
        """The signals of each instance that count as missing, and the instances that send nothing at all."""
        absences, missed = Absences(self._sources, overdue, self._now), defaultdict[str, list[str]](list)
        for key, signals in overdue.items():
            source = self._sources[key]
            for signal in signals:
                stream, answers = source.streams[signal], self._answers.get(source.instance.workload)
                limit = absences.missed_for(source, signal, answers, self._accept_after)
                stream.lost |= limit == GIVEN_UP or key in absences.silent
                if self._now - stream.last <= limit:
                    missed[key].append(signal)
        return missed, absences.silent

    def _described(self, missed: dict[str, list[str]]) -> list[Missing]:
        groups: dict[tuple[str, tuple[str, ...]], list[Source]] = defaultdict(list)
        for key, signals in missed.items():
            groups[self._sources[key].instance.workload, tuple(sorted(signals))].append(self._sources[key])
        sizes = Counter(source.instance.workload for source in self._sources.values() if groups)
        return sorted(
            Missing(
                sources[0].instance.service,
                list(signals),
                sorted(each.instance.name for each in sources) if len(sources) < sizes[workload] else [],
                self._end - self._now + min(each.streams[signal].last for each in sources for signal in signals),
            )
            for (workload, signals), sources in groups.items()
        )

    def state(self) -> State:
        return {"clock": [self._end, self._step, self._now], "sources": self._sources, "answers": self._answers}

    def restore(self, state: State) -> None:
        self._end, self._step, self._now = state["clock"]
        self._sources = convert(state["sources"], dict[str, Source])
        self._answers = convert(state["answers"], dict[str, Answers])
