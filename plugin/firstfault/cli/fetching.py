"""`record`, and the same flags on the commands that read a recording."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from firstfault.backends.client import without_secrets
from firstfault.backends.recorder import Recorder
from firstfault.backends.slicing import Period
from firstfault.base.notation import moment
from firstfault.base.time import DAY, SECOND
from firstfault.cli.output import note, progress
from firstfault.errors import InputError
from firstfault.otlp.recording import UNFINISHED, files
from firstfault.settings import Settings

LONGEST = 31 * DAY
"""A longer time is taken for a slip, such as the wrong year."""
_URLS = ("prometheus_url", "jaeger_url")
_NO_BACKEND = "--prometheus URL or --jaeger URL"


class Inputs(NamedTuple):
    paths: list[Path]
    flagged: Collection[str] = ()
    """The settings about backends that were given as flags."""
    start: str | None = None
    end: str | None = None


def time_of(flag: str, text: str) -> int:
    try:
        return moment(text, time.time_ns())
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def _periods(start: str | None, end: str | None, needed: Sequence[Period]) -> list[Period]:
    """What the flags say, or else what is `needed`. None reaches past the present."""
    now, periods = time.time_ns(), list(needed)
    if not (start or needed):
        raise InputError("give --from TIME, such as --from '2h ago'; --to is the present unless given")
    if start or end:
        first = time_of("--from", start) if start else min(each.start for each in needed)
        periods = [Period(first, time_of("--to", end) if end else max((each.end for each in needed), default=now))]
    for period in periods:
        if period.start >= now:
            raise InputError(f"the time to fetch, {period}, is in the future; check the time zone")
        if period.length < SECOND:
            raise InputError(f"the time to fetch, {period}, does not end after it starts")
        if min(period.end, now) - period.start > LONGEST:
            raise InputError(f"the time to fetch, {period}, is over {LONGEST // DAY} days; fetch it in parts")
    return [Period(each.start, min(each.end, now)) for each in periods]


def record(out: Path, start: str | None, end: str | None, settings: Settings) -> bool:
    """Whether the recording is whole."""
    if not (settings.prometheus_url or settings.jaeger_url):
        raise InputError(f"give {_NO_BACKEND}, or both")
    periods = _periods(start, end, [])
    try:
        with progress("Fetching") as advance:
            recorded = Recorder(settings, note, advance).record(out, periods, [start or "", end or ""])
    finally:
        if (out / UNFINISHED).exists() and any(file.stat().st_size for file in out.glob("[!.]*")):
            note(f"{out} keeps what was fetched. Run the same command again to fetch the rest.")
    if recorded.is_whole:
        note(f"{out} holds the recording {recorded.extent}.")
    return recorded.is_whole


@contextmanager
def fetched(inputs: Inputs, settings: Settings, needed: Sequence[Period] = ()) -> Iterator[tuple[list[Path], Settings]]:
    """The paths to read, and the settings to read them with. Beside a path, only a flag makes anything be fetched."""
    if inputs.paths:
        settings = settings.model_copy(update={key: None for key in _URLS if key not in inputs.flagged})
    if not (settings.prometheus_url or settings.jaeger_url):
        if not inputs.paths:
            raise InputError(f"give a recording, or {_NO_BACKEND}")
        if inputs.flagged or inputs.start or inputs.end:
            raise InputError(f"--from, --to, --selector, --metric and --service go with {_NO_BACKEND}")
        yield inputs.paths, settings
        return
    files(inputs.paths)  # A slip in a path is told before the wait.
    if settings.jaeger_url and not settings.trace_url:
        link = without_secrets(settings.jaeger_url) + "/trace/{trace_id}?uiFind={span_id}"
        settings = settings.model_copy(update={"trace_url": link})
    with TemporaryDirectory(prefix="firstfault-", ignore_cleanup_errors=True) as name:
        with progress("Fetching") as advance:
            Recorder(settings, note, advance).record(folder := Path(name), _periods(inputs.start, inputs.end, needed))
        yield [*inputs.paths, *files([folder])], settings
