"""Files as the Collector's file exporter writes them, to requests."""

import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyzstd

from firstfault.base.limits import Limits
from firstfault.errors import InputError, TooLargeError
from firstfault.otlp import jaeger_ui
from firstfault.otlp.compression import DAMAGE, encoding_of, inflate
from firstfault.otlp.request import BYTES_PER_OBJECT, Request, decode

UNFINISHED = ".unfinished"
"""A folder has a file of this name until `record` has fetched all of it."""
MAX_BARREN = 10_000
"""After this many blank or unreadable pieces in a row, the rest of a file is taken for something else."""
_BLANK = b"\xef\xbb\xbf \t\r\n"
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_TO_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}])', re.DOTALL)
_JSON_START = re.compile(rb"\{|\[\s*(?:[{\]]|$)|$")
_JSON_SIGNAL = re.compile(rb'"resource(Spans|Logs|Metrics)"\s*:')
_SIGNAL_OF_KEY = {b"Spans": "traces", b"Logs": "logs", b"Metrics": "metrics"}
_SIGNAL_IN_NAME = {"trace": "traces", "metric": "metrics", "log": "logs"}
# zlib-ng is faster, but of a file that is cut short it would lose the last records before the cut.
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "zstd": pyzstd.open}
_SKIPPABLE_FRAME = b"\x2a\x4d\x18"
"""After its first byte. pzstd begins a file with one."""
_NOT_TELEMETRY = {".csv", ".md", ".yaml", ".yml", ".png", ".html"}
_REMEDY = "split it, or raise memory_limit"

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
    if b"{" not in line and b"}" not in line:
        return 0
    bare = _STRING.sub(b"", line)
    return bare.count(b"{") - bare.count(b"}")


def _documents(stream: IO[bytes], limit: int) -> Iterator[tuple[str, bytes]]:
    """JSON lines, or documents spread over many lines."""
    document, began, depth = bytearray(), 0, 0
    for number, line in enumerate(iter(partial(stream.readline, limit + 1), b""), 1):
        # Every line counts for a little, so that a run of short ones reaches the limit quickly too.
        if len(line) > limit or (depth and len(document) + 16 * (number - began) > limit):
            raise TooLargeError(f"line {began if depth else number}: it is over {limit >> 20} MiB")
        if depth and line.startswith(b'{"resource') and _JSON_SIGNAL.match(line, 1):  # The open one was cut short.
            depth = 0
            yield f"line {began}", bytes(document)
        if depth:
            document += line
            if not (depth := depth + _depth(line)):
                yield f"line {began}", bytes(document)
            continue
        line = line.strip(_BLANK)
        # Further down a file, a line that is left open is one that was cut short.
        if (line == b"{" or (number == 1 and line.endswith((b"{", b"[", b",")))) and (depth := _depth(line)):
            document, began = bytearray(line), number
        else:
            yield f"line {number}", line
    if depth:
        yield f"line {began}", bytes(document)


def _items(stream: IO[bytes], limit: int) -> Iterator[tuple[str, bytes]]:
    """The objects in JSON arrays. They come one at a time, so an array may be of any length, or be cut short."""
    data, number = bytearray(), 1  # `data` begins where the last item ended.
    began = scanned = depth = objects = 0
    while True:
        found = _TO_BRACE.match(data, scanned)
        if (found.end() if found else len(data)) > limit:
            raise TooLargeError(f"item {number}: it is over {limit >> 20} MiB")
        if not found:
            # What has no brace yet is scanned again, so it doubles each time.
            if not (more := stream.read(max(len(data) - scanned, io.DEFAULT_BUFFER_SIZE))):
                break
            data += more
            continue
        scanned, opens = found.end(), found[1] == b"{"
        if not depth:
            began, objects = scanned - 1, 0
            if not opens or data[:began].strip(_BLANK + b"[],"):
                raise EOFError(f"item {number} is not a JSON object, so the rest is not read")
        if (objects := objects + opens) > limit // BYTES_PER_OBJECT:
            raise TooLargeError(f"item {number}: it has over {objects - 1:,} JSON objects")
        if not (depth := depth + (1 if opens else -1)):
            yield f"item {number}", bytes(data[began:scanned])
            del data[:scanned]
            scanned, number = 0, number + 1
    if depth or data.strip(_BLANK + b"[,") != b"]":
        raise EOFError(f"item {number} is cut short, or is not a JSON object")


