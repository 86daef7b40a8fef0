"""What the catalogue's weights make of a graph's evidence, with no network."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.deviation import NOW, PEAK, SUSTAINED, bent
from firstfault.graph.evidence import Evidence, Signal

WEIGHTS = np.array([kind.row.weight for kind in Evidence], np.float32)
CAPS = np.array([kind.row.cap for kind in Evidence], np.float32)
KINDS_OF: dict[Signal, list[Evidence]] = {
    signal: [kind for kind in Evidence if kind.row.signal == signal] for signal in ("metrics", "logs", "traces")
}
METRICS, LOGS, TRACES = KINDS_OF.values()
FROM_HARM = [kind for kind in Evidence if kind.row.from_harm]
FORECASTS = [Evidence.DISK_FILLING, Evidence.MEMORY_FILLING]
"""These tell of what will happen, and not of what has."""
OWN_WEIGHTS = WEIGHTS * np.array([not kind.row.from_harm for kind in Evidence])
_HALVED_BY = 10
"""An instance's own evidence counts for half when it passes on this much of somebody else's harm."""
_MAY_FADE = 1.5
"""Evidence that has lasted counts only up to this many times its latest value, so it stops counting when it ends."""


def weighed(z: float, kind: Evidence) -> float:
    """What the deviation of one series counts for."""
    return float(bent(np.array(z), CAPS[kind]) * WEIGHTS[kind])


def strength(evidence: Array) -> Array:
    """The largest weighted deviation in each view. (instances, kinds, views) -> (instances, views)."""
    result: Array = (evidence * WEIGHTS[:, None]).max(axis=1)
    return result


def detection_score(evidence: Array) -> Array:
    """How abnormal each instance is now, by evidence that has lasted and has not just ended. GSTGPT starts from it."""
    result: Array = (np.minimum(evidence[..., SUSTAINED], _MAY_FADE * evidence[..., NOW]) * OWN_WEIGHTS).max(axis=-1)
    return result


def level(evidence: Array) -> Array:
    """(instances, kinds): one figure for each piece of a case's evidence."""
    result: Array = (evidence[:, :, PEAK] + evidence[:, :, SUSTAINED]) / 2
    return result


def ranking_score(evidence: Array) -> Array:
    """How suspect each instance of a case is. DiagMLP starts from it."""
    levels = level(evidence)
    harm, passed_on = levels[:, Evidence.HARM], (levels[:, Evidence.VICTIM] - levels[:, Evidence.HARM]).clip(0)
    result: Array = (levels * OWN_WEIGHTS).max(axis=1) / (1 + passed_on / _HALVED_BY) + harm
    return result
