"""Sorts lots of records by time through a temporary file, so that memory does not grow with their number."""

import io
from collections.abc import Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from firstfault.base.packing import pack, unpack
from firstfault.conventions.records import Records, restored, state_of
from firstfault.errors import InputError

IN_MEMORY = 4 << 20


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._lots: list[tuple[int, int, int]] = []
        """The time at which each begins, its place in the file, and its size."""

    def __len__(self) -> int:
        return len(self._lots)

    def add(self, begins: int, lot: list[Records]) -> None:
        data = pack({"lot": list(map(state_of, lot))})
        try:
            self._lots.append((begins, self._file.seek(0, io.SEEK_END), self._file.write(data)))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot write a temporary file: {error.strerror}; set TMPDIR to a folder with room"
            ) from error

    def __iter__(self) -> Iterator[tuple[int, list[Records]]]:
        for begins, place, size in sorted(self._lots):
            self._file.seek(place)
            yield begins, list(map(restored, unpack(self._file.read(size))["lot"]))

    def close(self) -> None:
        with suppress(OSError):  # It tries again to write what did not fit.
            self._file.close()
