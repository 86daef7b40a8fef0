"""An outage that begins in many places at once, and what those have in common."""

from collections import Counter
from collections.abc import Iterable

from firstfault.graph.graph import Graph
from firstfault.graph.harm.record import Harm
from firstfault.incidents.failures import Failures

MANY_AT_ONCE = 4
"""When harms begin together in this many unrelated places, they have one cause."""
_MOST = 0.75


def describe(graph: Graph, harms: Iterable[Harm], failures: Failures, since: int) -> tuple[str, str] | None:
    """Words for who is hurt, and a sentence about what they share. It is None for a harm in a few places."""
    harms = [each for each in harms if each.material]
    if len({each.path[0] for each in harms}) < MANY_AT_ONCE:
        return None
    hurt = {each.workload for each in harms}
    nodes = Counter(graph.instances[graph.index[h.first_owner]].node for h in harms if h.first_owner in graph.index)
    shared = [f"the node {name}" for name, count in nodes.most_common(1) if name and count >= _MOST * len(harms)]
    shared += [f"the error {words}" for words in [failures.shared_by(hurt, since)] if words]
    return (
        f"{len(hurt)} services",
        f"They share {' and '.join(shared)}" if shared else "No clear cause is common to them",
    )
