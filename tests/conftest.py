import os
from pathlib import Path

import pytest
from telemetry import record

from firstfault.models.runtime import Models
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit


@pytest.fixture(scope="session")
def models():
    return Models()


@pytest.fixture(scope="session")
def data():
    """The folder of real incidents, which is not part of the project."""
    if not (folder := os.environ.get("FIRSTFAULT_TEST_DATA")):
        pytest.skip("FIRSTFAULT_TEST_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def story():
    """The demo's world, and its requests."""
    world = scenarios.demo()
    return world, emit(world)


@pytest.fixture(scope="session")
def recording(story, tmp_path_factory):
    return record(tmp_path_factory.mktemp("recording"), story[1])
