"""Workers and their scorer in one process, on an injected clock."""

import zlib
from collections import defaultdict

import numpy as np
import pytest

from firstfault.errors import InputError
from firstfault.otlp.request import decode
from firstfault.serve.server import otlp_application
from firstfault.serve.worker import Worker
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from firstfault.summary.summary import Channel
from running import post, run
from stories import Sidecar
from telemetry import MESSAGES, at, line, logs, span, traces

_PARTS = {
    "traces": ("resource_spans", "scope_spans", "spans"),
    "logs": ("resource_logs", "scope_logs", "log_records"),
    "metrics": ("resource_metrics", "scope_metrics", "metrics"),
}


def spread(signal, data, count):
    """As the load-balancing exporter does: by trace id, or else by resource."""
    (resources, scopes, records), shares = _PARTS[signal], defaultdict(MESSAGES[signal])
    for group in getattr(MESSAGES[signal].FromString(data), resources):
        places, resource = {}, group.resource.SerializeToString()
        for record in (record for scope in getattr(group, scopes) for record in getattr(scope, records)):
            share = zlib.crc32(getattr(record, "trace_id", b"") or resource) % count
            if share not in places:
                places[share] = getattr(getattr(shares[share], resources).add(resource=group.resource), scopes).add()
            getattr(places[share], records).append(record)
    return {share: message.SerializeToString() for share, message in shares.items()}


class Cluster:
    def __init__(self, workers=3, **settings):
        self.now, self.settings, self.summaries = 0, settings, []
        self.restart()
        self.workers = [self.worker() for _ in range(workers)]

    def restart(self):
        self.scorer = Sidecar(self.now, role="scorer", **self.settings)
        score = self.scorer.live.coordinator._take
        self.scorer.live.coordinator._take = lambda summary: (self.summaries.append(summary), score(summary))

    def worker(self, **settings):
        return Worker(Settings(role="worker", scorer_url="http://127.0.0.1:1", **settings), lambda: at(self.now))

    def play(self, exports, until):
        """A worker that is None is dead, and still gets its share."""
        while self.now < until:
            self.now = self.scorer.now = self.now + 1
            for each in (each for each in exports if each.second == self.now):
                for share, data in spread(each.signal, each.data, len(self.workers)).items():
                    if self.workers[share]:
                        self.workers[share].feed.intake.queue.put(decode(each.signal, data))
            for worker in filter(None, self.workers):
                worker.work(0)
                if self.scorer.live:
                    worker.report(self.scorer.live.coordinator.hear)
            if self.scorer.live:
                self.scorer.at(self.now)
        return self.scorer.live and self.scorer.live.status


@pytest.fixture(scope="module")
def story():
    """A pod that returns early from 400 s on."""
    world = World(shop(), 520, np.random.default_rng(7))
    (pod := world.running("checkout", 0)[0]).effects[Effect.RETURN, 400:] = 1
    return pod.name, emit(world)


def causes(status):
    return [(each.causes[0].instance, each.kind) for each in status.incidents]


def test_three_workers_give_one_process_its_counts_and_its_cause(story):
    (culprit, exports), cluster, single, alone = story, Cluster(), Sidecar(), []
    take = single.live.feed._take
    single.live.feed._take = lambda summary: (alone.append(summary), take(summary))
    status = cluster.play(exports, 520)
    assert causes(status) == causes(single.play(exports)) == [(culprit, "early_return")]
    assert status.received == single.live.status.received
    # Which spans ran while logs were arriving is judged only to a tenth of a second.
    pooled, whole = (
        {key: row for key, row in zip(each.keys, each.values, strict=True) if key.channel != Channel.LOGGABLE}
        for each in (cluster.summaries[30], alone[30])
    )
    assert pooled.keys() == whole.keys()
    np.testing.assert_allclose(list(pooled.values()), list(whole.values()))


