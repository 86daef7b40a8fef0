"""Service discovery: one JSON file that lists each service's addresses."""

import json
from pathlib import Path


def read(path: Path) -> dict[str, list[str]]:
    addresses: dict[str, list[str]] = json.loads(path.read_bytes())
    return addresses


def write(path: Path, addresses: dict[str, list[str]]) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(addresses))
    draft.replace(path)
