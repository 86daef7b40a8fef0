"""Spans that a real Collector's processor sends as columns give what they give as plain OTLP."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import pytest
from collectors import needs_collector, running_collector

from firstfault.base.limits import Limits
from firstfault.conventions.records import read
from firstfault.errors import InputError
from firstfault.incidents.engine import Engine
from firstfault.offline.analysis import analyse
from firstfault.otlp import recording
from firstfault.otlp.request import decode, from_columns
from firstfault.receiver.grpc import services
from firstfault.receiver.intake import Intake
from firstfault.settings import Settings
from firstfault.summary.summarizer import Summarizer
from firstfault.v1.columns_pb2 import SpanColumns
from planting import Planter
from running import eventually
from telemetry import MESSAGES, assert_same, oddities, span, traces

pytestmark = needs_collector
LARGE = "--set=receivers.otlp.protocols.grpc.max_recv_msg_size_mib=32"
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@contextmanager
def listening():
    """The sidecar's own gRPC handlers, and the intake that they fill."""
    intake, server = (
        Intake(Limits(64 << 30), lambda: 2**62, lambda: 0),
        grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_receive_message_length", -1)]),
    )
    for name, handlers in services(intake, lambda _: None).items():
        server.add_registered_method_handlers(name, handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield intake, f"127.0.0.1:{port}"
    finally:
        server.stop(None)


@pytest.fixture(scope="module")
def as_columns():
    with (
        listening() as (backend, behind),
        listening() as (intake, address),
        running_collector("firstfault.yaml", behind, address, LARGE) as collector,
        grpc.insecure_channel(collector.address) as channel,
    ):

        def convert(requests):
            taken, export = [], channel.unary_unary(EXPORT)
            for each in requests:
                export(each.data, timeout=60)
                taken += intake.queue.take(0)
                backend.queue.take(0)
            spans = sum(len(each.times) for each in requests)
            eventually(lambda: taken.extend(intake.queue.take(0)) or sum(len(each.times) for each in taken) == spans)
            return taken

        eventually(lambda: convert([decode(*traces("first", span(1, 1, 2)))])[0].columns)
        yield convert


def recorded(path):
    found = []
    for file in recording.files([path]):
        with file.open("rb") as stream:
            found += recording.requests(file, stream, pytest.fail, Limits().recorded)
    return [decode(each.signal, _with_raw_ids(each)) if each.hex_ids else each for each in found]


def _with_raw_ids(request):
    message = MESSAGES[request.signal].FromString(request.data)
    for group in message.ListFields()[0][1] if request.signal != "metrics" else ():
        for record in (each for scope in group.ListFields()[-1][1] for each in scope.ListFields()[-1][1]):
            for field, value in record.ListFields():
                if field.name.endswith("_id"):
                    setattr(record, field.name, bytes.fromhex(value.decode()))
    return message.SerializeToString()


def summaries(requests):
    summarizer = Summarizer(10)
    for records in read(requests):
        summarizer.buffer.add(records)
    return list(summarizer.close(math.inf))


def both_ways(requests, as_columns):
    spans, others = ([each for each in requests if (each.signal == "traces") == wanted] for wanted in (True, False))
    columns = as_columns(spans)
    assert all(each.columns for each in columns)
    plain, converted = summaries(spans + others), summaries(columns + others)
    assert_same(converted, plain)
    assert [(each.instances, each.examples) for each in converted] == [
        (each.instances, each.examples) for each in plain
    ]
    return plain, converted


@pytest.mark.parametrize(
    ("name", "incidents"), [("polyglot", 3), ("trainticket", 3), ("captures/astronomy-oteltraces.pb.zst", 0)]
)
def test_real_recordings_give_the_same_summaries_and_verdicts(as_columns, data, models, name, incidents):
    ways = both_ways(recorded(data / "otlp" / name), as_columns)
    plain, converted = (analyse(each, Engine(Settings(), models)).incidents for each in ways)
    assert converted == plain
    assert len(plain) >= incidents


def test_so_does_every_field_that_is_read(as_columns):
    planted = [request for _, sent in Planter(1).requests() for request in sent]
    both_ways([decode(*each) for each in (*oddities(), *planted)], as_columns)


def _encoded(request):
    return SpanColumns(**{name: column.tobytes() for name, column in request.columns.items()}).SerializeToString()


def test_a_workload_is_shed_from_columns(as_columns):
    sent = traces("loud", span(1, 1, 2), span(2, 1, 2))[1] + traces("quiet", span(3, 1, 2))[1]
    (request,), intake = as_columns([decode("traces", sent)]), Intake(Limits(), lambda: 2**62, lambda: 0)
    intake.shedder.wanted = lambda workload: "quiet" in workload
    assert intake.accept("traces", _encoded(request), columns=True).partial_success.rejected_spans == 2
    (spans,) = read([*intake.queue.take(0), request])
    assert sorted(each.service for each in spans.instance.tolist()) == ["loud", "loud", "quiet", "quiet"]


def test_damaged_columns_are_refused_or_read_and_nothing_else(as_columns):
    (request,), rng, refused = as_columns([decode(*next(oddities()))]), random.Random(0), 1500
    for _ in range(refused):
        data = bytearray(_encoded(request))
        for place in rng.sample(range(len(data)), 2):
            data[place] = rng.choice([0, 1, 127, 128, 255])
        with suppress(InputError):
            read([from_columns(bytes(data), 1 << 20), request])
            refused -= 1
    assert 300 < refused < 1200
