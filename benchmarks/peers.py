"""What firstfault's accuracy is measured against."""

from dataclasses import replace

import numpy as np

from firstfault.baseline.deviation import ALARM
from firstfault.graph.scores import FROM_HARM, detection_score
from firstfault.incidents.inquiry import WINDOW
from firstfault.incidents.tracker import OPENS
from firstfault.models import inputs
from firstfault.models.layout import Layout
from firstfault.models.runtime import chances
from firstfault.models.suspects import RANKING_GAIN, suspects
from firstfault.summary.summary import METRIC_SHAPES, TOTAL, WEIGHT


class PlainRule:
    """The score that the networks start from."""

    def anomaly(self, graphs):
        """Reaches the probability that opens an incident exactly at ALARM."""
        odds = (
            OPENS
            / (1 - OPENS)
            * ((detection_score(graphs[-1].evidence) + 0.5) / (ALARM + 0.5)) ** inputs.DETECTION_GAIN
        )
        return odds / (1 + odds)

    def causes(self, case):
        rows, seen = suspects(case, Layout.latest())
        causes, kinds = np.zeros(len(case.anomaly)), np.zeros((len(case.anomaly), seen.signs.shape[2]))
        causes[rows], kinds[rows] = chances(RANKING_GAIN * np.log1p(seen.rule[0]), case), seen.signs[0]
        return causes, kinds


class BestRule(PlainRule):
    """The plain rule, in which a caller's evidence counts for less as far as something below it is suspect too."""

    DISCOUNT, DEPTH = 0.7, 3

    def causes(self, case):
        graph = case.graph
        (caller, callee), below = graph.calls.T, np.zeros(len(graph.instances))
        for _ in range(self.DEPTH):
            np.maximum.at(below, caller, np.maximum(graph.suspicion, below)[callee])
        kept = 1 - self.DISCOUNT * (below / np.maximum(graph.suspicion, ALARM)).clip(max=1)
        evidence = graph.evidence * kept[:, None, None].astype(np.float32)
        evidence[:, FROM_HARM] = graph.evidence[:, FROM_HARM]
        return super().causes(replace(case, graph=replace(graph, evidence=evidence)))


class Mixed:
    """Detects with one judge and ranks with another."""

    def __init__(self, detector, ranker):
        self.anomaly, self.causes = detector.anomaly, ranker.causes


class Baro:
    """BARO's robust scorer (fse-baro), given every metric for ten minutes before the onset and three after."""

    HISTORY = 600 * 10**9

    def __init__(self, summaries):
        self._summaries = summaries

    def _table(self, start):
        import pandas

        rows = {}
        for summary in self._summaries:
            if start - self.HISTORY < summary.end <= start + WINDOW:
                for key, values in zip(summary.keys, summary.values, strict=True):
                    if key.channel in METRIC_SHAPES:
                        column = f"{summary.instances[key.instance].name} {key.subject} {key.detail}"
                        rows.setdefault(summary.end, {"time": summary.end})[column] = values[TOTAL] / values[WEIGHT]
        return pandas.DataFrame(list(rows.values())).ffill().bfill()

    def ranks(self, labels):
        """The place of each labelled instance, or None."""
        from baro.root_cause_analysis import robust_scorer

        places = []
        for label in labels:
            table = self._table(label.start)
            usable = len(table) and table["time"].min() < label.start <= table["time"].max()
            columns = robust_scorer(table, inject_time=label.start, dataset="any")["ranks"] if usable else []
            instances = list(dict.fromkeys(column.split()[0] for column in columns))
            places.append(instances.index(label.instance) + 1 if label.instance in instances else None)
        return places
