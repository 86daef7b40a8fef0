"""Harm opens an incident, whatever causes it. A small system's telemetry goes in, and verdicts come out."""

import sys
from pathlib import Path

import numpy as np
import pytest

from firstfault.base.time import SECOND, parse_time
from firstfault.incidents.engine import Engine
from firstfault.offline.analysis import analyse
from firstfault.settings import Settings
from firstfault.simulation import call_faults, harmless, queue_faults, scenarios, service_faults
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Style, System
from firstfault.simulation.world import Effect, World

sys.path.insert(0, str(Path(__file__).parent.parent / "simulation"))
from emitted import API, small_world

DURING = slice(300, 480)


def world_of(seconds=720, **options):
    return World(small_world(**options).system, seconds, np.random.default_rng(1))


def incidents(world, models, **settings):
    return analyse(scenarios.summaries(emit(world, 60)), Engine(Settings(**settings), models)).incidents


def second(world, time):
    return parse_time(time) // SECOND - world.start


@pytest.mark.parametrize(("fault", "service", "kind", "impact"), [
    (queue_faults.stalled_consumer, "mailer", "backlog", "messages"),
    (queue_faults.slow_consumer, "mailer", "backlog", "messages"),
    (queue_faults.poison_message, "mailer", "error", "requests failed"),
    (call_faults.n_plus_one, "till", "repeated_calls", "requests took over"),
    (call_faults.misspelt_host, "till", "error", "requests failed"),
    (call_faults.locked_database, "till", "dependency", "web"),
    (call_faults.failing_api, "till", "dependency", "web"),
    (service_faults.slow_tail, "till", "slow", "requests took over"),
    (service_faults.exhausted_pool, "till", "pool", "web"),
    (service_faults.blocked_event_loop, "web", "event_loop", "requests took over"),
    (service_faults.refusals, "till", "error", "web"),
    (service_faults.dead_entry, "web", "stopped", "no requests"),
], ids=lambda value: getattr(value, "__name__", ""))  # fmt: skip
def test_each_failure_is_one_critical_incident_with_its_cause_and_impact(fault, service, kind, impact, models):
    world = world_of()
    fault(world, world.running(service, 0)[0], DURING)
    (label,), (incident,) = world.labels, incidents(world, models)
    assert (incident.causes[0].service, incident.kind, incident.severity) == (label.service, kind, "critical")
    assert impact in " ".join(incident.impact)
    assert DURING.start < second(world, incident.detected_at) <= DURING.start + 60


@pytest.mark.parametrize(
    "event",
    [
        harmless.scanner,
        harmless.cold_start,
        harmless.slow_start,
        harmless.hedged_calls,
        harmless.cron_job,
        harmless.paused_producer,
    ],
)
def test_a_harmless_event_is_never_critical(event, models):
    world, at = (
        world_of(queue={"long_poll": 5}),
        {harmless.scanner: "web", harmless.hedged_calls: "web", harmless.paused_producer: "till"},
    )
    event(world, world.running(at.get(event, "shelf"), 0)[0], DURING)
    assert [each.summary for each in incidents(world, models) if each.severity == "critical"] == []


def test_a_disk_that_is_filling_is_a_warning_before_anybody_is_hurt(models):
    world = world_of(1500)
    service_faults.full_volume(world, world.running("till", 0)[0], slice(300, 1500))
    engine, told = Engine(Settings(), models), []
    for summary in scenarios.summaries(emit(world, 60)):
        told += [verdict for verdict, _ in engine.step(summary)]
    assert (told[0].causes[0].service, told[0].kind, told[0].severity) == ("till", "disk", "warning")
    assert "will run out in about" in told[0].causes[0].evidence[0].text


def test_an_outside_apis_status_is_in_the_verdict(models):
    world = world_of()
    call_faults.failing_api(world, world.running("till", 0)[0], DURING)
    (incident,) = incidents(world, models)
    assert incident.causes[0].service == API
    assert "in calls from till, not seen before" in incident.errors[0]


def test_the_verdict_of_a_long_fault_keeps_its_start_and_counts_all_its_failures(models):
    world = world_of(1800)
    (pod,) = world.running("till", 0)
    pod.effects[Effect.THROW, 300:900] += 0.5
    pod.effects[Effect.STALL, 900:] += 0.3
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind, incident.path) == (pod.name, "error", ["till", "web"])
    assert {second(world, reason.since) for reason in incident.causes[0].evidence} == {300, 900}
    failed = int(next(line for line in incident.impact if "failed" in line).split(": ")[1].split()[0].replace(",", ""))
    assert failed == pytest.approx(4 * 600 * 0.5, rel=0.1)
    assert f"{failed:,} times" in incident.errors[0]


def test_a_fault_that_keeps_coming_back_is_one_recurring_incident(models):
    world = world_of(1500)
    for start in range(300, 1200, 180):
        world.running("till", 0)[0].effects[Effect.THROW, start : start + 30] += 1
    (incident,) = incidents(world, models)
    assert (incident.recurrences, incident.summary[:24]) == (4, "web failing, on and off,")


@pytest.mark.parametrize(("effect", "size", "until", "outcome"), [
    (Effect.STALL, 1, 420, "recovered"),
    (Effect.STALL, 1, None, "accepted"),
    (Effect.THROW, 0.8, None, None),
    (Effect.THROW, 0.8, 1200, "recovered"),
])  # fmt: skip
def test_the_outcome_says_whether_it_recovered(effect, size, until, outcome, models):
    world = world_of(1620)
    world.running("till", 0)[0].effects[effect, 300:until] += size
    (incident,) = incidents(world, models, accept_after="10m")
    assert incident.outcome == outcome
    assert ("has not recovered" in str(incident)) == (outcome == "accepted")


def test_the_suspect_does_not_change_while_all_replicas_are_slow(models):
    world, engine = world_of(600), Engine(Settings(), models)
    for pod in world.running("shelf", 0):
        pod.effects[Effect.STALL, 300:] += 0.5
    told = [verdict for summary in scenarios.summaries(emit(world, 60)) for verdict, _ in engine.step(summary)]
    assert len({verdict.causes[0].instance for verdict in told}) == 1
    assert "shelf (2 of 2 instances)" in told[-1].summary


def many_entries(seconds):
    entries = [Operation(f"gate-{n}", "/", 0.01, steps=[Call(Operation(f"app-{n}", "/", 0.01))]) for n in range(12)]
    replicas = {f"{kind}-{n}": 1 for kind in ("gate", "app") for n in range(12)}
    system = System(replicas, [(entry, 1) for entry in entries], 2, Style(metrics="none", logs="none"))
    return World(system, seconds, np.random.default_rng(1))


def test_a_lull_at_every_entry_is_not_taken_for_a_stop_at_one(models):
    world = many_entries(480)
    world.traffic[300:400] *= 0.1
    assert incidents(world, models) == []


def test_one_entry_that_stops_while_the_others_are_busy_is_found_at_once(models):
    world = many_entries(480)
    service_faults.dead_entry(world, world.running("gate-3", 0)[0], DURING)
    (incident,) = incidents(world, models)
    assert (incident.causes[0].service, incident.kind) == ("gate-3", "stopped")
    assert second(world, incident.detected_at) <= DURING.start + 40
