"""Which metrics together say how full a disk or a memory is."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import yaml

PARTS = ("used", "free", "limit", "share")


class Part(NamedTuple):
    evidence: str
    title: str
    """The name of the first metric of its entry."""
    column: int


@cache
def capacities() -> dict[str, dict[str, Part]]:
    """By a metric's name, and then by its label `state` or ''."""
    found: dict[str, dict[str, Part]] = {}
    for entry in yaml.safe_load((files(__package__) / "capacities.yaml").read_text("utf-8")):
        given = [(column, *str(entry[part]).partition(" ")) for column, part in enumerate(PARTS) if part in entry]
        for column, name, _, state in given:
            found.setdefault(name, {})[state] = Part(entry["evidence"], given[0][1], column)
    return found


def part_of(metric: tuple[str, str]) -> tuple[Part | None, str]:
    """From a series' subject and labels, its part, and the labels that tell its disk or memory from others."""
    labels = metric[1].split(", ")
    states = capacities().get(metric[0].partition("\t")[0], {})
    state = next((label.removeprefix("state=") for label in labels if label.startswith("state=")), "")
    return states.get(state), ", ".join(label for label in labels if not label.startswith("state="))
