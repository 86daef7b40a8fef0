"""The faults that are on. They come from standard input, which no instrumentation sees."""

import random
import sys
import threading
import time

PERIOD = 0.1

_sizes = {}


def size(name):
    return _sizes.get(name, 0.0)


def strikes(name):
    return random.random() < size(name)


def read():
    """Take lines of "NAME SIZE" until the input closes."""
    for line in sys.stdin:
        name, value = line.split()
        _sizes[name] = float(value)
        if name == "cpu_hog":
            threading.Thread(target=_spin, daemon=True).start()
    _sizes.clear()


def _spin():
    while share := size("cpu_hog"):
        until = time.monotonic() + share * PERIOD
        while time.monotonic() < until:
            pass
        time.sleep((1 - share) * PERIOD)
