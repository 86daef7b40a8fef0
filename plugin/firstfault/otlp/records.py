"""Decoded requests to the columns of their records."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, get_args

import msgspec
import pyarrow as pa

from firstfault.otlp.columns import Coded
from firstfault.otlp.instance import RESULT
from firstfault.otlp.logs import Logs, read_logs
from firstfault.otlp.points import Points, read_points
from firstfault.otlp.request import Request
from firstfault.otlp.spans import Spans, read_spans
from firstfault.packing import State

Records = Spans | Logs | Points
SIGNALS = {Spans: "traces", Logs: "logs", Points: "metrics"}


def read(requests: Iterable[Request], most_parsed: int = sys.maxsize) -> list[Records]:
    """Requests of one kind are read together, which spreads the fixed cost of each column operation."""
    groups: dict[tuple[str, bool], list[pa.RecordBatch]] = defaultdict(list)
    for request in requests:
        groups[request.signal, request.hex_ids].append(request.batch)
    result: list[Records] = []
    for (signal, hex_ids), batches in groups.items():
        if signal == "metrics":
            result += read_points(batches)
        else:
            result.append(
                read_spans(batches, hex_ids) if signal == "traces" else read_logs(batches, hex_ids, most_parsed)
            )
    return [records for records in map(_without_results, result) if len(records.time)]


def state_of(records: Records) -> State:
    columns = vars(type(records).concatenate([records]))  # type: ignore[list-item]
    plain = {name: vars(column) if isinstance(column, Coded) else column for name, column in columns.items()}
    return {"signal": SIGNALS[type(records)], **plain}


def restored(state: State) -> Records:
    (table,) = (table for table, signal in SIGNALS.items() if signal == state["signal"])
    columns: dict[str, Any] = {}
    for field in fields(table):
        column = columns[field.name] = state[field.name]
        if isinstance(column, dict):
            kind: Any = get_args(field.type)[0]
            columns[field.name] = Coded(column["codes"], msgspec.convert(column["values"], list[kind]))
    records: Records = table(**columns)
    return records


def _without_results(records: Records) -> Records:
    """Our own results pass through the Collector too, and must never count as evidence."""
    ours = records.instance.map(lambda instance: instance.role == RESULT)
    return records.take(~ours.array(bool)) if any(ours.values) else records
