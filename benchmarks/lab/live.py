"""What a live sidecar said, and when."""

import contextlib
import json
import time
from pathlib import Path
from typing import Any

import requests

from .periodic import every
from .truth import stamp

LOG = "live.jsonl"
# A verdict's wording changes with every tick, so it is saved only this often unless its substance changes.
REFRESH_SECONDS = 15

Verdict = dict[str, Any]


def first_cause(verdict: Verdict) -> tuple[str, str]:
    """The service and instance that a verdict blames. Both are empty when it has no clear cause."""
    if not verdict.get("causes") or verdict.get("kind") == "unknown":
        return "", ""
    return verdict["causes"][0].get("service") or "", verdict["causes"][0].get("instance") or ""


class Log:
    """Adds a line whenever an incident appears or ends, or its first cause or severity changes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: dict[str, tuple[float, Verdict]] = {}
        path.touch()

    def note(self, verdicts: list[Verdict], now: float) -> None:
        for verdict in verdicts:
            at, before = self._saved.get(verdict["id"], (0.0, {}))
            stale = verdict != before and now - at >= REFRESH_SECONDS
            if stale or not before or _substance(verdict) != _substance(before):
                self._saved[verdict["id"]] = now, verdict
                service, instance = first_cause(verdict)
                line = {"at": stamp(now), "id": verdict["id"], "severity": verdict.get("severity")}
                with self._path.open("a") as file:
                    print(json.dumps({**line, "service": service, "instance": instance, "verdict": verdict}), file=file)


def watch(port: int, folder: Path) -> contextlib.AbstractContextManager[None]:
    log = Log(folder / LOG)

    def poll() -> None:
        with requests.Session() as session:
            session.trust_env = False
            response = session.get(f"http://127.0.0.1:{port}/api/v1/incidents", timeout=5)
        response.raise_for_status()
        log.note(response.json(), time.time())

    return every(1, poll)


def _substance(verdict: Verdict) -> object:
    return first_cause(verdict), verdict.get("severity"), verdict.get("ended_at")
