"""Harmless events show in the emitted OTLP, fail no user's request and have no label."""

from collections import defaultdict

import pytest
from emitted import AFTER, BEFORE, INSIDE, Emitted, after, small_world, statuses

from firstfault.conventions.spans import CLIENT, INTERNAL, SERVER
from firstfault.simulation import harmless


def harmlessly(event, service):
    seen = after(event, service)
    assert not seen.labels
    assert not any(span.failed for span in seen.spans("web", SERVER))
    return seen


def pods(spans):
    return {span.resource["k8s.pod.name"] for span in spans}


def test_a_scanner_asks_for_paths_that_have_no_route():
    spans = harmlessly(harmless.scanner, "web").spans("web", SERVER, INSIDE)
    unrouted = [span for span in spans if "http.route" not in span.attributes]
    assert len(unrouted) > 80
    assert statuses(unrouted) in ({404}, {401})
    assert len(spans) - len(unrouted) == pytest.approx(440, 0.2)


def test_a_cold_start_replaces_every_pod_and_queries_more_for_under_a_minute():
    seen = harmlessly(harmless.cold_start, "till")
    assert not pods(seen.spans("till", SERVER, BEFORE)) & pods(seen.spans("till", SERVER, INSIDE))
    cold, warm = (
        len(seen.spans("till", CLIENT, during, "till-db")) / len(seen.spans("till", SERVER, during))
        for during in (slice(60, 70), slice(120, 180))
    )
    assert cold > 1.4
    assert warm == pytest.approx(1, 0.02)


def test_a_starting_pod_fails_its_probes_and_gets_no_requests():
    seen = harmlessly(harmless.slow_start, "till")
    failed = [span for span in seen.spans("till", SERVER, probes=True) if span.failed]
    [pod] = pods(failed)
    assert statuses(failed) == {503}
    assert seen.spans(pod, SERVER)[0].start > failed[-1].start
    assert statuses(seen.spans(pod, SERVER, AFTER, probes=True)) == {200}


def test_the_loser_of_two_hedged_calls_is_cancelled():
    seen, calls = harmlessly(harmless.hedged_calls, "web"), defaultdict(list)
    for span in seen.spans("web", CLIENT, peer="shelf"):
        calls[span.cause].append(span)
    hedged = [both for both in calls.values() if len(both) == 2]
    assert len(hedged) > 50
    for first, second in hedged:
        assert [span.attributes["rpc.grpc.status_code"] for span in (first, second)].count(1) == 1
        assert first.end == pytest.approx(second.end)
    assert not any(span.failed for span in seen.spans("shelf", SERVER))


def test_each_run_of_a_cron_job_is_a_new_pod_that_ramps_up():
    world = small_world()
    world = type(world)(world.system, 1500, world.rng)
    world.traffic[:] = 0
    harmless.cron_job(world, world.pods[0], slice(10, 1000))
    seen, name = Emitted(world), world.pods[-1].service
    runs = seen.spans(name, INTERNAL)
    assert len(pods(runs)) == len(runs) >= 2
    assert not seen.labels + seen.spans(name, SERVER, probes=True)
    for run in runs:
        assert (run.resource["k8s.cronjob.name"], run.raw.parent_span_id) == (name, b"")
        for metric in ("k8s.pod.cpu.usage", "k8s.pod.memory.working_set"):
            values = seen.values(run.resource["k8s.pod.name"], metric)
            assert values[-1] > 1.3 * values[0]
