"""Seeded faults of 1 to 90 minutes, against a ledger of their raw telemetry. FIRSTFAULT_SEEDS asks for more of them."""

import os
from contextlib import ExitStack, closing

import msgspec
import numpy as np
import pytest
from ledger import TICK, Ledger, moment

from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Say, Style, System
from firstfault.simulation.world import EPOCH, Effect, World
from firstfault_exporters.delivery import Delivery
from firstfault_exporters.destinations import destinations
from running import get
from standins import Receiver
from stories import Sidecar

MINUTES = [1, 90, 4, 25, 12]
"""The lengths of the first seeds' faults. Later ones are drawn."""
FIRST_FAULT, APART, AFTERWARDS = 400, 150, 420


def draw(seed):
    """A world, and each fault's pod, start and end. The long one has phases and gaps, and another is just beside it."""
    rng = np.random.default_rng(seed)
    length = 60 * (MINUTES[seed] if seed < len(MINUTES) else round(np.exp(rng.uniform(0, np.log(90)))))
    payment = Operation("payment", "/charge", 0.03, steps=[Say("charging card")])
    search = Operation("search", "/find", 0.02, steps=[Say("looked up")])
    entries = [(Operation("web", "/buy", 0.01, steps=[Call(payment)]), 4)]
    entries += [(Operation("portal", "/look", 0.01, steps=[Call(search)]), 2)]
    system = System({"web": 2, "payment": 2, "portal": 1, "search": 1}, entries, 1, Style(noise=0, skew=0))
    world = World(system, FIRST_FAULT + length + 60 + APART + 10 + AFTERWARDS, rng)
    start, neighbour_first = FIRST_FAULT + int(rng.integers(10)), rng.random() < 0.5
    begins = start + (60 + APART) * neighbour_first
    pod, now = world.running("payment", 0)[0], begins
    for number, cut in enumerate([*sorted(rng.integers(begins, begins + length, length // 240)), begins + length]):
        if cut - now >= 60 or cut == begins + length:
            effect = Effect.THROW if rng.random() < 0.6 else Effect.STALL
            gap = int(rng.integers(40, 80)) * (number > 0 and cut - now > 160 and rng.random() < 0.5)
            if gap:  # It pauses, and comes back as it was.
                pod.effects[effect, now : now + 40] += (size := rng.uniform(0.5, 0.9))
                pod.effects[effect, now + 40 + gap : cut] += size
            else:
                pod.effects[effect, now:cut] += rng.uniform(0.5, 0.9)
            now = cut
    other, at = world.running("search", 0)[0], start if neighbour_first else begins + length + APART
    other.effects[Effect.THROW, at : at + 60] += 0.7
    other.complaint = "the index is closed"
    restarts = sorted(TICK * rng.integers(begins // TICK, (begins + length) // TICK + 1, 2))
    return world, sorted([(begins, begins + length, pod.name), (at, at + 60, other.name)]), restarts


class Witness:
    def __init__(self):
        self.told = []

    def export(self, status, changed):
        now = status.frame.graph.end / 1e9 - EPOCH
        self.told += [(msgspec.json.decode(msgspec.json.encode(each)), now) for each in changed]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FIRSTFAULT_SEEDS", len(MINUTES)))))
def test_every_figure_of_an_incident_is_that_of_its_raw_telemetry(seed, tmp_path):
    world, faults, restarts = draw(seed)
    exports, witness, done = emit(world, TICK), Witness(), 0
    with Receiver() as webhook:
        for stop in (*restarts, world.seconds):
            sidecar = Sidecar(done, state_dir=tmp_path, webhook_url=webhook.url, accept_after="2h")
            with closing(live := sidecar.live), ExitStack() as stack:
                stack.enter_context(closing(Delivery.attached(*destinations(live.settings), live)))
                live.exporters.append(witness)
                incidents, done = sidecar.play(exports, done, stop).incidents, stop
                if stop < world.seconds:
                    live.drain()
                    continue
                with sidecar.listening() as address:
                    pages = [get(address, f"/?incident={each.id}") for each in incidents]

    ledger, last = Ledger(exports), {verdict["id"]: verdict for verdict, _ in witness.told}
    assert [each["causes"][0]["instance"] for each in last.values()] == [pod for _, _, pod in faults]
    for verdict, page, (start, end, _) in zip(last.values(), pages, faults, strict=True):
        assert start - 2 * TICK <= moment(verdict["started_at"]) <= start + TICK
        assert end - TICK <= moment(verdict["ended_at"]) <= end + 60
        assert (verdict["outcome"], verdict["severity"], len(verdict["path"])) == ("recovered", "critical", 2)
        ledger.check_page(page, verdict)
    sent = [body["incident"] for body in webhook.bodies]
    assert [body["event"] for body in webhook.bodies if body["event"] != "changed"].count("opened") == 2
    assert [each for each in sent if each not in [verdict for verdict, _ in witness.told]] == []
    for number, (verdict, now) in enumerate(witness.told):
        if number % 7 == 0 or verdict in sent:
            ledger.check_verdict(verdict, now)
    assert min(ledger.checked[sort] for sort in ("share", "log", "whole", "listed", "chart")) > 0
