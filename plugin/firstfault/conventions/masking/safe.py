"""What is known to be safe to show. Masking hides every other value."""

import errno
import re

METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"}
EXCEPTION = r"(?:[a-z_]\w*\.)*[A-Z][A-Za-z]*(?:Exception|Error)"

_WORDS = """
    true false null nil <nil> none undefined yes no on off ok unknown empty ?
    trace debug info notice warn warning error err severe critical fatal panic
    success succeeded failure failed fail timeout timed eof refused denied rejected forbidden unauthorized invalid
    missing expired not unable cannot could closed reset canceled cancelled aborted unavailable unimplemented internal
    deadlineexceeded deadline_exceeded notfound not_found permissiondenied permission_denied unauthenticated
    resourceexhausted resource_exhausted invalidargument invalid_argument failedprecondition failed_precondition
    enotfound eai_again oomkilled crashloopbackoff http https grpc tcp udp
"""
_VALUES = {*_WORDS.split(), *map(str.lower, [*METHODS, *errno.errorcode.values()])}

PROSE_KEYS = r"(?:msg|message|log|err|error|exception|reason|cause)"
"""A quoted value of one of these is a sentence of its own, and is masked as one."""

NAMED_IN_CODE = (
    r"(?:KeyError:|no attribute|module named|NameError: name|\(reading|\b(?:relation|table|column|constraint|index)) "
)
"""After one of these, a quoted name in lower case comes from the program and not from its users."""

_NAMING_LABELS = """
    container container_name device interface mountpoint volume persistentvolumeclaim family
    direction state mode type kind area pool generation gc action daemon resource unit phase condition reason
    status status_code code response_code grpc_code grpc_response_status response_flags outcome result success
    classification exception error level le quantile method protocol request_protocol scheme flavor version system
    topic partition group consumergroup queue vhost datname db database table cache client_id
    service service_name job app namespace pod node nodename deployment workload cluster zone region reporter
    source_workload source_workload_namespace destination_workload destination_workload_namespace destination_service
    dst_deployment dst_namespace envoy_cluster_name client server span_kind grpc_service grpc_method grpc_type
    exporter receiver processor scraper transport
    server.address server.port net.peer.name net.peer.port net.host.name net.host.port http.host pool.name gc.name
    space.name destination.name group.name operation.name system.name container.name
"""
_OPERATION_LABELS = "route uri handler endpoint operation span_name span.name"
NAMING_LABELS, OPERATION_LABELS = set(_NAMING_LABELS.split()), set(_OPERATION_LABELS.split())
"""The metric labels whose values are shown. One also stands for the dotted names that end in it."""


def is_safe(value: str) -> bool:
    """Whether a value is one of the words, codes and classes that tell of an outcome and of nobody."""
    return value.lower() in _VALUES or re.fullmatch(EXCEPTION, value) is not None


def is_listed(label: str, listed: set[str]) -> bool:
    parts = label.lower().split(".")
    return any(".".join(parts[start:]) in listed for start in range(len(parts)))
