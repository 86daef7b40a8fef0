"""The record of one tick: counts and sums under plain keys, so that two summaries merge by adding."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from firstfault.base.columns import Array, Coded, indices
from firstfault.base.packing import State
from firstfault.conventions.instance import Instance
from firstfault.conventions.lines import ERROR, INFO, WARNING
from firstfault.summary.keys import Keys

COUNT, WEIGHT, TOTAL, LOG_SUM, LOG_SQUARES = range(5)
"""A row's columns: records seen, records stood for under sampling, and weighted sums of values and of their logs."""

TIME_FLOOR = 0.001
"""Added to seconds before the logarithm, so that a change of microseconds weighs nothing."""
BUCKETS_PER_DOUBLING = 3
BUCKETS = 20 * BUCKETS_PER_DOUBLING
_BUCKET_NAMES = [str(bucket) for bucket in range(BUCKETS)]
FAILURE_OUTWEIGHS = 1000
"""Seconds. A request that failed is a better example than any that was only slow."""
SLOT = 100_000_000
_PER_ROW, _PER_INSTANCE = 16, 400


class Channel(IntEnum):
    """What a row counts. The numbers are part of the stored format."""

    # Every number below LINES is from spans.
    # Subject: a key that sorts requests into groups. Detail: its value. One instance stands for its workload.
    TRAITS = -18
    TRAIT_ERRORS = -17
    FAILURES = -16  # Subject: the workload called, or nothing. Detail: in a few words, how a failure began.
    SENT = -15  # Subject: a queue.
    # Subject: a consumer's operation.
    HANDLED = -14  # Detail: the queue.
    WAIT_BUCKET = -13  # Detail: a bucket of the histogram of its messages' waits.
    REDELIVERED = -12
    # Subject: a request's operation. Detail: the workload that it called and the operation there, with a tab between.
    CALL_TIME = -11
    ANSWER_TIME = -10  # The same calls as the callee saw them, where its spans arrived.
    CALL_ERRORS = -9
    FATAL_CALLS = -8  # The requests that failed after a call had failed.
    FATAL_ANSWERS = -7  # Those of them in which the callee's own span failed too.
    # Subject: an operation.
    PROBES = -6
    PROBE_ERRORS = -5
    BACKGROUND = -4  # Requests that a process began by itself, such as a timer's.
    REFUSALS = -3  # Requests that were answered with 401, 403 or 429.
    HASTE = -2  # In no summary: own time again, watched for a fall.
    TRAFFIC = -1  # In no summary: an instance's requests in a tick.
    REQUESTS = 0
    REQUEST_TIME = 1
    REQUEST_BUCKET = 2  # Detail: a bucket of the latency histogram.
    REQUEST_ERRORS = 3
    SPANS = 4
    OWN_TIME = 5
    OWN_ERRORS = 6  # Failed spans with no failed child.
    CALLED = 7  # Detail: the operation called.
    LOGGABLE = 8  # Spans that ran while their instance's logs were arriving.
    LOGGED = 9
    WROTE = 10  # Detail: a template.
    # Subject: the callee's workload.
    CALLS = 11
    FAILED_CALLS = 12  # Calls that failed although the callee reported no failure.
    # Detail: the callee's instance.
    TRANSIT = 13  # Subject: the operation, for a dependency.
    LINK = 14  # An edge without a transit time, such as a message.
    # Subject: whether the workload is 'chatty' or 'quiet'. Detail: a template.
    LINES = 15
    UNTRACED_LINE = 16
    WARNING_LINE = 17
    ERROR_LINE = 18
    # Subject: a metric's name and unit, with a tab between. Detail: its labels.
    LEVEL = 19
    RATE = 20
    MEAN = 21
    # Only from a worker to the scorer, which works out LOGGABLE from them. Detail: two SLOTs from the tick's end.
    WRITING = 22  # An instance's first and last line.
    SILENT = 23  # Subject: an operation. The start and end of spans that ran outside its instance's WRITING.
    # From request metrics. Subject: the meter, the service that it is about, and the route or peer, with tabs between.
    METERED = 24  # Detail: how the requests ended.
    METERED_TIME = 25  # Detail: a bucket of the latency histogram.


