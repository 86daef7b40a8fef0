"""The values that the slim schema leaves encoded, as Python data."""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValueList

from firstfault.base.cache import memo
from firstfault.otlp.schema import slim

MAX_READ = 512
"""Characters of a value that are read. It is more than masking reads, so that masking makes the cut."""
MAX_DEPTH, MAX_PAIRS = 5, 1000
TOO_DEEP = "(nested too deeply)"
_FIELDS = {
    "KeyValueList": "values",
    "KeyValue": "key value",
    "AnyValue": "string_value bool_value int_value double_value kvlist_value*",
}
_pairs = slim(KeyValueList.DESCRIPTOR, _FIELDS)
_Pairs, _Pair, _Value = (message_factory.GetMessageClass(_pairs.file.message_types_by_name[name]) for name in _FIELDS)


def text(data: bytes) -> str:
    return data.decode(errors="replace")


def _parse(message: Any, data: bytes) -> Any:
    try:
        return message.FromString(data)
    except DecodeError:  # A damaged value reads as empty, and its record is kept.
        return message()


def _plain(value: Any, depth: int = 0) -> Any:
    for field, content in value.ListFields():
        if field.name == "kvlist_value":
            return pairs(content, depth + 1) if depth < MAX_DEPTH else TOO_DEEP
        return text(content) if isinstance(content, bytes) else content
    return ""


def pairs(data: bytes, depth: int = 0) -> dict[str, Any]:
    """The attributes of an encoded Resource or KeyValueList, which agree on the wire."""
    return {text(pair.key): _plain(pair.value, depth) for pair in _parse(_Pairs, data).values[:MAX_PAIRS]}


def pair(data: bytes) -> tuple[str, str]:
    message = _parse(_Pair, data)
    return text(message.key), str(_plain(message.value))[:MAX_READ]


@memo(share=0.03)
def scalar(data: bytes) -> str:
    return str(_plain(_parse(_Value, data)))[:MAX_READ]
