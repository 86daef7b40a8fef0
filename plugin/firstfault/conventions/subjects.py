"""Which metrics describe something else than their sender, such as an exporter's machine or database."""

from functools import cache
from importlib.resources import files

import yaml
from msgspec import Struct, convert

EXPORTER, PROCESS, NOTHING = "exporter", "process", "nothing"


class Subject(Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of subjects.yaml, which describes the fields."""

    of: str
    prefixes: tuple[str, ...]
    signs: tuple[str, ...] = ()
    label: str = ""


@cache
def _subjects() -> list[Subject]:
    return convert(yaml.safe_load((files(__package__) / "subjects.yaml").read_text("utf-8")), list[Subject])


@cache
def _prefixes() -> tuple[str, ...]:
    return tuple(prefix for each in _subjects() for prefix in each.prefixes)


def signs() -> set[str]:
    return {name for each in _subjects() for name in each.signs}


def subject_of(metric: str) -> Subject | None:
    if not metric.startswith(_prefixes()):
        return None
    return next(each for each in _subjects() if metric.startswith(each.prefixes))
