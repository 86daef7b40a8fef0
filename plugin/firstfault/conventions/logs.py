"""Log requests to columns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.cache import Cache
from firstfault.base.columns import Array, Coded, Table, distinct, fairly, same, zipped
from firstfault.conventions import instance, lines, outcomes
from firstfault.conventions.events import find_events
from firstfault.otlp import values
from firstfault.otlp.arrow import captured, coded, ids, numbers, records, span_key
from firstfault.otlp.request import time_of

_HEAD_BYTES = 768
_VARYING = b"0123456789abcdef"
_SEVERITIES = ["", *["info"] * 12, *["warn"] * 4, *["error"] * 8]
_TELLING = "(?:msg|[mM]essage|MESSAGE|[lL]evel|severity)"
_LATE = rf'(?s){_TELLING}": ?"|\n.{_TELLING}'
"""The message or level of a line in JSON, or of a map, may come after its head."""
_KEY_FIRST = re.compile(rf'(?s){_TELLING}(?:": ?"|\x12..?\n)[^"]{{1,200}}'.encode())
_KEY_LAST = re.compile(rf"(?s)\n.{_TELLING}(?!\x12..?\n)".encode())
"""The Collector encodes each value of a map before its key."""

UNREAD = lines.Line(lines.INFO, "unread", "")
"""Stands for a line that there was no time to parse."""

_Key = tuple[int, str, str, bytes, str]
"""A hash of a line's shape, its severity, its outcome, a level's digits, and its workload.

Two workloads' lines can differ in nothing but a digit, as those of the classes Cart and Cart2 do.
"""
_cache = Cache[_Key, lines.Line](share=0.15)


@dataclass(frozen=True)
class Logs(Table):
    instance: Coded[instance.Instance]
    line: Coded[lines.Line]
    thrown: Coded[str]
    """In a few words, the exception that a warning or an error line carries in its attributes."""
    span: Array
    time: Array
    """0 where the record has neither a time nor an observed time."""

    def withheld(self) -> "Logs":
        return replace(self, line=self.line.map(lambda line: line if line == UNREAD else line.withheld()))


def _digits(texts: pa.Array, shapes: Coded[int], examples: Array, before: str, digits: str) -> Coded[bytes]:
    """Lines of one shape differ only in digits, so one example tells whether they have the words `before` those."""
    likely = pc.match_substring_regex(texts.take(examples), before).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(likely.take(shapes.codes))
    return coded(captured(texts.take(rows), before + digits)).spread(rows, len(texts), b"")


def _late_fields(tail: bytes) -> bytes:
    before = (tail[max(key.start() - 200, 0) : key.start()].rpartition(b"\n")[2] for key in _KEY_LAST.finditer(tail))
    return b"".join([*_KEY_FIRST.findall(tail), *before])


def _keys(bodies: pa.Array, severity: Coded[str], workload: Coded[str]) -> Coded[_Key]:
    """A line's shape is its text without digits and hex letters. The digits that have a meaning are taken apart."""
    heads = pc.binary_slice(bodies, 0, _HEAD_BYTES)
    texts = heads.to_pylist()
    long = np.flatnonzero(numbers(pc.binary_length(bodies)) > _HEAD_BYTES)
    tails = pc.binary_slice(bodies.take(long), _HEAD_BYTES // 2, lines.MAX_BODY)
    late = pc.match_substring_regex(tails, _LATE).to_numpy(zero_copy_only=False)
    for row, tail in zip(long[late].tolist(), tails.filter(late).to_pylist(), strict=True):
        texts[row] += _late_fields(tail)
    hashes = np.array([hash(text.translate(None, _VARYING)) for text in texts], np.int64)
    examples, codes = distinct(hashes)
    shapes = Coded(codes, hashes[examples].tolist())
    outcome = _digits(heads, shapes, examples, *lines.STATUS).map(lambda status: lines.outcome_of(status.decode()))
    return zipped(shapes, severity, outcome, _digits(bodies, shapes, examples, *lines.LEVEL_NUMBER), workload)


def _lines(body: pa.StructArray, severity: Coded[str], workload: Coded[str], most: int) -> Coded[lines.Line]:
    """Parses one body for each new key. Past `most`, the workloads with the most of them keep only their commonest."""
    maps = body.field("kvlist_value")
    bodies = pc.coalesce(body.field("string_value"), body.field("bytes_value"), maps, b"")
    keys = _keys(bodies, severity, workload)
    known = [_cache.get(key, lambda _: UNREAD) for key in keys.values]
    if new := [code for code, line in enumerate(known) if line is UNREAD]:
        _, first, counts = np.unique(keys.codes, return_index=True, return_counts=True)
        rows = first[new][np.argsort(-counts[new], kind="stable")]
        for row in rows[fairly(workload.codes[rows], most)].tolist():
            data, key = bodies[row].as_py(), keys.values[keys.codes[row]]
            content = values.pairs(data) if maps[row].is_valid else values.text(data[: lines.MAX_BODY])
            known[keys.codes[row]] = _cache.put(key, lines.parse(content, *key[1:3]))
    return Coded.of(known).take(keys.codes)


def _thrown(logs: pa.StructArray, errors: Array, with_messages: bool) -> Coded[str]:
    if not len(errors):
        return same("", len(logs))
    lists = logs.field("attributes").take(errors)
    pairs, owner, found = lists.flatten(), pc.list_parent_indices(lists).to_numpy(), []
    for key in outcomes.THROWN:  # In an encoded pair, a key follows its tag and length. Its value may come first.
        at = np.flatnonzero(pc.match_substring(pairs, f"\n{len(key):c}{key.decode()}").to_numpy(zero_copy_only=False))
        said = coded(pairs.take(at)).map(lambda pair: values.pair(pair)[1])
        found.append(said.spread(errors[owner[at]], len(logs), ""))
    nothing = same("", len(logs))
    return zipped(nothing, nothing, found[0], outcomes.affordable(found[1], with_messages)).map(outcomes.in_words)


def _with_events(logs: Logs, events: dict[int, tuple[instance.Instance, str] | None]) -> Logs:
    """Events go to their objects, and those that tell of no trouble are left out."""
    told = {row: event for row, event in events.items() if event}
    troubles = replace(
        logs.take(np.array(list(told), int)),
        instance=Coded.of(about for about, _ in told.values()),
        line=Coded.of(lines.Line(lines.EVENT, "", says) for _, says in told.values()),
    )
    return Logs.concatenate([logs.take(np.delete(np.arange(len(logs.time)), list(events))), troubles])


def read_logs(resources: pa.StructArray, hex_ids: bool, most_parsed: int, with_messages: bool) -> Logs:
    logs, resource = records(resources, "scope_logs", "log_records")
    number = Coded(numbers(logs.field("severity_number")).clip(0, len(_SEVERITIES) - 1), _SEVERITIES)
    severity = zipped(number, coded(logs.field("severity_text"))).map(lambda both: both[0] or values.text(both[1][:16]))
    owner = instance.senders(resource, "logs")
    line = _lines(logs.field("body"), severity, owner.map(lambda each: each.workload), most_parsed)
    found = Logs(
        instance=owner,
        line=line,
        thrown=_thrown(logs, np.flatnonzero(line.test(lambda each: each.level != lines.INFO)), with_messages),
        span=span_key(ids(logs.field("trace_id"), 16, hex_ids), ids(logs.field("span_id"), 8, hex_ids)),
        time=time_of("logs", lambda name: numbers(logs.field(name))),
    )
    return _with_events(found, told) if (told := find_events(logs, resource, found.time)) else found
