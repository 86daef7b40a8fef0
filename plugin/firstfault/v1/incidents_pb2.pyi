from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WatchRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class OpenIncidents(_message.Message):
    __slots__ = ("incidents", "ttl_seconds")
    INCIDENTS_FIELD_NUMBER: _ClassVar[int]
    TTL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    incidents: _containers.RepeatedCompositeFieldContainer[Incident]
    ttl_seconds: int
    def __init__(self, incidents: _Optional[_Iterable[_Union[Incident, _Mapping]]] = ..., ttl_seconds: _Optional[int] = ...) -> None: ...

class Incident(_message.Message):
    __slots__ = ("id", "kind", "suspect", "link", "members", "severity")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SUSPECT_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: str
    suspect: str
    link: str
    members: _containers.RepeatedCompositeFieldContainer[Member]
    severity: str
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[str] = ..., suspect: _Optional[str] = ..., link: _Optional[str] = ..., members: _Optional[_Iterable[_Union[Member, _Mapping]]] = ..., severity: _Optional[str] = ...) -> None: ...

class Member(_message.Message):
    __slots__ = ("role", "instance", "service", "namespace", "scope")
    class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ROLE_UNSPECIFIED: _ClassVar[Member.Role]
        ROLE_SUSPECT: _ClassVar[Member.Role]
        ROLE_AFFECTED: _ClassVar[Member.Role]
    ROLE_UNSPECIFIED: Member.Role
    ROLE_SUSPECT: Member.Role
    ROLE_AFFECTED: Member.Role
    ROLE_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    role: Member.Role
    instance: str
    service: str
    namespace: str
    scope: str
    def __init__(self, role: _Optional[_Union[Member.Role, str]] = ..., instance: _Optional[str] = ..., service: _Optional[str] = ..., namespace: _Optional[str] = ..., scope: _Optional[str] = ...) -> None: ...

class Loss(_message.Message):
    __slots__ = ("spans", "logs", "points")
    SPANS_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    spans: int
    logs: int
    points: int
    def __init__(self, spans: _Optional[int] = ..., logs: _Optional[int] = ..., points: _Optional[int] = ...) -> None: ...

class LossReply(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
