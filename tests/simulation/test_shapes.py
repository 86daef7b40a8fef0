"""What frameworks, clients, queues and runtimes add to the simulator's telemetry."""

import numpy as np
import pytest
from emitted import AFTER, API, BEFORE, DURING, INSIDE, STATUS, Emitted, after, pairs, small_world, statuses

from firstfault.conventions.spans import CLIENT, CONSUMER, INTERNAL, PRODUCER, SERVER
from firstfault.simulation import call_faults, events, harmless
from firstfault.simulation.world import Effect


def test_a_handler_span_that_never_fails_lies_between_server_and_client():
    seen = after(events.crash, "till")
    failed = [span for span in seen.spans("web", CLIENT) if span.failed and span.attributes.get(STATUS) != 404]
    handlers = [seen.by_id[span.cause] for span in failed]
    assert {span.raw.name for span in handlers} == {"request handler - /buy"}
    assert all(seen.by_id[span.cause].failed and seen.by_id[span.cause].raw.kind == SERVER for span in handlers)
    assert {"middleware - cors", "middleware - jsonParser"} < {span.raw.name for span in seen.spans("web", INTERNAL)}
    assert not any(span.failed for span in seen.spans("web", INTERNAL))


def test_a_404_is_an_error_only_to_the_client():
    seen = Emitted(small_world())
    assert {(s.attributes[STATUS], s.failed) for s in seen.spans("shelf", SERVER)} == {(200, False), (404, False)}
    calls = seen.spans("web", CLIENT, peer="shelf")
    assert {(s.attributes[STATUS], s.failed) for s in calls} == {(200, False), (404, True)}
    assert statuses(seen.spans("till", CLIENT, peer=API)) == {200}


def test_each_pod_is_probed_every_ten_seconds():
    world = small_world()
    seen = Emitted(world)
    for pod in world.pods:
        probes = seen.spans(pod.name, SERVER, probes=True)
        assert np.diff([span.start for span in probes]) == pytest.approx([10] * 25)
        assert not any(span.raw.parent_span_id for span in probes)


@pytest.mark.parametrize("lost", [False, True])
def test_a_failed_connection_says_why_and_may_not_say_where(lost):
    for span in after(events.crash, "till", lost_addresses=lost).spans("web", CLIENT, INSIDE):
        assert ("server.address" not in span.attributes, STATUS in span.attributes) == (lost, False)
        assert span.attributes["error.type"] == pairs(span.raw.events[0].attributes)["exception.type"]


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("broker", ["kafka", "rabbitmq"])
def test_each_message_is_handled_once_after_it_is_sent(linked, broker):
    seen = Emitted(small_world(queue={"linked": linked, "broker": broker}))
    handled = seen.spans("mailer", CONSUMER)
    causes = [span.cause for span in handled]
    assert len(set(causes)) == len(causes) > 500
    assert {span.raw.span_id for span in seen.spans("till", PRODUCER, DURING)} < set(causes)
    for span in handled:
        sent = seen.by_id[span.cause]
        assert 0 < span.start - sent.end < 0.2
        assert (span.raw.links[0].trace_id if linked else span.raw.trace_id) == sent.raw.trace_id
        assert (span.raw.trace_id != sent.raw.trace_id) == linked
        assert (sent.attributes["messaging.system"], span.attributes["messaging.destination.name"]) == (broker, "sales")
    assert seen.spans("mailer", CLIENT, peer="mailer-db")


def test_a_slow_database_makes_its_consumer_fall_behind():
    world = small_world()
    world.databases["mailer-db"][DURING] += 2
    seen = Emitted(world)
    last = seen.spans("mailer", CONSUMER, INSIDE)[-1]
    assert last.start - seen.by_id[last.cause].end > 50


def test_long_polls_last_while_a_paused_producer_leaves_the_queue_empty():
    seen = after(harmless.paused_producer, "till", queue={"long_poll": 20})
    assert not seen.labels + seen.spans("till", PRODUCER, INSIDE) + seen.spans("mailer", CONSUMER, INSIDE)
    polls = seen.spans("mailer", CLIENT, slice(65, 155))
    assert {(span.attributes["messaging.operation.type"], round(span.duration)) for span in polls} == {("receive", 20)}
    assert max(span.duration for span in seen.spans("mailer", CLIENT, BEFORE)) < 10


def test_a_caller_retries():
    seen = after(events.crash, "till", call={"retries": 2})
    assert len(seen.spans("web", CLIENT, INSIDE)) / len(seen.spans("web", SERVER, INSIDE)) == pytest.approx(3, 0.05)


def test_a_breaker_fails_fast_makes_trial_calls_and_closes_again():
    seen = after(call_faults.database_down, "till", call={"breaker": 20})
    inside = slice(75, 175)
    assert 4 <= len(seen.spans("web", CLIENT, inside)) == len(seen.spans("till", SERVER, inside)) <= 5
    assert statuses(seen.spans("web", SERVER, inside)) == {500}
    assert seen.said("circuit breaker for till is open") > 300
    assert statuses(seen.spans("web", SERVER, AFTER)) == {200}


def test_a_cpu_fault_throttles():
    seen = after(events.cpu, "till")
    name = "container_cpu_cfs_throttled_seconds_total"
    assert np.diff(seen.values("till", name, INSIDE)).min() > 3 * np.diff(seen.values("till", name, BEFORE)).max()


def test_memory_fills_the_heap_and_lengthens_collections():
    world = small_world()
    world.running("till", 0)[0].effects[Effect.MEMORY, DURING] += 4
    seen = Emitted(world)
    heap = "jvm.memory.used_after_last_gc"
    assert min(seen.values("till", heap, INSIDE)) > 2 * max(seen.values("till", heap, BEFORE))
    before, inside = (seen.series("till", "jvm.gc.duration", during)[-1] for during in (BEFORE, INSIDE))
    assert inside.sum > 10 > 1 > before.sum
    assert sum(inside.bucket_counts) == inside.count
    assert len(inside.bucket_counts) == len(inside.explicit_bounds) + 1
