"""Kubernetes events, in the forms that the two receivers give them."""

from datetime import UTC, datetime

import pytest
from sending import measured, pod

from firstfault.base.packing import pack, unpack
from firstfault.conventions.events import troubles
from firstfault.graph.builder import GraphBuilder
from firstfault.graph.evidence import Evidence
from firstfault.settings import Settings
from running import lines
from telemetry import T0, Seen, line, logs, pairs, write

LOOP = "BackOff", "Back-off restarting failed container app"
WORKER = "pod:/shop/worker-0"


def attributed(time, reason, message, kind="Pod", name="worker-0"):
    attributes = pairs({"k8s.event.reason": reason, "k8s.namespace.name": "shop"})
    return logs({"k8s.object.kind": kind, "k8s.object.name": name}, line(message, time, attributes=attributes))


def listed(time, reason, message, keys=("involvedObject", "message"), age=0):
    last = datetime.fromtimestamp(T0 + time - age, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    about = {"kind": "Pod", "name": "worker-0", "namespace": "shop"}
    return {"kind": "Event", keys[0]: about, keys[1]: message, "reason": reason, "lastTimestamp": last}


def pulled(time, *event, **more):
    return logs(pod("collector-0"), line(listed(time, *event, **more), time))


def watched(time, *event, change="ADDED"):
    return logs({}, line({"type": change, "object": listed(time, *event, ("regarding", "note"))}, time))


def told(*requests):
    return {
        (key.instance, key.detail) for key in Seen(measured("web", 1), *requests).total.keys if "event" in key.subject
    }


@pytest.mark.parametrize("form", [attributed, pulled, watched])
def test_a_crash_loop_that_only_events_tell_of_is_named(form, tmp_path):
    steady = [measured(pod("web-0"), time) for time in range(5, 500, 10)]
    (verdict,) = lines("replay", write(tmp_path, [*steady, *(form(time, *LOOP) for time in range(301, 500, 20))]))
    cause = verdict["causes"][0]
    assert (cause["instance"], verdict["kind"]) == ("worker-0", "crash")
    assert cause["evidence"][0]["text"].startswith("Kubernetes reports a back-off from restarting")


@pytest.mark.parametrize(("event", "instance", "words"), [
    (("BackOff", 'Back-off pulling image "a:1"'), WORKER, "pull its image"),
    (("Unhealthy", "Liveness probe failed: timeout"), WORKER, "liveness"),
    (("FailedScheduling", "0/3 nodes are available"), WORKER, "no node"),
    (("Evicted", "The node was low on resource: memory."), WORKER, "eviction for lack of memory"),
    (("OOMKilling", "Killed process 7", "Node", "a"), "node:a", "killed for lack of memory"),
])  # fmt: skip
def test_each_trouble_counts_against_its_object(event, instance, words):
    ((about, says),) = told(attributed(1, *event))
    assert (about, words in says) == (instance, True)


def test_other_events_and_old_ones_leave_no_trace():
    harmless = [attributed(1, "Started", "Started container"), attributed(1, *LOOP, "Deployment")]
    seen = Seen(measured("web", 1), *harmless, pulled(1, *LOOP, age=900), watched(1, *LOOP, change="DELETED"))
    assert [each.name for each in seen.total.instances.values()] == ["web"]


def test_a_line_that_only_has_an_events_word_stays_a_line():
    seen = Seen(logs("web", line({"message": "wrote to them regarding their order", "regarding": "order"})))
    assert seen.counts.accepted["logs"] == 1


def strengths(times, event, restart_at=None):
    builder, found = GraphBuilder(Settings(accept_after="20m")), {}
    for summary in Seen(
        *(measured("web", t) for t in range(5, 1500, 30)), *(attributed(t, *event) for t in times)
    ).ticks:
        second = summary.end // 10**9 - T0
        if second == restart_at:
            state, builder = unpack(pack(builder.state())), GraphBuilder(Settings(accept_after="20m"))
            builder.restore(state)
        graph = builder.build(summary)
        found[second] = graph.evidence[:, Evidence.CRASH_EVENTS].max()
        assert builder.presence.missing == []
    return found


def test_probes_that_fail_while_a_pod_starts_only_support():
    found = strengths(range(5, 65, 5), ("Unhealthy", "Readiness probe failed"))
    assert (max(found.values()), found[490]) == (3, 0)


def test_a_loop_outlasts_a_restart_and_is_accepted_in_the_end():
    found = strengths(range(5, 1500, 30), LOOP, restart_at=100)
    assert [found[second] for second in (40, 100, 1180, 1240)] == [3, 15, 15, 0]


def test_the_table_names_only_evidence_that_exists():
    assert {each.evidence.upper() for each in troubles().values()} == {"CRASH_EVENTS", "MEMORY_EVENTS"}
