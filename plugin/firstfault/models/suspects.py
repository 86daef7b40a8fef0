"""A case to DiagMLP's input. DiagMLP sees no edges, so each instance's row also sums up its neighbours."""

from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array, largest, totals
from firstfault.baseline.deviation import VIEWS
from firstfault.graph import scores
from firstfault.graph.case import Case
from firstfault.graph.evidence import Evidence
from firstfault.models.inputs import TRAITS, squash, traits
from firstfault.models.kinds import KINDS, signs
from firstfault.models.layout import Layout

RANKING_GAIN = 5.0
"""How steeply the logit of a cause rises with the logarithm of its ranking score."""
NOBODY = 6.5
"""The logit of "none of these". The causes' logits compete with it, so weak evidence gets a low probability."""
SHORTLIST = 16
"""Only so many instances, those with the largest evidence, are ranked. A system's size then changes nothing."""
_HEAD_START = 30
"""Seconds. Evidence that comes this long after the first is a third as early."""
_STRONG, _STRONG_SHARE = 4, 0.3
"""The first sign of trouble must weigh this much, and this share of the weightiest."""
_NEIGHBOURHOODS, _BESIDES_GROUPS, _STANDING = 6, 3, 5


def case_width(layout: Layout) -> int:
    own = len(VIEWS) * len(layout.names) + len(layout.signals) + TRAITS + 2 * len(layout.groups) + _STANDING
    return own + _NEIGHBOURHOODS * (len(layout.groups) + _BESIDES_GROUPS)


class Suspects(NamedTuple):
    features: Array  # (cases, instances, case_width)
    rule: Array  # (cases, instances); negative for padding
    signs: Array  # (cases, instances, kinds of fault)

    def told_apart(self, layout: Layout) -> "Suspects":
        """With the signs of only those kinds of fault that a network knows."""
        return self._replace(signs=self.signs[..., [*map(KINDS.index, layout.faults)]])


def _earliness(case: Case, weighed: Array) -> Array:
    """(instances, kinds): 1 for evidence that came with the first strong sign of trouble, and less for later."""
    strong = weighed > max(_STRONG_SHARE * weighed.max(), _STRONG)
    first = case.onsets[strong & np.isfinite(case.onsets)].min(initial=1e9)
    result: Array = np.exp(-(case.onsets - first).clip(0) / _HEAD_START)
    return result


def suspects(case: Case, layout: Layout) -> tuple[Array, Suspects]:
    """The rows of the shortlist, and their features. The signs are those of every kind of fault."""

    def by_group(values: Array) -> Array:
        return layout.by_group(layout.read(values))

    graph, size = case.graph, len(case.graph.instances)
    level, rule = scores.level(graph.evidence), graph.suspicion
    early = _earliness(case, level * scores.WEIGHTS)
    symptoms = level[:, [Evidence.LATENCY, Evidence.ERRORS]]
    own = np.column_stack([by_group(level), symptoms, (level * scores.WEIGHTS * early).max(axis=1)])
    (caller, callee), (tenant, host) = graph.calls.T, graph.hosts.T
    callees, callers = largest(own[callee], caller, size), largest(own[caller], callee, size)
    workload = graph.workloads.codes
    siblings = np.bincount(workload)[workload] - 1
    on_node = np.repeat(level[:, Evidence.TENANTS, None], own.shape[1], axis=1)
    neighbours = [
        callees,
        largest(callees[callee], caller, size),
        callers,
        largest(callers[caller], callee, size),
        (totals(own, workload, size)[workload] - own).clip(0) / np.maximum(siblings[:, None], 1),
        largest(np.r_[own[tenant], on_node[host]], np.r_[host, tenant], size),
    ]
    calls_out = np.bincount(caller, minlength=size) > 0
    standing = [case.anomaly, squash(rule), (rule + 1) / (rule.max() + 1), siblings > 0, calls_out]
    marks = traits(graph, np.arange(size))
    parts = [
        squash(layout.read(graph.evidence)).reshape(size, -1),
        # One mask for each signal. A mask for each kind would tell how a system is instrumented, which is no evidence.
        np.column_stack([graph.known[:, kinds].any(axis=1) for kinds in scores.KINDS_OF.values()]),
        marks,
        *map(squash, neighbours),
        squash(by_group(case.before)),
        squash(by_group(level * early)),
        np.stack(standing, axis=1),
    ]
    rows = np.argsort(-rule.round(5), kind="stable")[:SHORTLIST]
    features = np.concatenate([part[rows] for part in parts], axis=1, dtype=np.float32)
    is_node, is_dependency, _, is_new_version = marks[rows].T
    kinds = signs(graph.evidence[rows], is_dependency, is_node, is_new_version)
    return rows, Suspects(*(each.astype(np.float32)[None] for each in (features, rule[rows], kinds)))
