"""A case to DiagMLP's input. DiagMLP sees no edges, so each instance's row also sums up its neighbours."""

from typing import NamedTuple

import numpy as np

from firstfault.graph.blame import largest
from firstfault.graph.case import Case
from firstfault.graph.evidence import LOGS, METRICS, PEAK, SUSTAINED, TRACES, WEIGHTS, Evidence
from firstfault.graph.graph import Graph
from firstfault.models.inputs import TRAITS, squash, traits
from firstfault.models.kinds import signs
from firstfault.otlp.columns import Array

RULE_GAIN = 5.0
"""How steeply the logit of a cause rises with the logarithm of `suspicion`."""
NOBODY = 6.5
"""The logit of "none of these". The causes' logits compete with it, so weak evidence gets a low probability."""
_FAMILIES = [
    [Evidence.CPU, Evidence.DISK],
    [Evidence.MEMORY, Evidence.TASKS],
    [Evidence.OWN_TIME, Evidence.ALL_OWN_TIME, Evidence.REPORTED_LATENCY],
    [Evidence.TRANSIT],
    [Evidence.MISSING_CALLS, Evidence.MISSING_LOGS, Evidence.HASTE],
    [Evidence.OWN_ERRORS, Evidence.FAILED_CALLS, Evidence.RESTARTS, Evidence.REPORTED_ERRORS],
    [Evidence.EXCEPTIONS, Evidence.ERROR_LOGS],
]
_OWN = len(_FAMILIES) + 3
_NEIGHBOURS = 6
SHORTLIST = 16
"""Only so many instances, those with the largest evidence, are ranked. A system's size then changes nothing."""
_HEAD_START = 30
"""Seconds. Evidence that comes this long after the first is a third as early."""
CASE_WIDTH = 3 * len(Evidence) + 3 + TRAITS + _NEIGHBOURS * _OWN + 2 * len(_FAMILIES) + 5


class Suspects(NamedTuple):
    features: Array  # (cases, instances, CASE_WIDTH)
    rule: Array  # (cases, instances); negative for padding
    signs: Array  # (cases, instances, kinds of fault)


def _level(graph: Graph) -> Array:
    result: Array = (graph.evidence[:, :, PEAK] + graph.evidence[:, :, SUSTAINED]) / 2
    return result


def suspicion(graph: Graph) -> Array:
    """The plain rule for ranking."""
    result: Array = (_level(graph) * WEIGHTS).max(axis=1)
    return result


def _by_family(values: Array) -> Array:
    return np.stack([values[:, family].max(axis=1) for family in _FAMILIES], axis=1)


def _earliness(case: Case, weighed: Array) -> Array:
    """(instances, kinds): 1 for evidence that came with the first strong sign of trouble, and less for later."""
    strong = weighed > max(0.3 * weighed.max(), 4)
    first = case.onsets[strong & np.isfinite(case.onsets)].min(initial=1e9)
    result: Array = np.exp(-(case.onsets - first).clip(0) / _HEAD_START)
    return result


def suspects(case: Case) -> tuple[Array, Suspects]:
    """The rows of the shortlist, and their features."""
    graph, size = case.graph, len(case.graph.instances)
    level, rule = _level(graph), suspicion(graph)
    early = _earliness(case, level * WEIGHTS)
    symptoms = level[:, [Evidence.LATENCY, Evidence.ERRORS]]
    own = np.column_stack([_by_family(level), symptoms, (level * WEIGHTS * early).max(axis=1)])
    (caller, callee), (tenant, host) = graph.calls.T, graph.hosts.T
    callees, callers = largest(own[callee], caller, size), largest(own[caller], callee, size)
    workload = graph.workloads.codes
    totals = np.stack([np.bincount(workload, column) for column in own.T], axis=1)[workload]
    siblings = np.bincount(workload)[workload] - 1
    on_node = np.repeat(level[:, Evidence.TENANTS, None], _OWN, axis=1)
    neighbours = [
        callees,
        largest(callees[callee], caller, size),
        callers,
        largest(callers[caller], callee, size),
        (totals - own).clip(0) / np.maximum(siblings[:, None], 1),
        largest(np.r_[own[tenant], on_node[host]], np.r_[host, tenant], size),
    ]
    calls_out = np.bincount(caller, minlength=size) > 0
    standing = [case.anomaly, squash(rule), (rule + 1) / (rule.max() + 1), siblings > 0, calls_out]
    marks = traits(graph, np.arange(size))
    parts = [
        squash(graph.evidence).reshape(size, -1),
        # One mask for each signal. A mask for each kind would tell how a system is instrumented, which is no evidence.
        np.column_stack([graph.known[:, signal].any(axis=1) for signal in (METRICS, LOGS, TRACES)]),
        marks,
        *map(squash, neighbours),
        squash(_by_family(case.before)),
        squash(_by_family(level * early)),
        np.stack(standing, axis=1),
    ]
    rows = np.argsort(-rule.round(5), kind="stable")[:SHORTLIST]
    features = np.concatenate([part[rows] for part in parts], axis=1, dtype=np.float32)
    is_node, is_dependency, _, is_new_version = marks[rows].T
    kinds = signs(graph.evidence[rows], is_dependency, is_node, is_new_version)
    return rows, Suspects(*(each.astype(np.float32)[None] for each in (features, rule[rows], kinds)))
