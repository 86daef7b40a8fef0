"""The kinds of fault, and the plain rule for telling them apart."""

import numpy as np

from firstfault.graph.evidence import ODD, PEAK, Evidence
from firstfault.otlp.columns import Array

# A starved process is also slow and late to answer, and one that throws also skips its work. So the sign that is
# nearer the root counts for more.
_SIGNS = {
    "cpu": {Evidence.CPU: 1.6},
    "memory": {Evidence.MEMORY: 1.3},
    "disk": {Evidence.DISK: 1.2},
    "handles": {Evidence.TASKS: 0.45},
    "network": {Evidence.TRANSIT: 0.9, Evidence.NETWORK: 0.9},
    "slow": {Evidence.OWN_TIME: 0.7, Evidence.ALL_OWN_TIME: 0.7, Evidence.REPORTED_LATENCY: 0.5},
    "error": {
        Evidence.EXCEPTIONS: 1.9,
        Evidence.OWN_ERRORS: 1.5,
        Evidence.REPORTED_ERRORS: 1,
        Evidence.ERROR_LOGS: 0.8,
    },
    "early_return": {Evidence.MISSING_CALLS: 0.9, Evidence.MISSING_LOGS: 0.9},
    "crash": {Evidence.RESTARTS: 2, Evidence.FAILED_CALLS: 1, Evidence.SILENCE: 0.5},
}
KINDS = (*_SIGNS, "dependency", "node", "release")
_TABLE = np.array([[weights.get(each, 0) for each in Evidence] for weights in _SIGNS.values()], np.float32)


def signs(evidence: Array, is_dependency: Array, is_node: Array, is_new_version: Array) -> Array:
    """(instances, kinds): how strongly the evidence speaks for each kind, if that instance is the cause."""
    shown = (evidence[:, None, :, PEAK] * _TABLE).max(axis=2)
    # Throwing does not fill a heap, but a full heap throws.
    full = (evidence[:, Evidence.MEMORY, PEAK] / ODD - 1).clip(0, 1)
    shown[:, KINDS.index("memory")] += full * shown[:, KINDS.index("error")]
    most = shown.max(axis=1) + 2
    return np.column_stack([shown, 3 * most * is_dependency, 3 * most * is_node, most * is_new_version])
