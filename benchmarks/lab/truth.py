"""What really happened in a recording: labels.csv and truth.json, which grow as the recording does."""

import csv
import json
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .hurt import Experience
from .kinds import KINDS
from .plan import Step


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class Truth:
    """`until`, in the file, is the time up to which it is complete."""

    def __init__(self, folder: Path, about: dict[str, Any], quiet_until: float) -> None:
        self._folder, self._quiet_until = folder, quiet_until
        self._content: dict[str, Any] = {**about, "began": stamp(time.time()), "faults": [], "harmless": []}
        (folder / "labels.csv").write_text("start,end,service,instance,kind\n")
        self.save()

    def label(self, step: Step, instance: str, start: float, end: float) -> None:
        with (self._folder / "labels.csv").open("a") as file:
            csv.writer(file, lineterminator="\n").writerow(
                [stamp(start), stamp(end), step.service, instance, step.kind]
            )

    def add_fault(self, step: Step, instance: str, start: float, end: float) -> dict[str, Any]:
        """Call this some time after the fault's end, when its last requests have been answered or given up."""
        entry = {"service": step.service, "instance": instance, "size": step.size, "fact": KINDS[step.kind].fact}
        return self._add("faults", {**self._measure(step.kind, start, end), **entry})

    def add_harmless(self, kind: str, start: float, end: float) -> dict[str, Any]:
        return self._add("harmless", self._measure(kind, start, end))

    def save(self) -> None:
        draft = self._folder / ".truth.json"
        draft.write_text(json.dumps({**self._content, "until": stamp(time.time())}, indent=1) + "\n")
        draft.replace(self._folder / "truth.json")

    def _add(self, section: str, entry: dict[str, Any]) -> dict[str, Any]:
        self._content[section].append(entry)
        self.save()
        return entry

    def _measure(self, kind: str, start: float, end: float) -> dict[str, Any]:
        experience = Experience.read(self._folder, self._quiet_until)
        hurt = experience.hurt(start, end)
        # The newest orders may still be on their way.
        later = experience.tally(end, time.time() - 5)
        return {
            "kind": kind,
            "start": stamp(start),
            "end": stamp(end),
            "hurt": bool(hurt),
            "hurt_routes": hurt,
            "routes": {
                route: {"total": tally.total, "failed": tally.failed, "slow": tally.slow}
                for route, tally in sorted(experience.tally(start, end).items())
            },
            "seconds_to_recover": round(
                max((tally.last_bad - end for tally in later.values() if tally.bad), default=0)
            ),
        }
