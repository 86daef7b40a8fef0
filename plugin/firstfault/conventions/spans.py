"""Trace requests to columns."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.cache import memo
from firstfault.base.columns import Array, Coded, Table, zipped
from firstfault.conventions import instance, outcomes, purposes
from firstfault.conventions.hosts import is_anonymous
from firstfault.conventions.masking.hiding import WILDCARD, host_of
from firstfault.conventions.masking.safe import METHODS
from firstfault.conventions.masking.text import ID_IN_NAME, Text, mask
from firstfault.conventions.traits import FLAG_KEYS, SORTS, Traits, sorts, traits
from firstfault.otlp import values
from firstfault.otlp.arrow import Attributes, captured, children, coded, ids, numbers, span_key
from firstfault.v1.columns_pb2 import Wanted

UNSPECIFIED, INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER = range(6)
_METHODS = {*METHODS, "HTTP"}
ROUTE = (b"http.route",)
HOST = (b"service.peer.name", b"peer.service", b"server.address", b"net.peer.name")
PORT = (b"server.port", b"net.peer.port")
URL = (b"url.full", b"http.url")
SYSTEM = (b"db.system.name", b"db.system", b"messaging.system")
QUEUE = (b"messaging.destination.template", b"messaging.destination.name", b"messaging.destination")
ROUTING_KEY = (b"messaging.rabbitmq.destination.routing_key", b"messaging.rabbitmq.routing_key")
KEYS = ROUTE + HOST + PORT + URL + SYSTEM + QUEUE + ROUTING_KEY + outcomes.KEYS + purposes.KEYS
_DEFAULT_EXCHANGE = ("", "<default>", "amq.default")
"""RabbitMQ sends a message for this exchange to the queue that its routing key names."""
_AFTER_SCHEME = r"://(?P<rest>.+)"
_KEY_VALUE_STORES = ("redis", "valkey", "memcached")
_THRESHOLD = r"\bot=(?:[^,]*;)?th:(?P<th>[0-9a-f]{1,14})"


class Peer(NamedTuple):
    """What a client span says about the other end. Any part may be empty."""

    address: str
    name: str
    queue: str = ""
    system: str = ""

    @property
    def is_bare(self) -> bool:
        """Whether it is known by nothing but its address."""
        return bool(self.name) and not self.system and is_anonymous(self.name)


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
    purpose: Array
    outcome: Array
    failure: Coded[str]
    """In a few words, why it failed or was refused."""
    weight: Array
    traits: Coded[Traits]

    @property
    def error(self) -> Array:
        result: Array = self.outcome == outcomes.FAILED
        return result


@memo(share=0.05)
def _operation(parts: tuple[bytes, bytes, bytes]) -> str:
    name, route, words = values.text(parts[0]), values.scalar(parts[1]), values.text(parts[0]).split()
    if values.scalar(parts[2]) in _KEY_VALUE_STORES and words[1:]:  # What follows the command is keys and values.
        name = f"{words[0]} {WILDCARD}"
    elif route and words and words[0] in _METHODS:
        name = f"{words[1] if words[0] == 'HTTP' and words[1:] else words[0]} {route}"
    elif route and name.startswith("/"):
        name = route
    return mask(name, Text.OPERATION) or "(unnamed)"


@memo(share=0.02)
def _peer(parts: tuple[bytes, ...]) -> Peer:
    host, port, system = (mask(values.scalar(part), Text.NAME) for part in parts[:3])
    address = f"{host}:{port}" if host else mask(host_of(values.text(parts[3])), Text.NAME)
    host = host or address.rsplit(":", 1)[0]
    destination, routing_key = map(values.scalar, parts[4:])
    queue = mask(routing_key if destination in _DEFAULT_EXCHANGE else destination, Text.OPERATION)
    return Peer(address, system or address.removesuffix(":") if is_anonymous(host) else host, queue, system)


def _authorities(urls: pa.Array) -> Coded[bytes]:
    """Paths are all different, and an expression is slow, so they are cut off first."""
    # An encoded value begins with its tag and length, which may look like a slash.
    urls = pc.binary_slice(urls, 2, 2 * values.MAX_READ)
    heads = pc.binary_join(pc.list_slice(pc.split_pattern(urls, "/", max_splits=3), 0, 3), b"/")
    # A password can hold a slash, so a URL whose first @ comes later stays whole.
    heads = pc.if_else(pc.and_not(pc.match_substring(urls, "@"), pc.match_substring(heads, "@")), urls, heads)
    return coded(heads, lambda distinct: captured(distinct, _AFTER_SCHEME))


def _peers(attributes: Attributes, calls: Array, messages: Array, system: Coded[bytes]) -> Coded[Peer]:
    host, port = (attributes.first(keys, calls) for keys in (HOST, PORT))
    authority = attributes.first(URL, calls & ~host.test(bool), _authorities)
    return zipped(host, port, system, authority, *(attributes.first(k, messages) for k in (QUEUE, ROUTING_KEY))).map(
        _peer
    )


def _weight(state: bytes) -> float:
    """The number of spans that one span with this sampling threshold stands for."""
    return 2**56 / (2**56 - int(state.ljust(14, b"0"), 16))


def _without_ids(names: pa.Array) -> pa.Array:
    """Ids make most names unlike any other. Without them, few are left to be masked one by one."""
    return pc.replace_substring_regex(pc.binary_slice(names, 0, values.MAX_READ), ID_IN_NAME, WILDCARD)


def wanted() -> Wanted:
    """The attributes that `read_spans` reads."""
    listed, in_events = (
        "|".join(re.escape(key.decode()) for key in keys) for keys in (KEYS, outcomes.THROWN + FLAG_KEYS)
    )
    return Wanted(span_attributes=f"{listed}|(?i:{SORTS.pattern})", event_attributes=in_events)


def read_spans(spans: pa.StructArray, resource: Coded[bytes], hex_ids: bool, with_messages: bool) -> Spans:
    attributes = Attributes(spans, KEYS, sorts)
    route = attributes.first(ROUTE)
    kind = numbers(spans.field("kind")).clip(0, CONSUMER).astype(np.int8)
    trace, span = ids(spans.field("trace_id"), 16, hex_ids), ids(spans.field("span_id"), 8, hex_ids)
    parent = span_key(trace, ids(spans.field("parent_span_id"), 8, hex_ids))
    if (linked := (kind == CONSUMER) & (parent == 0)).any():
        links, owner = children(spans.filter(linked), "links")
        keys = span_key(ids(links.field("trace_id"), 16, hex_ids), ids(links.field("span_id"), 8, hex_ids))
        parent[np.flatnonzero(linked)[owner[::-1]]] = keys[::-1]
    start, end = numbers(spans.field("start_time_unix_nano")), numbers(spans.field("end_time_unix_nano"))
    system = attributes.first(SYSTEM, calls := (kind == CLIENT) | (kind == PRODUCER))
    operation = zipped(coded(spans.field("name"), _without_ids), route, system).map(_operation)
    served = (kind == SERVER) | (kind == UNSPECIFIED)
    outcome, failure = outcomes.outcomes(spans, attributes, with_messages)
    return Spans(
        instance=instance.senders(resource, "traces"),
        operation=operation,
        peer=_peers(attributes, calls, kind >= PRODUCER, system),
        key=span_key(trace, span),
        parent=parent,
        ids=np.hstack([trace, span]),
        # A start of 0 marks a span whose duration is unknown.
        start=np.where((start > 0) & (start <= end), start, 0),
        time=np.maximum(start, end),
        kind=kind,
        purpose=purposes.purposes(
            operation, attributes, served, served & (parent == 0) & ~route.test(bool), kind == CLIENT
        ),
        outcome=outcome,
        failure=failure,
        weight=coded(spans.field("trace_state"), partial(captured, pattern=_THRESHOLD)).map(_weight).array(np.float32),
        traits=traits(spans, attributes, served | (kind == CONSUMER)),
    )
