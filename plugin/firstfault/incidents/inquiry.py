"""The question that `diagnose` asks: trouble began at about this time, so what caused it?"""

from firstfault.base.time import SECOND, format_time
from firstfault.graph.case import Case, Frame, gather
from firstfault.incidents.explain import UNKNOWN, Ranking, explain, incident_id
from firstfault.incidents.latencies import Requests
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Judge

UNCERTAINTY = 90 * SECOND
WINDOW = 180 * SECOND
_TO_SHOW = 20 * SECOND
_LEAD_IN = 60 * SECOND


class Inquiry:
    def __init__(self, at: int, window: int = WINDOW) -> None:
        self.at, self.until = at, at + window
        self.frames: list[Frame] = []

    def wants(self, end: int) -> bool:
        return self.at - UNCERTAINTY - _LEAD_IN < end <= self.until

    def case(self) -> Case | None:
        earliest, frames = self.at - UNCERTAINTY, [frame for frame in self.frames if frame.graph.instances]
        if not frames or frames[-1].graph.end <= earliest:
            return None
        return gather(frames, earliest, (earliest, self.at + UNCERTAINTY + _TO_SHOW))

    def answer(self, judge: Judge, requests: Requests) -> Verdict:
        identity, moment = incident_id(self.at, ""), format_time(self.at)
        if not (case := self.case()):
            return Verdict(identity, moment, moment, None, UNKNOWN, f"No data around {moment}", [])
        ranking = Ranking.of(case, judge)
        onset = ranking.onset() if ranking.kind != UNKNOWN else None
        started = max(onset or self.at, self.at - UNCERTAINTY)
        return explain(ranking, requests, identity, started, case.graph.end)
