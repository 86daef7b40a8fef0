"""Simulated systems of any size, as summaries. One pod turns slow and hungry near the end."""

from dataclasses import replace
from functools import cache

import numpy as np

from firstfault.base.columns import Coded
from firstfault.simulation.emit import emit
from firstfault.simulation.scenarios import summaries
from firstfault.simulation.system import Style
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import Effect, World
from firstfault.summary.summary import concatenate

SECONDS, ONSET = 360, 270


def world(pods, spans_per_second, faulty=True, seconds=SECONDS):
    system = random_system(rng := np.random.default_rng(1), pods * 2 // 5, spans_per_second)
    system.style, system.nodes = Style(cadence=10, noise=0.3), pods // 10
    system.replicas = {name: 2 + number % 2 for number, name in enumerate(system.replicas)}
    result = World(system, seconds, rng)
    if faulty:
        busiest = max((each for each in result.rates if not isinstance(each, str)), key=result.rates.get)
        pod = result.running(busiest.service, 0)[0]
        pod.effects[Effect.SLOWDOWN, ONSET:] += 3
        pod.effects[Effect.CPU, ONSET:] += 3
        result.label(slice(ONSET, seconds), pod.service, pod.name, "cpu")
    return result


@cache
def _hundred(faulty):
    return list(summaries(emit(world(100, 2000, faulty))))


def _moved(summary, number):
    """The same in a namespace, and on nodes, of its own."""

    def name(text):
        return (
            text.replace("/shop/", f"/shop{number}/").replace("node-", f"node{number}-").replace("-db", f"-db{number}")
        )

    def names(column):
        return Coded(column.codes, list(map(name, column.values)))

    def moved(each):
        each = each._replace(**{field: name(getattr(each, field)) for field in ("id", "name", "workload", "node")})
        return each._replace(
            service=f"{each.service}{number}", name=f"{each.name}{number * (each.role == 'service') or ''}"
        )

    keys = summary.keys
    return replace(
        summary,
        instances={name(key): moved(each) for key, each in summary.instances.items()},
        keys=replace(keys, instance=names(keys.instance), subject=names(keys.subject), detail=names(keys.detail)),
        examples={name(key): example for key, example in summary.examples.items()},
    )


def ticks(pods):
    """Copies of a system of 100 pods with 2,000 spans a second. The first has the fault."""
    for faulty, calm in zip(_hundred(True)[: SECONDS // 10], _hundred(False), strict=False):
        yield concatenate([faulty, *(_moved(calm, number) for number in range(1, pods // 100))]).summed()


def culprit():
    return world(100, 2000).labels[0].instance
