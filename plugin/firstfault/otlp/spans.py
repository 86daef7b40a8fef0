"""Trace requests to columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.otlp import instance, masking, values
from firstfault.otlp.columns import (
    Array,
    Attributes,
    Coded,
    Table,
    children,
    coded,
    field,
    ids,
    numbers,
    records,
    span_key,
    zipped,
)
from firstfault.otlp.memo import memo

UNSPECIFIED, INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER = range(6)
_STATUS_ERROR = 2
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "HTTP"}
ROUTE = (b"http.route",)
HTTP_STATUS = (b"http.response.status_code", b"http.status_code")
RPC_STATUS = (b"rpc.grpc.status_code", b"rpc.status_code", b"rpc.response.status_code")
HOST = (b"service.peer.name", b"peer.service", b"server.address", b"net.peer.name")
PORT = (b"server.port", b"net.peer.port")
URL = (b"url.full", b"http.url")
SYSTEM = (b"db.system.name", b"db.system", b"messaging.system")
KEYS = ROUTE + HTTP_STATUS + RPC_STATUS + HOST + PORT + URL + SYSTEM
_AUTHORITY = r"://(?:[^/?#]*@)?(?P<part>[^/?#]{1,200})"
_RPC_FAULTS = {"2", "4", "12", "13", "14", "15"} | {
    "UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
}  # fmt: skip


class Peer(NamedTuple):
    """What a client span says about the other end. Either part may be empty."""

    address: str
    name: str


@dataclass(frozen=True)
class Spans(Table):
    instance: Coded[instance.Instance]
    operation: Coded[str]
    peer: Coded[Peer]
    key: Array
    parent: Array
    """The key of the parent or, for a consumer that has none, of the first link."""
    ids: Array
    """The two words of the trace id, and the span id."""
    start: Array
    time: Array
    kind: Array
    error: Array
    weight: Array


@memo(mib=8)
def _operation(parts: tuple[bytes, bytes]) -> str:
    name, route = values.text(parts[0]), values.scalar(parts[1])
    if route and (words := name.split()) and words[0] in _METHODS:
        name = f"{words[1] if words[0] == 'HTTP' and words[1:] else words[0]} {route}"
    elif route and name.startswith("/"):
        name = route
    return masking.without_secrets(name[: values.MAX_NAME]) or "(unnamed)"


@memo(mib=4)
def _peer(parts: tuple[bytes, ...]) -> Peer:
    host, port, system = map(values.scalar, parts[:3])
    address = f"{host}:{port}" if host else values.text(parts[3])
    host = host or address.rsplit(":", 1)[0]
    # A bare address changes with every pod, and says less than the kind of system behind it.
    anonymous = host in ("", "localhost") or host.replace(".", "").isdigit() or ":" in host
    return Peer(address, system if anonymous else host)


def _peers(attributes: Attributes, kind: Array) -> Coded[Peer]:
    calls = (kind == CLIENT) | (kind == PRODUCER)
    host, port, system = (attributes.first(keys, calls) for keys in (HOST, PORT, SYSTEM))
    authority = attributes.first(URL, calls & ~host.map(bool).array(bool), _AUTHORITY)
    return zipped(host, port, system, authority).map(_peer)


def _weight(state: bytes) -> float:
    """The number of spans that one span with this sampling threshold stands for."""
    return 2**56 / (2**56 - int(state.ljust(14, b"0"), 16))


def _names(spans: pa.ChunkedArray) -> Coded[bytes]:
    names = pc.dictionary_encode(field(spans, "name"), null_encoding="encode").combine_chunks()
    short = pc.binary_slice(names.dictionary, 0, 2 * values.MAX_NAME)
    masked = pc.replace_substring_regex(short, masking.ID_IN_NAME, masking.WILDCARD)
    return coded(pa.chunked_array([masked])).take(names.indices.to_numpy())


def _weights(spans: pa.ChunkedArray) -> Array:
    states = field(spans, "trace_state")
    if states.null_count == len(states):
        return np.ones(len(states), np.float32)
    thresholds = pc.extract_regex(states, r"\bot=(?:[^,]*;)?th:(?P<th>[0-9a-f]{1,14})")
    return coded(field(thresholds, "th")).map(_weight).array(np.float32)


def read_spans(batches: Sequence[pa.RecordBatch], hex_ids: bool) -> Spans:
    spans, resource = records(batches, "scope_spans", "spans")
    attributes = Attributes(spans, KEYS)
    route, http, rpc = map(attributes.first, (ROUTE, HTTP_STATUS, RPC_STATUS))
    kind = numbers(field(spans, "kind")).clip(0, CONSUMER).astype(np.int8)
    trace, span = ids(field(spans, "trace_id"), 16, hex_ids), ids(field(spans, "span_id"), 8, hex_ids)
    parent = span_key(trace, ids(field(spans, "parent_span_id"), 8, hex_ids))
    if (linked := (kind == CONSUMER) & (parent == 0)).any():
        links, owner = children(spans.filter(linked), "links")
        keys = span_key(ids(field(links, "trace_id"), 16, hex_ids), ids(field(links, "span_id"), 8, hex_ids))
        parent[np.flatnonzero(linked)[owner[::-1]]] = keys[::-1]
    status = numbers(field(field(spans, "status"), "code"))
    failed = http.map(lambda code: values.scalar(code).startswith("5")).array(bool)
    failed |= rpc.map(lambda code: values.scalar(code) in _RPC_FAULTS).array(bool)
    start, end = numbers(field(spans, "start_time_unix_nano")), numbers(field(spans, "end_time_unix_nano"))
    return Spans(
        instance=resource.map(instance.of_resource),
        operation=zipped(_names(spans), route).map(_operation),
        peer=_peers(attributes, kind),
        key=span_key(trace, span),
        parent=parent,
        ids=np.hstack([trace, span]),
        # A start of 0 marks a span whose duration is unknown.
        start=np.where((start > 0) & (start <= end), start, 0),
        time=np.maximum(start, end),
        kind=kind,
        error=(status == _STATUS_ERROR) | (failed & (status == 0)),
        weight=_weights(spans),
    )
