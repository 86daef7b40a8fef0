"""Files as the Collector's file exporter writes them, to requests."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyzstd

from firstfault.errors import InputError
from firstfault.otlp.request import Request, decode

MAX_MESSAGE_BYTES = 1 << 30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLANK = b"\xef\xbb\xbf \t\r\n"
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
_JSON_SIGNAL = re.compile(rb'"resource(Spans|Logs|Metrics)"\s*:')
_SIGNAL_OF_KEY = {b"Spans": "traces", b"Logs": "logs", b"Metrics": "metrics"}
_SIGNAL_IN_NAME = {"trace": "traces", "metric": "metrics", "log": "logs"}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".zst": pyzstd.open}
_NOT_TELEMETRY = {".csv", ".md", ".yaml", ".yml", ".png", ".html"}

Report = Callable[[str], None]


def files(paths: Sequence[Path]) -> list[Path]:
    """The named files, and those in the named folders, less hidden files, labels and notes."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        inside = (
            file
            for file in sorted(path.rglob("*"))
            if file.is_file()
            and file.suffix.lower() not in _NOT_TELEMETRY
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
        found += inside if path.is_dir() else [path]
    return list({file.resolve(): file for file in found}.values())


def _depth(line: bytes) -> int:
    bare = _STRING.sub(b"", line)
    return bare.count(b"{") - bare.count(b"}")


def _documents(stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """JSON lines, or documents spread over many lines."""
    lines = enumerate(stream, 1)
    for number, line in lines:
        parts = [line.strip(_BLANK)]
        # Further down a file, a line that is left open is one that was cut short.
        opens = parts[0] == b"{" or (number == 1 and parts[0].endswith((b"{", b"[", b",")))
        depth = _depth(parts[0]) if opens else 0
        while depth and (more := next(lines, None)):
            parts.append(more[1])
            depth += _depth(more[1])
        if parts[0]:
            yield f"line {number}", b"".join(parts)


def frames(stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    number = 0
    while header := stream.read(4):
        number += 1
        size = int.from_bytes(header, "big")
        if size > MAX_MESSAGE_BYTES or len(header) < 4 or len(data := stream.read(size)) < size:
            raise EOFError(f"message {number} is cut short")
        if data.startswith(_ZSTD_MAGIC):
            data = pyzstd.ZstdFile(io.BytesIO(data)).read(MAX_MESSAGE_BYTES)
        yield f"message {number}", data


def _decode(name: str, data: bytes) -> list[Request]:
    if data.startswith(b"{"):
        keys = dict.fromkeys(_JSON_SIGNAL.findall(data))
        if not keys and data.strip() != b"{}":
            raise InputError("not OTLP JSON: it has no resourceSpans, resourceLogs or resourceMetrics")
        return [decode(_SIGNAL_OF_KEY[key], data, json=True) for key in keys]
    signal = next((signal for word, signal in _SIGNAL_IN_NAME.items() if word in name.lower()), None)
    if signal is None:
        raise InputError("not OTLP JSON, and a protobuf file needs trace, log or metric in its name")
    return [decode(signal, data)]


def requests(path: Path, raw: io.BufferedReader, report: Report) -> Iterator[Request]:
    """The requests of one open file. What cannot be read is reported, and costs nothing else."""
    try:
        stream: Any = _OPENERS[path.suffix](raw) if path.suffix in _OPENERS else raw
        head = stream.peek(64)[:64]
        # A message's length begins with a control byte, and text never does.
        is_text = not head or head[0] >= ord("\t")
        if is_text and head.lstrip(_BLANK)[:1] not in b"{":
            report(f"{path}: not a recording: expected OTLP JSON in UTF-8, or protobuf messages behind their lengths")
            return
        for place, data in _documents(stream) if is_text else frames(stream):
            try:
                yield from _decode(path.name, data)
            except InputError as error:
                report(f"{path}, {place}: {error}")
    except (EOFError, OSError, zlib.error, pyzstd.ZstdError) as error:
        report(f"{path}: {error}")
