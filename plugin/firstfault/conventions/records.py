"""Requests to the columns of their records."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from firstfault.base.packing import State
from firstfault.conventions.instance import RESULT
from firstfault.conventions.logs import Logs, read_logs
from firstfault.conventions.points import Points, read_points
from firstfault.conventions.spans import Spans, read_spans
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
    lots: dict[tuple[str, bool, int], list[bytes]] = defaultdict(list)
    sizes = Counter[str]()
    for request in requests:
        # Logs stay in one lot, so that the time for parsing is shared out among all of them.
        sizes[request.signal] += len(request.data) * (request.signal != "logs")
        lots[request.signal, request.hex_ids, sizes[request.signal] // LOT_BYTES].append(request.data)
    result, pending = [], [(key[:2], messages) for key, messages in lots.items()]
    for kind, messages in pending:
        try:
            result.append(_together(*kind, messages, most_parsed, settings))
        except Exception as error:  # One bad request must not cost the others that were read with it.
            if len(messages) > 1:
                pending += [(kind, [message]) for message in messages]
            else:
                unreadable(error)
    kept = [records for records in map(_without_results, filter(None, result)) if len(records.time)]
    return kept if settings.log_text else [each.withheld() if isinstance(each, Logs) else each for each in kept]


def _together(
    signal: str, hex_ids: bool, messages: list[bytes], most_parsed: int, settings: Settings
) -> Records | None:
    resources = to_arrow(signal, messages)
    if signal == "traces":
        return read_spans(resources, hex_ids, settings.log_text)
    return (
        read_logs(resources, hex_ids, most_parsed, settings.log_text)
        if signal == "logs"
        else read_points(resources, settings.shown_labels)
    )


def state_of(records: Records) -> State:
    return {"signal": SIGNALS[type(records)], **records.state()}


def restored(state: State) -> Records:
    (table,) = (table for table, signal in SIGNALS.items() if signal == state["signal"])
    return table.restore(state)


def _without_results(records: Records) -> Records:
    """Our own results pass through the Collector too, and must never count as evidence."""
    ours = records.instance.test(lambda instance: instance.role == RESULT)
    return records.take(~ours) if ours.any() else records
