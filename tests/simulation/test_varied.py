"""The worlds for training."""

from collections import Counter
from itertools import pairwise

import pytest

from firstfault.base.time import SECOND
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit


def test_varied_worlds_mix_plain_and_other_systems_and_every_kind_of_fault():
    worlds = [scenarios.varied_world(seed) for seed in range(40)]
    plain = [world for world in worlds if not (world.system.stacks or world.system.style.status_codes)]
    assert 7 <= len(plain) <= 21
    kinds = Counter(label.kind for world in worlds for label in world.labels)
    assert {"backlog", "repeated_calls", "pool", "event_loop", "stopped", "cpu", "network", "release"} < set(kinds)
    assert min(b.start - a.end for world in worlds for a, b in pairwise(world.labels)) == 60 * SECOND


def test_a_world_without_faults_has_no_labels():
    assert not any(scenarios.varied_world(seed, faulty=False).labels for seed in range(5))


@pytest.mark.parametrize("seed", range(4))
def test_a_varied_world_repeats_and_passes_through_the_pipeline(seed):
    exports = emit(scenarios.varied_world(seed, 12))
    assert exports == emit(scenarios.varied_world(seed, 12))
    assert sum(1 for _ in scenarios.summaries(exports)) > 30  # Telemetry may be lost for minutes.
