"""The likeliest causes of a case, and when the first one's trouble began."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.deviation import ODD
from firstfault.graph.case import Case
from firstfault.models.kinds import KINDS
from firstfault.models.runtime import Judge

MAX_CAUSES = 5
CLEAR = 0.5
"""The probability that the first cause's workload must have. Below it there is no clear cause."""
UNKNOWN = "unknown"
_BEGINS_WITH = 0.4
"""A finding that weighs this share of the suspect's weightiest can mark the onset."""
_STANDS_OUT = 4
"""An instance takes a sibling's place as the suspect when it is this many times as likely."""
_JUST_CHANGED = 3
"""A change that was posted for a service makes its instances this many times as likely. That settles only near ties."""


@dataclass(frozen=True)
class Ranking:
    case: Case
    rows: list[int]
    scores: Array
    kind: str

    @staticmethod
    def of(case: Case, judge: Judge, changed: Collection[str] = ()) -> "Ranking":
        """`changed` are the services, in lower case, that are known to have just been changed."""
        scores, kinds = judge.causes(case)
        if changed:
            odds = np.where([each.service.casefold() in changed for each in case.graph.instances], _JUST_CHANGED, 1)
            scores = scores * odds / (1 + scores @ (odds - 1))
        rows = np.argsort(-np.log(scores + 1e-30).round(4), kind="stable")[:MAX_CAUSES].tolist()
        clear = scores[case.graph.siblings(rows[0])].sum() >= CLEAR
        return Ranking(case, rows, scores, KINDS[kinds[rows[0]].argmax()] if clear else UNKNOWN)

    def led_by(self, row: int | None) -> "Ranking":
        """When most replicas are abnormal they are one cause, and the one that was named before stays first."""
        graph, first = self.case.graph, self.rows[0]
        alike = graph.siblings(first) & graph.abnormal_beside(first)
        if row is None or not (alike[row] and alike[first]) or 2 * alike.sum() <= graph.siblings(first).sum():
            return self
        if self.scores[first] > _STANDS_OUT * self.scores[row]:
            return self
        scores = np.where(alike, self.scores[alike].mean(), self.scores)
        return Ranking(self.case, [row, *(each for each in self.rows if each != row)][:MAX_CAUSES], scores, self.kind)

    def onset(self, after: int = 0) -> int | None:
        """When the suspect's main evidence began. What began before `after` is left of an earlier fault."""
        graph = self.case.graph
        found = [
            each
            for row in (self.rows[0], *graph.tenants(self.rows[0]))
            for each in self.case.by_kind(graph.instances[row].id)
            if each.since >= after
        ]
        top = max((each.weight for each in found), default=0)
        return min(
            (each.since for each in found if each.weight >= max(_BEGINS_WITH * top, min(top, ODD))), default=None
        )
