import os
import signal
from pathlib import Path

import pytest

from firstfault.models.runtime import Models
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit
from stories import broken, marked_up, trio
from telemetry import record

pytest.register_assert_rewrite("ledger")
# A shell's background job ignores SIGINT, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def fault():
    """The pod that fails from 240 s to 360 s among five, and the requests of ten minutes."""
    return broken(trio())


@pytest.fixture(scope="session")
def marked():
    """The same, with markup and secrets."""
    return marked_up()


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium

    with chromium() as running:
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a missing program or data set is a failure. Only a missing GPU is not."""
    report = yield
    if report.skipped and os.environ.get("CI") and "GPU" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"may not be skipped in CI: {report.longrepr[2]}"
    return report
