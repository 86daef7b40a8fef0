"""What was dropped, and what has stopped arriving, in words."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from firstfault.base.text import some
from firstfault.base.time import format_time
from firstfault.baseline.coverage.presence import Missing
from firstfault.doctor import remedies
from firstfault.doctor.advice import Advice
from firstfault.summary.buffer import Dropper

_REASONS = {
    "late": "they came after their time had been scored; check the sender's clock, and what delays them",
    "future": "they are dated over an hour ahead; check the sender's clock",
    "undated": "they have no time, or one before 2000",
    "too_many_instances": "give the instances stable names, or raise `max_instances` and `memory_limit`",
    "too_many_series": "drop high-cardinality labels before firstfault, or raise `memory_limit`",
    "log_storm": "most of these log lines are unlike any other; filter them before firstfault",
    "shed": "the busiest services were shed; sample them, or give firstfault more CPU and `memory_limit`",
    "collector_queue": "the processor could not pass them on in time; give firstfault more CPU",
    "too_large": "send smaller batches, or raise `memory_limit`",
    "unreadable": "they are damaged, or not OTLP; over gRPC, set `compression: gzip` in place of zstd or snappy",
    "failed_tick": "an error in firstfault kept them from being scored, and its log has the cause",
    "late_summary": "a worker reported after the tick had been scored",
    "unsent_summary": "a worker could not reach the scorer",
}
WHOLE = {
    "too_large": "requests",
    "unreadable": "requests",
    "failed_tick": "ticks",
    "late_summary": "summaries",
    "unsent_summary": "summaries",
}
"""The reasons that count something larger than a record, and what that is."""
_RECORDS = {"traces": "spans", "logs": "log records", "metrics": "metric points"}
_MOST_MISSING = 12


def on_drops(dropped: Mapping[str, int], sources: Mapping[Dropper, int]) -> list[Advice]:
    """One piece of advice for each reason, the commonest first."""
    senders: dict[str, list[Dropper]] = defaultdict(list)
    for source, _ in Counter(sources).most_common():
        senders[source.reason].append(source)
    found = []
    for reason, count in (+Counter(dropped)).most_common():
        signals, names = {each.signal for each in senders[reason]}, [each.instance for each in senders[reason]]
        what = WHOLE.get(reason) or (_RECORDS[signals.pop()] if len(signals) == 1 else "records")
        what = what if count > 1 else what.replace("ies", "y").removesuffix("s")
        whose = f" from {some(list(dict.fromkeys(names)))}" if names else ""
        text = f"Dropped {count:,} {what}{whose} as {reason}: {_REASONS[reason]}."
        found.append(Advice(text, remedies.LATENESS if reason == "late" else "", urgent=True))
    return found


def on_missing(missing: Sequence[Missing]) -> list[Advice]:
    texts = [f"{each} since {format_time(each.since, '%H:%M:%S UTC')}." for each in missing[:_MOST_MISSING]]
    if more := missing[_MOST_MISSING:]:
        texts.append(f"Telemetry has also stopped from {some([each.service for each in more])}.")
    return [Advice(text, urgent=True) for text in texts]
