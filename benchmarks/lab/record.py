"""Runs a plan on a started lab, and writes down what happened."""

import time
from pathlib import Path
from typing import Any

from . import faults, harmless
from .kinds import KINDS
from .plan import Plan, Step
from .system import System
from .truth import Truth, stamp

# An incident can be detected this long after a fault's end and still count for it.
SETTLE_SECONDS = 60


def run(system: System, plan: Plan, folder: Path, about: dict[str, Any]) -> None:
    truth = Truth(folder, about, quiet_until=time.time() + plan.quiet)
    _say(f"quiet for {plan.quiet:.0f} s")
    time.sleep(plan.quiet)
    truth.save()
    for step in plan.steps:
        if step.kind in KINDS:
            _fault(system, step, plan.gap, truth)
        else:
            _harmless(system, step, plan.gap, truth)
    truth.save()
    _say("done")


def _fault(system: System, step: Step, gap: float, truth: Truth) -> None:
    with faults.inject(system, step) as instance:
        start = time.time()
        _say(f"{step.kind} in {instance or step.service}, size {step.size}")
        time.sleep(step.seconds)
    end = time.time()
    truth.label(step, instance, start, end)
    _sleep_until(end + min(gap, SETTLE_SECONDS))
    _report(truth.add_fault(step, instance, start, end))
    _sleep_until(end + gap)


def _harmless(system: System, step: Step, gap: float, truth: Truth) -> None:
    start = time.time()
    if step.kind not in harmless.EVENTS:
        time.sleep(step.seconds)
        return
    _say(step.kind)
    harmless.EVENTS[step.kind](system, step.seconds)
    end = time.time()
    _sleep_until(max(start + step.seconds, end + gap))
    _report(truth.add_harmless(step.kind, start, end))


def _report(entry: dict[str, Any]) -> None:
    bad = [
        f"{route} ({tally['failed']} failed and {tally['slow']} slow of {tally['total']})"
        for route, tally in entry["routes"].items()
        if tally["failed"] or tally["slow"]
    ]
    hurt = "users were hurt" if entry["hurt"] else "nobody was hurt"
    _say(f"  {hurt}; the last bad request began {entry['seconds_to_recover']} s after the end. {', '.join(bad)}")


def _sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.time()))


def _say(text: str) -> None:
    print(stamp(time.time()), text, flush=True)
