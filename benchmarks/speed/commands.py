"""The installed command: its wall time and its peak memory, start-up included."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
import pyzstd

from running import COMMAND, eventually, samples, serving, total
from speed import ingest, loads

HOUR = 3600 * loads.SECOND
RATE, SECONDS = 50_000, 150


def _peak(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def _run(*arguments):
    began = time.perf_counter()
    # A child's peak starts from its parent's, so it is read from the child itself.
    with subprocess.Popen([COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:
            with suppress(TypeError):  # It has just ended.
                peak = _peak(process.pid)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - began, peak


def _cell(rounds, *arguments):
    seconds, memory = map(median, zip(*(_run(*arguments) for _ in range(rounds)), strict=True))
    return f"{seconds:.2f} s, {memory:.0f} MiB"


def _repeated(source, folder, times):
    """A JSON recording again and again, each time an hour earlier."""
    folder.mkdir()
    for file in source.iterdir():
        parts = re.split(rb'(?<=UnixNano":")(\d+)', pyzstd.decompress(file.read_bytes()))
        stamps = list(map(int, parts[1::2]))
        with pyzstd.open(folder / file.name, "wb") as out:
            for hours in reversed(range(times)):
                parts[1::2] = [b"%d" % (stamp - hours * HOUR) for stamp in stamps]
                out.write(b"".join(parts))
    return folder


def commands(options):
    source, labels = options.data / "otlp/trainticket", options.data / "otlp/trainticket-labels.csv"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recordings = {"Train Ticket": source, "Ten times as long": _repeated(source, folder / "10", 10)}
        blank = dict.fromkeys(recordings, "")
        for arguments in (["--help"], ["demo"]):
            yield {"Command": f"`{arguments[0]}`", "Alone": _cell(options.rounds, *arguments)} | blank
        starts = []
        for _ in range(options.rounds):
            began = time.perf_counter()
            with serving(folder / "serve") as sidecar:
                starts.append((time.perf_counter() - began, _peak(sidecar.process.pid)))
        seconds, memory = map(median, zip(*starts, strict=True))
        yield {"Command": "`serve`, until it listens", "Alone": f"{seconds:.2f} s, {memory:.0f} MiB"} | blank
        more = {
            "replay": [],
            "diagnose": ["--at", "2023-01-30T12:07:12Z"],
            "doctor": [],
            "evaluate": ["--labels", labels],
        }
        for command, flags in more.items():
            cells = {title: _cell(options.rounds, command, path, *flags) for title, path in recordings.items()}
            yield {"Command": f"`{command}`", "Alone": ""} | cells


def memory(options):
    """`serve` in real time, with its store."""
    demo = loads.recorded("traces", options.data / ingest.DEMO)
    start = int(time.time()) + SECONDS // 2  # Making the requests takes a while.
    load = loads.spans(demo, RATE * SECONDS, RATE, replicas=8, start=start)
    if time.time() > start:
        raise SystemExit("the requests were not ready in time")
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--state-dir", folder) as sidecar:
        process = psutil.Process(sidecar.process.pid)
        time.sleep(max(start - time.time(), 0))
        before = sum(process.cpu_times()[:2])
        ingest.over_grpc([sidecar.grpc], load._replace(requests=_paced(load.requests, start)))
        cores = (sum(process.cpu_times()[:2]) - before) / (time.time() - start)
        eventually(lambda: total(sidecar.web, "firstfault_received_records_total") == load.records)
        yield {
            "Spans a second": f"{load.records / SECONDS:,.0f}",
            "Instances": len(samples(sidecar.web, "firstfault_anomaly_probability")),
            "Dropped": round(total(sidecar.web, "firstfault_dropped_total")),
            "Cores": f"{cores:.2f}",
            "Peak memory": f"{_peak(process.pid)} MiB",
        }


def _paced(requests, start):
    """At an even rate, and a little after the spans have ended."""
    for number, request in enumerate(requests):
        time.sleep(max(start + 2 + SECONDS * number / len(requests) - time.time(), 0))
        yield request
