"""Scale-out through real Collectors."""

import threading
import time
from contextlib import closing

import numpy as np
import pyzstd
from collectors import needs_collector
from spreading import PATIENT, fleet, in_order, pour

from firstfault import api
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from firstfault.store.store import Store
from firstfault.summary.summary import COUNT, Channel
from running import eventually, lines, total
from telemetry import from_json

pytestmark = needs_collector


def causes(incidents):
    return [(each["causes"][0]["instance"], each["kind"]) for each in incidents]


def logged(summaries):
    """The spans that were joined to a log line, which they are only if both went to one worker."""
    return sum(each.values[[key.channel == Channel.LOGGED for key in each.keys], COUNT].sum() for each in summaries)


def test_three_workers_name_the_causes_that_one_process_does_on_train_ticket(data, tmp_path):
    recording = data / "otlp" / "trainticket"
    requests = [
        (signal, from_json(signal, line))
        for signal in ("traces", "logs", "metrics")
        for line in pyzstd.decompress((recording / f"{signal}.jsonl.zst").read_bytes()).splitlines()
    ]
    with fleet(tmp_path) as running:
        scorer, workers = running.scorer(), [running.worker() for _ in range(3)]
        pour(scorer, [running.collector(workers, *PATIENT) for _ in range(2)], *in_order(requests))
        assert total(scorer.web, "firstfault_workers", state="reported") == 3
        assert len(expected := causes(lines("replay", recording))) >= 3
        assert causes(scorer.incidents()) == expected
    with closing(Store(tmp_path / "state", writer=False)) as store:
        assert logged(store.summaries(lambda _: None)) > 0.95 * logged(api.read(recording))


def test_workers_and_the_scorer_come_and_go_and_only_the_fault_is_raised(tmp_path):
    (tmp_path / "settings.yaml").write_text("tick: 1s\nlateness: 3s")
    system = shop()
    system.entries, system.style.noise = [(entry, 10 * rate) for entry, rate in system.entries], 0
    with fleet(tmp_path, "--config", tmp_path / "settings.yaml") as running:
        scorer, workers = running.scorer(), [running.worker() for _ in range(3)]
        collector, stop = [running.collector(workers)], threading.Event()
        world = World(system, 100, np.random.default_rng(0), int(time.time()) + 4)
        (culprit,) = world.running("cart", 0)
        culprit.effects[Effect.THROW, 60:] = 1

        def at(second):
            return stop.wait(max(world.start + second - time.time(), 0))

        def send(exports):
            for each in exports:
                if not at(each.second):
                    collector[-1](each.signal, each.data)

        def coverage():
            return total(scorer.web, "firstfault_coverage_ratio", service_name="cart", signal="traces")

        (sender := threading.Thread(target=send, args=[emit(world, 1)])).start()
        try:
            at(20)
            assert coverage() == 1
            workers.pop().process.kill()
            eventually(lambda: total(scorer.web, "firstfault_workers", state="missing") == 1)
            assert 0.5 < coverage() < 0.7
            workers.append(running.worker())
            collector.append(running.collector(workers))  # As when its resolver sees the change.
            at(42)
            scorer.process.kill()
            scorer = running.scorer()
            at(60)
            assert scorer.incidents() == []
            workers[0].process.kill()
            scorer.process.kill()
            scorer = running.scorer()
            eventually(scorer.incidents)
            assert causes(scorer.incidents()) == [(culprit.name, "error")]
        finally:
            stop.set()
            sender.join()
