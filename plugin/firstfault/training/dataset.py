"""Simulated systems, passed through the real pipeline, with their labels."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import firstfault
from firstfault.graph.builder import GraphBuilder
from firstfault.graph.evidence import SUSTAINED
from firstfault.graph.graph import Graph
from firstfault.graph.learning import ODD
from firstfault.incidents.labels import Label
from firstfault.models.inputs import TICKS
from firstfault.otlp.columns import SECOND, Array
from firstfault.packing import pack, unpack
from firstfault.settings import Settings
from firstfault.simulation import events, scenarios
from firstfault.simulation.emit import emit
from firstfault.summary.summary import Summary

UNKNOWN, NORMAL, ABNORMAL = -1, 0, 1
_BATCH = 60
_AFTERMATH = 40 * SECOND


@dataclass(frozen=True)
class Run:
    graphs: list[Graph]
    labels: list[Label]

    def window(self, tick: int) -> list[Graph]:
        return self.graphs[max(tick + 1 - TICKS, 0) : tick + 1]

    def targets(self, graph: Graph) -> Array:
        """The paper's labels. A cause that does not show yet is unknown, and so is a victim."""
        odd = graph.strength[:, SUSTAINED] > ODD
        targets = np.full(len(odd), NORMAL, np.int8)
        for label in self.labels:
            if label.start < graph.end <= label.end + _AFTERMATH:
                cause = np.array([instance.name == label.instance for instance in graph.instances], bool)
                targets[odd | cause] = UNKNOWN
                targets[odd & cause & (graph.end <= label.end)] = ABNORMAL
        return targets


def _fingerprint() -> str:
    """Changes with the code that makes summaries, so that a stale cache is never read."""
    root = Path(firstfault.__file__).parent
    sources = sorted(path for stage in ("otlp", "summary", "simulation") for path in (root / stage).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _summaries(seed: int, minutes: int, cache: Path | None) -> tuple[Iterator[Summary], list[Label]]:
    # One system in six has no faults, so that long quiet stretches are seen too.
    world = scenarios.random_world(seed, minutes, events.FAULTS if seed % 6 else [])
    if cache is None:
        return scenarios.summaries(emit(world, _BATCH)), world.labels
    path = cache / f"{_fingerprint()}-{minutes}-{seed}"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        states = [summary.state() for summary in scenarios.summaries(emit(world, _BATCH))]
        (partial := path.with_suffix(".part")).write_bytes(pack({"summaries": states}))
        partial.rename(path)
    return map(Summary.restore, unpack(path.read_bytes())["summaries"]), world.labels


def simulate(seed: int, minutes: int, cache: Path | None) -> Run:
    summaries, labels = _summaries(seed, minutes, cache)
    builder = GraphBuilder(Settings())
    graphs = [replace(builder.build(summary), findings={}) for summary in summaries]
    return Run([graph for graph in graphs if graph.instances], labels)
