"""The faults that live inside a service process. Switching one writes no span, log line or metric."""

import mmap
import random
import threading
import time

STEP = 0.1
MEBIBYTE = 2**20
LEAK_LIMIT = 1024 * MEBIBYTE


class Bugs:
    def __init__(self) -> None:
        self._sizes = dict.fromkeys(("cpu", "memory", "error", "early_return"), 0.0)
        for work in (self._burn, self._leak):
            threading.Thread(target=work, daemon=True).start()

    def set(self, kind: str, size: float) -> None:
        """A size of zero turns the fault off."""
        self._sizes[kind] = size

    def loses_input(self) -> bool:
        return random.random() < self._sizes["error"]

    def returns_early(self) -> bool:
        return random.random() < self._sizes["early_return"]

    def _burn(self) -> None:
        while True:
            busy = STEP * self._sizes["cpu"]
            until = time.monotonic() + busy
            while time.monotonic() < until:
                sum(range(1000))
            time.sleep(STEP - busy)

    def _leak(self) -> None:
        # Anonymous maps go back to the system when dropped; the allocator may keep freed bytes objects.
        held: list[mmap.mmap] = []
        total = 0
        while True:
            length = int(self._sizes["memory"] * STEP * MEBIBYTE)
            if not length:
                held.clear()
                total = 0
            elif total + length <= LEAK_LIMIT:
                held.append(mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE))
                held[-1].write(b"\x01" * length)
                total += length
            time.sleep(STEP)
