"""The folder that a recording is written to. A file gets its name only when it is whole, so a fetch can be resumed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pyzstd
from msgspec import Struct

from firstfault.backends.slicing import Period
from firstfault.errors import InputError
from firstfault.otlp.recording import UNFINISHED

_ORDER, _PARTIAL, _WRITING = ".record.json", "partial-", ".writing-"
_OURS = ("metrics-*.zst", "traces-*.zst", f"{_PARTIAL}*.zst", f"{_WRITING}*")
_LEVEL = 1


class Order(Struct, frozen=True):
    """What a recording is to hold."""

    sources: str
    """A digest of the servers, and of what was chosen from each."""
    periods: list[Period]
    typed: list[str] = []
    """The times as they were given. `2h ago` means another time in each run."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write to {self._path}: {error.strerror}") from None

    def _earlier(self) -> Order | None:
        try:
            return msgspec.json.decode((self._path / _ORDER).read_bytes(), type=Order)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def begin(self, order: Order) -> Order:
        """The order to carry out: this one, or the same one as it was when it was interrupted."""
        with self._writing():
            self._path.mkdir(parents=True, exist_ok=True)
            earlier, marker = self._earlier(), self._path / UNFINISHED
            ours = {file for pattern in _OURS for file in self._path.glob(pattern)} if earlier else set()
            if not earlier and any(not file.name.startswith(".") for file in self._path.iterdir()):
                raise InputError(f"{self._path} is not empty; give --out a new folder")
            if earlier and any(file.stat().st_size for file in ours if not file.name.startswith(_WRITING)):
                same = earlier.periods == order.periods or (earlier.typed == order.typed and marker.exists())
                if not same or earlier.sources != order.sources:
                    raise InputError(
                        f"{self._path} holds a recording {earlier.periods[0]}, which was made with other times or "
                        "sources; give --out a new folder"
                    )
                order, ours = earlier, set(self._path.glob(f"{_WRITING}*"))
            for file in ours:
                file.unlink()
            marker.touch()
            (self._path / _ORDER).write_bytes(msgspec.json.encode(order))
        return order

    def has(self, name: str) -> bool:
        return (self._path / name).exists()

    def size(self, name: str) -> int:
        return sum(file.stat().st_size for file in (self._path / name, self._path / (_PARTIAL + name)) if file.exists())

    def write(self, name: str, content: Iterable[bytes], flaws: list[str]) -> None:
        """If there are `flaws` once the content has been read, the file is kept but does not count as fetched."""
        draft, partial = self._path / (_WRITING + name), self._path / (_PARTIAL + name)
        with self._writing():
            with draft.open("wb") as file:
                compressor = pyzstd.ZstdCompressor(_LEVEL)
                for data in content:
                    file.write(compressor.compress(data, compressor.FLUSH_FRAME))
                file.flush()
                os.fsync(file.fileno())
            partial.unlink(missing_ok=True)
            draft.replace(partial if flaws else self._path / name)

    def finish(self) -> None:
        with self._writing():
            (self._path / UNFINISHED).unlink(missing_ok=True)
