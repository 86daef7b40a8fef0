"""Each fault leaves its own mark in the emitted OTLP, and has the right label."""

from collections import Counter

import numpy as np
import pytest
from emitted import AFTER, API, BEFORE, DURING, INSIDE, Emitted, after, median, pairs, small_world, statuses

from firstfault.conventions.spans import CLIENT, CONSUMER, PRODUCER, SERVER
from firstfault.simulation import call_faults, queue_faults, scenarios, service_faults

LATE = slice(160, 178)


def blamed(seen):
    [(service, _, kind)] = seen.labels
    return service, kind


def waits(seen, during):
    return [span.start - seen.by_id[span.cause].end for span in seen.spans("mailer", CONSUMER, during)]


def test_a_stalled_consumer_handles_nothing_and_then_catches_up_in_order():
    seen = after(queue_faults.stalled_consumer, "mailer", queue={"long_poll": 5})
    assert seen.labels == [("mailer", "", "backlog")]
    assert seen.spans("till", PRODUCER, INSIDE)
    assert not seen.spans("mailer", CONSUMER, DURING) + seen.spans("mailer", CLIENT, INSIDE)
    sent = [seen.by_id[span.cause].end for span in seen.spans("mailer", CONSUMER)]
    assert sent == sorted(sent)
    assert max(waits(seen, slice(180, 190))) > 115
    assert max(waits(seen, AFTER)) < 1


def test_only_the_labelled_replicas_of_a_partitioned_consumer_lag():
    instances = set()
    for seed in range(4):
        world = small_world(seed, queue={"broker": "kafka", "lag_gauge": True})
        queue_faults.stalled_consumer(world, world.running("mailer", 0)[0], DURING)
        seen, instance = Emitted(world), world.labels[0].instance
        instances.add(bool(instance))
        for pod in world.running("mailer", 0):
            last = seen.series(pod.name, "kafka.consumer_group.lag", INSIDE)[-1]
            assert (last.as_double > 100) == (instance in ("", pod.name))
            assert pairs(last.attributes)["topic"] == "sales"
    assert instances == {False, True}


def test_a_slow_consumer_falls_ever_further_behind():
    seen = after(queue_faults.slow_consumer, "mailer")
    assert blamed(seen) == ("mailer", "backlog")
    assert min(waits(seen, LATE)) > max(waits(seen, slice(70, 90))) > 3


@pytest.mark.parametrize("broker", ["kafka", "rabbitmq"])
def test_a_poison_message_fails_again_and_again(broker):
    seen = after(queue_faults.poison_message, "mailer", queue={"broker": broker})
    assert blamed(seen) == ("mailer", "error")
    [(_, count)] = Counter(span.cause for span in seen.spans("mailer", CONSUMER) if span.failed).items()
    assert count > 40


def test_an_n_plus_one_repeats_one_call():
    seen = after(call_faults.n_plus_one, "till")
    assert blamed(seen) == ("till", "repeated_calls")
    before, inside = (len(seen.spans("till", CLIENT, d)) / len(seen.spans("till", SERVER, d)) for d in (BEFORE, INSIDE))
    assert inside > 2.5 * before


def test_a_slow_tail_leaves_the_median_alone():
    seen = after(service_faults.slow_tail, "till")
    assert blamed(seen) == ("till", "slow")
    spans = seen.spans("till", SERVER, INSIDE)
    assert 0.015 < np.mean([span.duration > 0.8 for span in spans]) < 0.13
    assert median(spans) < 1.2 * median(seen.spans("till", SERVER, BEFORE))


def test_a_hang_outlasts_its_callers_timeout():
    seen = after(service_faults.hang, "till", call={"timeout": 5})
    assert blamed(seen) == ("till", "slow")
    hung = [span for span in seen.spans("till", SERVER) if span.duration > 5]
    assert min(span.duration for span in hung) >= 30
    callers = [seen.by_id[span.cause] for span in hung]
    assert {(round(span.duration), span.attributes["error.type"]) for span in callers} == {(5, "TimeoutError")}


