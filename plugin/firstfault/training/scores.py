"""How well a pair of models does on labelled runs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from sklearn import metrics

from firstfault.base.columns import Array
from firstfault.graph.graph import Graph
from firstfault.incidents.tracker import OPENS
from firstfault.models.runtime import Judge
from firstfault.training.runs import ABNORMAL, NORMAL, UNKNOWN, Run


class Samples(NamedTuple):
    """Instances at ticks, with GSTGPT's probability for each. One row stands for `weight` of them."""

    abnormal: Array
    probability: Array
    weight: Array


class Detection(Struct):
    precision: float
    recall: float
    f1: float
    ap: float
    auc: float


class Scores(Struct):
    faults: int
    top1: int
    top3: int
    top5: int
    missed: int
    """Faults that were not caught and named unassisted."""
    false_incidents: int
    detection: Detection | None
    """None without both normal and abnormal samples."""


def _samples(run: Run, anomaly: Callable[[Sequence[Graph]], Array]) -> Iterator[tuple[bool, float, float]]:
    stirred: dict[int, dict[int, int]] = {}
    for tick, row, target in run.targets():
        stirred.setdefault(tick, {})[row] = target
    for tick, graph in enumerate(run.graphs):
        rows, during = stirred.get(tick, {}), [each for each in run.faults if each.start < graph.end <= each.end]
        if any(target != UNKNOWN for target in rows.values()):
            probability = anomaly(run.window(tick))
            yield from ((t == ABNORMAL, probability[row], 1) for row, t in rows.items() if t in (NORMAL, ABNORMAL))
        # The calm ones all have probability 0, and a cause among them is a miss.
        calm = [each for row, each in enumerate(graph.instances) if row not in rows]
        unseen = sum(any(label.names(each.service, each.name) for label in during) for each in calm) if during else 0
        yield from ((True, 0, unseen), (False, 0, len(calm) - unseen))


def samples(runs: Sequence[Run], anomaly: Callable[[Sequence[Graph]], Array]) -> Samples:
    rows = np.array([row for run in runs for row in _samples(run, anomaly) if row[2]]).reshape(-1, 3)
    return Samples(*rows.T)


def detection(found: Samples) -> Detection | None:
    truth, probability, weight = found
    if len(np.unique(truth)) < 2:
        return None
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, probability >= OPENS, average="binary", sample_weight=weight, zero_division=0
    )
    ap = metrics.average_precision_score(truth, probability, sample_weight=weight)
    auc = metrics.roc_auc_score(truth, probability, sample_weight=weight)
    return Detection(*(round(float(each), 3) for each in (precision, recall, f1, ap, auc)))


def score(runs: Sequence[Run], judge: Judge) -> tuple[Scores, Samples]:
    results, found = [run.evaluate(judge) for run in runs], samples(runs, judge.anomaly)
    ranks = [outcome.rank or np.inf for result in results for outcome in result.outcomes]
    top1, top3, top5 = (sum(rank <= most for rank in ranks) for most in (1, 3, 5))
    missed, false = len(ranks) - sum(each.named for each in results), sum(each.false_incidents for each in results)
    return Scores(len(ranks), top1, top3, top5, missed, false, detection(found)), found
