"""Known incidents, and the times that users type."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from firstfault.base.spelling import hint, is_mistyped, spellings
from firstfault.base.time import parse_time
from firstfault.errors import InputError

COLUMNS = ("start", "end", "service", "instance", "kind")
HEALTHY, UNSURE = "healthy", "unknown"
"""The kinds of the labels that name nobody: nothing was wrong, and nobody knows."""


class Label(NamedTuple):
    start: int
    end: int
    service: str
    instance: str
    """'' if any instance of the service will do."""
    kind: str

    @property
    def is_fault(self) -> bool:
        return bool(self.service or self.instance)

    def names(self, service: str, instance: str) -> bool:
        return self.is_fault and (instance == self.instance if self.instance else service == self.service)


class Checked(NamedTuple):
    label: Label
    """With its names spelled as they are in the data."""
    problem: str = ""
    """Why it names nothing in the data."""
    mistyped: bool = False
    """Whether the label is at fault. If not, it may well be right about something that sent nothing."""


def checked(label: Label, seen: Collection[tuple[str, str]]) -> Checked:
    """`seen` has the service and the name of each instance in the data."""
    services, instances = {service for service, _ in seen}, {instance for _, instance in seen}
    if len(found := spellings(label.service, services)) == 1:
        label = label._replace(service=found[0])
    name, known = (label.instance, instances) if label.instance else (label.service, services)
    if not label.is_fault or len(found := spellings(name, known)) == 1:
        return Checked(label._replace(instance=found[0]) if label.instance else label)
    # Siblings' names are all alike, so only a service's name can be seen to be mistyped.
    if not found and label.service not in services and is_mistyped(label.service, services):
        return Checked(label, f"names {label.service!r}, which is not in the data{hint(label.service, services)}", True)
    return Checked(label, f"names {name!r}, which is not in the data{hint(name, services | instances)}", bool(found))


def _label(cells: dict[str, str]) -> Label:
    label = Label(parse_time(cells["start"]), parse_time(cells["end"]), *(cells[name] for name in COLUMNS[2:]))
    if label.end < label.start:
        raise InputError("it ends before it starts")
    kind = label.kind.lower()
    if kind == HEALTHY:
        return Label(label.start, label.end, "", "", kind)
    if not (label.service or label.instance or kind == UNSURE):
        raise InputError("it names neither a service nor an instance")
    return label._replace(kind=kind)


def _tidy(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row]


def read_labels(path: Path) -> list[Label]:
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from error
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, _tidy(row)) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
        # A title may stand above the header.
        for place, (_, row) in enumerate(rows):
            header = [cell.lower() for cell in row]
            if {"start", "end"} <= set(header) and {"service", "instance"} & set(header):
                return _labels(path, header, rows[place + 1 :])
    raise InputError(f"{path} needs a header line with the columns {','.join(COLUMNS)}")


def _labels(path: Path, header: list[str], rows: list[tuple[int, list[str]]]) -> list[Label]:
    labels = []
    for line, row in rows:
        if any(row) and not row[0].startswith("#") and [cell.lower() for cell in row] != header:
            try:
                labels.append(_label(dict.fromkeys(COLUMNS, "") | dict(zip(header, row, strict=False))))
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from None
    return sorted(set(labels))
