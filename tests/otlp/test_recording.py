"""Recordings in every form give the same summaries."""

import gzip
import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import pyzstd

from firstfault.conventions.records import read
from firstfault.errors import InputError
from firstfault.offline import playback, spool
from firstfault.offline.playback import Playback
from firstfault.otlp import recording
from firstfault.otlp.request import decode
from firstfault.settings import Settings
from firstfault.summary.summarizer import Summarizer
from telemetry import Seen, as_json, assert_same, framed, line, logs, oddities, span, traces

MESSAGES = [traces("web", span(number + 1, 10 * number, 10 * number + 1))[1] for number in range(4)]
LINES = [as_json("traces", message) for message in MESSAGES]
DOCUMENT = json.loads(as_json("traces", b"".join(MESSAGES)))
ARRAY = b"[" + b",".join(LINES) + b"]"
PRETTY = json.dumps(json.loads(ARRAY), indent=2).encode()
FORMS = {
    "an array": {"out.json": ARRAY},
    "an indented array, with BOM and CRLF": {"out.json": b"\xef\xbb\xbf\r\n" + PRETTY.replace(b"\n", b"\r\n")},
    "an array with braces in its text": {"out.json": ARRAY.replace(b"work", rb"}}\"{ \\" * 3000)},
    "an array on each line, one empty": {"out.json": b"[]\n" + b"".join(b"[%s]\n" % each for each in LINES)},
    "gzip under any name": {"out.json": gzip.compress(ARRAY)},
    "zstd under any name, then gzip": {"out.json.1": gzip.compress(pyzstd.compress(b"\n".join(LINES)))},
    "zstd behind a skippable frame": {"out.zst": b"\x50\x2a\x4d\x18\0\0\0\0" + pyzstd.compress(ARRAY)},
    "plain under a compressed name": {"out.json.gz": b"\n".join(LINES)},
    "protobuf": {"traces.pb": framed(MESSAGES)},
    "gzip": {"my-Traces.bin.gz": gzip.compress(framed(MESSAGES))},
    "zstd frames": {"traces.zst": b"".join(pyzstd.compress(framed([each])) for each in MESSAGES)},
    "zstd for each message": {"traces": framed(map(pyzstd.compress, MESSAGES))},
    "zstd for each JSON message": {"out.json": framed(map(pyzstd.compress, LINES))},
    "JSON lines": {"out.jsonl": b"\n".join(LINES)},
    "BOM, CRLF and blank lines": {"out.json": b"\xef\xbb\xbf\r\n" + b"\r\n\r\n".join(LINES) + b"\r\n"},
    "one document": {"out.json": json.dumps(DOCUMENT).encode()},
    "indented": {"out.json": json.dumps(DOCUMENT, indent=2).encode()},
    "indented, several": {"out.json": "\n".join(json.dumps(json.loads(each), indent=2) for each in LINES).encode()},
    "not indented": {"out.json": json.dumps(DOCUMENT, indent=0).encode()},
    "broken by hand": {"out.json": json.dumps(DOCUMENT).replace("[{", "[\n{").encode()},
    "backwards": {"out.json": b"\n".join(reversed(LINES))},
    "rotated, among other files": {
        "a.json": b"\n".join(LINES[2:]),
        "old/a-2026-01-01.json.gz": gzip.compress(b"\n".join(LINES[:2])),
        "labels.csv": b"start,end",
        ".DS_Store": b"\0\0\0\1",
        "logs.json": b"",
    },
}


