"""The commands that read a recording."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from firstfault.backends.slicing import Period
from firstfault.base.notation import seconds
from firstfault.base.time import SECOND
from firstfault.cli.fetching import Inputs, fetched, time_of
from firstfault.cli.output import note, progress, show
from firstfault.conventions.records import Records
from firstfault.doctor.advice import Advice
from firstfault.doctor.checks import Doctor
from firstfault.doctor.clocks import Clocks
from firstfault.doctor.parentage import Parentage
from firstfault.errors import InputError
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.incidents.labels import read_labels
from firstfault.incidents.mutes import unmatched
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Models
from firstfault.offline import evaluation
from firstfault.offline.analysis import Analysis, analyse
from firstfault.offline.playback import Playback
from firstfault.report.links import links
from firstfault.settings import Settings

_LONGEST_WINDOW = 1e12
"""Seconds. It reaches from any time that can be written to any other."""


@contextmanager
def _playing(
    paths: list[Path], settings: Settings, observe: Callable[[Records], None] = lambda _: None
) -> Iterator[Playback]:
    with progress("Reading") as advance:
        yield (playback := Playback(paths, settings, note, advance, observe))
    if dropped := playback.summarizer.counts.dropped:
        note("Dropped: " + ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()))


def _engine(settings: Settings) -> Engine:
    models = Models(settings.models, settings.device)
    note(f"Models run on {models.provider}.")
    return Engine(settings, models)


def _show_verdicts(verdicts: list[Verdict], settings: Settings, json: bool) -> None:
    show(verdicts, json)
    for verdict in verdicts:
        if verdict.causes and (link := links(verdict, settings, "").trace):
            note(f"A trace from the trouble in {verdict.causes[0].instance}: {link}")


def _write_report(file: Path, analysis: Analysis, learning: bool, settings: Settings) -> None:
    from firstfault.web.page import report
    from firstfault.web.search import Entry

    entries = [
        Entry(each, analysis.muted.get(each.id, ""), dossier=analysis.dossiers[each.id]) for each in analysis.incidents
    ]
    try:
        file.write_text(report(entries, settings, analysis.extent or (0, 0), learning), "utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    note(f"The report is in {file}.")


def replay(inputs: Inputs, settings: Settings, json: bool, report: Path | None) -> None:
    if report and not report.parent.is_dir():
        raise InputError(f"cannot write {report}: there is no folder {report.parent}")
    if report and report.resolve() in [path.resolve() for path in inputs.paths]:
        raise InputError(f"{report} is the recording; give --report another file")
    with fetched(inputs, settings) as (paths, settings), _playing(paths, settings) as playback:
        analysis = analyse(playback, engine := _engine(settings), report=bool(report))
    for warning in unmatched(settings.mutes, analysis.services):
        note(warning)
    incidents = analysis.incidents
    _show_verdicts(analysis.told, settings, json)
    for each in incidents:
        if reason := analysis.muted.get(each.id):
            note(f"Muted ({reason}): {each.summary}")
    learning = not engine.graphs or engine.graphs[-1].learning
    if report:
        _write_report(report, analysis, learning, settings)
    if not incidents:
        note("No incidents." + " The recording ends while firstfault is still learning what is usual." * learning)


def diagnose(inputs: Inputs, times: list[str], window: str, settings: Settings, json: bool) -> None:
    try:
        length = round(min(seconds(window), _LONGEST_WINDOW) * SECOND)
    except ValueError as error:
        raise InputError(f"--window: {error}") from None
    inquiries = [Inquiry(time_of("--at", time), length) for time in times]
    needed = [Period(each.at - round(settings.fetch_history * SECOND), each.until) for each in inquiries]
    with fetched(inputs, settings, needed) as (paths, settings), _playing(paths, settings) as playback:
        answers = analyse(playback, _engine(settings), inquiries, detect=False).answers
    _show_verdicts(answers, settings, json)


def evaluate(paths: list[Path], labels: Path, settings: Settings, json: bool) -> None:
    known = read_labels(labels)
    with _playing(paths, settings) as playback:
        result = evaluation.evaluate(playback, _engine(settings), known)
    show([result], json)
    for text in result.notes if json else ():
        note(text)


def doctor(paths: list[Path], settings: Settings, json: bool) -> None:
    examiner, parentage, clocks = Doctor(settings), Parentage(), Clocks()

    def observe(records: Records) -> None:
        parentage.add(records)
        clocks.add(records)

    with _playing(paths, settings, observe) as playback:
        for summary in playback:
            examiner.add(summary)
    tracing = clocks.completed(parentage.examine())
    counts = playback.summarizer.counts
    report = examiner.report(counts, playback.summarizer.templates, counts.dropped, tracing)
    report.advice += map(Advice, playback.problems)
    show([report], json)
