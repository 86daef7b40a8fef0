"""Requests to the columns of their records."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from firstfault.base.packing import State
from firstfault.conventions.instance import RESULT
from firstfault.conventions.logs import Logs, read_logs
from firstfault.conventions.points import Points, read_points
from firstfault.conventions.spans import Spans, read_spans
from firstfault.otlp import arrow, span_columns
from firstfault.otlp.request import Request, to_arrow
from firstfault.settings import Settings

Records = Spans | Logs | Points
SIGNALS: dict[type[Records], str] = {Spans: "traces", Logs: "logs", Points: "metrics"}
LOT_BYTES = 6 << 20
"""Decoding takes several times as much for a moment."""
_DEFAULTS = Settings()


def _raise(error: Exception) -> None:
    raise error


def read(
    requests: Iterable[Request],
    unreadable: Callable[[Exception], None] = _raise,
    most_parsed: int = sys.maxsize,
    settings: Settings = _DEFAULTS,
) -> list[Records]:
    """Requests of one kind are read together, which spreads the fixed cost of the decoder and of each operation."""
    lots: dict[tuple[str, bool, bool, int], list[Request]] = defaultdict(list)
    sizes = Counter[str]()
    for request in requests:
        # Logs stay in one lot, so that the time for parsing is shared out among all of them.
        sizes[request.signal] += request.size * (request.signal != "logs")
        lots[request.signal, request.hex_ids, bool(request.columns), sizes[request.signal] // LOT_BYTES].append(request)
    result, pending = [], list(lots.values())
    for lot in pending:
        try:
            result.append(_together(lot, most_parsed, settings))
        except Exception as error:  # One bad request must not cost the others that were read with it.
            if len(lot) > 1:
                pending += [[request] for request in lot]
            else:
                unreadable(error)
    kept = [records for records in map(_without_results, filter(None, result)) if len(records.time)]
    return kept if settings.log_text else [each.withheld() if isinstance(each, Logs) else each for each in kept]


def _from_columns(lot: list[Request], settings: Settings) -> Spans:
    spans = read_spans(*span_columns.to_arrow([each.columns or {} for each in lot]), False, settings.log_text)
    if all(each.kept is None for each in lot):
        return spans
    kept = np.concatenate([np.ones(len(each.times), bool) if each.kept is None else each.kept for each in lot])
    return Spans.concatenate([spans.take(kept)])


def _together(lot: list[Request], most_parsed: int, settings: Settings) -> Records | None:
    if lot[0].columns:
        return _from_columns(lot, settings)
    signal, hex_ids = lot[0].signal, lot[0].hex_ids
    resources = to_arrow(signal, [each.data for each in lot])
    if signal == "traces":
        return read_spans(*arrow.records(resources, "scope_spans", "spans"), hex_ids, settings.log_text)
    if signal == "logs":
        return read_logs(resources, hex_ids, most_parsed, settings.log_text)
    return read_points(resources, settings.shown_labels)


def state_of(records: Records) -> State:
    return {"signal": SIGNALS[type(records)], **records.state()}


def restored(state: State) -> Records:
    (table,) = (table for table, signal in SIGNALS.items() if signal == state["signal"])
    return table.restore(state)


def _without_results(records: Records) -> Records:
    """Our own results pass through the Collector too, and must never count as evidence."""
    ours = records.instance.test(lambda instance: instance.role == RESULT)
    return records.take(~ours) if ours.any() else records