def play(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    playing = Playback([folder], Settings())
    return len(list(playing)), playing.problems


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    assert play(tmp_path, FORMS[form]) == (4, [])


@pytest.mark.parametrize(("name", "data", "place"), [
    ("out.json", b"\n".join(LINES)[:-30], "line 4"),
    ("out.json", b"\n".join([LINES[0], b'{"resourceSpans":[{', *LINES[2:]]), "line 2"),
    ("out.json", b"\n".join([b'{"resourceSpans":[{', *LINES[1:]]), "line 1"),
    ("out.json", b"\n".join([*LINES[:3], b"{", b'{"' + b'\\"' * 100_000]), "line 4"),
    ("out.json", PRETTY[:-30], "item 4 is cut short"),
    ("out.json", ARRAY.replace(LINES[1], b'{"data": []}'), "item 2: not OTLP JSON"),
    ("out.json", ARRAY.replace(LINES[3], b"7, " + LINES[3]), "item 4 is not a JSON object"),
    ("data.pb", framed([b"\xff\xff", *MESSAGES[1:]]), "message 1: not OTLP traces, logs or metrics"),
    ("traces.pb", framed(MESSAGES[:3]) + bytes(1 << 20), "blank or unreadable"),
    ("traces.pb", framed(MESSAGES)[:-5], "message 4 is cut short"),
    ("traces.pb", framed([b"\xff\xff", *MESSAGES[1:]]), "message 1"),
    ("traces.pb.gz", gzip.compress(framed(MESSAGES), 0)[:-30], "ended before"),
    ("traces.pb.zst", FORMS["zstd frames"]["traces.zst"][:-9], "ended before"),
], ids=lambda value: value if isinstance(value, str) else "")  # fmt: skip
def test_damage_is_reported_and_costs_only_its_own_record(tmp_path, name, data, place):
    ticks, (problem,) = play(tmp_path, {name: data})
    assert ticks == 3
    assert name in problem
    assert place in problem


def test_nothing_readable_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no spans, logs or metrics"):
        play(tmp_path, {"notes.txt": b"hello"})
    with pytest.raises(InputError, match="does not exist"):
        Playback([tmp_path / "missing"], Settings())


@pytest.mark.parametrize("name", ["data.pb", "traces.pb", "catalog.pb", "metrics.pb"])
def test_protobuf_shows_its_signal_whatever_its_file_is_named(name, tmp_path):
    requests = list(oddities())
    (tmp_path / name).write_bytes(framed(data for _, data in requests))
    assert_same(list(playing := Playback([tmp_path], Settings())), Seen(*requests).ticks)
    assert playing.problems == []


@pytest.mark.parametrize(("item", "problem"), [
    (b'{"a": "' + b"x" * (1 << 20), "item 8001: it is over 1 MiB"),
    (b"{" * 20_000, "item 8001: it has over 16,384 JSON objects"),
], ids=["bytes", "objects"])  # fmt: skip
def test_the_size_limits_are_on_an_item_and_not_on_its_array(item, problem):
    file, problems = io.BufferedReader(io.BytesIO(b"[" + b",".join([*LINES * 2000, item]))), []
    assert len(list(recording.requests(Path("out.json"), file, problems.append, 1 << 20))) == 8000
    assert [problem in each for each in problems] == [True]


def test_ticks_close_as_a_recording_streams_and_one_signal_after_another_loses_nothing(tmp_path, monkeypatch):
    for module, name, value in ((playback, "CHUNK_REQUESTS", 5), (playback, "HELD", 0), (spool, "IN_MEMORY", 1)):
        monkeypatch.setattr(module, name, value)
    spans = [traces("web", span(n + 1, 10 * n, 10 * n + 1)) for n in range(100)]
    lines = [logs("web", line("served", 10 * n + 0.5, n + 1)) for n in range(100)]
    (tmp_path / "out.json").write_bytes(b"\n".join(as_json(*request) for request in spans + lines))
    playing, ticks = Playback([tmp_path], Settings()), []
    for tick in playing:
        ticks.append(tick)
        assert sum(len(part.time) for parts in playing.summarizer.buffer.parts.values() for part in parts) <= 12
    assert_same(ticks, Seen(*spans, *lines, summarizer=Summarizer(10)).ticks)


def test_no_room_for_the_temporary_file_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="set TMPDIR"):
        play(tmp_path, FORMS["protobuf"])


def test_a_request_that_the_decoder_refuses_costs_none_of_those_read_with_it():
    requests, errors = [decode("traces", message) for message in MESSAGES], []
    requests[1] = replace(requests[1], data=b"\x0a\x7f")
    assert sum(len(spans.time) for spans in read(requests, errors.append)) == 3
    assert [type(error) for error in errors] == [InputError]
