"""What a span says about itself, by the semantic conventions."""

from firstfault.conventions.spans import CLIENT, CONSUMER, PRODUCER, SERVER
from firstfault.simulation import replies
from firstfault.simulation.records import SpanShape
from firstfault.simulation.style import Style

_GRPC_CODES = {
    replies.OK: 0,
    replies.CANCELLED: 1,
    replies.TIMED_OUT: 4,
    replies.NOT_FOUND: 5,
    replies.FORBIDDEN: 7,
    replies.TOO_MANY: 8,
    replies.BROKEN: 13,
    replies.UNAVAILABLE: 14,
    replies.NO_CONNECTION: 14,
    replies.NO_SUCH_HOST: 14,
    replies.UNAUTHORIZED: 16,
}
_EXCEPTIONS = {
    replies.BROKEN: ("IllegalStateException", "could not complete the work"),
    replies.CANCELLED: ("CancelledError", "call cancelled by the client"),
    replies.NO_CONNECTION: ("ConnectException", "connection refused"),
    replies.NO_SUCH_HOST: ("UnknownHostException", "name or service not known"),
    replies.TIMED_OUT: ("TimeoutError", "no reply before the deadline"),
    replies.LOCK_TIMEOUT: ("LockNotAvailable", "canceling statement due to lock timeout"),
}
_MESSAGING_OPERATIONS = {PRODUCER: "send", CONSUMER: "process", CLIENT: "receive"}

Attributes = dict[str, str | int]


def fails(shape: SpanShape, reply: int) -> bool:
    return reply >= (replies.CLIENT_FAILS_FROM if shape.kind == CLIENT else replies.SERVER_FAILS_FROM)


def exception(shape: SpanShape, reply: int) -> Attributes:
    """The attributes of the span's exception event. A client that gets an answer has none."""
    if not fails(shape, reply) or reply not in _EXCEPTIONS or (shape.kind, reply) == (CLIENT, replies.BROKEN):
        return {}
    return dict(zip(("exception.type", "exception.message"), _EXCEPTIONS[reply], strict=True))


def _of_shape(shape: SpanShape) -> Attributes:
    match shape.protocol:
        case "http":
            key = "http.route" if shape.kind == SERVER else "server.address"
            return {"http.request.method": "GET" if shape.name.startswith("GET ") else "POST", key: shape.target}
        case "unrouted":
            return {"http.request.method": "GET", "url.path": shape.target}
        case "database":
            return {"db.system.name": "postgresql", "server.address": shape.target}
        case "grpc":
            service, _, method = shape.name.rpartition("/")
            called: Attributes = {"rpc.system": "grpc", "rpc.service": service, "rpc.method": method}
            return called | ({"server.address": shape.target} if shape.kind == CLIENT else {})
        case "messaging":
            return {
                "messaging.system": shape.broker,
                "messaging.destination.name": shape.target,
                "messaging.operation.type": _MESSAGING_OPERATIONS[shape.kind],
            }
        case "middleware":
            return {"express.name": shape.target, "express.type": "middleware"}
        case "handler":
            return {"http.route": shape.target, "express.name": shape.target, "express.type": "request_handler"}
    return {}


def attributes(shape: SpanShape, reply: int, style: Style) -> Attributes:
    pairs = _of_shape(shape)
    answered = shape.protocol in ("http", "unrouted") and reply < replies.NO_CONNECTION
    if answered and style.status_codes:
        pairs["http.response.status_code"] = reply
    if shape.protocol == "grpc":
        pairs["rpc.grpc.status_code"] = _GRPC_CODES[reply]
    if style.error_types and fails(shape, reply):
        pairs["error.type"] = str(reply) if answered else _EXCEPTIONS.get(reply, ("_OTHER",))[0]
    if style.lost_addresses and reply == replies.NO_CONNECTION:
        del pairs["server.address"]
    return pairs
