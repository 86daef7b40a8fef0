"""Graphs to the models' inputs: a fixed set of deviations with masks, the same for every system."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstfault.graph.blame import largest
from firstfault.graph.case import Case
from firstfault.graph.evidence import LOGS, METRICS, NOW, PEAK, SUSTAINED, TRACES, WEIGHTS, Evidence
from firstfault.graph.graph import Graph
from firstfault.otlp.columns import Array
from firstfault.otlp.instance import DEPENDENCY, NODE

SCHEMA = 1
"""Goes up whenever the meaning or order of an input changes. A model folder states the one it was trained on."""

TICKS = 10
KINDS = ("cpu", "memory", "disk", "network", "slow", "error", "early_return", "crash", "dependency", "node", "release")

_COLUMNS = 4  # Three views and a mask.
_TRAITS = 4
_EDGE_TYPES = 3
_NEIGHBOURS = 5
METRIC_WIDTH = (METRICS.stop - METRICS.start) * _COLUMNS + _TRAITS
LOG_WIDTH = (LOGS.stop - LOGS.start) * _COLUMNS
TRACE_WIDTH = (TRACES.stop - TRACES.start) * _COLUMNS + _EDGE_TYPES
_FAMILIES = [
    [Evidence.CPU, Evidence.MEMORY, Evidence.DISK],
    [Evidence.OWN_TIME, Evidence.ALL_OWN_TIME],
    [Evidence.TRANSIT],
    [Evidence.MISSING_CALLS, Evidence.MISSING_LOGS, Evidence.HASTE],
    [Evidence.OWN_ERRORS, Evidence.ERROR_LOGS, Evidence.FAILED_CALLS],
]
CASE_WIDTH = len(Evidence) * _COLUMNS + _TRAITS + _NEIGHBOURS * len(_FAMILIES) + 4


class Window(NamedTuple):
    """GSTGPT's input. The first edges are each instance's loop to itself, which carries its own spans' evidence."""

    metrics: Array  # (instances, ticks, METRIC_WIDTH)
    logs: Array  # (instances, ticks, LOG_WIDTH)
    traces: Array  # (edges, ticks, TRACE_WIDTH)
    rule: Array  # (instances, ticks)
    source: Array  # (edges,)
    target: Array  # (edges,)


class Suspects(NamedTuple):
    """DiagMLP's input."""

    features: Array  # (cases, instances, CASE_WIDTH)
    rule: Array  # (cases, instances); negative for padding


def _squash(z: Array) -> Array:
    result: Array = np.log1p(z / 3)
    return result


def _columns(graph: Graph) -> Array:
    return np.concatenate([_squash(graph.evidence), graph.known[:, :, None]], axis=2)


def _traits(graph: Graph) -> Array:
    changes = graph.changes
    traits = [
        (
            each.role == NODE,
            each.role == DEPENDENCY,
            each.id in changes,
            each.id in changes and changes[each.id].replaces != "",
        )
        for each in graph.instances
    ]
    return np.array(traits, np.float32).reshape(-1, _TRAITS)


def alarm(graph: Graph) -> Array:
    """The plain rule for detection: evidence that has lasted and has not just ended."""
    lasting = np.minimum(graph.evidence[:, :, SUSTAINED], 1.5 * graph.evidence[:, :, NOW])
    result: Array = (lasting * WEIGHTS).max(axis=1)
    return result


def window(graphs: Sequence[Graph]) -> Window:
    """The last TICKS graphs, on the instances and edges of the newest. Whatever was not there is masked."""
    last = graphs[-1]
    size, calls = len(last.instances), len(last.calls)
    columns, rule = np.zeros((size, TICKS, len(Evidence), _COLUMNS), np.float32), np.zeros((size, TICKS), np.float32)
    loops = np.repeat(np.arange(size)[:, None], 2, axis=1)
    edges = np.concatenate([loops, last.calls, last.hosts]).astype(np.int64)
    traces = np.zeros((len(edges), TICKS, TRACE_WIDTH), np.float32)
    transit = (Evidence.TRANSIT - TRACES.start) * _COLUMNS
    keys = last.calls @ [size, 1]
    for tick, graph in zip(range(TICKS - 1, -1, -1), reversed(graphs), strict=False):
        here, there = last.rows_in(graph)
        columns[here, tick], rule[here, tick] = _columns(graph)[there], alarm(graph)[there]
        moved = np.full(len(graph.instances), -size * size)
        moved[there] = here
        _, ours, theirs = np.intersect1d(keys, moved[graph.calls] @ [size, 1], return_indices=True)
        traces[size + ours, tick, transit : transit + 3] = _squash(graph.transit[theirs])
        traces[size + ours, tick, transit + 3] = 1
    traces[:size, :, :-_EDGE_TYPES] = columns[:, :, TRACES].reshape(size, TICKS, -1)
    traces[:size, :, -3] = traces[size : size + calls, :, -2] = traces[size + calls :, :, -1] = 1
    traits = np.repeat(_traits(last)[:, None], TICKS, axis=1)
    metrics = np.concatenate([columns[:, :, METRICS].reshape(size, TICKS, -1), traits], axis=2)
    return Window(
        metrics, columns[:, :, LOGS].reshape(size, TICKS, -1), traces, rule, edges[:, 0].copy(), edges[:, 1].copy()
    )


def suspicion(graph: Graph) -> Array:
    """The plain rule for ranking."""
    result: Array = ((graph.evidence[:, :, PEAK] + graph.evidence[:, :, SUSTAINED]) / 2 * WEIGHTS).max(axis=1)
    return result


def suspects(case: Case) -> Suspects:
    """DiagMLP sees no edges, so each instance's row also sums up its callees, callers, siblings and node."""
    graph, size = case.graph, len(case.graph.instances)
    level = (graph.evidence[:, :, PEAK] + graph.evidence[:, :, SUSTAINED]) / 2
    own = np.stack([level[:, family].max(axis=1) for family in _FAMILIES], axis=1)
    (caller, callee), (tenant, host) = graph.calls.T, graph.hosts.T
    callees = largest(own[callee], caller, size)
    workload = np.unique([instance.workload for instance in graph.instances], return_inverse=True)[1]
    totals = np.stack([np.bincount(workload, column) for column in own.T], axis=1)[workload]
    siblings = np.bincount(workload)[workload, None] - 1
    on_node = np.repeat(level[:, Evidence.TENANTS, None], len(_FAMILIES), axis=1)
    neighbours = [
        callees,
        largest(callees[callee], caller, size),
        largest(own[caller], callee, size),
        (totals - own).clip(0) / np.maximum(siblings, 1),
        largest(np.r_[own[tenant], on_node[host]], np.r_[host, tenant], size),
    ]
    rule = suspicion(graph)
    standing = [case.anomaly, _squash(case.before), _squash(rule), (rule + 1) / (rule.max() + 1)]
    parts = [_columns(graph).reshape(size, -1), _traits(graph), *map(_squash, neighbours), np.stack(standing, axis=1)]
    return Suspects(np.concatenate(parts, axis=1, dtype=np.float32)[None], rule.astype(np.float32)[None])
