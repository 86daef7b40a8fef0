"""How quickly, and in how much memory, `serve` and `doctor` turn away requests and files that would swell or nest.

    python benchmarks/bombs.py

Both run with the default settings, and the kernel refuses them more than 1 GiB of writable memory.
"""

import gzip
import re
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import grpc
import psutil
import pyzstd

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from firstfault.otlp.schema import REQUESTS
from running import COMMAND, post, serving
from telemetry import framed, span, traces

MIB = 1 << 20
CAPPED = ["prlimit", f"--data={1024 * MIB}"]
TYPES = {False: "application/x-protobuf", True: "application/json"}


def inside(tag, size):
    """The start of a field that holds `size` bytes."""
    head = bytearray([tag])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size])


def wrapped(data, *tags):
    """`data` inside fields with these tags, the innermost first."""
    heads, size = [], len(data)
    for tag in tags:
        heads.append(inside(tag, size))
        size += len(heads[-1])
    return b"".join(reversed(heads)) + data


def repeated(piece, mib, compress=gzip.compress):
    """Streams may follow one another, so a large one costs no more to make than a small one."""
    return compress(piece * (MIB // len(piece))) * mib


def nested_value(depth):
    """A log record whose body is a map in a map, and so on."""
    return wrapped(b"", *[0x12, 0x0A, 0x32] * depth, 0x2A, 0x12, 0x12, 0x0A)


def requests():
    """A name, the signal, the body, its encoding, and whether it is JSON."""
    objects, arrays = b'{"resourceSpans":[{"scopeSpans":[{"spans":[', b'{"arrayValue":{"values":[' * 100_000
    body = b'{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":' + arrays + b"]}}" * 100_000 + b"}]}]}]}"

    def empty(item, count, *tags):
        return gzip.compress(wrapped(item * count, *tags), 1)

    yield "10 GiB of zeros in gzip", "traces", repeated(b"\0", 10_240), "gzip", False
    yield "100 GiB of zeros in zstd", "traces", repeated(b"\0", 102_400, pyzstd.compress), "zstd", False
    yield "100 MiB of zeros in deflate", "traces", zlib.compress(bytes(100 * MIB), 1), "deflate", False
    yield "10 GiB of spaces in gzip", "traces", gzip.compress(b"{") + repeated(b" ", 10_240), "gzip", True
    yield "30 million empty spans", "traces", empty(b"\x12\0", 30_000_000, 0x12, 0x0A), "gzip", False
    yield "2 million empty spans", "traces", empty(b"\x12\0", 2_000_000, 0x12, 0x0A), "gzip", False
    yield "30 million empty attributes", "traces", empty(b"\x4a\0", 30_000_000, 0x12, 0x12, 0x0A), "gzip", False
    yield "20 million JSON objects", "traces", gzip.compress(objects) + repeated(b"{},", 60), "gzip", True
    yield "groups 3 million deep", "traces", wrapped(b"\x7b" * 3_000_000, 0x12, 0x12, 0x0A), "", False
    yield "a JSON value 100,000 deep", "logs", body, "", True
    yield "a protobuf value 100,000 deep", "logs", nested_value(100_000), "", False


def over_http(sidecar, signal, data, encoding, json):
    return post(sidecar.http, f"/v1/{signal}", data, Content_Type=TYPES[json], Content_Encoding=encoding or "identity")[
        0
    ]


def over_grpc(sidecar, signal, data, *_):
    (service,) = REQUESTS[signal].file.services_by_name.values()
    with grpc.insecure_channel(sidecar.grpc) as channel:
        try:
            channel.unary_unary(f"/{service.full_name}/Export")(data, timeout=60)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def as_file(folder, signal, data, encoding, json):
    """A file that holds the request, or None if no recording has its encoding."""
    if encoding == "deflate":
        return None
    if encoding == "gzip" and not json and len(data) < MIB:
        data = gzip.compress(framed([gzip.decompress(data)]), 1)
    elif encoding != "gzip" and not json:
        data = framed([data])
    (path := folder / f"{signal}{'.gz' * (encoding == 'gzip')}").write_bytes(data)
    return path


def peak(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >> 10


def doctor(*paths):
    """Its seconds of CPU, its peak MiB, and what it says was dropped."""
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%U %S %M", *CAPPED, COMMAND, "doctor", *paths], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    user, system, memory = done.stderr.split()[-3:]
    return float(user) + float(system), int(memory) >> 10, "".join(re.findall("Dropped: (.*)", done.stderr))


def main():
    with tempfile.TemporaryDirectory() as name, serving(folder := Path(name), under=CAPPED) as sidecar:
        (good := folder / "good-traces").write_bytes(framed([traces("web", span(1, 1, 2))[1]]))
        start_up, process = doctor(good)[0], psutil.Process(sidecar.process.pid)
        for title, *request in requests():
            print(title)
            for way in (over_http, over_grpc)[: 2 - request[-1]]:
                began, used = time.perf_counter(), sum(process.cpu_times()[:2])
                answer, seconds = way(sidecar, *request), time.perf_counter() - began
                used = sum(process.cpu_times()[:2]) - used
                print(f"  {way.__name__}: {answer} in {seconds:.2f} s, with {used:.2f} s of CPU")
            if path := as_file(folder, *request):
                seconds, memory, dropped = doctor(good, path)
                print(
                    f"  in a file: {dropped or 'read'} in {seconds - start_up:.2f} s of CPU and {memory} MiB",
                    flush=True,
                )
        print(f"The sidecar's peak memory: {peak(sidecar.process)} MiB")


if __name__ == "__main__":
    main()
