"""Runs the engine over summaries, to find incidents and to answer inquiries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from firstfault.base.time import format_time
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.incidents.verdict import Verdict
from firstfault.report.dossier import Dossier
from firstfault.report.reporter import Reporter
from firstfault.summary.summary import Summary


@dataclass(frozen=True)
class Analysis:
    incidents: list[Verdict]
    """In the order detected, each as it stood at its end."""
    muted: dict[str, str]
    """The reason for each of those that nobody would have been told of."""
    dossiers: dict[str, Dossier]
    answers: list[Verdict]
    """One for each inquiry."""
    settled: dict[str, int]
    """For each incident, the end of the tick from which its first cause stayed the same."""
    extent: tuple[int, int] | None
    """The ends of the first and the last tick that were read."""
    seen: set[tuple[str, str]]
    """The service and the name of each instance, if incidents were looked for."""

    @property
    def told(self) -> list[Verdict]:
        return [each for each in self.incidents if each.id not in self.muted]

    @property
    def services(self) -> set[str]:
        return {service for service, _ in self.seen}


def in_words(extent: tuple[int, int] | None) -> str:
    return "the data runs from {} to {}".format(*map(format_time, extent)) if extent else "there is no data at all"


def analyse(
    summaries: Iterable[Summary],
    engine: Engine,
    inquiries: Sequence[Inquiry] = (),
    detect: bool = True,
    report: bool = False,
) -> Analysis:
    """There are dossiers only with `report`."""
    reporter, dossiers, muted = Reporter(engine), dict[str, Dossier](), dict[str, str]()
    incidents: dict[str, Verdict] = {}
    answers: dict[Inquiry, Verdict] = {}
    settled: dict[str, int] = {}
    seen: set[tuple[str, str]] = set()
    extent: tuple[int, int] | None = None
    waiting = sorted(inquiries, key=lambda inquiry: inquiry.until)

    def answer_until(end: float) -> None:
        while waiting and waiting[0].until < end:
            inquiry = waiting.pop(0)
            answers[inquiry] = inquiry.answer(engine)
            inquiry.frames.clear()

    for summary in summaries:
        extent = (extent[0] if extent else summary.end, summary.end)
        answer_until(summary.end)
        if not (detect or waiting):
            if all(answer.causes for answer in answers.values()):
                break
            continue  # An inquiry that found no data is told where the data ends.
        interested = [inquiry for inquiry in waiting if inquiry.wants(summary.end)]
        if detect:
            for verdict, reason in (changed := engine.step(summary)):
                muted[verdict.id] = reason
                if (
                    verdict.id not in incidents
                    or incidents[verdict.id].causes[0].instance != verdict.causes[0].instance
                ):
                    settled[verdict.id] = summary.end
                incidents[verdict.id] = verdict
            dossiers |= reporter.update(changed) if report else {}
            seen.update((each.service, each.name) for each in engine.graphs[-1].instances)
        else:
            engine.learn(summary)
            if interested:
                engine.score()
        for inquiry in interested:
            inquiry.frames.append(engine.frames[-1])
    answer_until(float("inf"))
    ordered = [
        each if each.causes else replace(each, summary=f"{each.summary}: {in_words(extent)}")
        for each in map(answers.__getitem__, inquiries)
    ]
    muted = {key: reason for key, reason in muted.items() if reason}
    return Analysis(list(incidents.values()), muted, dossiers, ordered, settled, extent, seen)
