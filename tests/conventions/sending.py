"""Resources as agents write them, and who firstfault takes them for."""

from firstfault.graph.builder import GraphBuilder
from firstfault.settings import Settings
from telemetry import Seen, metrics, point, span, traces

POD = {"k8s.namespace.name": "shop", "k8s.pod.name": "pay-7d9f8c6b5-x2k4q"}


def pod(name, **more):
    """The dots of an attribute's name are written as underscores."""
    return POD | {"k8s.pod.name": name} | {key.replace("_", "."): value for key, value in more.items()}


def served(who, time):
    return traces(who, span(1, time - 0.1, time, trace=hash((time, *who.items())) % 2**64))


def measured(who, time, name="k8s.pod.memory.working_set", labels=None):
    return metrics(who, name, "gauge", [point(time, attributes=labels, as_int=1)])


def entries(*requests):
    """The roster after some requests, by id."""
    builder = GraphBuilder(Settings())
    for summary in Seen(*requests).ticks:
        builder.build(summary)
    return builder.baselines.roster.entries
