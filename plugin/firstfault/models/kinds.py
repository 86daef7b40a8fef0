"""The kinds of fault, and how strongly an instance's evidence speaks for each."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.baseline.deviation import ODD, PEAK
from firstfault.graph.evidence import Evidence

_SHOWN = list(dict.fromkeys(fault for kind in Evidence for fault in kind.row.faults))
KINDS = (*_SHOWN, "dependency", "node", "release")
"""The last three follow from what the suspect is, and not from its evidence."""
_TABLE = np.array([[kind.row.faults.get(fault, 0) for kind in Evidence] for fault in _SHOWN], np.float32)
_NEW_VERSION_LEADS_BY = 2
_ROLE_OUTWEIGHS = 3
"""A dependency's or a node's fault is called that, whatever its evidence: its sign is this many times any other."""


def signs(evidence: Array, is_dependency: Array, is_node: Array, is_new_version: Array) -> Array:
    """(instances, KINDS): the sign of each kind, if that instance is the cause."""
    shown = (evidence[:, None, :, PEAK] * _TABLE).max(axis=2)
    # Throwing does not fill a heap, but a full heap throws.
    full = (evidence[:, Evidence.MEMORY, PEAK] / ODD - 1).clip(0, 1)
    shown[:, KINDS.index("memory")] += full * shown[:, KINDS.index("error")]
    most = shown.max(axis=1) + _NEW_VERSION_LEADS_BY
    roles = _ROLE_OUTWEIGHS * most
    return np.column_stack([shown, roles * is_dependency, roles * is_node, most * is_new_version])