def test_an_exhausted_pool_waits_in_own_time_and_then_fails():
    seen = after(service_faults.exhausted_pool, "till")
    assert blamed(seen) == ("till", "pool")
    assert statuses(seen.spans("till", SERVER, slice(60, 63))) == {200}
    assert 500 in statuses(seen.spans("till", SERVER, LATE))
    assert median(seen.spans("till", SERVER, LATE)) > 0.5 > 20 * median(seen.spans("till", CLIENT, INSIDE, "till-db"))
    pending = "db.client.connection.pending_requests"
    assert min(seen.values("till", pending, INSIDE)) > max(seen.values("till", pending, BEFORE))


def test_a_blocked_event_loop_reads_late():
    seen = after(service_faults.blocked_event_loop, "web")
    assert blamed(seen) == ("web", "event_loop")
    before, inside = (
        np.median([seen.by_id[span.cause].duration - span.duration for span in seen.spans("shelf", SERVER, during)])
        for during in (BEFORE, INSIDE)
    )
    assert inside > before + 0.015
    assert min(seen.values("web", "nodejs.eventloop.delay.p99", LATE)) > 0.07
    assert min(seen.values("web", "nodejs.eventloop.utilization", LATE)) > 0.9


def test_refusals_fail_only_the_callers_spans():
    seen = after(service_faults.refusals, "till")
    assert blamed(seen) == ("till", "error")
    served = seen.spans("till", SERVER, INSIDE)
    assert statuses(served) - {200} in ({401}, {403}, {429})
    assert not any(span.failed for span in served)
    assert any(seen.by_id[span.cause].failed for span in served)


@pytest.mark.parametrize(
    ("fault", "name", "mark"),
    [
        (call_faults.locked_database, "till-db", lambda span: span.duration > 0.9),
        (call_faults.database_down, "till-db", lambda span: span.attributes.get("error.type") == "ConnectException"),
        (call_faults.failing_api, API, lambda span: span.failed and statuses([span]) < {429, 503}),
    ],
)
def test_a_broken_dependency_is_blamed_by_name(fault, name, mark):
    seen = after(fault, "till")
    assert seen.labels == [(name, name, "dependency")]
    assert np.mean([mark(span) for span in seen.spans("till", CLIENT, INSIDE, name)]) > 0.2
    assert not any(map(mark, seen.spans("till", CLIENT, AFTER, name)))


def test_a_misspelt_host_is_new_and_fails_every_call():
    seen = after(call_faults.misspelt_host, "till")
    assert blamed(seen) == ("till", "error")
    [host] = {span.attributes["server.address"] for span in seen.spans("till", CLIENT)} - {"till-db", API}
    assert all(span.failed and span.start >= 60 for span in seen.spans("till", CLIENT, peer=host))


@pytest.mark.parametrize(
    ("fault", "kind"), [(service_faults.dead_entry, "crash"), (service_faults.unreachable_entry, "stopped")]
)
def test_all_work_stops_while_probes_and_metrics_go_on(fault, kind):
    seen = after(fault, "web")
    assert seen.labels == [("web", "", kind)]
    for service, lives in (("web", kind == "stopped"), ("till", True)):
        assert not seen.spans(service, SERVER, INSIDE)
        assert bool(seen.spans(service, SERVER, INSIDE, probes=True)) == lives
        assert bool(seen.values(service, "k8s.pod.cpu.usage", INSIDE)) == lives


def test_a_volume_fills_before_writes_fail():
    seen = after(service_faults.full_volume, "till")
    assert blamed(seen) == ("till", "disk")
    assert (np.diff(seen.values("till", "k8s.volume.available", slice(60, 120))) < 0).all()
    assert set(seen.values("till", "k8s.volume.available", LATE)) == {0}
    assert set(seen.values("till", "k8s.volume.capacity")) == {2**30}
    assert statuses(seen.spans("till", SERVER, slice(0, 119))) == {200}
    assert seen.said("No space left on device") > 10


@pytest.mark.parametrize("fault", scenarios.FRAMEWORK_FAULTS)
def test_a_fault_that_nothing_would_show_is_not_applied(fault):
    world = small_world()
    world.gaps += [(signal, 0, world.seconds, "") for signal in ("traces", "metrics")]
    for pod in world.pods:
        fault(world, pod, DURING)
    assert not world.labels + world.imposed