def test_a_death_a_newcomer_a_stop_and_restarts_raise_only_the_fault(story, tmp_path):
    (culprit, exports), cluster = story, Cluster(state_dir=tmp_path)
    assert cluster.play(exports, 155).workers == {"reported": 3, "missing": 0}
    cluster.workers[2] = None
    assert cluster.play(exports, 170).workers == {"reported": 2, "missing": 1}
    cluster.workers.pop()
    assert cluster.play(exports, 220).workers == {"reported": 2, "missing": 0}
    cluster.workers += [cluster.worker(), cluster.worker()]
    cluster.play(exports, 263)
    (leaving := cluster.workers.pop(0)).leave()
    assert leaving.report(cluster.scorer.live.coordinator.hear)
    assert cluster.play(exports, 280).workers == {"reported": 3, "missing": 0}
    for down, up in ((300, 345), (405, 440)):
        assert cluster.play(exports, down).incidents == []
        cluster.scorer.live.close()
        cluster.scorer.live = None
        cluster.play(exports, up)
        cluster.restart()
    assert causes(cluster.play(exports, 520)) == [(culprit, "early_return")]
    assert [each.end for each in cluster.summaries] == [at(second) for second in range(10, 511, 10)]


def test_a_tick_waits_for_a_slow_worker_until_its_deadline_and_a_resend_adds_nothing(story):
    cluster, patient = Cluster(1), Cluster(1)
    patient.workers.append(slow := patient.worker(lateness=100))
    slow.feed.intake.queue.put = lambda _: None
    quiet = [each for each in story[1] if each.signal == "metrics"]
    for each in (cluster, patient):
        each.workers.insert(0, each.workers[0])  # It gets every share but the slow one's, and reports twice a second.
    assert patient.play(quiet, 40).frame is None
    assert patient.play(quiet, 80).workers == {"reported": 1, "missing": 1}
    cluster.play(quiet, 80)
    for summary in (cluster.summaries[1], patient.summaries[1]):
        assert set(summary.values[[key.channel == Channel.LEVEL for key in summary.keys], 0]) == {1}


def test_workers_that_name_a_template_apart_share_one():
    cluster = Cluster(2)
    for worker, name in zip(cluster.workers, ("Ada", "Grace"), strict=True):
        request = logs("cart", line(f"ERROR could not price the basket of {name} today", 1))
        worker.feed.intake.queue.put(decode(*request))
    cluster.play([], 30)
    (summary,) = cluster.summaries
    errors = {key.detail: row[0] for key, row in zip(summary.keys, summary.values, strict=True) if key.detail}
    assert errors == {"ERROR could not price the basket of Ada today": 2}


def test_a_span_is_known_to_have_written_nothing_by_the_lines_that_another_worker_saw():
    cluster = Cluster(2)
    shares = [
        [logs("cart", line("began", 42), line("done", 45))],
        [logs("cart", line("began", 1), line("began", 11)), traces("cart", span(1, 43, 44), span(2, 47, 48))],
    ]
    for worker, requests in zip(cluster.workers, shares, strict=True):
        for request in requests:
            worker.feed.intake.queue.put(decode(*request))
    cluster.now = 48
    cluster.play([], 90)
    last = cluster.summaries[-1]
    assert last.values[[key.channel == Channel.LOGGABLE for key in last.keys], 0].tolist() == [1]
    assert not {key.channel for key in last.keys} & {Channel.WRITING, Channel.SILENT}


def test_a_mistaken_set_up_is_named():
    cluster = Cluster(0)
    with pytest.raises(InputError, match="tick is 5 s here, and 10 s on the scorer"):
        cluster.worker(tick=5).report(cluster.scorer.live.coordinator.hear)
    with cluster.scorer.listening(application=otlp_application) as address:
        status, body = post(address, "/v1/logs", b"{}", Content_Type="application/json")[:2]
    assert (status, "send telemetry to the workers" in str(body)) == (400, True)
    assert "a worker needs scorer_url" in run("serve", "--role", "worker", status=2).stderr
