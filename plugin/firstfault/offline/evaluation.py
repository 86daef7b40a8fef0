"""Accuracy against known incidents."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import UNCERTAINTY, Inquiry
from firstfault.incidents.labels import UNSURE, Label, format_time, parse_time
from firstfault.incidents.verdict import Verdict
from firstfault.offline.analysis import analyse
from firstfault.otlp.columns import SECOND
from firstfault.summary.summary import Summary

GRACE = 60 * SECOND


class Outcome(Struct):
    start: str
    service: str
    instance: str
    kind: str
    rank: int | None
    """The label's place among the causes when the onset is given."""
    first_cause: str | None
    score: float
    """The probability given to the first cause."""
    found_kind: str
    incident: str | None
    """The id of the incident that caught the fault unassisted."""
    named: bool
    seconds_to_detect: float | None
    seconds_to_name: float | None
    """Both are in the data's own time. A live sidecar waits for `lateness` on top."""


class Evaluation(Struct):
    faults: int
    top1: int
    top3: int
    caught: int
    named: int
    false_incidents: int
    outcomes: list[Outcome]
    false: list[Verdict]

    def __str__(self) -> str:
        lines = [f"{'START':22}{'RANK':6}{'UNASSISTED':12}LABEL"]
        for each in self.outcomes:
            unassisted = "named" if each.named else "caught" if each.incident else "missed"
            instead = f"; first was {each.first_cause}" if each.rank != 1 and each.first_cause else ""
            label = f"{each.instance or each.service} {each.kind}"
            lines.append(f"{each.start:22}{each.rank or '-':<6}{unassisted:12}{label}{instead}")
        lines.append(f"\nGiven the onset: {self.top1} of {self.faults} first, {self.top3} in the first three")
        lines.append(f"Unassisted: {self.caught} caught, {self.named} named, {self.false_incidents} false incidents")
        return "\n".join(lines)


def _rank(verdict: Verdict, label: Label) -> int | None:
    return next((n for n, each in enumerate(verdict.causes, 1) if label.names(each.service, each.instance)), None)


def _in_time(incident: Verdict, label: Label) -> bool:
    return label.start - UNCERTAINTY <= parse_time(incident.detected_at) <= label.end + GRACE


def evaluate(summaries: Iterable[Summary], engine: Engine, labels: Sequence[Label]) -> Evaluation:
    unsure = [label for label in labels if not label.is_fault and label.kind == UNSURE]
    labels = [label for label in labels if label.is_fault]
    analysis = analyse(summaries, engine, [Inquiry(label.start) for label in labels])
    unmatched, outcomes = list(analysis.incidents), []
    for label, answer in zip(labels, analysis.answers, strict=True):
        if incident := next((each for each in unmatched if _in_time(each, label)), None):
            unmatched.remove(incident)
        named = bool(incident and _rank(incident, label) == 1)
        outcome = Outcome(
            start=format_time(label.start),
            service=label.service,
            instance=label.instance,
            kind=label.kind,
            rank=_rank(answer, label),
            first_cause=answer.causes[0].instance if answer.causes else None,
            score=answer.causes[0].score if answer.causes else 0,
            found_kind=answer.kind,
            incident=incident.id if incident else None,
            named=named,
            seconds_to_name=(analysis.settled[incident.id] - label.start) / SECOND if incident and named else None,
            seconds_to_detect=(parse_time(incident.detected_at) - label.start) / SECOND if incident else None,
        )
        outcomes.append(outcome)
    unmatched = [each for each in unmatched if not any(_in_time(each, label) for label in unsure)]
    return Evaluation(
        faults=len(outcomes),
        top1=sum(each.rank == 1 for each in outcomes),
        top3=sum(each.rank in (1, 2, 3) for each in outcomes),
        caught=sum(each.incident is not None for each in outcomes),
        named=sum(each.named for each in outcomes),
        false_incidents=len(unmatched),
        outcomes=outcomes,
        false=unmatched,
    )
