"""Jobs and rhythms are learned, and trouble that only looks like them is not."""

import numpy as np
import pytest

from firstfault.base.packing import pack, unpack
from firstfault.base.time import parse_time
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.offline.analysis import analyse
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import stream
from firstfault.simulation.system import Operation, Style, System
from firstfault.simulation.world import Effect, World

SECOND, HOUR, DAY = 10**9, 3600, 86400


def world_with(jobs, seconds, **style):
    """One pod that works hard for each (start, seconds, cores)."""
    style = Style(**{"traces": False, "logs": "none", "metrics": "process", "cadence": 60, "noise": 0.1} | style)
    world = World(
        System({"batch": 1}, [(Operation("batch", "/", 0.01), 0.5)], 1, style), seconds, np.random.default_rng(5)
    )
    for start, length, cores in jobs:
        world.pods[0].effects[Effect.CPU, start : start + length] += cores
        # A pod's limit can keep its CPU from rising far, and nothing limits its disk.
        world.pods[0].effects[Effect.DISK, start : start + length] += 1e8
    return world


def around(world, starts):
    """Only the hour around each start, which spares the test the days between."""
    for summary in scenarios.summaries(stream(world, 60)):
        if any(-1200 < summary.end // SECOND - world.start - start < 2400 for start in starts):
            yield summary


def raised(world, summaries, models, engine=None):
    found = analyse(summaries, engine or Engine(Settings(), models)).incidents
    return [parse_time(each.detected_at) // SECOND - world.start for each in found]


@pytest.mark.parametrize(("period", "told"), [(DAY, 1), (7 * DAY, 1), (HOUR, 3), (int(2.4 * HOUR), 3)])
def test_a_job_is_an_incident_only_until_its_schedule_shows(period, told, models):
    starts = [1800 + period * number + 20 * (number % 2) for number in range(told + (1 if period > DAY else 2))]
    world = world_with([(start, 400, 1.2) for start in starts], starts[-1] + 900)
    times = raised(world, around(world, starts), models)
    assert len(times) == told
    assert all(0 < time - start < 300 for time, start in zip(times, starts, strict=False))


@pytest.mark.parametrize(
    ("start", "length", "extra"),
    [(DAY + 1800 + 900, 400, None), (DAY + 1800, 1800, None), (DAY + 1800, 400, Effect.MEMORY)],
    ids=["at another time", "runs far longer", "with something new"],
)
def test_the_second_night_is_an_incident_if_it_differs(start, length, extra, models):
    world = world_with([(1800, 400, 1.2), (start, length, 1.2)], DAY + 2 * HOUR)
    if extra:
        world.pods[0].effects[extra, start : start + length] += 4
    assert len(raised(world, around(world, [1800, start]), models)) == 2


def test_failures_are_never_a_routine(models):
    world = world_with([], 5 * 900, traces=True, metrics="none")
    for start in range(400, world.seconds, 900):
        world.pods[0].effects[Effect.THROW, start : start + 150] = 1
    assert len(raised(world, scenarios.summaries(stream(world, 60)), models)) == 5


def test_a_routine_outlives_a_restart_and_is_named_when_asked_about(models):
    world = world_with([(1800, 400, 1.2), (DAY + 1800, 400, 1.2)], DAY + HOUR)
    before, after = Engine(Settings(), models), Engine(Settings(), models)
    summaries = list(around(world, [1800, DAY + 1800]))
    assert len(raised(world, summaries[: len(summaries) // 2], models, before)) == 1
    after.builder.restore(unpack(pack(before.builder.state())))
    found = analyse(summaries[len(summaries) // 2 :], after, [Inquiry((world.start + DAY + 1800) * SECOND)])
    assert found.incidents == []
    assert "a routine: it is under much the same strain every day" in str(found.answers[0])


def test_a_daily_rhythm_with_a_sharp_morning_raises_nothing(models):
    world = world_with([], DAY, metrics="cadvisor")
    world.system.entries = [(world.system.entries[0][0], 5)]
    world.traffic *= 1.5 ** np.sin(2 * np.pi * np.arange(DAY) / DAY)
    world.traffic[5 * HOUR : 14 * HOUR] *= 4
    assert raised(world, scenarios.summaries(stream(world, 60)), models) == []
