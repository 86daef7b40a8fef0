"""A real Prometheus and a real Jaeger on loopback, and the protocols in which each takes its data."""

import json
import struct
import subprocess
import urllib.error
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow as pa
import requests
import yaml

from running import eventually, free_addresses, get, post, program, started
from standins import Receiver
from telemetry import MESSAGES

STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]
"""The NaN with which Prometheus marks the end of a series."""


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _nested(field, data):
    return bytes([field << 3 | 2]) + _varint(len(data)) + data


def _sample(seconds, value):
    milliseconds = _varint(round(seconds * 1000))
    if isinstance(value, tuple):  # The count and sum of a native histogram, all of it in the bucket for zero.
        count = _varint(value[0])
        return _nested(
            4, b"\x08" + count + b"\x19" + struct.pack("<d", value[1]) + b"\x30" + count + b"\x78" + milliseconds
        )
    return _nested(2, b"\x09" + struct.pack("<d", value) + b"\x10" + milliseconds)


def remote_write(address, series):
    """Each series is its name, its labels, and pairs of Unix seconds and value."""
    body = bytearray()
    for name, labels, samples in series:
        pairs = sorted((labels | {"__name__": name}).items())
        head = b"".join(_nested(1, _nested(1, key.encode()) + _nested(2, value.encode())) for key, value in pairs)
        body += _nested(1, head + b"".join(_sample(*each) for each in samples))
    status, answer = post(address, "/api/v1/write", pa.compress(body, "snappy", asbytes=True))
    assert status == 204, answer


class _Server:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self._stack.close()

    def _start(self, command, *addresses, **environment):
        self._stack = ExitStack()
        self.process = self._stack.enter_context(started(command, *addresses, log=subprocess.DEVNULL, **environment))

    @property
    def url(self):
        return f"http://{self.address}"


class Prometheus(_Server):
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.config = folder / "prometheus.yaml"
        self.config.write_text("")
        (self.address,) = free_addresses(1)
        self._command = [
            program("prometheus"),
            f"--config.file={self.config}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={self.address}",
            "--web.enable-remote-write-receiver",
            "--enable-feature=native-histograms",
        ]

    def scrape(self, job, address):
        """It holds from the next start."""
        scrape = {"job_name": job, "scrape_interval": "1s", "static_configs": [{"targets": [address]}]}
        self.config.write_text(yaml.safe_dump({"scrape_configs": [scrape]}))

    def _is_ready(self):
        with suppress(urllib.error.HTTPError):
            return get(self.address, "/-/ready")

    def start(self, *flags, wait=True):
        self._start([*self._command, *flags], self.address)
        eventually(lambda: not wait or self._is_ready())

    def restart(self, *flags):
        self.kill()
        self.start(*flags)

    def write(self, series):
        remote_write(self.address, series)


_DOUBLE, _BOOL, _I32, _I64, _STRING, _STRUCT, _LIST = 4, 2, 8, 10, 11, 12, 15
_KINDS = [None, "internal", "server", "client", "producer", "consumer"]


def _thrift(*fields):
    """A struct in Thrift's binary protocol, from the number, type and value of each field."""
    encoders = {
        _BOOL: struct.Struct("?").pack,
        _DOUBLE: struct.Struct(">d").pack,
        _I32: struct.Struct(">i").pack,
        _I64: lambda value: value.rjust(8, b"\0") if isinstance(value, bytes) else struct.pack(">q", value),
        _STRING: lambda text: struct.pack(">i", len(text.encode())) + text.encode(),
        _STRUCT: bytes,
        _LIST: lambda items: struct.pack(">bi", _STRUCT, len(items)) + b"".join(items),
    }
    return b"".join(struct.pack(">bh", kind, number) + encoders[kind](value) for number, kind, value in fields) + b"\0"


def _tags(values):
    shapes = {str: (0, 3, _STRING), float: (1, 4, _DOUBLE), bool: (2, 5, _BOOL), int: (3, 6, _I64)}
    return [
        _thrift((1, _STRING, key), (2, _I32, shape[0]), (*shape[1:], value))
        for key, value in values.items()
        if (shape := shapes.get(type(value)))
    ]


def _plain(attributes):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}


