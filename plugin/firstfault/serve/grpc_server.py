"""The gRPC port: OTLP, the incidents that the Collector's processor follows, and the workers' reports."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import grpc

from firstfault.conventions.instance import SERVICE, Instance
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.errors import InputError
from firstfault.receiver.grpc import MAX_EXPORTS
from firstfault.receiver.grpc import services as otlp_services
from firstfault.serve import access
from firstfault.serve.live import Live
from firstfault.serve.status import Status
from firstfault.serve.tls import Certificates
from firstfault.serve.worker import Worker
from firstfault.settings import Settings
from firstfault.summary.losses import ANYONE
from firstfault.v1.incidents_pb2 import Incident, Loss, Member, OpenIncidents
from firstfault.v1.workers_pb2 import WorkerReport

TTL = 30
MAX_WATCHERS = 256


def _admit(live: Live | Worker, may: Callable[[Settings, str], bool], context: Any) -> None:
    if not may(live.settings, dict(context.invocation_metadata()).get("authorization", "")):
        context.abort(grpc.StatusCode.UNAUTHENTICATED, access.WRONG_TOKEN)


def member(role: Member.Role, instance: Instance) -> Member:
    """An instance as the processor needs it, to know that instance's spans."""
    name = WILDCARD if instance.is_pool else instance.name
    return Member(
        role=role, instance=name, service=instance.service, namespace=instance.namespace, scope=instance.scope
    )


def _open_incidents(status: Status) -> OpenIncidents:
    message = OpenIncidents(ttl_seconds=TTL)
    # A blind sidecar cannot know that a verdict still holds.
    for verdict, suspect, affected, links, *_ in status.open if status.state != "blind" else ():
        roles = [(Member.ROLE_SUSPECT, suspect), *((Member.ROLE_AFFECTED, each) for each in affected)]
        members = [member(role, each) for role, each in roles if each and each.role == SERVICE]
        incident = Incident(id=verdict.id, kind=verdict.kind, severity=verdict.severity, members=members)
        incident.link, incident.suspect = links.page, verdict.causes[0].instance
        message.incidents.append(incident)
    return message


def _watch(live: Live, places: threading.Semaphore, _: Iterator[bytes], context: Any) -> Iterator[bytes]:
    if access.is_exposed(live.settings, live.settings.grpc):
        context.abort(grpc.StatusCode.UNAUTHENTICATED, f"off loopback, incidents need a token: {access.NO_TOKEN}")
    _admit(live, access.may_read, context)
    # Each watcher holds a thread, and must never take the last one from OTLP.
    if not places.acquire(blocking=False):
        context.abort(grpc.StatusCode.UNAVAILABLE, f"more than {MAX_WATCHERS} Collectors are watching")
    ended, sent, due = threading.Event(), b"", 0.0
    try:
        context.add_callback(ended.set)
        while context.is_active() and not live.stopping.is_set():
            message = _open_incidents(live.status).SerializeToString()
            if message != sent or time.monotonic() >= due:
                sent, due = message, time.monotonic() + TTL / 3
                yield message
            ended.wait(0.5)
    finally:
        places.release()


def _report_loss(live: Live | Worker, messages: Iterator[Loss], context: Any) -> bytes:
    _admit(live, access.may_send, context)
    loss = next(messages, Loss())
    for signal, records in (("traces", loss.spans), ("logs", loss.logs), ("metrics", loss.points)):
        if live.feed:
            live.feed.intake.lose("collector_queue", (signal, ANYONE), records)
    return b""


def _report(live: Live, messages: Iterator[WorkerReport], context: Any) -> Any:
    _admit(live, access.may_send, context)
    try:
        if not live.coordinator:
            raise InputError("it is not a scorer: start it with role: scorer")
        return live.coordinator.hear(next(messages, WorkerReport())).SerializeToString()
    except InputError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))


def _answers(address: str) -> bool:
    """gRPC would take a Unix socket away from the process that listens on it."""
    with socket.socket(socket.AF_UNIX) as probe:
        return not probe.connect_ex(urlsplit(address).path)


def start(live: Live | Worker, address: str, certificates: Certificates | None = None) -> tuple[grpc.Server, int]:
    """The running server and its port. Handlers take raw bytes, so that only our decoder parses them."""
    options = [("grpc.max_receive_message_length", live.settings.limits.request), ("grpc.so_reuseport", 0)]
    options += [("grpc.enable_channelz", 0)]
    # Messages stay compressed until their turn comes, and little of one is taken in before it is asked for.
    options += [("grpc.per_message_decompression", 0), ("grpc.http2.bdp_probe", 0)]
    options += [("grpc.http2.lookahead_bytes", 512 << 10), ("grpc.http2.max_frame_size", 1 << 20)]
    # A sender that vanishes in the middle of a message must not keep its place.
    options += [("grpc.keepalive_time_ms", 20_000), ("grpc.keepalive_timeout_ms", 20_000)]
    server = grpc.server(ThreadPoolExecutor(MAX_EXPORTS + MAX_WATCHERS), options=options)
    services = otlp_services(live.intake, partial(_admit, live, access.may_send))
    if isinstance(live, Live):
        services["firstfault.v1.Incidents"] = {
            "Watch": grpc.stream_stream_rpc_method_handler(partial(_watch, live, threading.Semaphore(MAX_WATCHERS))),
            "ReportLoss": grpc.stream_unary_rpc_method_handler(partial(_report_loss, live), Loss.FromString),
        }
        services["firstfault.v1.Workers"] = {
            "Report": grpc.stream_unary_rpc_method_handler(partial(_report, live), WorkerReport.FromString)
        }
    for name, handlers in services.items():
        server.add_registered_method_handlers(name, handlers)
    if address.startswith("unix:/") and _answers(address):
        raise InputError(f"cannot listen for OTLP/gRPC on {address}: it is in use")
    try:
        if certificates and not address.startswith("unix:/"):
            port = server.add_secure_port(address, certificates.for_grpc())
        else:
            port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise InputError(
            f"cannot listen for OTLP/gRPC on {address}: it is in use, or not an address of this machine"
        ) from error
    server.start()
    return server, port
