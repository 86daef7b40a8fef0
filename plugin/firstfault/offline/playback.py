"""Streams a recording through the summarizer."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from firstfault.errors import InputError
from firstfault.otlp import recording
from firstfault.otlp.columns import SECOND
from firstfault.otlp.records import Records, read
from firstfault.otlp.request import Request
from firstfault.settings import Settings
from firstfault.summary.buffer import EARLIEST, LATEST
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Summary

CHUNK_BYTES = 2 << 20
CHUNK_REQUESTS = 2000
FEW, FAR = 0.05, 30 * 86400 * SECOND


class Playback:
    """Files are merged by time, and ticks stay open while memory allows, so disorder within a file costs nothing."""

    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        warn: Callable[[str], None] = lambda _: None,
        progress: Callable[[float], None] = lambda _: None,
        observe: Callable[[Records], None] = lambda _: None,
    ) -> None:
        self.summarizer = Summarizer(settings.tick, settings.limits)
        self.problems: list[str] = []
        self._paths, self._files = paths, recording.files(paths)
        self._limits = settings.limits
        self._lateness = settings.lateness * SECOND
        self._warn, self._progress, self._observe = warn, progress, observe
        self._bytes, self._read = sum(file.stat().st_size for file in self._files), 0

    def __iter__(self) -> Iterator[Summary]:
        buffer = self.summarizer.buffer
        for begins, records in heapq.merge(*map(self._chunks, self._files), key=lambda chunk: chunk[0]):
            yield from self.summarizer.close(begins - self._lateness, keep=self._limits.records)
            buffer.add(records)
            self._observe(records)
            self._report_progress()
        if not self.summarizer.counts.accepted.total():
            raise InputError(f"no spans, logs or metrics in {', '.join(map(str, self._paths))}")
        self._drop_strays()
        for summary in self.summarizer.close(math.inf):
            self._report_progress()
            yield summary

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

    def _report_progress(self) -> None:
        waiting = self.summarizer.buffer.size / max(self.summarizer.counts.accepted.total(), 1)
        self._progress(self._read / max(self._bytes, 1) * (1 - waiting / 2))

    def _problem(self, text: str) -> None:
        self.summarizer.counts.dropped["unreadable"] += 1
        if len(self.problems) < 20:
            self.problems.append(text)
            self._warn(text)

    def _requests(self, path: Path) -> Iterator[Request]:
        try:
            with path.open("rb") as file:
                position = 0
                for request in recording.requests(path, file, self._problem, self._limits.recorded):
                    if file.seekable():
                        self._read, position = self._read + file.tell() - position, file.tell()
                    yield request
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error

    def _chunks(self, path: Path) -> Iterator[tuple[int, Records]]:
        """The file's records, a few megabytes at a time, each lot with the time at which it begins."""
        pending: list[Request] = []
        size = 0

        def unreadable(error: Exception) -> None:
            self._problem(f"{path}: {error}")

        for request in self._requests(path):
            pending.append(request)
            size += len(request.data)
            if size >= CHUNK_BYTES or len(pending) >= CHUNK_REQUESTS:
                chunk, pending, size = _timed(pending, unreadable), [], 0
                yield from chunk
        yield from _timed(pending, unreadable)


def _timed(requests: list[Request], unreadable: Callable[[Exception], None]) -> list[tuple[int, Records]]:
    chunk = read(requests, unreadable)
    times = np.concatenate([np.zeros(0, np.int64), *(records.time for records in chunk)])
    dated = times[times >= EARLIEST]
    return [(int(dated.min()) if len(dated) else 0, records) for records in chunk]
