"""Runs the engine over summaries, to find incidents and to answer inquiries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.incidents.verdict import Verdict
from firstfault.summary.summary import Summary


@dataclass(frozen=True)
class Analysis:
    incidents: list[Verdict]
    """In the order detected, each as it stood at its end."""
    answers: list[Verdict]
    """One for each inquiry."""
    settled: dict[str, int]
    """For each incident, the end of the tick from which its first cause stayed the same."""


def analyse(
    summaries: Iterable[Summary], engine: Engine, inquiries: Sequence[Inquiry] = (), detect: bool = True
) -> Analysis:
    incidents: dict[str, Verdict] = {}
    answers: dict[Inquiry, Verdict] = {}
    settled: dict[str, int] = {}
    waiting = sorted(inquiries, key=lambda inquiry: inquiry.until)

    def answer_until(end: float) -> None:
        while waiting and waiting[0].until < end:
            inquiry = waiting.pop(0)
            answers[inquiry] = inquiry.answer(engine.judge, engine.requests)
            inquiry.frames.clear()

    for summary in summaries:
        answer_until(summary.end)
        if not (detect or waiting):
            break
        interested = [inquiry for inquiry in waiting if inquiry.wants(summary.end)]
        if detect:
            for verdict in engine.step(summary):
                if (
                    verdict.id not in incidents
                    or incidents[verdict.id].causes[0].instance != verdict.causes[0].instance
                ):
                    settled[verdict.id] = summary.end
                incidents[verdict.id] = verdict
        else:
            engine.learn(summary)
            if interested:
                engine.score()
        for inquiry in interested:
            inquiry.frames.append(engine.frames[-1])
    answer_until(float("inf"))
    return Analysis(list(incidents.values()), [answers[inquiry] for inquiry in inquiries], settled)
