"""Decoded requests to the columns of their records."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa

from firstfault.otlp.instance import RESULT
from firstfault.otlp.logs import Logs, read_logs
from firstfault.otlp.points import Points, read_points
from firstfault.otlp.request import Request
from firstfault.otlp.spans import Spans, read_spans

Records = Spans | Logs | Points
SIGNALS = {Spans: "traces", Logs: "logs", Points: "metrics"}


def read(requests: Iterable[Request]) -> list[Records]:
    """Requests of one kind are read together, which spreads the fixed cost of each column operation."""
    groups: dict[tuple[str, bool], list[pa.RecordBatch]] = defaultdict(list)
    for request in requests:
        groups[request.signal, request.hex_ids].append(request.batch)
    result: list[Records] = []
    for (signal, hex_ids), batches in groups.items():
        if signal == "metrics":
            result += read_points(batches)
        else:
            result.append(read_spans(batches, hex_ids) if signal == "traces" else read_logs(batches, hex_ids))
    return [records for records in map(_without_results, result) if len(records.time)]


def _without_results(records: Records) -> Records:
    """Our own results pass through the Collector too, and must never count as evidence."""
    ours = records.instance.map(lambda instance: instance.role == RESULT)
    return records.take(~ours.array(bool)) if any(ours.values) else records
