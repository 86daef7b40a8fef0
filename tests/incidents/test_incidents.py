"""Simulated telemetry in, verdicts out, with the shipped weights, which never saw this system."""

from dataclasses import replace

import numpy as np
import pytest

from firstfault.base.time import parse_time
from firstfault.graph.builder import graphs_of
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.offline.analysis import analyse
from firstfault.settings import Settings
from firstfault.simulation import events, scenarios
from firstfault.simulation.emit import Export, emit
from firstfault.simulation.system import Call, Say, shop
from firstfault.simulation.world import Effect, World
from telemetry import at, span, traces

SECOND = 10**9


def world_of(minutes, seed=1_000_000, **style):
    system = shop()
    system.style = replace(system.style, **style)
    system.entries = [(entry, rate / 2) for entry, rate in system.entries]
    return World(system, 60 * minutes, np.random.default_rng(seed))


def incidents(world, models, **settings):
    return analyse(scenarios.summaries(emit(world, 60)), Engine(Settings(**settings), models)).incidents


def second(world, time):
    return parse_time(time) // SECOND - world.start


@pytest.mark.parametrize("fault", events.FAULTS, ids=lambda fault: fault.__name__)
def test_each_fault_is_one_incident_with_its_cause_onset_and_end(fault, models):
    world = world_of(15, metrics="cadvisor")
    fault(world, world.running("checkout", 0)[0], slice(420, 600))
    (label,) = world.labels
    found = analyse(
        scenarios.summaries(emit(world, 60)), Engine(Settings(), models), [Inquiry(label.start + 60 * SECOND)]
    )
    (incident,), (answer,) = found.incidents, found.answers
    assert incident.causes[0].instance == answer.causes[0].instance == label.instance
    assert incident.kind == label.kind
    assert 400 <= second(world, incident.started_at) <= 460
    assert 590 <= second(world, incident.ended_at) <= 680


@pytest.mark.parametrize(
    "style", [{}, {"traces": False, "logs": "none", "cadence": 60}], ids=["all signals", "metrics once a minute"]
)
def test_a_thirty_minute_fault_stays_one_open_incident(style, models):
    world = world_of(40, **style)
    pod = world.running("payment", 0)[1]
    pod.effects[Effect.CPU, 600:] += 1.5
    pod.effects[Effect.SLOWDOWN, 600:] += 1.5
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind, incident.ended_at) == (pod.name, "cpu", None)
    assert second(world, incident.detected_at) <= 600 + 240


def test_an_early_return_that_silences_a_services_only_log_line(models):
    world = world_of(10)
    (pod,), (operation,) = world.running("cart", 0), [o for o in world.rates if getattr(o, "service", "") == "cart"]
    operation.steps, operation.median, operation.manners.reach = [Call("redis", 0), Say("loaded cart")], 0.02, 0.05
    pod.effects[Effect.RETURN, 400:] = 1
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind) == (pod.name, "early_return")


def test_a_lasting_level_is_accepted_in_the_end(models):
    world = world_of(35)
    world.running("cart", 0)[0].effects[Effect.STALL, 400:] += 0.2
    (incident,) = incidents(world, models, accept_after="10m")
    assert 1000 <= second(world, incident.ended_at) <= 1500


def test_a_glaring_fault_is_raised_after_a_minute_of_traces(models):
    world = world_of(3)
    pod = world.running("cart", 0)[0]
    pod.effects[Effect.STALL, 70:] += 1
    (incident,) = incidents(world, models)
    assert incident.causes[0].instance == pod.name


def test_a_second_fault_elsewhere_is_a_second_incident(models):
    world = world_of(16)
    first, other = world.running("payment", 0)[0], world.running("cart", 0)[0]
    first.effects[Effect.THROW, 300:] += 0.8
    other.effects[Effect.STALL, 660:] += 0.5
    assert [(each.causes[0].instance, each.ended_at) for each in incidents(world, models)] == [
        (first.name, None),
        (other.name, None),
    ]


def test_another_sort_of_fault_soon_after_is_another_incident(models):
    world = world_of(13)
    pod = world.running("catalog", 0)[0]
    pod.effects[Effect.THROW, 400:460] += 0.8
    world.databases["postgres"][535:700] += 0.3
    assert [each.causes[0].instance for each in incidents(world, models)] == [pod.name, "postgres"]


def test_an_incident_outlasts_a_gap_in_its_data(models):
    world = world_of(16)
    world.running("cart", 0)[0].effects[Effect.STALL, 400:] += 0.5
    world.gaps += [(signal, 540, 780, "") for signal in ("traces", "logs", "metrics")]
    (incident,) = incidents(world, models)
    assert incident.ended_at is None


def test_the_verdict_stands_when_the_spans_that_showed_its_cause_are_lost(models):
    world = world_of(14, request_metrics=True)
    pod = world.running("payment", 0)[0]
    pod.effects[Effect.DELAY_IN, 400:] += 3
    world.gaps.append(("traces", 520, 840, ""))
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind) == (pod.name, "network")


def test_rollouts_scaling_and_traffic_raise_nothing(models):
    world = world_of(30)
    for number, service in enumerate(world.system.replicas):
        events.rollout(world, world.running(service, 0)[0], slice(300 + 60 * number, None))
    world.add_pod("checkout", "1.1.0", 800)
    world.traffic[1000:1300] *= 3
    world.traffic[1400:1700] /= 10
    assert incidents(world, models) == []


