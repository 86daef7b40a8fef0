"""Fuzzes a decoder or the recording reader with atheris, and what comes after it.

    python benchmarks/fuzz.py protobuf|json|recording SECONDS [FOLDER]

It stops at the first crash, hang of 20 s or use of 1 GiB, and leaves that input in FOLDER, where the corpus also grows.
The only error that an input may cause is an InputError, and every number that comes out must be finite.
"""

import gzip
import json
import math
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import atheris
import numpy as np
import pyzstd
from google.protobuf.message import DecodeError

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
with atheris.instrument_imports(include=["firstfault"]) if "--round" in sys.argv else nullcontext():
    from firstfault.base.packing import pack, unpack
    from firstfault.conventions import envelope
    from firstfault.conventions.records import read
    from firstfault.errors import InputError
    from firstfault.graph.builder import GraphBuilder
    from firstfault.offline.playback import Playback
    from firstfault.otlp.request import decode
    from firstfault.settings import Settings
    from firstfault.summary.summarizer import Summarizer
    from firstfault.summary.summary import Summary
from telemetry import MESSAGES, as_json, framed, oddities

SIGNALS = list(MESSAGES)
NAMES = [f"{signal}.pb{ending}" for signal in SIGNALS for ending in ("", ".gz", ".zst")]
NUMBERS = [0, 1, -1, 2**31 - 1, 2**63 - 1, 2**64 - 1, 1e308, 1e29, 1e-320, math.nan, -math.inf]
SETTINGS = Settings()
ROUND = 100
"""Seconds. atheris leaks a little at each comparison that it traces, so each round is a new process."""


def follow(summaries):
    builder = GraphBuilder(SETTINGS)
    for summary in summaries:
        assert np.isfinite(summary.values).all()
        restored = Summary.restore(unpack(pack(summary.state())))
        assert list(restored.keys) == list(summary.keys)
        if summary.instances and not len(summary.keys) % 4:  # A graph costs more than all the rest.
            assert np.isfinite(builder.build(restored).evidence).all()


def request(data, is_json):
    signal = SIGNALS[data[0] % 3]
    try:
        decoded = decode(signal, data[1:], json=is_json)
    except InputError:
        return
    if not is_json:
        assert envelope.only(signal, data[1:], lambda _: False)[1].total() == len(decoded.times)
    summarizer = Summarizer(10)
    for records in read([decoded]):
        summarizer.buffer.add(records)
    follow(summarizer.close(math.inf))
    pack(summarizer.state())


def recording(data, folder):
    """The first byte picks the file's name, and whether it is compressed here or holds a damaged stream."""
    path, content = folder / NAMES[data[0] % len(NAMES)], data[1:]
    if data[0] < 128:
        content = {".gz": gzip.compress, ".zst": pyzstd.compress}.get(path.suffix, bytes)(content)
    path.write_bytes(content)
    with suppress(InputError):
        follow(Playback([path], SETTINGS))


def _change_field(message, rng):
    field = rng.choice(list(message.DESCRIPTOR.fields))
    while rng.random() < 0.9 and (inner := [pair for pair in message.ListFields() if pair[0].message_type]):
        field, value = rng.choice(inner)
        message = rng.choice(value) if field.is_repeated else value
        field = rng.choice(list(message.DESCRIPTOR.fields))
    old = getattr(message, field.name)
    if rng.random() < 0.15 or (field.is_repeated and not field.message_type):
        message.ClearField(field.name)
    elif field.message_type:
        (old.add() if field.is_repeated else old).MergeFromString(
            rng.choice(old).SerializeToString() if field.is_repeated and old else b""
        )
    else:
        setattr(message, field.name, _changed(old, rng))


def _changed(value, rng):
    if isinstance(value, bytes):
        return atheris.Mutate(value or b" ", len(value) + 40)
    if isinstance(value, str):
        return _changed(value.encode(), rng).decode(errors="replace")
    return rng.choice([rng.choice(NUMBERS), value + rng.choice([-1, 1]) * 10 ** rng.randrange(19)])


def _change_json(item, rng):
    if isinstance(item, dict | list) and item and rng.random() < 0.97:
        key = rng.choice(list(item) if isinstance(item, dict) else range(len(item)))
        item[key] = _change_json(item[key], rng)
        return item
    if isinstance(item, str | int | float) and rng.random() < 0.8:
        return _changed(int(item) if isinstance(item, str) and item.isdecimal() else item, rng)
    return rng.choice([None, [], {}, "NaN", "\ud83d", [item, item]])


def mutate(target, data, size, seed):
    """Random bytes seldom parse, so most changes are made to one field of an input that does."""
    rng = random.Random(seed)
    with suppress(ValueError, TypeError, IndexError, OverflowError, RecursionError, DecodeError):
        if target != "recording" and rng.random() < 0.6:
            if target == "json":
                return (data[:1] + json.dumps(_change_json(json.loads(data[1:]), rng)).encode())[:size]
            _change_field(message := MESSAGES[SIGNALS[data[0] % 3]].FromString(data[1:]), rng)
            return (data[:1] + message.SerializeToString())[:size]
    return atheris.Mutate(data, size)


def seeds(target):
    for signal, data in oddities():
        number, text = SIGNALS.index(signal), as_json(signal, data)
        if target != "recording":
            yield bytes([number]) + (text if target == "json" else data)
            continue
        indented = json.dumps(json.loads(text), indent=1).encode()
        for content in (framed([data] * 2), framed([pyzstd.compress(data)]), b"\r\n".join([text] * 2), indented):
            yield bytes([3 * number]) + content
        yield bytes([3 * number + 136]) + gzip.compress(framed([data]))
        yield bytes([3 * number + 137]) + pyzstd.compress(text)


def fuzz(target, seconds, folder):
    (corpus := folder / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)

    def test(data):
        if data and target == "recording":
            recording(data, folder)
        elif data:
            request(data, target == "json")

    options = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=1024", "-max_len=20000"]
    options += ["-print_final_stats=1", f"-artifact_prefix={folder}{os.sep}", str(corpus)]
    atheris.Setup([sys.argv[0], *options], test, custom_mutator=lambda *given: mutate(target, *given))
    atheris.Fuzz()


def main(target, seconds, folder=None):
    folder, executions = folder or tempfile.mkdtemp(), 0
    for left in range(int(seconds), 0, -ROUND):
        command = [sys.executable, __file__, "--round", target, str(min(left, ROUND)), folder]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(done.stdout[-4000:] + done.stderr[-2000:])
        executions += int(re.search(r"number_of_executed_units: (\d+)", done.stderr)[1])
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        print(f"{target}: {executions:,} executions in {used:.0f} s of CPU, with no crash or hang", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--round":
        fuzz(sys.argv[2], sys.argv[3], Path(sys.argv[4]))
    else:
        main(*sys.argv[1:])
