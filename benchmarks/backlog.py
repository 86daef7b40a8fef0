"""Strains every limit of `serve` at once, with a backlog in which no two names, lines or labels are alike.

python benchmarks/backlog.py [MEMORY_LIMIT] [PODS] [TICKS]
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from bombs import peak
from running import eventually, get, post, samples, serving, total
from telemetry import CLIENT, at, line, logs, metrics, point, span, traces

PODS_A_REQUEST = 250
_WORD, _MARK = "~" * 8, 0x7E7D7C7B7A797877


def _text(words, between=" "):
    return between.join([_WORD] * words)


def _requests(pods):
    """One tick of some pods, with marks in the places of its words, ids and times."""
    sent = []
    for pod in pods:
        who = {"service.name": f"service-{pod // 3}", "k8s.pod.name": f"service{pod // 3}-{pod % 3}", "note": "x" * 500}
        spans = [span(n + 1, 0, 1, name=_text(20), trace=_MARK) for n in range(6)]
        spans += [span(9, 0, 1, 1, _text(20), CLIENT, False, {"server.address": _text(8, ".")}, _MARK)] * 2
        labels = {"queue": _text(20), "topic": _text(20), "user": _text(20)}
        sent += [traces(who, *spans), logs(who, *[line(_text(80), 1)] * 8)]
        sent += [metrics(who | {"run": _WORD}, _text(12, "."), "gauge", [point(1, None, labels, as_int=1)] * 4)] * 2
    return {signal: b"".join(data for each, data in sent if each == signal) for signal in ("traces", "logs", "metrics")}


def _filled(data, tick, rng):
    result = np.frombuffer(data, np.uint8).copy()
    fillings = {
        _WORD.encode(): lambda count: np.frombuffer(b"lmnprstaeio", np.uint8)[_syllables(count, rng)],
        _MARK.to_bytes(8): lambda count: rng.integers(1, 2**62, count).view(np.uint8),
        at(0).to_bytes(8, "little"): lambda count: np.full(count, at(10 * tick)).view(np.uint8),
        at(1).to_bytes(8, "little"): lambda count: np.full(count, at(10 * tick + 1)).view(np.uint8),
    }
    for mark, filling in fillings.items():
        starts = np.array([found.start() for found in re.finditer(re.escape(mark), data)], int)
        result[(starts[:, None] + np.arange(8)).ravel()] = filling(len(starts))
    return result.tobytes()


def _syllables(words, rng):
    """They look like words, so that masking leaves them as they are."""
    return np.column_stack([rng.integers(0, 7, 4 * words), rng.integers(7, 11, 4 * words)]).ravel()


def run(folder, memory_limit, pods, ticks):
    rng, began = np.random.default_rng(0), time.time()
    groups = [_requests(range(first, min(first + PODS_A_REQUEST, pods))) for first in range(0, pods, PODS_A_REQUEST)]
    with serving(folder, "--state-dir", folder, FIRSTFAULT_MEMORY_LIMIT=memory_limit) as sidecar:
        for tick in range(ticks):
            for signal, data in (pair for group in groups for pair in group.items()):
                body = _filled(data, tick, rng)
                while post(sidecar.http, f"/v1/{signal}", body, Content_Type="application/x-protobuf")[0] == 503:
                    pass
        eventually(lambda: total(sidecar.web, "firstfault_last_tick_time_seconds") * 1e9 >= at(10 * ticks), 600)
        for path in ("/", "/api/v1/doctor"):
            get(sidecar.web, path)
        return {
            "received": total(sidecar.web, "firstfault_received_records_total"),
            "dropped": {each.labels["reason"]: each.value for each in samples(sidecar.web, "firstfault_dropped_total")},
            "seconds": round(time.time() - began),
            "peak MiB": peak(sidecar.process),
        }


def main(memory_limit="512MiB", pods=3000, ticks=60):
    with tempfile.TemporaryDirectory() as folder:
        for name, value in run(Path(folder), memory_limit, int(pods), int(ticks)).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
