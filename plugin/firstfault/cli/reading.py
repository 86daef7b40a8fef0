"""The commands that read a recording."""

import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from firstfault.cli.output import note, progress, show
from firstfault.errors import InputError
from firstfault.incidents.doctor import Doctor, Report
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.incidents.labels import parse_time, read_labels
from firstfault.models.runtime import Models
from firstfault.offline import evaluation
from firstfault.offline.analysis import analyse
from firstfault.offline.playback import Playback
from firstfault.otlp.columns import SECOND
from firstfault.settings import Settings, seconds


@contextmanager
def _playing(paths: list[Path], settings: Settings) -> Iterator[Playback]:
    with progress("Reading") as advance:
        yield (playback := Playback(paths, settings, note, advance))
    if dropped := playback.summarizer.counts.dropped:
        note("Dropped: " + ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()))


def _engine(settings: Settings) -> Engine:
    models = Models(settings.models, settings.device)
    note(f"Models run on {models.provider}.")
    return Engine(settings, models)


def replay(paths: list[Path], settings: Settings, json: bool) -> None:
    with _playing(paths, settings) as playback:
        incidents = analyse(playback, engine := _engine(settings)).incidents
    show(incidents, json)
    if not incidents:
        learning = not engine.graphs or engine.graphs[-1].learning
        note("No incidents." + " The recording ends while firstfault is still learning what is usual." * learning)


def diagnose(paths: list[Path], times: list[str], window: str, settings: Settings, json: bool) -> None:
    try:
        length = round(seconds(window) * SECOND)
    except ValueError as error:
        raise InputError(f"--window: {error}") from None
    inquiries = [Inquiry(parse_time(time), length) for time in times]
    with _playing(paths, settings) as playback:
        answers = analyse(playback, _engine(settings), inquiries, detect=False).answers
    show(answers, json)


def evaluate(paths: list[Path], labels: Path, settings: Settings, json: bool) -> None:
    known = read_labels(labels)
    with _playing(paths, settings) as playback:
        result = evaluation.evaluate(playback, _engine(settings), known)
    show([result], json)


def _ask(url: str) -> Report:
    address = (url if url.startswith(("http://", "https://")) else f"http://{url}").rstrip("/") + "/api/v1/doctor"
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            return msgspec.json.decode(response.read(), type=Report)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"no firstfault web port answers at {address}: {error}") from error


def doctor(paths: list[Path], url: str | None, settings: Settings, json: bool) -> None:
    if url:
        show([_ask(url)], json)
        return
    examiner = Doctor()
    with _playing(paths, settings) as playback:
        for summary in playback:
            examiner.add(summary)
    report = examiner.report(playback.summarizer, playback.summarizer.counts.dropped)
    report.advice += playback.problems
    show([report], json)
