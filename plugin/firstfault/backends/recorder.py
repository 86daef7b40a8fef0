"""Writes a recording from the backends that the settings name."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from firstfault.backends.client import Client, StoppedError
from firstfault.backends.folder import Folder, Order
from firstfault.backends.jaeger import Jaeger
from firstfault.backends.prometheus import Prometheus
from firstfault.backends.slicing import Period
from firstfault.backends.source import Piece, Source
from firstfault.base.time import MILLISECOND, MINUTE, format_time
from firstfault.errors import InputError
from firstfault.settings import Settings

PIECE = 5 * MINUTE
"""The time in one file. No query asks for much more, and an interruption loses no more for each query under way."""
_MOST_FLAWS_TOLD = 5
_POLL, _GRACE = 0.1, 2
"""Seconds between looks at whether to give up, and seconds that the threads then have to end."""


class _Job(NamedTuple):
    source: Source
    period: Period
    whole: Period

    @property
    def file(self) -> str:
        return f"{self.source.signal}-{format_time(self.period.start, '%Y%m%dT%H%M%SZ')}{self.source.suffix}.zst"


class Recorded(NamedTuple):
    extent: Period
    is_whole: bool


def _merged(periods: Iterable[Period]) -> list[Period]:
    """In whole milliseconds, in order, and with no overlap."""
    result: list[Period] = []
    for start, end in sorted([time // MILLISECOND * MILLISECOND for time in each] for each in periods):
        if result and start <= result[-1].end:
            start, end = result[-1].start, max(end, result.pop().end)
        result.append(Period(start, end))
    return result


class Recorder:
    def __init__(
        self,
        settings: Settings,
        note: Callable[[str], None],
        progress: Callable[[float], None] = lambda _: None,
        give_up: Callable[[], bool] = lambda: False,
    ) -> None:
        self._note, self._progress, self._give_up = note, progress, give_up
        self._stop, self._threads = threading.Event(), settings.fetch_concurrency
        self._sources: list[Source] = []
        if settings.prometheus_url:
            self._sources.append(Prometheus(Client("prometheus", settings, note, self._stop), settings, note))
        if settings.jaeger_url:
            self._sources.append(Jaeger(Client("jaeger", settings, note, self._stop), settings))
        self._done: dict[str, float] = {}
        """The share of each file that has been fetched."""
        self._flaws: set[str] = set()

    def record(self, path: Path, periods: Iterable[Period], typed: Sequence[str] = ()) -> Recorded:
        """The newest data is fetched first. It raises StoppedError once `give_up` says so."""
        sources = json.dumps([[each.signal, each.client.identity, each.choice] for each in self._sources])
        folder = Folder(path)
        order = folder.begin(Order(sha256(sources.encode()).hexdigest(), _merged(periods), list(typed)))
        jobs = [
            _Job(source, Period(start, end), whole)
            for whole in order.periods
            for start, end in pairwise([*range(whole.start, whole.end, PIECE), whole.end])
            for source in self._sources
        ]
        self._done = {job.file: float(folder.has(job.file)) for job in jobs}
        if len(left := [job for job in reversed(jobs) if not self._done[job.file]]) < len(jobs):
            self._note(f"{len(jobs) - len(left)} of {len(jobs)} files were fetched before.")
        extent = Period(order.periods[0].start, order.periods[-1].end)
        self._run([partial(source.look, extent) for source in self._sources])
        self._run([partial(self._fetch, job, folder) for job in left])
        self._tell_gaps(jobs, folder, extent)
        if not self._flaws:
            folder.finish()
        return Recorded(extent, not self._flaws)

    def _run(self, tasks: list[Callable[[], None]]) -> None:
        """The threads are daemons, unlike a pool's, so that Ctrl-C need not wait for a server that hangs."""
        waiting, outcomes = iter(tasks), SimpleQueue[BaseException | None]()

        def work() -> None:
            try:
                for task in waiting:
                    outcomes.put(task())
            except BaseException as error:
                outcomes.put(error)

        threads = [threading.Thread(target=work, daemon=True) for _ in range(self._threads)]
        for thread in threads:
            thread.start()
        left = len(tasks)
        try:
            while left:
                if self._give_up():
                    raise StoppedError
                with suppress(Empty):
                    if error := outcomes.get(timeout=_POLL):
                        raise error
                    left -= 1
        except BaseException:
            self._stop.set()
            for thread in threads:
                thread.join(_GRACE / len(threads))
            raise

    def _fetch(self, job: _Job, folder: Folder) -> None:
        flaws: list[str] = []
        parts = job.source.fetch(Piece(job.period, job.whole, flaws.append))

        def content() -> Iterator[bytes]:
            for number, part in enumerate(parts, 1):
                yield from part
                self._done[job.file] = number / len(parts)
                self._progress(sum(self._done.values()) / len(self._done))

        folder.write(job.file, content(), flaws)
        for flaw in flaws:
            if flaw not in self._flaws and len(self._flaws) < _MOST_FLAWS_TOLD:
                self._flaws.add(flaw)
                self._note(f"{flaw}. Some data {job.period} may be missing.")

    def _tell_gaps(self, jobs: list[_Job], folder: Folder, extent: Period) -> None:
        empty = []
        for source in self._sources:
            filled = [job.period for job in jobs if job.source is source and folder.size(job.file)]
            lacks = f"{source.client.name} has no {source.signal}"
            if not filled:
                empty.append(f"{lacks} {extent}: {source.why_empty()}")
                continue
            for gap in (Period(extent.start, filled[0].start), Period(filled[-1].end, extent.end)):
                if gap.length >= PIECE:
                    self._note(f"{lacks} {gap}.")
        if len(empty) == len(self._sources):
            raise InputError("\n".join(empty))
        for text in empty:
            self._note(f"{text}.")
