"""The catalogue: one row says everything about one kind of evidence. docs/extending.md shows how to add a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf
from typing import Literal, NamedTuple, Self

from firstfault.baseline.series import Nature
from firstfault.summary.summary import Channel

Signal = Literal["metrics", "logs", "traces"]
SUPPORTING = 8
"""The cap of evidence that can support a verdict, but never make one."""
COLD = 0.25
"""A process that has just started is slow and hungry, and that counts for this share."""
MILD = 11
"""The most that a scheduled job may slow requests, in standard deviations, and still be excused."""


class Watch(NamedTuple):
    """One channel of the summaries that gives evidence of a kind."""

    channel: int
    noise: float
    """The least that one standard deviation can be: in logs, or for a share in the arcsine of its root."""
    sentences: tuple[str, ...] = ()
    """The first whose fields all have a value words a finding. `incidents/wording.py` lists the fields."""
    titles: tuple[str, ...] = ()
    """The same for its chart."""
    direction: int = 1
    """-1 if trouble lowers it."""


@dataclass(frozen=True)
class Row:
    signal: Signal
    weight: float = 1
    """Symptoms that every caller shares weigh little."""
    cap: float = 60
    """Deviations bend to stay below this."""
    family: str = ""
    """The kind as which the networks read it, unless they were trained with a column of its own."""
    faults: Mapping[str, float] = field(default_factory=dict)
    """The kinds of fault that it points to, and how strongly. A sign that is nearer the root counts for more: a starved
    process is also slow, and one that throws also skips its work."""
    from_harm: bool = False
    """Whether it is part of an instance's share of a harm. It then ranks the causes, and detects nothing."""
    follows_traffic: float = 0
    """How much of a rise in traffic a metric of this kind is expected to follow."""
    nature: Nature = Nature.PLAIN
    while_starting: float = 1
    """The share that it counts for on a process that has just started."""
    routine_up_to: float = 0
    """The deviation up to which a job that keeps to a schedule is excused. Failures never are."""
    watches: tuple[Watch, ...] = ()
    """Its series from spans and logs. Metrics name their kind in the conventions. `blame.py` derives the rest."""
    noise: float = 0.2
    """For a metric whose conventions state none."""
    sentences: tuple[str, ...] = ("{metric} {observed} (usual {usual})",)
    """For a finding of any other series than its `watches`."""


def _way(fault: str, sign: float, *sentences: str) -> Row:
    return Row("traces", weight=0.5, family="HARM", faults={fault: sign}, from_harm=True, sentences=sentences)


_FILLING = (
    "{metric}: {observed} full (it was {usual}), and will run out in about {time_left}",
    "{metric}: {observed} full (it was {usual})",
)
_EVENTS = ("Kubernetes reports {detail}, {repeats} times", "Kubernetes reports {detail}")
_OF_REQUESTS = "{share} requests ({observed}; usual {usual})"
_TAKES = "{observed} (usual {usual})"
_OWN_TIME = (
    ("{subject} spends {observed} in its own code, outside its calls (usual {usual})",),
    ("Time in the code of {subject}, outside its calls",),
)
_OF_LOG = ("Share of the log: “{text}”",)


def _less(verb: str, doing: str, what: str) -> tuple[str, ...]:
    counted = "{share} requests did so (usual {usual})"
    return f"{{subject}} has {{stopped}} {doing} {what}: {counted}", f"{{subject}} {verb} {what} less often: {counted}"


_ANY_LINE = _less("writes", "writing", "logs")
_ERROR_LINES, _WARNING_LINES = (
    (
        f"{{new}} {level} log, {{hits}} times: {{line}}",
        f"{level} log {{hits}} times, when about {{due}} were usual: {{line}}",
    )
    for level in ("error", "warning")
)


