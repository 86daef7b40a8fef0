"""What the shipped tables make of each emitter's metrics."""

import pytest

from firstfault.graph.evidence import Evidence
from firstfault.graph.watching import Watching
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel

POD, NODE, SERVER = "pod:/shop/web", "node:a", "dependency:db"


def meaning(instance, name, labels="", channel=Channel.LEVEL):
    """The kind of evidence and the unit, or None for a metric that is not watched."""
    watching, key = Watching(), Key(instance, channel, f"{name}\t", labels)
    return (kind := watching.kind(key)) and (Evidence(kind.evidence).name.lower(), watching.unit(key))


@pytest.mark.parametrize(("instance", "name"), [
    (POD, "k8s.pod.memory.usage"), (POD, "k8s.pod.memory_limit_utilization"), (NODE, "k8s.node.memory.usage"),
    (POD, "container_memory_usage_bytes"), (POD, "container_memory_cache"), (POD, "app_memory_cached_bytes"),
])  # fmt: skip
def test_the_page_cache_is_no_memory_pressure(instance, name):
    assert (meaning(instance, name) or [None])[0] in ("other_metric", None)