def _thrift_span(span):
    marks = {"span.kind": _KINDS[span.kind], "error": span.status.code == 2 or None}
    return _thrift(
        *((1, _I64, span.trace_id[8:]), (2, _I64, span.trace_id[:8])),
        *((3, _I64, span.span_id), (4, _I64, span.parent_span_id), (5, _STRING, span.name), (7, _I32, 1)),
        (8, _I64, span.start_time_unix_nano // 1000),
        (9, _I64, span.end_time_unix_nano // 1000 - span.start_time_unix_nano // 1000),
        (10, _LIST, _tags(_plain(span.attributes) | marks)),
    )


class Jaeger(_Server):
    """Jaeger 2 if it is installed. Otherwise Jaeger 1, whose early releases take spans in Thrift but not in OTLP."""

    def __init__(self, folder):
        self._program, self._folder = program("jaeger", "jaeger-all-in-one"), folder
        self._takes_otlp = Path(self._program).name == "jaeger"
        self.address, self._intake, *self._others = free_addresses(9)

    def _arguments(self):
        if not self._takes_otlp:
            listeners = ["query.http-server.", "collector.http-server.", "query.grpc-server.", "collector.grpc-server."]
            listeners += ["admin.http.", "http-server."]
            listeners += [f"processor.{name}.server-" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
            addresses = (self.address, self._intake, *self._others)
            flags = [f"--{name}host-port={address}" for name, address in zip(listeners, addresses, strict=True)]
            return [*flags, "--collector.queue-size=200000"]
        ports = {"http": {"endpoint": self.address}, "grpc": {"endpoint": self._others[0]}}
        extensions = {
            "jaeger_storage": {"backends": {"main": {"memory": {"max_traces": 100_000}}}},
            "jaeger_query": {"storage": {"traces": "main"}} | ports,
        }
        config = {
            "extensions": extensions,
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": self._intake}}}},
            "exporters": {"jaeger_storage_exporter": {"trace_storage": "main"}},
            "service": {
                "extensions": list(extensions),
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        (self._folder / "jaeger.yaml").write_text(yaml.safe_dump(config))
        return ["--config", self._folder / "jaeger.yaml"]

    def start(self):
        # Left to itself, it would send spans of its own to a fixed port.
        quiet = {"JAEGER_DISABLED": "true", "OTEL_TRACES_SAMPLER": "always_off"}
        self._start([self._program, *self._arguments()], self.address, self._intake, **quiet)
        # Its HTTP port opens before the gRPC server that answers for it.
        eventually(lambda: requests.get(f"{self.url}/api/v3/services", timeout=30).status_code != 503)

    def send(self, data):
        """Takes an OTLP request in protobuf, and returns once its last span can be found."""
        groups = MESSAGES["traces"].FromString(data).resource_spans
        if self._takes_otlp:
            assert post(self._intake, "/v1/traces", data, Content_Type="application/x-protobuf")[0] == 200
            return
        for group in groups:
            tags = _plain(group.resource.attributes)
            process = _thrift((1, _STRING, tags.pop("service.name")), (2, _LIST, _tags(tags)))
            spans = [_thrift_span(span) for scope in group.scope_spans for span in scope.spans]
            batch = _thrift((1, _STRUCT, process), (2, _LIST, spans))
            assert post(self._intake, "/api/traces", batch, Content_Type="application/x-thrift")[0] == 202
        last = groups[-1].scope_spans[-1].spans[-1]
        eventually(lambda: last.span_id.hex() in self.download(last.trace_id.hex()))

    def download(self, trace):
        """What the UI's button saves."""
        return requests.get(f"{self.url}/api/traces/{trace}", timeout=30).text


class Gateway(Receiver):
    """Stands in front of a real server, to do what that cannot be made to do. `before` runs ahead of each request."""

    def __init__(self, server, before=lambda _: None):
        super().__init__()
        self._url, self.before = server.url, before

    def serve(self, request):
        if answer := self.before(request):
            return answer
        kind = {"Content-Type": request.headers.get("Content-Type")}
        response = requests.request(request.method, self._url + request.path, data=request.body, headers=kind)
        return response.status_code, {}, json.loads(response.text or "{}")
