"""Streams a recording through the summarizer."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from firstfault.base.cache import fit_caches
from firstfault.base.time import SECOND
from firstfault.conventions.records import Records, read
from firstfault.errors import InputError
from firstfault.offline.spool import Spool
from firstfault.otlp import recording
from firstfault.otlp.request import Request
from firstfault.settings import Settings
from firstfault.summary.buffer import EARLIEST, LATEST
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

CHUNK_BYTES = 2 << 20
CHUNK_REQUESTS = 2000
FEW, FAR = 0.05, 30 * 86400 * SECOND
HELD = 50_000
"""So many records stay open until the end, when it is known whether they are strays."""


class Playback:
    """Every file is read before the first tick closes, so no order of files or of records loses anything."""

    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        warn: Callable[[str], None] = lambda _: None,
        progress: Callable[[float], None] = lambda _: None,
        observe: Callable[[Records], None] = lambda _: None,
    ) -> None:
        self.summarizer = Summarizer(settings.tick, settings.limits)
        fit_caches(settings.limits)
        self._settings = settings
        self.problems: list[str] = []
        self._paths, self._files, self._limit = paths, recording.files(paths), settings.limits.recorded
        self._warn, self._progress, self._observe = warn, progress, observe
        self._bytes, self._read = sum(file.stat().st_size for file in self._files), 0

    def __iter__(self) -> Iterator[Summary]:
        for folder in self._paths:
            if (folder / recording.UNFINISHED).exists():
                self._warn(f"{folder} lacks some of its data. Run the same `firstfault record` again to fetch it.")
        with closing(Spool()) as spool:
            for path in self._files:
                self._spool(path, spool)
            if not len(spool):
                raise InputError(f"no spans, logs or metrics in {', '.join(map(str, self._paths))}")
            for number, (begins, lot) in enumerate(spool):
                yield from self.summarizer.close(begins, keep=HELD)
                for records in lot:
                    self.summarizer.buffer.add(records)
                    self._observe(records)
                self._progress((1 + number / len(spool)) / 2)
        self._drop_strays()
        yield from self.summarizer.close(math.inf)

    def _drop_strays(self) -> None:
        """A few records long after all the rest would move the clock on, and end every open incident."""
        buffer, counts = self.summarizer.buffer, self.summarizer.counts
        ends, after, first = [buffer.closed, *sorted(buffer.parts)], 0, LATEST
        for before, end in reversed(list(pairwise(ends))):
            after += sum(len(part.time) for part in buffer.parts[end])
            if after > FEW * counts.accepted.total():
                break
            if end - before > FAR:
                first = end
        for end in [end for end in buffer.parts if end >= first]:
            for part in buffer.remove(end):
                counts.drop("future", part, np.ones(len(part.time), bool))

    def _problem(self, text: str) -> None:
        self.summarizer.counts.dropped["unreadable"] += 1
        if len(self.problems) < 20:
            self.problems.append(text)
            self._warn(text)

    def _requests(self, path: Path) -> Iterator[Request]:
        try:
            with path.open("rb") as file:
                position = 0
                for request in recording.requests(path, file, self._problem, self._limit):
                    if file.seekable():
                        self._read, position = self._read + file.tell() - position, file.tell()
                    yield request
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error

    def _chunks(self, path: Path) -> Iterator[list[Request]]:
        pending: list[Request] = []
        size = 0
        for request in self._requests(path):
            pending.append(request)
            size += len(request.data)
            if size >= CHUNK_BYTES or len(pending) >= CHUNK_REQUESTS:
                yield pending
                pending, size = [], 0
        yield pending

    def _spool(self, path: Path, spool: Spool) -> None:
        begins = 0
        for requests in self._chunks(path):
            if lot := read(requests, lambda error: self._problem(f"{path}: {error}"), settings=self._settings):
                times = np.concatenate([records.time for records in lot])
                # Logs without a time take that of the records before them, and so must stay behind those.
                begins = int(dated.min()) if len(dated := times[times >= EARLIEST]) else begins
                spool.add(begins, lot)
            self._progress(self._read / max(self._bytes, 1) / 2)
