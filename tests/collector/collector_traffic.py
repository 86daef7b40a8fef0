"""The two ends of a user's pipeline: an application that sends numbered spans, and a backend that counts each."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import (
    TraceServiceStub,
    add_TraceServiceServicer_to_server,
)

SPANS_PER_MIB = 512
ATTEMPTS = 3
# More than a batch, so that the Collector never waits for one to fill.
WINDOW = 3072


class Backend:
    def __init__(self) -> None:
        self.address = ""
        self.arrivals: Counter[int] = Counter()
        self._changed = threading.Condition()

    def Export(self, request: ExportTraceServiceRequest, _: object) -> ExportTraceServiceResponse:
        scopes = (scope for resource in request.resource_spans for scope in resource.scope_spans)
        numbers = [int.from_bytes(span.span_id) for scope in scopes for span in scope.spans]
        with self._changed:
            self.arrivals.update(numbers)
            self._changed.notify_all()
        return ExportTraceServiceResponse()

    def wait_for(self, spans: int) -> None:
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.arrivals) >= spans, 20)
        assert arrived, f"the backend has {len(self.arrivals)} of {spans} spans"


@contextmanager
def running_backend() -> Iterator[Backend]:
    backend = Backend()
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
    add_TraceServiceServicer_to_server(backend, server)
    backend.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield backend
    finally:
        server.stop(None).wait()


class Application:
    """Retries a refused request, as an SDK does. It keeps pace with the backend, so that no backlog builds there."""

    def __init__(self, channel: grpc.Channel, backend: Backend) -> None:
        self.sent = self.refusals = 0
        self._export, self._backend = TraceServiceStub(channel).Export, backend
        self._request = ExportTraceServiceRequest()
        resource = self._request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "checkout"
        self._spans = resource.scope_spans.add().spans
        for _ in range(SPANS_PER_MIB):
            span = self._spans.add(name="POST /checkout", kind="SPAN_KIND_SERVER")
            span.attributes.add(key="basket").value.string_value = "x" * ((1 << 20) // SPANS_PER_MIB)

    def send(self, mib: int) -> None:
        for _ in range(mib):
            self._backend.wait_for(self.sent - WINDOW)
            now = time.time_ns()
            for span in self._spans:
                self.sent += 1
                span.span_id, span.trace_id = self.sent.to_bytes(8), self.sent.to_bytes(16)
                span.start_time_unix_nano, span.end_time_unix_nano = now - 1_000_000, now
            for _ in range(ATTEMPTS):
                try:
                    self._export(self._request, timeout=10)
                    break
                except grpc.RpcError:
                    self.refusals += 1
        self._backend.wait_for(self.sent)
