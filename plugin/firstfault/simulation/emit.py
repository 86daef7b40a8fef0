"""A played world to OTLP export requests."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.columns import MIX, Array
from firstfault.simulation.attributes import attributes, exception, fails
from firstfault.simulation.encoding import Export as Export
from firstfault.simulation.encoding import Signal, encoded, ids, lists, singletons, struct
from firstfault.simulation.requests import Player
from firstfault.simulation.resources import Measured, measure
from firstfault.simulation.saturation import GC_BOUNDS, saturation
from firstfault.simulation.world import World

_CUMULATIVE = 2
_REPLIES = 1000
"""Above every reply."""
_STRETCH = 1800
"""The seconds that are encoded at a time. Every period divides it."""
_SEVERITY = {"INFO": 9, "WARN": 13, "ERROR": 17}
_LAYOUTS = {
    "plain": ("{text} ", ""),
    "json": ('{{"level":"{level}","msg":"{text}","item":', "}"),
    "container": ('{{"log":"03:00:00.000 {level} app.Handler {text} [id: ', ']\\n","stream":"stdout"}'),
}


def _links(player: Player, kind: pa.ListType, span: Array) -> pa.ListArray:
    _, source, trace, target = (np.concatenate(column) for column in zip(*player.records.links, strict=True))
    place = pc.index_in(span, pa.array(source))
    rows = place.drop_null().to_numpy()
    fields = {"trace_id": ids(trace[rows], trace[rows] * MIX), "span_id": ids(target[rows])}
    return singletons(kind, place.is_valid().to_numpy(zero_copy_only=False), fields)


def _traces(player: Player, columns: list[Array], during: range, period: int) -> list[Export]:
    world, style, shapes = player.world, player.world.system.style, list(player.shapes)
    signal = Signal("traces", world, columns[3], columns[6], during, period)
    if not len(signal.rows):
        return []
    trace, span, parent, pod, shape, start, end, reply = (column[signal.rows] for column in columns)
    fields = {
        "trace_id": ids(trace, trace * MIX),
        "span_id": ids(span),
        "parent_span_id": ids(parent),
        "name": pa.array([each.name.encode() for each in shapes]).take(shape),
        "start_time_unix_nano": world.stamps(start, pod),
        "end_time_unix_nano": world.stamps(end, pod),
    }
    if style.kinds:
        # Spans of one shape that end alike have the same status, attributes and events.
        coded = pa.array(shape * _REPLIES + reply).dictionary_encode()
        sort = coded.indices.to_numpy()
        sorts = [(shapes[code // _REPLIES], code % _REPLIES) for code in coded.dictionary.to_pylist()]
        error = np.array([fails(*each) for each in sorts])[sort]
        fields["kind"] = np.array([each.kind for each in shapes])[shape]
        fields["status"] = struct(signal.record["status"].type, len(span), {"code": 2 * error}, ~error)
        described = [encoded(attributes(*each, style)) for each in sorts]
        fields["attributes"] = pa.array(described, signal.record["attributes"].type).take(sort)
        if style.exception_events:
            thrown = [encoded(exception(*each)) for each in sorts]
            threw = np.array([bool(each) for each in thrown])[sort]
            event = {
                "time_unix_nano": fields["end_time_unix_nano"][threw],
                "name": pa.repeat(b"exception", threw.sum()),
                "attributes": pa.array(thrown, pa.list_(pa.binary())).take(sort[threw]),
            }
            fields["events"] = singletons(signal.record["events"].type, threw, event)
    if player.records.links:
        fields["links"] = _links(player, signal.record["links"].type, span)
    if style.sampling < 1:
        fields["trace_state"] = pa.repeat(f"ot=th:{round((1 - style.sampling) * 2**56):014x}".encode(), len(span))
    return signal.exports(fields)


def _logs(player: Player, columns: list[Array], during: range, period: int) -> list[Export]:
    world, style = player.world, player.world.system.style
    if style.logs == "none":
        return []
    signal = Signal("logs", world, columns[2], columns[4], during, period)
    trace, span, pod, message, time = (column[signal.rows] for column in columns)
    before, after = _LAYOUTS[style.logs]
    heads = pa.array([before.format(level=level, text=text) for level, text in player.messages]).take(message)
    items = pa.array(world.rng.integers(1000, 99999, len(time))).cast(pa.string())
    body = pc.binary_join_element_wise(heads, items, after, "").cast(pa.binary())
    fields = {
        "time_unix_nano": world.stamps(time, pod),
        "body": struct(signal.record["body"].type, len(time), {"string_value": body}),
    }
    if style.logs == "plain":
        fields["severity_number"] = np.array([_SEVERITY[level] for level, _ in player.messages])[message]
    if style.traced_logs:
        fields |= {"trace_id": ids(trace, trace * MIX), "span_id": ids(span)}
    return signal.exports(fields)


def _buckets(kind: pa.StructType, measured: list[Measured], rows: Array) -> dict[str, Array | pa.Array]:
    """The fields of the histogram points that are in `rows` of all the points."""
    width = len(GC_BOUNDS) + 1
    parts = [np.zeros((len(each.seconds), width), int) if each.buckets is None else each.buckets for each in measured]
    counts, offsets = np.concatenate(parts)[rows].astype(np.uint64), np.arange(len(rows) + 1)
    bounds = pa.array(np.tile(GC_BOUNDS, len(rows)))
    return {
        "count": counts.sum(axis=1),
        "bucket_counts": lists(kind["bucket_counts"].type, width * offsets, pa.array(counts.ravel())),
        "explicit_bounds": lists(kind["explicit_bounds"].type, (width - 1) * offsets, bounds),
    }


def _metrics(world: World, measured: list[Measured], during: range, period: int) -> list[Export]:
    if not measured:
        return []
    metrics = [each.metric for each in measured]
    series = np.repeat(np.arange(len(measured)), [len(each.seconds) for each in measured])
    time, value = (
        np.concatenate([each.seconds for each in measured]),
        np.concatenate([each.values for each in measured]),
    )
    owner = np.array([each.owner for each in measured])[series]
    named = np.array([each.from_sdk or world.system.style.metrics == "process" for each in metrics])[series]
    signal = Signal("metrics", world, owner, time, during, period, named)
    labels = pa.array([encoded(dict(each.labels)) for each in metrics], pa.list_(pa.binary()))
    types = np.array([each.data or ("sum" if each.counter else "gauge") for each in metrics])
    here, count = series[signal.rows], len(signal.rows)
    fields = {
        "name": pa.array([each.name for each in metrics], pa.binary()).take(here),
        "unit": pa.array([each.unit for each in metrics], pa.binary()).take(here),
    }
    for name in np.unique(types).tolist():
        present, kind = (types == name)[here], signal.record[name].type["data_points"].type
        rows = signal.rows[present]
        point = {"time_unix_nano": world.stamps(time[rows], owner[rows]), "attributes": labels.take(series[rows])}
        if name == "histogram":
            point |= {"sum": value[rows], **_buckets(kind.value_type, measured, rows)}
        else:
            point["as_double"] = value[rows]
        data = {
            "data_points": singletons(kind, present, point),
            "aggregation_temporality": np.full(count, _CUMULATIVE),
            "is_monotonic": np.array([each.counter for each in metrics])[here],
        }
        fields[name] = struct(signal.record[name].type, count, data, ~present)
    return signal.exports(fields)


def stream(world: World, period: int = 5) -> Iterator[Export]:
    """Plays the world, and yields the requests that a Collector would send every `period` seconds, in order."""
    player = Player(world)
    player.play()
    spans, lines = ([np.concatenate(c) for c in zip(*rows, strict=True)] for rows in (player.spans, player.lines))
    measured = [*measure(world, player.served), *saturation(player)]
    for start in range(0, world.seconds, _STRETCH):
        during = range(start, min(start + _STRETCH, world.seconds))
        yield from sorted(
            _traces(player, spans, during, period)
            + _logs(player, lines, during, period)
            + _metrics(world, measured, during, period)
        )


def emit(world: World, period: int = 5) -> list[Export]:
    return list(stream(world, period))
