"""The question that `diagnose` asks: trouble began at about this time, so what caused it?"""

from firstfault.base.time import SECOND, format_time
from firstfault.graph.case import Case, Frame, gather
from firstfault.graph.harm.record import is_critical
from firstfault.incidents.engine import Engine
from firstfault.incidents.explain import Story, evidence_of, explain, incident_id, is_plain_and_unseen
from firstfault.incidents.ranking import UNKNOWN, Ranking
from firstfault.incidents.verdict import Verdict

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

    def answer(self, engine: Engine) -> Verdict:
        identity, moment = incident_id(self.at, ""), format_time(self.at)
        if not (case := self.case()):
            return Verdict(identity, moment, moment, None, UNKNOWN, f"No data around {moment}", [])
        ranking = Ranking.of(case, engine.judge)
        onset = ranking.onset() if ranking.kind != UNKNOWN else None
        started = max(onset or self.at, self.at - UNCERTAINTY)
        causes = case.graph.answered_for(row := ranking.rows[0])
        found = {each.key: each for frame in case.frames for each in frame.graph.harms if causes & {*each.path}}
        critical = is_critical(found.values()) or is_plain_and_unseen(case, row)
        story = Story(
            identity,
            started,
            case.graph.end,
            [*found.values()] * any(each.material for each in found.values()),
            critical,
            engine.recent.failures.of(causes, started),
            evidence_of(ranking, {}, engine.recent, started),
        )
        return explain(ranking, story, engine.recent)
