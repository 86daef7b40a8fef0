"""The question that `diagnose` asks: trouble began at about this time, so what caused it?"""

from firstfault.graph.case import Case, Frame, gather
from firstfault.incidents.explain import UNKNOWN, Ranking, explain, incident_id
from firstfault.incidents.labels import format_time
from firstfault.incidents.requests import Requests
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge
from firstfault.otlp.columns import SECOND

UNCERTAINTY = 90 * SECOND
WINDOW = 180 * SECOND
_LEAD_IN = 60 * SECOND


class Inquiry:
    def __init__(self, at: int, window: int = WINDOW) -> None:
        self.at, self.until = at, at + window
        self.frames: list[Frame] = []

    def wants(self, end: int) -> bool:
        return self.at - UNCERTAINTY - _LEAD_IN < end <= self.until

    def case(self) -> Case | None:
        earliest = self.at - UNCERTAINTY
        during = [frame for frame in self.frames if frame.graph.end > earliest and frame.graph.instances]
        before = [frame.graph for frame in self.frames if frame.graph.end <= earliest]
        return (
            gather(during, before, [frame.graph for frame in during if frame.graph.end <= self.at]) if during else None
        )

    def answer(self, judge: Judge, requests: Requests) -> Verdict:
        identity, moment = incident_id(self.at, ""), format_time(self.at)
        if not (case := self.case()):
            return Verdict(identity, moment, moment, None, UNKNOWN, f"No data around {moment}", [])
        ranking = Ranking.of(case, judge)
        onset = ranking.onset() if ranking.kind != UNKNOWN else None
        started = max(onset or self.at, self.at - UNCERTAINTY)
        return explain(ranking, requests, identity, started, case.graph.end)
