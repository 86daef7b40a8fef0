"""Decoded requests to the columns of their records."""

import sys
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from firstfault.otlp.instance import RESULT
from firstfault.otlp.logs import Logs, read_logs
from firstfault.otlp.points import Points, read_points
from firstfault.otlp.request import Request
from firstfault.otlp.spans import Spans, read_spans
from firstfault.packing import State

Records = Spans | Logs | Points
SIGNALS: dict[type[Records], str] = {Spans: "traces", Logs: "logs", Points: "metrics"}


def read(requests: Iterable[Request], most_parsed: int = sys.maxsize) -> list[Records]:
    """Requests of one kind are read together, which spreads the fixed cost of each column operation."""
    groups: dict[tuple[str, bool], list[pa.RecordBatch]] = defaultdict(list)
    for request in requests:
        groups[request.signal, request.hex_ids].append(request.batch)
    result: list[Records | None] = []
    for (signal, hex_ids), batches in groups.items():
        if signal == "traces":
            result.append(read_spans(batches, hex_ids))
        else:
            result.append(read_logs(batches, hex_ids, most_parsed) if signal == "logs" else read_points(batches))
    return [records for records in map(_without_results, filter(None, result)) if len(records.time)]


def state_of(records: Records) -> State:
    return {"signal": SIGNALS[type(records)], **records.state()}


def restored(state: State) -> Records:
    (table,) = (table for table, signal in SIGNALS.items() if signal == state["signal"])
    return table.restore(state)


def _without_results(records: Records) -> Records:
    """Our own results pass through the Collector too, and must never count as evidence."""
    ours = records.instance.test(lambda instance: instance.role == RESULT)
    return records.take(~ours) if ours.any() else records
