"""A model folder's manifest.json, which says what the two ONNX files beside it are and how well they did."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec

from firstfault.errors import InputError
from firstfault.models.inputs import SCHEMA
from firstfault.models.layout import Layout

FORMAT = 1
FILE, GSTGPT, DIAGMLP = "manifest.json", "gstgpt.onnx", "diagmlp.onnx"


class Comparison(msgspec.Struct):
    """How the models did on held-out data, beside the ones that they were trained from."""

    against: str
    """The id of those."""
    worse: list[str]
    """Each way in which these did worse."""
    scores: dict[str, Any]


class Manifest(msgspec.Struct, omit_defaults=True):
    format: int
    schema: int
    id: str = ""
    size: str = ""
    training: dict[str, Any] = {}
    comparison: Comparison | None = None
    columns: Layout = msgspec.field(default_factory=lambda: Layout.unstated())


def identify(folder: Path) -> str:
    return hashlib.sha256(b"".join((folder / name).read_bytes() for name in (GSTGPT, DIAGMLP))).hexdigest()[:12]


def write(
    folder: Path, size: str, layout: Layout, training: dict[str, Any], comparison: Comparison | None = None
) -> None:
    manifest = Manifest(FORMAT, SCHEMA, identify(folder), size, training, comparison, layout)
    (folder / FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read(folder: Path) -> Manifest:
    try:
        manifest, found = msgspec.json.decode((folder / FILE).read_text("utf-8-sig"), type=Manifest), identify(folder)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{folder} is not a model folder: {error}") from error
    if (versions := (manifest.format, manifest.schema)) != (FORMAT, SCHEMA):
        raise InputError(f"{folder} has format and input schema {versions}; this release reads {FORMAT, SCHEMA}")
    if unknown := manifest.columns.unknown:
        raise InputError(f"{folder} reads {', '.join(unknown)}, which this release does not have")
    if manifest.id != found:
        raise InputError(f"the ONNX files in {folder} are not the ones that its {FILE} describes")
    return manifest
