"""Scores firstfault's incidents against a recording's truth, by the rule for unassisted detection in docs/lab.md."""

import json
import math
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from examples.shop.pipeline import SIGNALS
from examples.shop.process import ShopError

from .live import LOG, Verdict, first_cause
from .truth import seconds_of, stamp

EARLIEST, LATEST = 90, 60
# These fields are not the verdict's account of its first cause, so a fact is not looked for in them.
NOT_WORDS = ("id", "kind", "severity", "outcome", "examples", "blind", "since", "started_at", "detected_at", "ended_at")

# An incident is each verdict that it had, with the time from which that could be read, oldest first.
Incident = list[tuple[float, Verdict]]


@dataclass(frozen=True)
class Outcome:
    fault: dict[str, Any]
    incident: Incident | None

    @property
    def verdict(self) -> Verdict:
        return self.incident[-1][1] if self.incident else {}

    @property
    def named(self) -> bool:
        return self._is_right(self.verdict)

    @property
    def critical(self) -> bool:
        return self.verdict.get("severity") == "critical"

    @property
    def seconds_to_name(self) -> float:
        """From the fault's start until the first cause was right and stayed so."""
        since = math.inf
        for at, verdict in self.incident or []:
            since = min(since, at) if self._is_right(verdict) else math.inf
        return since - seconds_of(self.fault["start"])

    @property
    def explained(self) -> bool:
        words = _words({**self.verdict, "causes": self.verdict.get("causes", [])[:1]})
        return self.named and any(re.search(self.fault["fact"], text, re.IGNORECASE) for text in words)

    def _is_right(self, verdict: Verdict) -> bool:
        service, instance = first_cause(verdict)
        if self.fault["instance"]:
            return bool(instance.lower() == self.fault["instance"].lower())
        return bool(service.lower() == self.fault["service"].lower())


def replayed(folder: Path, command: str, without: Collection[str] = ()) -> list[Incident]:
    files = [str(folder / "telemetry" / f"{name}.jsonl") for name in SIGNALS if name not in without]
    result = subprocess.run([command, "replay", *files, "--json"], stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise ShopError(f"{command} replay failed with status {result.returncode}.")
    return [[(seconds_of(verdict["detected_at"]), verdict)] for verdict in map(json.loads, result.stdout.splitlines())]


def watched(folder: Path) -> list[Incident]:
    incidents: dict[str, Incident] = defaultdict(list)
    for line in map(json.loads, (folder / LOG).read_text().split("\n")[:-1]):
        incidents[line["id"]].append((seconds_of(line["at"]), line["verdict"]))
    return list(incidents.values())


def match(truth: dict[str, Any], incidents: list[Incident]) -> tuple[list[Outcome], list[Incident]]:
    """Each fault with the incident that caught it, and the incidents that are left over."""
    left = sorted((each for each in incidents if each[0][0] <= seconds_of(truth["until"])), key=lambda each: each[0][0])
    outcomes = []
    for fault in truth["faults"]:
        first, last = seconds_of(fault["start"]) - EARLIEST, seconds_of(fault["end"]) + LATEST
        incident = next((each for each in left if first <= each[0][0] <= last), None)
        if incident:
            left.remove(incident)
        outcomes.append(Outcome(fault, incident))
    return outcomes, left


def report(outcomes: list[Outcome], others: list[Incident]) -> Iterator[str]:
    if outcomes:
        yield "| Start | Kind | Label | Hurt | Caught | First cause | Named | Severity | Seconds | Fact |"
        yield "|---" * 10 + "|"
        yield from map(_row, outcomes)
        yield ""
        yield from _totals(outcomes)
    severities = [each[-1][1].get("severity") for each in others]
    critical, warnings, unmarked = severities.count("critical"), severities.count("warning"), severities.count(None)
    yield f"Other incidents: {critical} critical, {warnings} warnings, {unmarked} without a severity"
    for each in others:
        yield f"  {stamp(each[0][0])} {each[-1][1].get('severity') or '-'} {each[-1][1].get('summary')}"


def _row(outcome: Outcome) -> str:
    fault, (service, instance) = outcome.fault, first_cause(outcome.verdict)
    cells = [fault["start"][11:19], fault["kind"], fault["instance"] or fault["service"], fault["hurt"]]
    cells += [bool(outcome.incident), instance or service, outcome.named, outcome.verdict.get("severity")]
    cells += [f"{outcome.seconds_to_name:.0f}" if outcome.named else None, outcome.explained]
    return "| " + " | ".join({True: "yes", False: "no"}.get(cell, cell or "-") for cell in cells) + " |"


def _totals(outcomes: list[Outcome]) -> Iterator[str]:
    named = [each for each in outcomes if each.named]
    hurt = [each for each in outcomes if each.fault["hurt"]]
    yield f"Caught: {sum(bool(each.incident) for each in outcomes)} of {len(outcomes)}"
    yield f"Caught and named: {len(named)} of {len(outcomes)}"
    yield f"Hurt users and critical: {sum(each.critical for each in hurt)} of {len(hurt)}"
    unhurt = [each for each in outcomes if not each.fault["hurt"]]
    yield f"Hurt nobody and critical: {sum(each.critical for each in unhurt)} of {len(unhurt)}"
    # A fault that was never named is the slowest.
    yield f"Median seconds to the right name: {statistics.median(each.seconds_to_name for each in outcomes):.1f}"
    yield f"Named with the explaining fact: {sum(each.explained for each in named)} of {len(named)}"


def _words(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _words([each for key, each in value.items() if key not in NOT_WORDS])
    elif isinstance(value, list):
        for each in value:
            yield from _words(each)
    elif isinstance(value, str):
        yield value
