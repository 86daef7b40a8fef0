"""Work that repeats in the background."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def every(seconds: float, work: Callable[[], object]) -> Iterator[None]:
    """A turn that fails on the network or the disk is reported, and the next is still taken."""
    stopping = threading.Event()

    def repeat() -> None:
        while not stopping.wait(seconds):
            try:
                work()
            except OSError as error:
                print(f"Background work failed: {error}", file=sys.stderr, flush=True)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
