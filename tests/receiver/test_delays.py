"""Telemetry that is held back on its way, and a sender whose clock is wrong."""

import time

import numpy as np
import pytest

import backlog
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from running import serving, total
from stories import Sidecar
from tail_sampler import tail_sampled
from telemetry import T0, metrics, point, span, traces


@pytest.mark.parametrize(("logs", "wait"), [("plain", 45), ("none", 30), ("json", 125)])
def test_a_sampler_that_keeps_the_worst_traces_is_no_incident_and_hides_none(logs, wait):
    system = shop()
    system.style.logs, system.entries[0][0].routine_errors = logs, 0.08
    world = World(system, 800 + wait, np.random.default_rng(0))
    (culprit := world.running("payment", 0)[0]).effects[Effect.STALL, 700:] += 1
    exports, sidecar = tail_sampled(emit(world, 5), since=300, wait=wait, share=0.02), Sidecar()
    assert sidecar.play(exports, until=700 + wait).incidents == []
    status = sidecar.play(exports, after=700 + wait, until=800 + wait)
    assert ([each.causes[0].instance for each in status.incidents], status.dropped) == ([culprit.name], {})


def test_the_running_sidecar_is_not_delayed_by_one_bad_clock_or_a_stale_gauge(tmp_path):
    began, lags = time.time(), []
    with serving(tmp_path, "--tick", "1s", FIRSTFAULT_LATENESS="1s") as sidecar:
        for number in range(1, 25):
            now = time.time() - T0
            sent = [traces("confused", span(1, now - 300, now - 300, trace=number))]
            sent += [metrics("old", "built", "gauge", [point(began - T0 - 900, as_int=1)])]
            sent += [traces(who, span(n, now, now, trace=number)) for n, who in enumerate(["web", "cart", "pay"], 2)]
            sidecar.post(sent)
            time.sleep(0.5)
            lags.append(time.time() - total(sidecar.web, "firstfault_last_tick_time_seconds"))
        assert total(sidecar.web, "firstfault_dropped_total", reason="late") > 0
    assert min(lags[-5:]) < 10


def test_a_backlog_that_strains_every_limit_at_once_stays_under_the_memory_limit(tmp_path):
    found = backlog.run(tmp_path, "512MiB", pods=3000, ticks=3)
    assert found["dropped"]["too_many_series"] > 0
    assert found["peak MiB"] < 512
