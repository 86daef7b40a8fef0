"""Log requests to columns."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.otlp import instance, lines, values
from firstfault.otlp.arrow import captured, coded, ids, numbers, records, span_key
from firstfault.otlp.columns import Array, Coded, Table, fairly, zipped
from firstfault.otlp.request import time_of

MAX_CACHED = 50_000
_KEY_BYTES = 768
_VARYING = b"0123456789abcdef"
_SEVERITIES = ["", *["info"] * 12, *["warn"] * 4, *["error"] * 8]

UNREAD = lines.Line(lines.INFO, "unread", "")
"""Stands for a line that there was no time to parse."""

_Key = tuple[bytes, str, bytes]
_cache: dict[_Key, lines.Line] = {}


@dataclass(frozen=True)
class Logs(Table):
    instance: Coded[instance.Instance]
    line: Coded[lines.Line]
    span: Array
    time: Array
    """0 where the record has neither a time nor an observed time."""


def _worth_parsing(keys: list[_Key], known: list[lines.Line | None], owners: Array, most: int) -> list[int]:
    """A row of each new shape. Past `most`, the workloads with the most of them keep only their commonest."""
    missing = [row for row, line in enumerate(known) if line is None]
    first = {keys[row]: row for row in reversed(missing)}
    rows = np.array([first[key] for key, _ in Counter(keys[row] for row in missing).most_common()], int)
    return list(rows[fairly(owners[rows], most)].tolist())


def _lines(body: pa.StructArray, severity: Coded[str], owners: Array, most: int) -> Coded[lines.Line]:
    """Parses only the bodies whose shape, the text without digits and hex letters, is new."""
    maps = body.field("kvlist_value")
    bodies = pc.coalesce(body.field("string_value"), body.field("bytes_value"), maps, b"")
    heads = pc.binary_slice(bodies, 0, _KEY_BYTES)
    # The shape cannot tell 200 from 500, so the status joins it in the key.
    statuses = captured(heads, lines.STATUS).fill_null(b"").to_pylist()
    shapes = [head.translate(None, _VARYING) for head in heads.to_pylist()]
    keys = list(zip(shapes, severity.array(object), statuses, strict=True))
    known = list(map(_cache.get, keys))
    if None in known:
        parsed = {}
        for row in _worth_parsing(keys, known, owners, most):
            data, key = bodies[row].as_py(), keys[row]
            content = values.pairs(data) if maps[row].is_valid else values.text(data[: lines.MAX_BODY])
            parsed[key] = lines.parse(content, key[1], values.text(key[2]))
        known = [line or parsed.get(key) for line, key in zip(known, keys, strict=True)]
        if len(_cache) + len(parsed) > MAX_CACHED:
            _cache.clear()
        _cache.update(parsed)
    return Coded.of(known).map(lambda line: line or UNREAD)


def read_logs(resources: pa.StructArray, hex_ids: bool, most_parsed: int) -> Logs:
    logs, resource = records(resources, "scope_logs", "log_records")
    number = Coded(numbers(logs.field("severity_number")).clip(0, len(_SEVERITIES) - 1), _SEVERITIES)
    severity = zipped(number, coded(logs.field("severity_text"))).map(lambda both: both[0] or values.text(both[1][:16]))
    owner = resource.map(instance.of_resource)
    return Logs(
        instance=owner,
        line=_lines(logs.field("body"), severity, owner.map(lambda each: each.workload).codes, most_parsed),
        span=span_key(ids(logs.field("trace_id"), 16, hex_ids), ids(logs.field("span_id"), 8, hex_ids)),
        time=time_of("logs", lambda name: numbers(logs.field(name))),
    )