@pytest.mark.parametrize("signals", [["traces"], ["logs"], ["metrics"], ["traces", "logs", "metrics"]], ids="+".join)
def test_gaps_raise_nothing(signals, models):
    world = world_of(30)
    for signal in signals:
        world.gaps += [
            (signal, 0, 200, ""),
            (signal, 403, 417, ""),
            (signal, 505, 745, "payment"),
            (signal, 905, 1505, ""),
        ]
    assert incidents(world, models) == []


@pytest.mark.parametrize("hours", [0.6, 7, 200])
def test_a_long_gap_raises_nothing_although_memory_has_drifted(hours, models):
    world = world_of(16)
    for pod in world.pods:
        pod.effects[Effect.MEMORY, 480:] += 1
    cut, gap = (world.start + 480) * SECOND, round(hours * 3600) * SECOND
    summaries = [replace(each, end=each.end + gap * (each.end > cut)) for each in scenarios.summaries(emit(world, 60))]
    assert analyse(summaries, Engine(Settings(), models)).incidents == []


def test_requests_lost_at_random_raise_nothing(models):
    world = world_of(14)
    kept = [each for each in emit(world, 1) if not 300 < each.second < 600 or world.rng.random() < 0.4]
    assert analyse(scenarios.summaries(kept), Engine(Settings(), models)).incidents == []


def test_a_first_sample_taken_at_start_up_does_not_become_the_usual(models):
    world = world_of(10, traces=False, logs="none")
    for pod in world.running("payment", 0):
        pod.effects[Effect.MEMORY, 15:] += 2
    assert incidents(world, models) == []


def test_memory_that_only_grows_or_moves_a_little_raises_nothing(models):
    world = world_of(90, traces=False, logs="none", noise=0, cadence=60)
    world.pods[0].effects[Effect.MEMORY] += np.linspace(0, 1, world.seconds)
    world.pods[1].effects[Effect.MEMORY, 4000:] += 0.1
    assert incidents(world, models) == []


def test_asked_about_a_quiet_time_it_says_that_there_is_no_clear_cause(models):
    world = world_of(10)
    times = [Inquiry((world.start + moment) * SECOND) for moment in (400, 5000)]
    quiet, empty = analyse(
        scenarios.summaries(emit(world, 60)), Engine(Settings(), models), times, detect=False
    ).answers
    assert (quiet.kind, quiet.summary[:14]) == ("unknown", "No clear cause")
    assert (empty.summary[:7], empty.causes) == ("No data", [])


def test_two_faults_that_begin_together_are_two_incidents(models):
    world = world_of(10)
    first, other = world.running("payment", 0)[0], world.running("cart", 0)[0]
    first.effects[Effect.THROW, 400:] += 0.8
    other.effects[Effect.STALL, 400:] += 0.5
    assert sorted(each.causes[0].instance for each in incidents(world, models)) == [other.name, first.name]


def test_a_fault_in_every_replica_is_one_incident_that_names_the_service(models):
    world = world_of(10)
    for pod in world.running("payment", 0):
        pod.effects[Effect.STALL, 400:] += 0.5
    (incident,) = incidents(world, models)
    assert (incident.causes[0].service, incident.kind) == ("payment", "slow")
    assert "payment (4 of 4 instances)" in incident.summary


def test_a_caller_that_suffers_more_loudly_than_the_cause_is_its_victim(models):
    world = world_of(11)
    pod = world.running("payment", 0)[0]
    pod.effects[Effect.STALL, 400:] += 0.3
    for caller in world.running("checkout", 0):
        caller.effects[Effect.COMPLAINTS, 430:] += 10
        caller.effects[Effect.MEMORY, 430:] += 3
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind) == (pod.name, "slow")


@pytest.mark.parametrize(("effect", "kind"), [(Effect.STALL, "slow"), (Effect.THROW, "error")])
def test_without_spans_or_logs_metrics_of_requests_raise_an_incident(effect, kind, models):
    world = world_of(12, traces=False, logs="none", request_metrics=True)
    pod = world.running("payment", 0)[0]
    pod.effects[effect, 420:] += 0.9
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind) == (pod.name, kind)


def test_one_restart_is_no_incident_and_a_loop_of_them_is_one_that_ends(models):
    world = world_of(25, traces=False, logs="none")
    world.running("cart", 0)[0].effects[Effect.RESTARTS, 300] = 1
    (pod := world.running("payment", 0)[0]).effects[Effect.RESTARTS, 700:950:30] = 1
    (incident,) = incidents(world, models)
    assert (incident.causes[0].instance, incident.kind) == (pod.name, "crash")
    assert "restarted" in incident.causes[0].evidence[0].text
    assert second(world, incident.ended_at) < 1200


def test_memory_that_a_fault_leaves_behind_does_not_keep_its_incident_open(models):
    world = world_of(18)
    pod = world.running("cart", 0)[0]
    pod.effects[Effect.STALL, 400:560] += 0.5
    pod.effects[Effect.MEMORY, 420:] += 3
    (incident,) = incidents(world, models)
    assert second(world, incident.ended_at) < 800


def test_a_finding_quotes_what_has_been_seen_since_the_change_began():
    def tick(now):
        seconds = 0.2 if now > 300 else 0.02
        return Export(now, *traces("web", *(span(100 * now + n, now - 1 - seconds, now - 1) for n in range(20))))

    for graph in list(graphs_of(scenarios.summaries(map(tick, range(10, 380, 10))), Settings()))[-7:]:
        (found,) = (each for (each, *_) in graph.findings.values())
        assert (found.observed, found.since) == (pytest.approx(0.2), at(300))
