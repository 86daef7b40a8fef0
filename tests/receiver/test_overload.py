"""Shed load lowers coverage, and neither looks like a fault nor hides one."""

import numpy as np
import pytest

import overload
from firstfault.base.limits import Limits
from firstfault.otlp.request import decode
from firstfault.receiver import feed, shedding
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Say, Style, System
from firstfault.simulation.world import Effect, World
from firstfault.summary.losses import ANYONE
from firstfault_exporters.samples import coverage
from stories import Sidecar, trio
from telemetry import at

FLOOD, FAULT, END = 120, 200, 260


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_a_flood_is_shed_and_a_fault_in_a_quiet_service_is_named(signal, monkeypatch):
    monkeypatch.setattr(Limits, "records", 16_000)
    monkeypatch.setattr(feed, "MAX_PARSED", 200)
    world, flood, sidecar, rejected = trio(seconds=END), overload.Flood(signal), Sidecar(), 0
    (culprit := world.running("payment", 0)[0]).effects[Effect.STALL, FAULT:] += 0.3
    intake = sidecar.live.feed.intake
    for each in emit(world, 2):
        sidecar.now = each.second
        noise = flood.batch(at(each.second)) if each.signal == signal and each.second > FLOOD else b""
        answer = intake.accept(each.signal, noise + each.data).partial_success
        rejected += sum(value for _, value in answer.ListFields() if isinstance(value, int))
        sidecar.live.work(intake.queue.take(0))
    status = sidecar.live.status
    (incident,) = status.incidents
    assert incident.causes[0].instance == culprit.name
    assert status.dropped["shed"] == rejected > 10 * overload.BATCH
    assert rejected % overload.BATCH == 0
    assert ("log_storm" in status.dropped) == (signal == "logs")
    shares = {service: share for (service, each), share in coverage(status) if each == signal}
    assert shares.pop("noisy") < 0.6
    assert set(shares.values()) == {1}


def test_when_scoring_falls_behind_the_largest_sender_is_shed_until_it_catches_up():
    sidecar, flood, shedder = Sidecar(), overload.Flood("traces"), shedding.Shedder(10**7)
    sidecar.at(1, *[("traces", flood.batch(at(1)))] * 20)
    buffer = sidecar.live.feed.summarizer.buffer
    for second in range(1, 5):
        assert not shedder.wanted
        shedder.update(buffer, 0, second > 1, at(second))
    (noisy,) = buffer.held(0)
    assert (shedder.wanted(noisy), shedder.wanted("quiet")) == (False, True)
    for second in range(6, 30):
        shedder.update(buffer, 0, False, at(second))
    assert not shedder.wanted


def lossy(reported, fault=0.0):
    """Requests take seconds and one in five fails. From FLOOD on, two batches in three are lost at random."""
    ledger = Operation("ledger", "/post", 1.2, 0.1, steps=[Say("posted entry")], routine_errors=0.2)
    steps = [Say("report begun"), Call(ledger), Call("postgres"), Say("report written")]
    report = Operation("report", "/monthly", 0.01, steps=steps)
    system = System({"report": 1, "ledger": 2}, [(report, 15)], nodes=1, style=Style(noise=0))
    world, sidecar = World(system, END, np.random.default_rng(0)), Sidecar()
    world.running("report", 0)[0].effects[Effect.STALL, FAULT:] += fault
    for each in emit(world, 1):
        if each.second <= FLOOD or each.signal == "metrics" or world.rng.random() < 1 / 3:
            sidecar.at(each.second, (each.signal, each.data))
        elif reported:
            records = len(decode(each.signal, each.data).times)
            sidecar.live.feed.intake.lose("collector_queue", (each.signal, ANYONE), records)
    return sidecar.live.status


def test_losses_that_would_look_like_a_fault_only_lower_coverage_once_they_are_reported():
    assert lossy(reported=False).incidents
    status = lossy(reported=True)
    assert status.incidents == []
    assert dict(coverage(status))["report", "traces"] == pytest.approx(1 / 3, abs=0.2)


def test_a_fault_shows_through_such_losses():
    assert [each.causes[0].service for each in lossy(reported=True, fault=0.5).incidents] == ["report"]


def test_the_real_process_stays_in_its_memory_and_answers_under_a_flood(tmp_path):
    found = overload.run(tmp_path, "traces", 150_000, "512MiB", 8)
    assert sum(found["dropped"].values()) > 0
    assert found["peak MiB"] < 512
    assert found["slowest /healthz"] < 10
