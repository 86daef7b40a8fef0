"""Within the lateness allowance, how the same records are sent changes neither their summaries nor the cause named."""

import gzip
import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from firstfault import api
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from firstfault.summary.summary import Channel
from stories import Sidecar
from telemetry import MESSAGES, as_json, assert_same, write

PERIOD, DELAY, SECONDS = 2, 3, 180
"""A record leaves at most PERIOD after its time, and is DELAY longer on its way. Both fit in the lateness of 6 s."""
_OF_LOGS = {Channel.LOGGABLE, Channel.LOGGED, Channel.WROTE, *range(Channel.LINES, Channel.LEVEL)}
_LISTS = {
    "traces": ("resource_spans", "scope_spans", "spans"),
    "logs": ("resource_logs", "scope_logs", "log_records"),
    "metrics": ("resource_metrics", "scope_metrics", "metrics"),
}


def story(seed):
    system, rng = shop(), np.random.default_rng(seed)
    style = {
        "metrics": ["kubelet", "cadvisor", "process"][seed % 3],
        "kinds": seed % 4 < 3,
        "sampling": 1 / (1 + seed % 2),
    }
    system.style = replace(system.style, logs=["plain", "json", "container"][seed % 3], **style)
    world = World(system, SECONDS, rng)
    culprit = world.running(["payment", "cart", "checkout"][seed % 3], 0)[0]
    culprit.effects[Effect.STALL, 110:] += 0.8
    return culprit.name, emit(world, PERIOD)


def _split(export, rng):
    """Its records dealt at random into two requests, with their resources' attributes in any order."""
    groups, scopes, records = _LISTS[export.signal]
    parts = [MESSAGES[export.signal]() for _ in range(2)]
    for group in getattr(MESSAGES[export.signal].FromString(export.data), groups):
        items = list(getattr(getattr(group, scopes)[0], records))
        cut = rng.randint(0, len(items))
        rng.shuffle(items)
        for part, share in zip(parts, (items[:cut], items[cut:]), strict=True):
            attributes = rng.sample(list(group.resource.attributes), len(group.resource.attributes))
            getattr(part, groups).add(resource={"attributes": attributes}, **{scopes: [{records: share}]})
    return [part.SerializeToString() for part in parts]


def scrambled(exports, rng):
    """By second of arrival: (signal, protobuf) requests, split, delayed, resent, merged and shuffled."""
    arrivals = defaultdict(list)
    for export in exports:
        for data in _split(export, rng):
            for _ in range(1 + (rng.random() < 0.2)):
                due = arrivals[export.second + rng.randint(0, DELAY)]
                if due and due[-1][0] == export.signal and rng.random() < 0.5:
                    due[-1] = (export.signal, due[-1][1] + data)
                else:
                    due.insert(rng.randint(0, len(due)), (export.signal, data))
    return dict(sorted(arrivals.items()))


def encoded(signal, data, rng):
    json, encoding = rng.random() < 0.2, rng.choice(["", "gzip"])
    data = as_json(signal, data, rng.choice([str.lower, str.upper])) if json else data
    return signal, gzip.compress(data, 1) if encoding else data, encoding, json


def of_spans_and_metrics(ticks):
    return [tick.take(~np.isin(tick.keys.channel, list(_OF_LOGS))) for tick in ticks]


@pytest.mark.parametrize("seed", range(4))
def test_order_batching_encoding_and_resends_change_nothing_live_or_from_files(seed, tmp_path):
    (culprit, exports), rng = story(seed), random.Random(seed)
    expected = api.read(write(tmp_path, [each[1:] for each in exports]))
    assert len(expected) == SECONDS // 10

    arrivals, sidecar = scrambled(exports, rng), Sidecar(state_dir=tmp_path / ".state")
    for sidecar.now, requests in [*arrivals.items(), (SECONDS + 30, [])]:
        for request in requests:
            assert not sidecar.live.feed.intake.accept(*encoded(*request, rng)).HasField("partial_success")
        sidecar.live.work(sidecar.live.feed.intake.queue.take(0))
    recorded = api.read(write(tmp_path, [request for requests in arrivals.values() for request in requests]))

    for ticks in (list(sidecar.live.store.summaries(lambda _: None)), recorded):
        assert_same(of_spans_and_metrics(ticks), of_spans_and_metrics(expected))
    for incidents in (api.replay(expected), sidecar.live.status.incidents, api.replay(recorded)):
        assert [each.causes[0].instance for each in incidents] == [culprit]
