from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class WantRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Wanted(_message.Message):
    __slots__ = ("span_attributes", "event_attributes")
    SPAN_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    EVENT_ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    span_attributes: str
    event_attributes: str
    def __init__(self, span_attributes: _Optional[str] = ..., event_attributes: _Optional[str] = ...) -> None: ...

class SpanColumns(_message.Message):
    __slots__ = ("texts", "text_ends", "trace_id", "span_id", "parent_span_id", "resource", "name", "trace_state", "status_message", "kind", "status_code", "start_time_unix_nano", "end_time_unix_nano", "attribute_ends", "event_ends", "link_ends", "key", "value", "event_attribute_ends", "event_key", "event_value", "link_trace_id", "link_span_id")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TEXT_ENDS_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TRACE_STATE_FIELD_NUMBER: _ClassVar[int]
    STATUS_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STATUS_CODE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_UNIX_NANO_FIELD_NUMBER: _ClassVar[int]
    END_TIME_UNIX_NANO_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_ENDS_FIELD_NUMBER: _ClassVar[int]
    EVENT_ENDS_FIELD_NUMBER: _ClassVar[int]
    LINK_ENDS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EVENT_ATTRIBUTE_ENDS_FIELD_NUMBER: _ClassVar[int]
    EVENT_KEY_FIELD_NUMBER: _ClassVar[int]
    EVENT_VALUE_FIELD_NUMBER: _ClassVar[int]
    LINK_TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    LINK_SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    texts: bytes
    text_ends: bytes
    trace_id: bytes
    span_id: bytes
    parent_span_id: bytes
    resource: bytes
    name: bytes
    trace_state: bytes
    status_message: bytes
    kind: bytes
    status_code: bytes
    start_time_unix_nano: bytes
    end_time_unix_nano: bytes
    attribute_ends: bytes
    event_ends: bytes
    link_ends: bytes
    key: bytes
    value: bytes
    event_attribute_ends: bytes
    event_key: bytes
    event_value: bytes
    link_trace_id: bytes
    link_span_id: bytes
    def __init__(self, texts: _Optional[bytes] = ..., text_ends: _Optional[bytes] = ..., trace_id: _Optional[bytes] = ..., span_id: _Optional[bytes] = ..., parent_span_id: _Optional[bytes] = ..., resource: _Optional[bytes] = ..., name: _Optional[bytes] = ..., trace_state: _Optional[bytes] = ..., status_message: _Optional[bytes] = ..., kind: _Optional[bytes] = ..., status_code: _Optional[bytes] = ..., start_time_unix_nano: _Optional[bytes] = ..., end_time_unix_nano: _Optional[bytes] = ..., attribute_ends: _Optional[bytes] = ..., event_ends: _Optional[bytes] = ..., link_ends: _Optional[bytes] = ..., key: _Optional[bytes] = ..., value: _Optional[bytes] = ..., event_attribute_ends: _Optional[bytes] = ..., event_key: _Optional[bytes] = ..., event_value: _Optional[bytes] = ..., link_trace_id: _Optional[bytes] = ..., link_span_id: _Optional[bytes] = ...) -> None: ...

class ExportReply(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
