"""Accuracy against known incidents."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from firstfault.base.text import printable
from firstfault.base.time import SECOND, format_time, parse_time
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import UNCERTAINTY, Inquiry
from firstfault.incidents.labels import UNSURE, Label, checked
from firstfault.incidents.ranking import UNKNOWN
from firstfault.incidents.verdict import Verdict
from firstfault.offline.analysis import analyse, in_words
from firstfault.summary.summary import Summary

GRACE = 60 * SECOND


class Outcome(Struct):
    start: str
    service: str
    instance: str
    kind: str
    rank: int | None
    """The label's place among the causes when the onset is given, unless there is no clear cause."""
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
    note: str = ""
    """Why the fault could not have been named, if its label names nothing in the data."""


class Unscored(Struct):
    start: str
    service: str
    instance: str
    kind: str
    note: str


class Evaluation(Struct):
    faults: int
    top1: int
    top3: int
    caught: int
    named: int
    false_incidents: int
    outcomes: list[Outcome]
    false: list[Verdict]
    unscored: list[Unscored]
    """The labels of faults that are in none of the counts."""

    @property
    def notes(self) -> list[str]:
        missed = [f"Scored as a miss: the label at {each.start} {each.note}" for each in self.outcomes if each.note]
        return missed + [f"Not scored: the label at {each.start} {each.note}" for each in self.unscored]

    def __str__(self) -> str:
        lines = [f"{'START':22}{'RANK':6}{'UNASSISTED':12}LABEL"]
        for each in self.outcomes:
            unassisted = "named" if each.named else "caught" if each.incident else "missed"
            instead = f"; first was {each.first_cause}" if each.rank != 1 and each.first_cause else ""
            label = f"{each.instance or each.service} {each.kind}"
            lines.append(f"{each.start:22}{each.rank or '-':<6}{unassisted:12}{label}{instead}")
        lines += ["", *self.notes] if self.notes else []
        lines.append("")
        lines.append(f"Given the onset: {self.top1} of {self.faults} first, {self.top3} in the first three")
        lines.append(f"Unassisted: {self.caught} caught, {self.named} named, {self.false_incidents} false incidents")
        return "\n".join(map(printable, lines))


def _rank(verdict: Verdict, label: Label) -> int | None:
    """A verdict of no clear cause names nobody."""
    causes = verdict.causes if verdict.kind != UNKNOWN else []
    return next((n for n, each in enumerate(causes, 1) if label.names(each.service, each.instance)), None)


def _in_time(incident: Verdict, label: Label) -> bool:
    return label.start - UNCERTAINTY <= parse_time(incident.detected_at) <= label.end + GRACE


def evaluate(summaries: Iterable[Summary], engine: Engine, labels: Sequence[Label]) -> Evaluation:
    unsure = [label for label in labels if not label.is_fault and label.kind == UNSURE]
    labels = [label for label in labels if label.is_fault]
    analysis = analyse(summaries, engine, [Inquiry(label.start) for label in labels])
    unmatched, outcomes, unscored = list(analysis.incidents), [], []
    first, last = analysis.extent or (0, 0)
    for typed, answer in zip(labels, analysis.answers, strict=True):
        label, note, mistyped = checked(typed, analysis.seen)
        if outside := (not answer.causes or label.end + GRACE < first or label.start >= last):
            note = f"has no data at its start: {in_words(analysis.extent)}"
        if outside or mistyped:
            unscored.append(Unscored(format_time(label.start), label.service, label.instance, label.kind, note))
            unsure.append(label)  # Something was wrong then, so an incident is not false.
            continue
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
            note=note,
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
        unscored=unscored,
    )
