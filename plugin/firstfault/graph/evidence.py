"""The kinds of evidence, and the plain rule that ranks instances by them."""

from enum import IntEnum

import numpy as np

from firstfault.otlp.columns import Array

NOW, PEAK, SUSTAINED = range(3)
"""Three views of each deviation: the latest, the largest of any window, and what no single tick can explain."""


class Evidence(IntEnum):
    """The order is part of the models' input schema."""

    CPU = 0
    MEMORY = 1
    DISK = 2
    NETWORK = 3
    TASKS = 4
    RESTARTS = 5
    REPORTED_LATENCY = 6  # These two stand in for LATENCY and ERRORS where there are no spans to say more.
    REPORTED_ERRORS = 7
    OTHER_METRIC = 8

    MISSING_LOGS = 9
    EXCEPTIONS = 10  # Error lines that tell of something thrown.
    ERROR_LOGS = 11
    WARNING_LOGS = 12
    LOG_SILENCE = 13

    OWN_TIME = 14
    ALL_OWN_TIME = 15
    HASTE = 16
    MISSING_CALLS = 17
    OWN_ERRORS = 18
    FAILED_CALLS = 19
    TRANSIT = 20
    TRANSIT_IN = 21
    TRANSIT_OUT = 22
    TENANTS = 23
    LATENCY = 24
    ERRORS = 25
    SILENCE = 26
    TRAFFIC = 27


METRICS = slice(Evidence.CPU, Evidence.MISSING_LOGS)
LOGS = slice(Evidence.MISSING_LOGS, Evidence.OWN_TIME)
TRACES = slice(Evidence.OWN_TIME, len(Evidence))

ODD = 3.0
"""The deviation that is worth a second look."""
ALARM = 5.0
"""The strength at which the plain rule calls an instance abnormal."""

# Symptoms that every caller shares weigh little, and more or less traffic weighs nothing.
_WEIGHTS = {
    Evidence.DISK: 0.6,
    Evidence.NETWORK: 0.6,
    Evidence.TASKS: 0.3,
    Evidence.REPORTED_LATENCY: 0.6,
    Evidence.REPORTED_ERRORS: 0.6,
    Evidence.OTHER_METRIC: 0.25,
    Evidence.WARNING_LOGS: 0.6,
    Evidence.LOG_SILENCE: 0.2,
    Evidence.HASTE: 0.35,
    Evidence.TRANSIT_IN: 0,
    Evidence.TRANSIT_OUT: 0,
    Evidence.LATENCY: 0.3,
    Evidence.ERRORS: 0.3,
    Evidence.SILENCE: 0.2,
    Evidence.TRAFFIC: 0,
}
WEIGHTS = np.array([_WEIGHTS.get(kind, 1) for kind in Evidence], np.float32)

# These can support a verdict, but never make one.
_SUPPORTING = [Evidence.OTHER_METRIC, Evidence.LOG_SILENCE]
_SUPPORTING += [Evidence.HASTE, Evidence.LATENCY, Evidence.ERRORS, Evidence.SILENCE]
_CAPS = np.array([8 if kind in _SUPPORTING else 30 if kind == Evidence.TASKS else 60 for kind in Evidence], np.float32)


def capped(z: Array, kinds: Array | int) -> Array:
    """Bends each deviation to stay below its cap. The order is kept, so the larger of two glaring ones still wins."""
    result: Array = z / np.sqrt(1 + (z / _CAPS[kinds]) ** 2)
    return result


def weighed(z: Array, kinds: Array | int) -> Array:
    """What the deviation of one series counts for."""
    result: Array = capped(z, kinds) * WEIGHTS[kinds]
    return result


def strength(evidence: Array) -> Array:
    """The plain rule: the largest weighted deviation. (instances, kinds, views) -> (instances, views)."""
    result: Array = (evidence * WEIGHTS[:, None]).max(axis=1)
    return result