LINE_LEVELS: dict[int, int] = {
    Channel.WROTE: INFO,
    Channel.UNTRACED_LINE: INFO,
    Channel.WARNING_LINE: WARNING,
    Channel.ERROR_LINE: ERROR,
}
"""The channels whose detail is a log template, and the level of their lines."""
LOG_CHANNELS = {*LINE_LEVELS, Channel.LOGGABLE, Channel.LOGGED, Channel.LINES}
"""Every channel that is learned from logs."""
METRIC_SHAPES: dict[int, str] = {Channel.LEVEL: "level", Channel.RATE: "rate", Channel.MEAN: "mean"}


@dataclass(frozen=True)
class Summary:
    end: int
    """The end of the tick, in Unix nanoseconds."""
    instances: dict[str, Instance]
    keys: Keys
    values: Array
    examples: dict[str, tuple[float, str]] = field(default_factory=dict)
    """For each instance, how bad its worst request was, and that request's trace and span ids in hex."""
    held: bool = False
    """Whether its spans were held back on their way, as by a tail sampler. A recording does not show that."""
    mistaken: frozenset[str] = frozenset()
    """Ids in earlier ticks that have proved to be part of other instances. They have not gone missing."""

    def take(self, rows: Array) -> "Summary":
        return replace(self, keys=self.keys.take(rows), values=self.values.take(indices(rows), axis=0))

    @property
    def size(self) -> int:
        """Roughly its bytes."""
        text = sum(sum(map(sys.getsizeof, column.values)) for column in (self.keys.subject, self.keys.detail))
        return self.values.nbytes + _PER_ROW * len(self.keys) + _PER_INSTANCE * len(self.instances) + text

    def workloads(self) -> Coded[str]:
        """That of each row's instance, or '' for an instance that sent nothing in this tick."""
        return self.keys.instance.map(lambda name: each.workload if (each := self.instances.get(name)) else "")

    def summed(self) -> "Summary":
        """With one row for each key, in order."""
        keys, place = self.keys.unique()
        sums = [np.bincount(place, column, len(keys)) for column in self.values.T]
        return replace(self, keys=keys, values=np.stack(sums, axis=1, dtype=float))

    def state(self) -> State:
        return vars(self) | {"instances": list(self.instances.values()), "keys": self.keys.state()}

    @staticmethod
    def restore(state: State) -> "Summary":
        instances = {fields[0]: Instance(*fields) for fields in state["instances"]}
        examples = {owner: (badness, trace) for owner, (badness, trace) in state["examples"].items()}
        keys, mistaken = Keys.restore(state["keys"]), frozenset(state.get("mistaken", ()))
        return Summary(state["end"], instances, keys, state["values"], examples, state["held"], mistaken)


def bucket_of(seconds: Array) -> Array:
    """The place of each duration in a histogram, with the fraction of its bucket."""
    result: Array = (np.log2(seconds / TIME_FLOOR + 1) * BUCKETS_PER_DOUBLING).clip(0, BUCKETS - 1)
    return result


def seconds_at(bucket: Array) -> Array:
    result: Array = TIME_FLOOR * (2 ** (bucket / BUCKETS_PER_DOUBLING) - 1)
    return result


def buckets(seconds: Array) -> Coded[str]:
    return Coded(bucket_of(seconds).astype(np.int8), _BUCKET_NAMES)


def by_id(instances: Iterable[Instance]) -> dict[str, Instance]:
    result: dict[str, Instance] = {}
    for instance in sorted(set(instances)):
        result[instance.id] = result[instance.id].merged(instance) if instance.id in result else instance
    return result


def concatenate(parts: Sequence[Summary]) -> Summary:
    """The rows of several summaries, which `summed` then merges."""
    keys, values = Keys.concatenate([part.keys for part in parts]), np.concatenate([part.values for part in parts])
    examples = dict(sorted(example for part in parts for example in part.examples.items()))
    instances = by_id(instance for part in parts for instance in part.instances.values())
    held, mistaken = any(part.held for part in parts), frozenset(name for part in parts for name in part.mistaken)
    return Summary(
        max(part.end for part in parts), instances, keys, values, examples, held, mistaken.difference(instances)
    )
