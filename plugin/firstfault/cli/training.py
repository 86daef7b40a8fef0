"""The command that adapts the models."""

from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from firstfault.cli.output import note, progress
from firstfault.errors import InputError
from firstfault.incidents.labels import read_labels
from firstfault.incidents.mutes import Mutes
from firstfault.models.swapping import Swapping
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from firstfault.store.database import FILE
from firstfault.store.store import Store
from firstfault.summary.summary import Summary

_NEEDED = ("torch", "onnx", "onnxscript", "pytorch_optimizer", "sklearn", "matplotlib")


def _open(folder: Path | None) -> Store:
    if not folder:
        raise InputError("give either a recording or --state-dir")
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} is not a state folder: it has no {FILE}")
    return Store(folder, writer=False)


def _summaries(paths: list[Path], settings: Settings) -> Iterator[Summary]:
    mutes = Mutes(settings.mutes)
    with progress("Reading") as advance:
        if paths:
            yield from map(mutes.filtered, Playback(paths, settings, note, advance))
        else:
            with closing(_open(settings.state_dir)) as store:
                yield from map(mutes.filtered, store.summaries(advance))


def train(
    paths: list[Path],
    labels: Path | None,
    settings: Settings,
    out: Path,
    size: str,
    steps: int,
    systems: int,
    seed: int,
) -> None:
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise InputError(f"training needs {missing[0]}; in firstfault's source folder, run: pip install '.[train]'")
    known = read_labels(labels) if labels else []
    if not paths:
        with closing(_open(settings.state_dir)) as store:
            known += store.labels()
    from firstfault.training import adapt, optimize

    current = Swapping(settings).current
    note(f"Training on {optimize.DEVICE.type}, from the models {current.name}.")
    source = ", ".join(map(str, paths)) or str(settings.state_dir)
    order = adapt.Order(out, source, known, bool(labels), size, steps, systems, seed)
    print(adapt.adapt(_summaries(paths, settings), settings, current, order, note))