class Evidence(IntEnum):
    """A kind's number is its place in a graph's arrays. Whatever is stored refers to a kind by its name."""

    row: Row

    def __new__(cls, row: Row) -> Self:
        kind = int.__new__(cls, number := len(cls.__members__))
        kind._value_, kind.row = number, row
        return kind

    # fmt: off
    CPU = Row(
        "metrics", faults={"cpu": 1.6}, noise=0.18, nature=Nature.CPU,
        follows_traffic=1, while_starting=COLD, routine_up_to=inf,
    )
    MEMORY = Row(
        "metrics", faults={"memory": 1.3}, noise=0.06, nature=Nature.MEMORY,
        follows_traffic=0.3, while_starting=COLD, routine_up_to=inf,
    )
    DISK = Row(
        "metrics", weight=0.6, faults={"disk": 1.2}, noise=0.25,
        follows_traffic=1, while_starting=COLD, routine_up_to=inf,
    )
    NETWORK = Row("metrics", weight=0.6, faults={"network": 0.9}, noise=0.3)
    TASKS = Row(
        "metrics", weight=0.3, cap=30, faults={"handles": 0.45}, noise=0.1,
        follows_traffic=1, while_starting=COLD, routine_up_to=inf,
    )
    RESTARTS = Row(
        "metrics", faults={"crash": 2}, noise=1, nature=Nature.RESTARTS,
        sentences=("it has just restarted {repeats} times", "it has just restarted"),
    )
    # These two stand in for LATENCY and ERRORS where there are no spans to say more.
    REPORTED_LATENCY = Row("metrics", weight=0.6, faults={"slow": 0.5}, while_starting=COLD, routine_up_to=MILD)
    REPORTED_ERRORS = Row("metrics", weight=0.6, faults={"error": 1}, noise=0.25)
    OTHER_METRIC = Row(
        "metrics", weight=0.25, cap=SUPPORTING, noise=0.4, follows_traffic=1, while_starting=COLD, routine_up_to=inf,
    )

    MISSING_LOGS = Row("logs", faults={"early_return": 0.9}, watches=(
        Watch(Channel.LOGGED, 0.12, _ANY_LINE, ("Requests to {subject} that log anything",), -1),
        Watch(
            Channel.WROTE, 0.07, _less("logs", "logging", "{line}"),
            ("Requests to {subject} that log “{text}”",), -1,
        ),
        Watch(Channel.UNTRACED_LINE, 0.09, ("{line} makes up {observed} of its log (usual {usual})",), _OF_LOG, -1),
    ))
    # Error lines that tell of something thrown.
    EXCEPTIONS = Row("logs", faults={"error": 1.9})
    ERROR_LOGS = Row("logs", faults={"error": 0.8}, watches=(Watch(Channel.ERROR_LINE, 0.03, _ERROR_LINES, _OF_LOG),))
    WARNING_LOGS = Row("logs", weight=0.6, routine_up_to=MILD, watches=(
        Watch(Channel.WARNING_LINE, 0.035, _WARNING_LINES, _OF_LOG),
    ))
    LOG_SILENCE = Row("logs", weight=0.2, cap=SUPPORTING, watches=(
        Watch(Channel.LOGGABLE, 0.12, _ANY_LINE, ("Requests to {subject} while logs arrive",), -1),
    ))

    OWN_TIME = Row("traces", faults={"slow": 0.7}, while_starting=COLD, routine_up_to=MILD, watches=(
        Watch(Channel.OWN_TIME, 0.16, *_OWN_TIME),
    ))
    # A little more own time in every operation.
    ALL_OWN_TIME = Row("traces", faults={"slow": 0.7}, routine_up_to=MILD)
    # Less own time than usual.
    HASTE = Row("traces", weight=0.35, cap=SUPPORTING, watches=(Watch(Channel.HASTE, 0.16, *_OWN_TIME, -1),))
    MISSING_CALLS = Row("traces", faults={"early_return": 0.9}, watches=(
        Watch(
            Channel.CALLED, 0.07, _less("calls", "calling", "{detail}"),
            ("Requests to {subject} that call {detail}",), -1,
        ),
    ))
    OWN_ERRORS = Row("traces", faults={"error": 1.5}, watches=(
        Watch(
            Channel.OWN_ERRORS, 0.03, (f"{{subject}} fails by itself, with no failed call, in {_OF_REQUESTS}",),
            ("Requests to {subject} that fail by themselves",),
        ),
    ))
    FAILED_CALLS = Row("traces", faults={"crash": 1}, watches=(
        Watch(
            Channel.FAILED_CALLS, 0.03,
            ("{share} calls {edge} fail with no error at the far end ({observed}; usual {usual})",),
            ("Unanswered calls {edge}",),
        ),
    ))
    TRANSIT = Row("traces", faults={"network": 0.9}, while_starting=COLD, routine_up_to=MILD, watches=(
        Watch(
            Channel.TRANSIT, 0.16,
            (f"{{subject}} {{edge}} takes {_TAKES}", "calls {edge} spend {observed} on the way (usual {usual})"),
            ("Time of {subject} {edge}", "Time that calls {edge} spend on the way"),
        ),
    ))
    TRANSIT_IN = Row("traces", weight=0, routine_up_to=MILD)
    TRANSIT_OUT = Row("traces", weight=0, routine_up_to=MILD)
    # Against a node: most of what runs on it is slow.
    TENANTS = Row("traces", routine_up_to=MILD)
    LATENCY = Row("traces", weight=0.3, cap=SUPPORTING, while_starting=COLD, watches=(
        Watch(Channel.REQUEST_TIME, 0.15, (f"{{subject}} takes {_TAKES}",), ("Typical latency of {subject}",)),
    ))
    ERRORS = Row("traces", weight=0.3, cap=SUPPORTING, watches=(
        Watch(
            Channel.REQUEST_ERRORS, 0.025, (f"{{subject}} fails in {_OF_REQUESTS}",),
            ("Failed requests to {subject}",),
        ),
    ))
    # It has stopped serving requests.
    SILENCE = Row("traces", weight=0.2, cap=SUPPORTING, faults={"crash": 0.5})
    TRAFFIC = Row("traces", weight=0, noise=0.1, nature=Nature.TRAFFIC, watches=(Watch(Channel.TRAFFIC, 0.1),))
    REFUSALS = Row("traces", weight=0.3, cap=SUPPORTING, family="ERRORS", faults={"error": 1}, watches=(
        Watch(
            Channel.REFUSALS, 0.05, (f"{{subject}} answers 401, 403 or 429 to {_OF_REQUESTS}",),
            ("Refused requests to {subject}",),
        ),
    ))
    PROBES = Row("traces", weight=0.6, family="OWN_ERRORS", faults={"crash": 0.8}, while_starting=0, watches=(
        Watch(Channel.PROBE_ERRORS, 0.03, ("{share} probes of {subject} fail (usual {usual})",), ("Failed probes",)),
    ))

    # Saturation.
    THROTTLING = Row(
        "metrics", weight=0.6, family="CPU", faults={"cpu": 1.6}, noise=0.3,
        follows_traffic=1, while_starting=COLD, routine_up_to=inf,
    )
    HEAP = Row(
        "metrics", weight=0.6, family="MEMORY", faults={"memory": 1.5}, noise=0.15, nature=Nature.MEMORY,
        follows_traffic=0.3, while_starting=COLD, routine_up_to=inf,
    )
    GC = Row(
        "metrics", family="MEMORY", faults={"memory": 2.2}, follows_traffic=1, while_starting=COLD, routine_up_to=inf,
        sentences=("garbage collection takes {observed} of the time (usual {usual})",),
    )
    POOL = Row("metrics", weight=0.6, family="TASKS", faults={"pool": 3}, while_starting=COLD, sentences=(
        "its connection pool is short: {metric} {observed} (usual {usual})",
    ))
    EVENT_LOOP = Row(
        "metrics", weight=0.6, family="CPU", faults={"event_loop": 3}, noise=0.25, follows_traffic=0.5,
        while_starting=COLD,
        routine_up_to=MILD, sentences=("its event loop is blocked: {metric} {observed} (usual {usual})",),
    )
    QUEUE_LAG = Row(
        "metrics", family="TASKS", faults={"backlog": 1.5}, noise=0.3, follows_traffic=1, routine_up_to=inf,
        sentences=("messages pile up in {other}: {metric} {observed} (usual {usual})",
                   "{metric} {observed} (usual {usual})"),
    )
    DISK_FILLING = Row("metrics", family="MEMORY", faults={"disk": 4}, routine_up_to=inf, sentences=_FILLING)
    MEMORY_FILLING = Row("metrics", family="MEMORY", faults={"memory": 2}, while_starting=0, sentences=_FILLING)

    # What Kubernetes reports.
    CRASH_EVENTS = Row("metrics", family="RESTARTS", faults={"crash": 2}, sentences=_EVENTS)
    MEMORY_EVENTS = Row("metrics", family="MEMORY", faults={"memory": 3}, sentences=_EVENTS)

    # An instance's share of the harm, how much of it is only passed on, and the ways in which it does harm.
    HARM = Row("traces", cap=30, from_harm=True)
    VICTIM = Row("traces", weight=0, from_harm=True)
    OWN_DELAY = _way("slow", 0.2, "{subject} takes {observed} on average (usual {usual}), and the delay is its own")
    OWN_FAILURES = _way("error", 0.5,
        f"{{subject}} fails or is refused in {_OF_REQUESTS}, and no call of its own explains that")
    SLOW_CALLS = _way("network", 0.2, "calls {edge} in {subject} take {observed} on average (usual {usual})")
    UNANSWERED = _way("crash", 0.4, "{observed} of the calls {edge} in {subject} fail (usual {usual})")
    MORE_CALLS = _way(
        "repeated_calls", 3, "{subject} makes {observed} calls {edge} for a request (usual {usual}), mostly {detail}",
        "{subject} makes {observed} calls {edge} for a request (usual {usual})",
    )
    WRONG_ADDRESS = _way("error", 3,
        "{subject} calls {other}, which has never answered it: {observed} of the calls fail")
    NO_WORK = _way("stopped", 3, "it has served no request, when about {samples} were due")
    NOT_CONSUMING = _way("backlog", 3, "it has stopped taking messages from {subject}, while about {samples} were sent")
    BACKLOG = _way("backlog", 1.5, "messages wait {observed} for {subject} at the 95th percentile (usual {usual})")
    REDELIVERIES = _way("error", 3, "{share} messages for {subject} are redelivered (usual {usual})")
    # fmt: on
