"""Spans that a real tail_sampling processor holds back are waited for, and its being turned on is no incident."""

import threading
import time
from contextlib import ExitStack

import numpy as np
import yaml
from collectors import needs_collector, running_collector
from test_collector_gap import send_in_real_time

from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from running import eventually, free_addresses, serving, total

pytestmark = needs_collector

TURNED_ON, FAULT, END, DECISION_WAIT = 25, 60, 85, 45
POLICIES = [
    {"name": "errors", "type": "status_code", "status_code": {"status_codes": ["ERROR"]}},
    {"name": "slow", "type": "latency", "latency": {"threshold_ms": 300}},
    {"name": "rest", "type": "probabilistic", "probabilistic": {"sampling_percentage": 5}},
]


def test_turning_it_on_raises_nothing_and_a_later_fault_is_named(tmp_path):
    sampling = {
        "processors": {"tail_sampling": {"decision_wait": f"{DECISION_WAIT}s", "policies": POLICIES}},
        "service": {"pipelines": {"traces": {"processors": ["tail_sampling", "batch", "firstfault"]}}},
    }
    (tmp_path / "sampling.yaml").write_text(yaml.safe_dump(sampling))
    address, backend = free_addresses(2)
    with ExitStack() as stack:
        stack.enter_context(serving(tmp_path / "backend", "--grpc", backend))
        sidecar = stack.enter_context(serving(tmp_path, "--grpc", address, "--tick", "1s"))
        before = stack.enter_context(running_collector("firstfault.yaml", backend, address))
        options = "--config", str(tmp_path / "sampling.yaml")
        after = stack.enter_context(running_collector("firstfault.yaml", backend, address, *options))
        system = shop()
        system.entries, system.style.noise = [(entry, 10 * rate) for entry, rate in system.entries], 0
        system.entries[0][0].routine_errors = 0.05
        world = World(system, END + DECISION_WAIT + 20, np.random.default_rng(0), int(time.time()) + 2)
        (culprit,) = world.running("cart", 0)
        culprit.effects[Effect.STALL, FAULT:] = 0.4
        exports, stop = emit(world, 1), threading.Event()
        for collector, turn in ((before, range(TURNED_ON)), (after, range(TURNED_ON, world.seconds))):
            share = [each for each in exports if each.second in turn]
            (sender := threading.Thread(target=send_in_real_time, args=[collector.address, world, share, stop])).start()
            stack.callback(sender.join)
        stack.callback(stop.set)
        time.sleep(world.start + FAULT + DECISION_WAIT - time.time())
        assert total(sidecar.web, "firstfault_last_tick_time_seconds") > world.start + TURNED_ON + 20
        assert sidecar.incidents() == []
        eventually(sidecar.incidents, END - FAULT + 15)
        assert [each["causes"][0]["instance"] for each in sidecar.incidents()] == [culprit.name]
        assert DECISION_WAIT < total(sidecar.web, "firstfault_tick_wait_seconds") < DECISION_WAIT + 15
        assert total(sidecar.web, "firstfault_dropped_total") == 0
