"""What a point of a request metric counts: which requests, to whom, and how they ended. See exchanges.yaml."""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import msgspec
import yaml

from firstfault.base.cache import memo
from firstfault.conventions.masking.text import Text, mask
from firstfault.conventions.outcomes import FAILED, FINE, by_status
from firstfault.conventions.purposes import is_probe
from firstfault.otlp import values

_HTTP_STATUS = ("http_response_status_code", "http_status_code", "response_code", "status_code", "status", "code")
_RPC_STATUS = ("rpc_grpc_status_code", "rpc_response_status_code", "grpc_response_status", "grpc_status", "grpc_code")
_NO_ANSWER = ("IO_ERROR", "CLIENT_ERROR")
"""Micrometer's status for a call that got none."""
_NOBODY = ("", "unknown", "none", "UNKNOWN", "PassthroughCluster", "BlackHoleCluster")
_SECONDS = {"s": 1.0, "ms": 0.001}


class Meter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: list[str]
    side: Literal["served", "asked"]
    of: str
    seconds: float = 0
    when: dict[str, str] = {}
    route: list[str] = []
    peer: list[str] = []
    about: str = ""
    failed: dict[str, str] = {}

    @property
    def id(self) -> str:
        """Summaries name a meter by this."""
        return f"{self.name[0]} {self.side}"


class Exchange(NamedTuple):
    meter: str = ""
    """It is empty for a point of any other metric."""
    about: str = ""
    other: str = ""
    """The route that was served, or the peer that was asked."""
    outcome: int = FINE
    seconds: float = 0


@cache
def meters() -> dict[str, Meter]:
    """By id, the most trusted first."""
    table = yaml.safe_load((files(__package__) / "exchanges.yaml").read_text("utf-8"))
    return {meter.id: meter for meter in msgspec.convert(table, list[Meter])}


def _flat(name: str) -> str:
    return name.replace(".", "_")


@cache
def _named() -> dict[str, list[Meter]]:
    named = defaultdict(list)
    for meter in meters().values():
        for name in dict.fromkeys(map(_flat, meter.name)):
            named[name].append(meter)
    return dict(named)


def is_metered(name: str) -> bool:
    return _flat(name) in _named()


def _outcome(meter: Meter, labels: dict[str, str]) -> int:
    if any(labels.get(_flat(key), "").lower() == value.lower() for key, value in meter.failed.items()):
        return FAILED
    http, rpc = (next(filter(None, map(labels.get, keys)), "") for keys in (_HTTP_STATUS, _RPC_STATUS))
    outcome = by_status(http.replace("xx", "00"), rpc)[0]
    return FAILED if http in _NO_ANSWER or (outcome == FINE and labels.get("error_type")) else outcome


@memo(share=0.04)
def exchange_of(point: tuple[str, str, frozenset[bytes]]) -> Exchange:
    """From a metric's name and unit, and a point's encoded attributes."""
    name, unit, pairs = point
    labels = {_flat(key): value for key, value in map(values.pair, sorted(pairs)[: values.MAX_PAIRS])}

    def said(keys: list[str]) -> list[str]:
        return [value for key in keys if (value := labels.get(_flat(key), "")) not in _NOBODY]

    for meter in _named().get(_flat(name), ()):
        if all(labels.get(_flat(key)) == value for key, value in meter.when.items()):
            route, peer, about = " ".join(said(meter.route)), said(meter.peer)[:1], "".join(said([meter.about]))
            if is_probe(route) or (meter.peer and not peer) or (meter.about and not about):
                break
            other = mask(peer[0].partition(":")[0], Text.NAME) if peer else mask(route, Text.OPERATION)
            seconds = meter.seconds and _SECONDS.get(unit, meter.seconds)
            return Exchange(meter.id, mask(about, Text.NAME), other, _outcome(meter, labels), seconds)
    return Exchange()
