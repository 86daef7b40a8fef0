"""What a metric that no table lists probably measures, from the words of its name. The first guess that fits wins."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Meaning(NamedTuple):
    evidence: str
    """The name of a kind in the catalogue."""
    least_change: float
    """Added to every value, in the metric's own unit, so that a change much smaller than this weighs nothing."""
    noise: float | None = None
    """The least that one standard deviation can be, as a share of the level. None leaves it to the catalogue."""
    unit: str = ""


OTHER = Meaning("other_metric", 0.01)
_BYTES = {"kiby": 2**10, "kby": 1e3, "kb": 1e3, "miby": 2**20, "mby": 1e6, "mb": 1e6, "mi": 2**20, "mib": 2**20}
_PER_CORE = {"ns": 1e9, "nanocores": 1e9, "us": 1e6, "ms": 1e3, "m": 1e3, "millicores": 1e3}
_UNIT_WORDS = "bytes|cores|millicores|seconds|ratio|mb|mi"
_FAILED = re.compile(r"(?:status|code)=5\d\d")
_SPARE = re.compile(r"(?:state|mode|type)=(?:idle|free|cached|buffered|slab\w*|inactive|reserved|available|nice)\b")


class _Clues:
    def __init__(self, shape: str, name: str, unit: str, labels: str, on_node: bool) -> None:
        self.shape, self.unit, self.labels, self.on_node = shape, unit, labels, on_node
        split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("%", " percent")
        self.words = re.findall(r"[a-z0-9]+", split) or [""]
        self.whole = 100 if unit == "%" or self.has("percent|percentage|pct") else 1
        self.is_share = self.whole == 100 or self.has("utili[sz]ation|ratio")
        self.is_inbound = not self.has("client|gc|scrape|otelcol|db|sql|egress|outbound|outgoing")

    def has(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", " ".join(self.words)) is not None

    def ends(self, pattern: str) -> bool:
        """Whether these are its last words, but for a unit."""
        return re.search(rf"\b(?:{pattern})(?: (?:{_UNIT_WORDS}))*$", " ".join(self.words)) is not None

    def scale(self, units: dict[str, float]) -> float:
        return units.get(self.unit.lower()) or units.get(self.words[-1], 1)


def _says_nothing(clues: _Clues) -> bool:
    """A setting is a level, and its name ends in what makes it one. rate_limit_hits_total is no setting."""
    is_level = clues.shape == "level"
    fixed = clues.ends("limits?|capacity|quota|allocatable|(?:cpu|memory|resource) requests?") and not clues.is_share
    spare = _SPARE.search(clues.labels) or (clues.has("idle|free|available") and (is_level or clues.has("cpu")))
    described = clues.ends("info|created") or clues.has("spec")
    return bool(spare or (is_level and (fixed or described))) or clues.has("uptime|last seen|start time|timestamp")


def _bound(clues: _Clues) -> Meaning | None:
    """It may be a setting or a peak. Neither is the present use of a resource."""
    bound = clues.shape == "level" and clues.has("limits?|capacity|quota|allocatable|max") and not clues.is_share
    return OTHER if bound else None


def _restarts(clues: _Clues) -> Meaning | None:
    return Meaning("restarts", 1) if clues.has("restarts?") else None


def _latency(clues: _Clues) -> Meaning | None:
    timed = clues.has("duration|latency|response time") and not clues.has("count|total|sum|bucket|disk|io|fs|job|wait")
    of_requests = clues.shape == "level" or (clues.shape == "mean" and clues.has("server|requests?"))
    if clues.is_inbound and timed and of_requests:
        return Meaning("reported_latency", 5 if clues.unit == "ms" or clues.has("ms|milliseconds") else 5e-3)
    return OTHER if clues.shape == "mean" else None


def _network(clues: _Clues) -> Meaning | None:
    if not clues.has("network|net"):
        return None
    if clues.has("errors?|errs|drop|dropped|retransmits?"):
        return Meaning("network", 2)
    return Meaning("traffic", 5e3) if clues.has("io|bytes") and not clues.has("node") else None


def _requests(clues: _Clues) -> Meaning | None:
    counted = clues.shape == "rate" and clues.has("server|requests?|http|grpc|rpc") and not clues.has("bytes|size|sum")
    if not (clues.is_inbound and counted):
        return None
    if clues.has("errors?|failed|failures?|5xx") or _FAILED.search(clues.labels):
        return Meaning("reported_errors", 0.05)
    return Meaning("traffic", 0.5) if clues.words[-1] in ("count", "total") else None


def _not_its_own_use(clues: _Clues) -> Meaning | None:
    of_machine = clues.words[0] in ("node", "system", "host") and not clues.on_node
    return OTHER if of_machine or clues.has("heap|gc|pool|virtual|committed|swap|paging") else None


def _cpu(clues: _Clues) -> Meaning | None:
    if not clues.has("cpu") or clues.has("load|periods|count|frequency|shares"):
        return None
    if re.search(r"=(?:io)?wait\b", clues.labels):
        return Meaning("disk", 0.05 * clues.whole, 0.2)
    return Meaning("cpu", 0.05 * (clues.whole if clues.is_share else clues.scale(_PER_CORE)))


def _memory(clues: _Clues) -> Meaning | None:
    partial = clues.has("jvm|go|dotnet|cached?|buffers|file|failures|failcnt|faults|mapped|kernel|alloc|allocated")
    if not clues.has("memory|mem") or partial or "=vms" in clues.labels:
        return None
    least = 0.03 * clues.whole if clues.is_share else 32e6 / clues.scale(_BYTES)
    return Meaning("memory", least) if clues.shape == "level" else OTHER


def _disk(clues: _Clues) -> Meaning | None:
    if not clues.has("disk|diskio|fs|filesystem|blockio|blkio") or clues.has("inodes"):
        return None
    if clues.is_share or clues.has("time"):
        return Meaning("disk", 0.05 * clues.whole, 0.15)
    moved = not clues.has("usage|used|operations|ops|merged") and (clues.unit == "By" or clues.has("bytes|io|diskio"))
    return Meaning("disk", 2e6) if moved else None


def _tasks(clues: _Clues) -> Meaning | None:
    if clues.has("process(?:es)? count|processes|pids") and not clues.on_node:
        return Meaning("tasks", 1, 0.05)
    return Meaning("tasks", 2) if clues.has("threads?|descriptors?|fds|sockets|goroutines?|connections?") else None


_GUESSES: list[Callable[[_Clues], Meaning | None]] = [
    *(_bound, _restarts, _latency, _network, _requests, _not_its_own_use),
    *(_cpu, _memory, _disk, _tasks),
]


def own_unit(unit: str, shape: str) -> str:
    """OTLP's unit, as `quantities` names it."""
    per = "/s" if shape == "rate" else ""
    if unit + per == "s":
        return "seconds"
    return ("bytes" if unit == "By" else "" if unit == "1" or unit.startswith("{") else unit) + per


def _unit(shape: str, name: str, unit: str) -> str:
    if unit == "By" or "bytes" in name.lower():
        return own_unit("By", shape)
    if unit == "{cpu}" or ("cpu" in name and (unit == "s" or "seconds" in name)):
        return "cores"
    return "share" if "utilization" in name and unit in ("1", "") else own_unit(unit, shape)


def guess(shape: str, name: str, unit: str, labels: str, on_node: bool) -> Meaning | None:
    """None for a metric that says nothing about health."""
    if _says_nothing(clues := _Clues(shape, name, unit, labels, on_node)):
        return None
    found = next(filter(None, (each(clues) for each in _GUESSES)), OTHER)
    return found._replace(unit=_unit(shape, name, unit))
