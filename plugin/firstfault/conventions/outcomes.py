"""How each span ended, and in a few words why it failed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.cache import memo
from firstfault.base.columns import Array, Coded, same, zipped
from firstfault.conventions.masking.text import Text, mask
from firstfault.otlp import values
from firstfault.otlp.arrow import Attributes, children, coded, numbers

FINE, DECLINED, REFUSED, FAILED = range(4)
"""A wrong or cancelled request is declined. A request is refused for who sent it, or for how many came."""

HTTP_STATUS = (b"http.response.status_code", b"http.status_code")
RPC_STATUS = (b"rpc.grpc.status_code", b"rpc.status_code", b"rpc.response.status_code")
ERROR_TYPE = (b"error.type",)
KEYS = HTTP_STATUS + RPC_STATUS + ERROR_TYPE
THROWN = (b"exception.type", b"exception.message")

_STATUS_OK, _STATUS_ERROR = 1, 2
_RPC = {
    "OK": FINE, "CANCELLED": DECLINED, "UNKNOWN": FAILED, "INVALID_ARGUMENT": DECLINED, "DEADLINE_EXCEEDED": FAILED,
    "NOT_FOUND": DECLINED, "ALREADY_EXISTS": DECLINED, "PERMISSION_DENIED": REFUSED, "RESOURCE_EXHAUSTED": REFUSED,
    "FAILED_PRECONDITION": DECLINED, "ABORTED": DECLINED, "OUT_OF_RANGE": DECLINED, "UNIMPLEMENTED": FAILED,
    "INTERNAL": FAILED, "UNAVAILABLE": FAILED, "DATA_LOSS": FAILED, "UNAUTHENTICATED": REFUSED,
}  # fmt: skip
"""In the order of their numbers."""
_RPC_NAMES = {str(number): name for number, name in enumerate(_RPC)} | {name.replace("_", ""): name for name in _RPC}
_HTTP = {"401": REFUSED, "403": REFUSED, "429": REFUSED, "408": FAILED}
_LONGEST_MESSAGE = 120
_ZEROS = str.maketrans("123456789", "0" * 9)
_MOST_MESSAGES = 300
"""Masking is slow, so past this many different messages in one lot only the types are kept."""


def by_status(http: str, rpc: str) -> tuple[int, str]:
    """What the HTTP and the RPC status codes say, and the code that says it."""
    rpc = _RPC_NAMES.get(rpc.upper().replace("_", ""), "OK")
    if len(http) == 3 and http.isdecimal() and http[0] in "45":
        return _HTTP.get(http, FAILED if http[0] == "5" else DECLINED), f"status {http}"
    return _RPC[rpc], f"status {rpc}" * (rpc != "OK")


@memo(share=0.02)
def in_words(parts: tuple[str, str, str, str]) -> str:
    """From a status code, an error's type, an exception's type and a message. Any may be empty."""
    status, error_type, thrown, message = parts
    kind = next((name for name in (thrown, error_type) if name and not name.isdecimal()), "")
    kind = mask(kind, Text.OPERATION)
    text = mask(message.removeprefix(f"{kind}: "), status=status.removeprefix("status "))[:_LONGEST_MESSAGE]
    told = ": ".join(filter(None, (kind, text)))
    return f"{told} ({status})" if told and status else told or status


def _without_digits(texts: pa.Array) -> pa.Array:
    """Numbers make most messages unlike any other, and masking would hide them anyway."""
    return pc.replace_substring_regex(pc.binary_slice(texts, 0, values.MAX_READ), "[0-9]", "0")


def affordable(messages: Coded[str], wanted: bool) -> Coded[str]:
    """The messages, if they are `wanted` and few enough to be masked."""
    messages = messages.map(lambda text: text.translate(_ZEROS))
    return messages if wanted and len(messages.values) <= _MOST_MESSAGES else same("", len(messages.codes))


def _thrown(spans: pa.StructArray, with_messages: bool) -> tuple[Coded[str], Coded[str]]:
    """The type and the message of each span's last exception. Without one, the message is that of its status."""
    events, owner = children(spans, "events")
    kind, said = (Attributes(events, THROWN).first([key]) for key in THROWN)
    thrown = np.flatnonzero(kind.test(bool))
    kind, said = (each.take(thrown).spread(owner[thrown], len(spans), b"") for each in (kind, said))
    status = coded(spans.field("status").field("message"), _without_digits)
    message = zipped(said, status).map(lambda both: values.scalar(both[0]) or values.text(both[1]))
    return kind.map(values.scalar), affordable(message, with_messages)


def outcomes(spans: pa.StructArray, attributes: Attributes, with_messages: bool) -> tuple[Array, Coded[str]]:
    status = zipped(attributes.first(HTTP_STATUS), attributes.first(RPC_STATUS)).map(
        lambda codes: by_status(*map(values.scalar, codes))
    )
    by_code, marked = status.map(lambda each: each[0]).array(np.int8), numbers(spans.field("status").field("code"))
    # A client marks every code but success as an error, so there the code knows better.
    outcome = np.where((marked == _STATUS_ERROR) & (by_code == FINE), FAILED, by_code * (marked != _STATUS_OK))
    if not len(bad := np.flatnonzero(outcome >= REFUSED)):
        return outcome.astype(np.int8), same("", len(spans))
    code, error_type = (
        status.take(bad).map(lambda each: each[1]),
        attributes.first(ERROR_TYPE).take(bad).map(values.scalar),
    )
    words = zipped(code, error_type, *_thrown(spans.take(bad), with_messages)).map(in_words)
    return outcome.astype(np.int8), words.spread(bad, len(spans), "")
