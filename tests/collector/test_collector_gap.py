"""An outage of the sidecar leaves a gap in its data, and the gap is no incident."""

import signal
import threading
import time
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from collectors import needs_collector, running_collector

from firstfault.otlp.schema import REQUESTS
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from running import eventually, free_addresses, serving

pytestmark = needs_collector

KILLED, RESTARTED, HUNG, RESUMED, FAULT, END = 22, 28, 42, 50, 66, 90


def send_in_real_time(address, world, exports, stop):
    with grpc.insecure_channel(address) as channel:
        for each in exports:
            if stop.wait(max(world.start + each.second - time.time(), 0)):
                return
            (service,) = REQUESTS[each.signal].file.services_by_name.values()
            channel.unary_unary(f"/{service.full_name}/Export")(each.data, timeout=10)


@pytest.mark.parametrize("config", ["firstfault.yaml", "stock.yaml"])
def test_the_gap_raises_nothing_and_a_later_fault_is_named(config, tmp_path):
    (tmp_path / "settings.yaml").write_text(f"tick: 1s\nlateness: 3s\nstate_dir: {tmp_path}")
    options = ["--config", str(tmp_path / "settings.yaml")]
    address, backend = free_addresses(2)
    with ExitStack() as stack:
        # Any server that takes all three signals will do as a backend.
        stack.enter_context(serving(tmp_path / "backend", "--grpc", backend))
        collector = stack.enter_context(running_collector(config, backend, address))
        sidecar = stack.enter_context(serving(tmp_path, "--grpc", address, *options))
        system = shop()
        system.entries, system.style.noise = [(entry, 10 * rate) for entry, rate in system.entries], 0
        world = World(system, END, np.random.default_rng(0), int(time.time()) + 2)
        (culprit,) = world.running("cart", 0)
        culprit.effects[Effect.THROW, FAULT:] = 1
        stop = threading.Event()
        sender = threading.Thread(target=send_in_real_time, args=[collector.address, world, emit(world, 1), stop])
        sender.start()
        stack.callback(sender.join)
        stack.callback(stop.set)

        def at(second):
            time.sleep(max(world.start + second - time.time(), 0))

        at(KILLED)
        sidecar.process.kill()
        at(RESTARTED)
        sidecar = stack.enter_context(serving(tmp_path, "--grpc", address, *options))
        at(HUNG)
        sidecar.process.send_signal(signal.SIGSTOP)
        at(RESUMED)
        sidecar.process.send_signal(signal.SIGCONT)
        at(FAULT)
        assert sidecar.incidents() == []
        eventually(sidecar.incidents)
        assert [each["causes"][0]["instance"] for each in sidecar.incidents()] == [culprit.name]
