"""Graphs to GSTGPT's input: a fixed set of deviations with masks, the same for every system."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.deviation import ODD, VIEWS
from firstfault.conventions.instance import DEPENDENCY, NODE
from firstfault.graph.evidence import Evidence
from firstfault.graph.graph import Graph
from firstfault.graph.scores import detection_score
from firstfault.models.layout import Layout

SCHEMA = 2
"""Goes up whenever the meaning or order of an input changes. New kinds of evidence change only the layout."""

WINDOW_TICKS = 10
DETECTION_GAIN, SCORE_FLOOR = 6.0, 0.5
"""How steeply the logit of an anomaly rises with the logarithm of the detection score, to which the floor is added."""
CALM_BELOW = 2.0
"""An instance whose detection score is below this is calm, whatever its neighbours do."""

TRAITS = 4
_PER_COLUMN = len(VIEWS) + 1  # The last is the mask.
_EDGE_TYPES = 3


def widths(layout: Layout) -> tuple[int, int, int]:
    """Those of a window's metrics, logs and traces."""
    metrics, logs, traces = (len(names) * _PER_COLUMN for names in (layout.metrics, layout.logs, layout.traces))
    return metrics + TRAITS, logs, traces + _EDGE_TYPES


class Window(NamedTuple):
    """GSTGPT's input. The first edges are each instance's loop to itself, which carries its own spans' evidence."""

    metrics: Array  # (instances, ticks, width)
    logs: Array  # (instances, ticks, width)
    traces: Array  # (edges, ticks, width)
    rule: Array  # (instances, ticks)
    source: Array  # (edges,)
    target: Array  # (edges,)


def squash(z: Array) -> Array:
    result: Array = np.log1p(z / ODD)
    return result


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


def neighbourhood(graph: Graph, rows: Array) -> Array:
    """Some instances, followed by the others that share an edge with them."""
    edges = np.concatenate([graph.calls, graph.hosts])
    return np.concatenate([rows, np.setdiff1d(edges[np.isin(edges, rows).any(axis=1)], rows)])


def window(graphs: Sequence[Graph], rows: Array, layout: Layout) -> Window:
    """The last ten graphs, on some `rows` of the newest and the edges among them. What was not there is masked."""
    last, size = graphs[-1], len(rows)
    place = np.full(len(last.instances), -1)
    place[rows] = np.arange(size)
    calls, hosts = (ends[(ends >= 0).all(axis=1)] for ends in (place[last.calls], place[last.hosts]))
    edges = np.concatenate([np.repeat(np.arange(size)[:, None], 2, axis=1), calls, hosts]).astype(np.int64)
    evidence = np.zeros((size, WINDOW_TICKS, len(Evidence), len(VIEWS)), np.float32)
    known, transit = np.zeros(evidence.shape[:3], bool), np.zeros((len(calls), WINDOW_TICKS, _PER_COLUMN), np.float32)
    for tick, graph in zip(range(WINDOW_TICKS - 1, -1, -1), reversed(graphs), strict=False):
        here, there = last.rows_in(graph)
        here, there = place[here][place[here] >= 0], there[place[here] >= 0]
        evidence[here, tick], known[here, tick] = graph.evidence[there], graph.known[there]
        moved = np.full(len(graph.instances), -size * size)
        moved[there] = here
        _, ours, theirs = np.intersect1d(calls @ [size, 1], moved[graph.calls] @ [size, 1], return_indices=True)
        transit[ours, tick, :-1], transit[ours, tick, -1] = squash(graph.transit[theirs]), 1
    views, mask = (layout.read(each.reshape(-1, *each.shape[2:])) for each in (evidence, known))
    seen = np.concatenate([squash(views), mask[..., None]], axis=-1)
    metrics, logs, own = (seen[:, columns].reshape(size, WINDOW_TICKS, -1) for columns in layout.signals)
    traces = np.zeros((len(edges), WINDOW_TICKS, own.shape[2] + _EDGE_TYPES), np.float32)
    first, end = layout.traces.index(Evidence.TRANSIT.name) * _PER_COLUMN, size + len(calls)
    traces[size:end, :, first : first + _PER_COLUMN] = transit
    traces[:size, :, :-_EDGE_TYPES] = own
    traces[:size, :, -3] = traces[size:end, :, -2] = traces[end:, :, -1] = 1
    metrics = np.concatenate([metrics, np.repeat(traits(last, rows)[:, None], WINDOW_TICKS, axis=1)], axis=2)
    return Window(metrics, logs, traces, detection_score(evidence), edges[:, 0].copy(), edges[:, 1].copy())
