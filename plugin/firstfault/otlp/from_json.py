"""OTLP JSON to protobuf bytes, so that one decoder serves both encodings.

msgspec checks the document against types made from the official descriptors, and protobuf's own constructor
turns the result into a message. Ids stay hex text here; `columns.ids` converts them a column at a time.
"""

import gc
import re
from functools import cache
from typing import Any, TypedDict

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FileDescriptor

from firstfault.otlp.schema import FIELDS, REQUESTS, Field
from firstfault.otlp.values import MAX_DEPTH

_SCALARS: dict[int, Any] = {
    Field.TYPE_STRING: str,
    Field.TYPE_BYTES: bytes,
    Field.TYPE_BOOL: bool,
    Field.TYPE_DOUBLE: float,
    Field.TYPE_ENUM: int | str,
}
# The messages inside fields that the slim schema leaves encoded.
_WHOLE = {"Resource", "AnyValue", "ArrayValue", "KeyValueList"}
# JavaScript cuts strings in the middle of a character, and escapes the half that is left.
_HALVES = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def _rename(messages: Any) -> None:
    for message in messages:
        for field in message.field:
            if field.name.endswith(("trace_id", "span_id")):
                field.type = Field.TYPE_STRING
            first, *rest = field.name.split("_")
            field.name = first + "".join(word.title() for word in rest)
        _rename(message.nested_type)


def _copy(file: FileDescriptor, pool: descriptor_pool.DescriptorPool) -> None:
    for dependency in file.dependencies:
        _copy(dependency, pool)
    proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    _rename(proto.message_type)
    pool.Add(proto)


@cache
def _shape(message: Descriptor, depth: int = 0) -> Any:
    """The TypedDict of a message. Values can nest without end, so those that nothing reads are skipped."""
    wanted = re.sub(r"[*#_]", "", FIELDS.get(message.name, "")).split()
    depth += message.name == "AnyValue"
    fields = {}
    for field in message.fields if depth <= MAX_DEPTH + 1 else ():
        if message.name in _WHOLE or field.name.lower() in wanted:
            kind = _shape(field.message_type, depth) if field.message_type else _SCALARS.get(field.type, int)
            fields[field.name] = (list[kind] if field.is_repeated else kind) | None  # type: ignore[valid-type]
    make: Any = TypedDict
    return make(message.name, fields, total=False)


@cache
def _reader(signal: str) -> tuple[msgspec.json.Decoder[Any], Any]:
    pool = descriptor_pool.DescriptorPool()
    _copy(REQUESTS[signal].file, pool)
    request = pool.FindMessageTypeByName(REQUESTS[signal].full_name)
    return msgspec.json.Decoder(_shape(request), strict=False), message_factory.GetMessageClass(request)


def _fields(decoder: msgspec.json.Decoder[Any], text: str) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        if "\\ud" not in text and "\\uD" not in text:
            raise
        return decoder.decode(_HALVES.sub(lambda found: found[1] or "\ufffd", text))


def to_protobuf(signal: str, data: bytes) -> bytes:
    decoder, message = _reader(signal)
    collecting = gc.isenabled()
    gc.disable()  # Looking for cycles among the many dictionaries, which have none, would double the time.
    try:
        result: bytes = message(**_fields(decoder, data.decode("utf-8-sig", "replace"))).SerializeToString()
    finally:
        if collecting:
            gc.enable()
    return result
