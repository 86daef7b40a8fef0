"""What a metric measures, from its name, unit and labels, and how large a change in it must be to matter."""

import re
from functools import lru_cache
from typing import NamedTuple

from firstfault.graph.evidence import Evidence
from firstfault.summary.summary import Channel


class Meaning(NamedTuple):
    evidence: Evidence
    offset: float
    """Added to every value, in the metric's own unit, so that a change much smaller than this weighs nothing."""
    floor: float
    """The least that one standard deviation can be, as a share of the level."""


_OTHER = Meaning(Evidence.OTHER_METRIC, 0.01, 0.4)
_BYTES = {"kiby": 2**10, "kby": 1e3, "kb": 1e3, "miby": 2**20, "mby": 1e6, "mb": 1e6, "mi": 2**20, "mib": 2**20}
_PER_CORE = {"ns": 1e9, "nanocores": 1e9, "us": 1e6, "ms": 1e3, "m": 1e3, "millicores": 1e3}
_FAILED = re.compile(r"(?:status|code)=5\d\d")
_SPARE = re.compile(r"(?:state|mode|type)=(?:idle|free|cached|buffered|slab\w*|inactive|reserved|available|nice)\b")


@lru_cache(maxsize=1 << 12)
def meaning(channel: int, subject: str, labels: str, on_node: bool) -> Meaning | None:
    """None for a metric that says nothing about health."""
    name, _, unit = subject.partition("\t")
    split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("%", " percent")
    words = re.findall(r"[a-z0-9]+", split) or [""]

    def has(pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", " ".join(words)) is not None

    def scale(units: dict[str, float]) -> float:
        return units.get(unit.lower()) or units.get(words[-1], 1)

    whole = 100 if unit == "%" or has("percent|percentage|pct") else 1
    share = whole == 100 or has("utili[sz]ation|ratio")
    if _SPARE.search(labels) or has("uptime|last seen|start time|timestamp|created|info|spec|idle|free|available"):
        return None
    if has("limit|limits|capacity|quota|max|allocatable|(?:cpu|memory|resource) requests?") and not share:
        return None
    if has("restarts?"):
        return Meaning(Evidence.RESTARTS, 1, 1)
    inbound = not has("client|gc|scrape|otelcol|db|sql|egress|outbound|outgoing")
    timed = inbound and has("duration|latency|response time") and not has("count|total|sum|bucket|disk|io|fs|job|wait")
    if timed and (channel == Channel.LEVEL or (channel == Channel.MEAN and has("server|requests?"))):
        return Meaning(Evidence.REPORTED_LATENCY, 5 if unit == "ms" or has("ms|milliseconds") else 5e-3, 0.2)
    if channel == Channel.MEAN:
        return _OTHER
    if has("network|net"):
        if has("errors?|errs|drop|dropped|retransmits?"):
            return Meaning(Evidence.NETWORK, 2, 0.3)
        if has("io|bytes") and not has("node"):
            return Meaning(Evidence.TRAFFIC, 5e3, 0.1)
    if inbound and has("server|requests?|http|grpc|rpc") and channel == Channel.RATE and not has("bytes|size|sum"):
        if has("errors?|failed|failures?|5xx") or _FAILED.search(labels):
            return Meaning(Evidence.REPORTED_ERRORS, 0.05, 0.25)
        if words[-1] in ("count", "total"):
            return Meaning(Evidence.TRAFFIC, 0.5, 0.1)
    # What a service reports about its machine or its runtime's heap is not a measure of that service's own use.
    if (words[0] in ("node", "system", "host") and not on_node) or has("heap|gc|pool|virtual|committed|swap|paging"):
        return _OTHER
    if has("cpu") and not has("load|periods|count|frequency|shares"):
        if re.search(r"=(?:io)?wait\b", labels):
            return Meaning(Evidence.DISK, 0.05 * whole, 0.2)
        return Meaning(Evidence.CPU, 0.05 * (whole if share else scale(_PER_CORE)), 0.18)
    if (
        has("memory|mem")
        and "=vms" not in labels
        and not has("jvm|go|dotnet|cache|failures|failcnt|faults|mapped|kernel|alloc|allocated")
    ):
        if channel == Channel.LEVEL:
            return Meaning(Evidence.MEMORY, 0.03 * whole if share else 32e6 / scale(_BYTES), 0.06)
        return _OTHER
    if has("disk|diskio|fs|filesystem|blockio|blkio") and not has("inodes"):
        if share or has("time"):
            return Meaning(Evidence.DISK, 0.05 * whole, 0.15)
        if not has("usage|used|operations|ops|merged") and (unit == "By" or has("bytes|io|diskio")):
            return Meaning(Evidence.DISK, 2e6, 0.25)
    if has("process(?:es)? count|processes|pids") and not on_node:
        return Meaning(Evidence.TASKS, 1, 0.05)
    if has("threads?|descriptors?|fds|sockets|goroutines?|connections?"):
        return Meaning(Evidence.TASKS, 2, 0.1)
    return _OTHER