def frames(stream: IO[bytes], limit: int = Limits().recorded) -> Iterator[tuple[str, bytes]]:
    number = 0
    while header := stream.read(4):
        number += 1
        if (size := int.from_bytes(header, "big")) > limit and len(header) == 4:
            raise TooLargeError(f"message {number}: it is over {limit >> 20} MiB")
        if len(header) < 4 or len(data := stream.read(size)) < size:
            raise EOFError(f"message {number} is cut short")
        yield f"message {number}", data


def _decode(name: str, data: bytes, limit: int) -> list[Request]:
    if encoding_of(data) == "zstd":
        data = inflate(data, "zstd", limit)
    if not data:
        return []
    if data.startswith(b"{"):
        keys = dict.fromkeys(_JSON_SIGNAL.findall(data))
        if not keys and jaeger_ui.MARK in data:
            return [decode("traces", jaeger_ui.to_otlp(data), json=True, limit=limit)]
        if not keys and data.strip() != b"{}":
            raise InputError("not OTLP JSON: it has no resourceSpans, resourceLogs or resourceMetrics")
        return [decode(_SIGNAL_OF_KEY[key], data, json=True, limit=limit) for key in keys]
    return [_from_protobuf(name, data, limit)]


def _from_protobuf(name: str, data: bytes, limit: int) -> Request:
    """A message does not say its signal. But each signal has its times in other fields, so only one finds any."""
    named = next((signal for word, signal in _SIGNAL_IN_NAME.items() if word in name.lower()), None)
    outcome: Request | InputError = InputError("not OTLP traces, logs or metrics, in JSON or in protobuf")
    for signal in sorted(_SIGNAL_IN_NAME.values(), key=lambda signal: signal != named):
        try:
            request = decode(signal, data, limit=limit)
        except TooLargeError:
            raise
        except InputError as error:
            outcome = error if signal == named else outcome
        else:
            if request.times.any():
                return request
            outcome = request if signal == named else outcome
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _decompressed(stream: Any) -> Any:
    """By its first bytes, since the exporter writes any format under any name. A .zst may also be gzipped later."""
    for _ in _OPENERS:
        head = stream.peek(4)[:4]
        if opener := _OPENERS.get("zstd" if head[1:] == _SKIPPABLE_FRAME else encoding_of(head)):
            stream = opener(stream)
    return stream


def requests(path: Path, raw: io.BufferedReader, report: Report, limit: int) -> Iterator[Request]:
    """The requests of one open file. What cannot be read is reported, and costs nothing else."""
    try:
        head = (stream := _decompressed(raw)).peek(64)
        # A message's length begins with a control byte, and text never does.
        is_text = not head or head[0] >= ord("\t")
        if is_text and not _JSON_START.match(head := head.lstrip(_BLANK)):
            report(f"{path}: not a recording: expected OTLP JSON in UTF-8, or protobuf messages behind their lengths")
            return
        barren, pieces = 0, _items if head.startswith(b"[") else _documents if is_text else frames
        for place, data in pieces(stream, limit):
            if (barren := barren + 1) > MAX_BARREN:
                raise EOFError(f"{place}: {MAX_BARREN:,} in a row were blank or unreadable, so the rest is not read")
            try:
                for request in _decode(path.name, data, limit):
                    barren *= not len(request.times)
                    yield request
            except TooLargeError as error:
                report(f"{path}, {place}: {error}; {_REMEDY}")
            except InputError as error:
                report(f"{path}, {place}: {error}")
    except TooLargeError as error:
        report(f"{path}, {error}, so the rest is not read; {_REMEDY}")
    except DAMAGE as error:
        report(f"{path}: {error}")
