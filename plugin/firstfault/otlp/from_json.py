"""OTLP JSON to protobuf bytes, so that one decoder serves both encodings.

msgspec checks the document against types made from the official descriptors, and protobuf's own constructor
turns the result into a message. Ids stay hex text here; `columns.ids` converts them a column at a time.
"""

from functools import cache
from typing import Any, TypedDict

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FileDescriptor

from firstfault.otlp.schema import FIELDS, REQUESTS, Field

_SCALARS: dict[int, Any] = {
    Field.TYPE_STRING: str,
    Field.TYPE_BYTES: bytes,
    Field.TYPE_BOOL: bool,
    Field.TYPE_DOUBLE: float,
    Field.TYPE_ENUM: int | str,
}
# The messages inside fields that the slim schema leaves encoded.
_WHOLE = {"Resource", "AnyValue", "ArrayValue", "KeyValueList"}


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


def _shape(message: Descriptor, shapes: dict[str, Any]) -> Any:
    """The TypedDict of a message. It is registered before its fields are, because AnyValue is recursive."""
    if message.name not in shapes:
        make: Any = TypedDict
        shape = shapes[message.name] = make(message.name, {}, total=False)
        wanted = FIELDS.get(message.name, "").replace("*", "").replace("_", "").split()
        for field in message.fields:
            if message.name in _WHOLE or field.name.lower() in wanted:
                kind = _shape(field.message_type, shapes) if field.message_type else _SCALARS.get(field.type, int)
                shape.__annotations__[field.name] = (list[kind] if field.is_repeated else kind) | None  # type: ignore[valid-type]
    return shapes[message.name]


@cache
def _reader(signal: str) -> tuple[msgspec.json.Decoder[Any], Any]:
    pool = descriptor_pool.DescriptorPool()
    _copy(REQUESTS[signal].file, pool)
    request = pool.FindMessageTypeByName(REQUESTS[signal].full_name)
    return msgspec.json.Decoder(_shape(request, {}), strict=False), message_factory.GetMessageClass(request)


def to_protobuf(signal: str, data: bytes) -> bytes:
    decoder, message = _reader(signal)
    result: bytes = message(**decoder.decode(data.decode("utf-8-sig", "replace"))).SerializeToString()
    return result
