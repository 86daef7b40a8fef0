"""The hard set is frozen, so that its figures compare across releases."""

import hashlib

import hard_set
from firstfault.simulation.requests import Player


def test_the_faults_are_the_frozen_ones():
    worlds = [hard_set.faulty_world(*each) for each in hard_set.worlds()]
    labels = [label for world in worlds for label in world.labels]
    assert len(labels) == 512
    assert hashlib.sha256(repr(labels).encode()).hexdigest()[:16] == "65ac9c6ebe0c9725"
    assert round(sum(pod.effects.sum(dtype=float) for world in worlds for pod in world.pods) / 1e9) == 842


def test_the_requests_are_the_frozen_ones():
    player = Player(hard_set.faulty_world(*hard_set.worlds()[8]))
    player.play()
    assert [sum(len(part[0]) for part in rows) for rows in (player.spans, player.lines)] == [450733, 739095]
