"""Graphs to GSTGPT's input: a fixed set of deviations with masks, the same for every system."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstfault.graph.evidence import LOGS, METRICS, NOW, SUSTAINED, TRACES, WEIGHTS, Evidence
from firstfault.graph.graph import Graph
from firstfault.otlp.columns import Array
from firstfault.otlp.instance import DEPENDENCY, NODE

SCHEMA = 2
"""Goes up whenever the meaning or order of an input changes. A model folder states the one it was trained on."""

TICKS = 10
RULE_GAIN = 6.0
"""How steeply the logit of an anomaly rises with the logarithm of `alarm`."""
STIRRED = 2.0
"""An instance whose `alarm` is below this is calm, whatever its neighbours do."""

_COLUMNS = 4  # Three views and a mask.
TRAITS = 4
_EDGE_TYPES = 3
METRIC_WIDTH = (METRICS.stop - METRICS.start) * _COLUMNS + TRAITS
LOG_WIDTH = (LOGS.stop - LOGS.start) * _COLUMNS
TRACE_WIDTH = (TRACES.stop - TRACES.start) * _COLUMNS + _EDGE_TYPES
WIDTHS = (METRIC_WIDTH, LOG_WIDTH, TRACE_WIDTH)


class Window(NamedTuple):
    """GSTGPT's input. The first edges are each instance's loop to itself, which carries its own spans' evidence."""

    metrics: Array  # (instances, ticks, METRIC_WIDTH)
    logs: Array  # (instances, ticks, LOG_WIDTH)
    traces: Array  # (edges, ticks, TRACE_WIDTH)
    rule: Array  # (instances, ticks)
    source: Array  # (edges,)
    target: Array  # (edges,)


def squash(z: Array) -> Array:
    result: Array = np.log1p(z / 3)
    return result


def _columns(evidence: Array, known: Array) -> Array:
    return np.concatenate([squash(evidence), known[..., None]], axis=-1)


def traits(graph: Graph, rows: Array) -> Array:
    """Whether each is a node, is a dependency, has just started, and has just changed version."""
    changes = graph.changes
    found = [
        (
            each.role == NODE,
            each.role == DEPENDENCY,
            each.id in changes,
            each.id in changes and changes[each.id].replaces != "",
        )
        for each in map(graph.instances.__getitem__, rows.tolist())
    ]
    return np.array(found, np.float32).reshape(-1, TRAITS)


def alarm(evidence: Array) -> Array:
    """The plain rule for detection: evidence that has lasted and has not just ended."""
    result: Array = (np.minimum(evidence[..., SUSTAINED], 1.5 * evidence[..., NOW]) * WEIGHTS).max(axis=-1)
    return result


def neighbourhood(graph: Graph, rows: Array) -> Array:
    """Some instances, followed by the others that share an edge with them."""
    edges = np.concatenate([graph.calls, graph.hosts])
    return np.concatenate([rows, np.setdiff1d(edges[np.isin(edges, rows).any(axis=1)], rows)])


def window(graphs: Sequence[Graph], rows: Array) -> Window:
    """The last TICKS graphs, on some `rows` of the newest and the edges among them. What was not there is masked."""
    last, size = graphs[-1], len(rows)
    place = np.full(len(last.instances), -1)
    place[rows] = np.arange(size)
    calls, hosts = (ends[(ends >= 0).all(axis=1)] for ends in (place[last.calls], place[last.hosts]))
    edges = np.concatenate([np.repeat(np.arange(size)[:, None], 2, axis=1), calls, hosts]).astype(np.int64)
    evidence = np.zeros((size, TICKS, len(Evidence), 3), np.float32)
    known, transit = np.zeros(evidence.shape[:3], bool), np.zeros((len(calls), TICKS, _COLUMNS), np.float32)
    for tick, graph in zip(range(TICKS - 1, -1, -1), reversed(graphs), strict=False):
        here, there = last.rows_in(graph)
        here, there = place[here][place[here] >= 0], there[place[here] >= 0]
        evidence[here, tick], known[here, tick] = graph.evidence[there], graph.known[there]
        moved = np.full(len(graph.instances), -size * size)
        moved[there] = here
        _, ours, theirs = np.intersect1d(calls @ [size, 1], moved[graph.calls] @ [size, 1], return_indices=True)
        transit[ours, tick, :3], transit[ours, tick, 3] = squash(graph.transit[theirs]), 1
    seen, traces = _columns(evidence, known), np.zeros((len(edges), TICKS, TRACE_WIDTH), np.float32)
    first, end = (Evidence.TRANSIT - TRACES.start) * _COLUMNS, size + len(calls)
    traces[size:end, :, first : first + _COLUMNS] = transit
    traces[:size, :, :-_EDGE_TYPES] = seen[:, :, TRACES].reshape(size, TICKS, -1)
    traces[:size, :, -3] = traces[size:end, :, -2] = traces[end:, :, -1] = 1
    lasting = np.repeat(traits(last, rows)[:, None], TICKS, axis=1)
    metrics = np.concatenate([seen[:, :, METRICS].reshape(size, TICKS, -1), lasting], axis=2)
    logs = seen[:, :, LOGS].reshape(size, TICKS, -1)
    return Window(metrics, logs, traces, alarm(evidence), edges[:, 0].copy(), edges[:, 1].copy())
