"""How many messages each story makes: in a real Alertmanager, and at stand-ins for Slack, Grafana and a webhook."""

import json
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, System
from firstfault.simulation.world import Effect
from firstfault_exporters.delivery import Delivery
from firstfault_exporters.destinations import destinations
from firstfault_exporters.slack import Slack
from firstfault_exporters.webhook import Webhook
from running import eventually, free_addresses, get, program, started
from standins import Grafana, Receiver
from stories import Sidecar, quiet_world, trio

ONE = ["Incident", "Incident over"]


@pytest.fixture
def told(tmp_path, monkeypatch):
    """Plays requests, and gives Slack's headings. The other destinations must have heard of as many incidents."""
    for destination in (Slack, Webhook):  # Time runs fast here, and no revision may hide in a pause.
        monkeypatch.setattr(destination, "revise", 0)
    (address,), config = free_addresses(1), tmp_path / "alertmanager.yaml"
    config.write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
    command = [
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={config}",
        f"--storage.path={tmp_path}",
    ]

    def play(exports, late=0, until=0, **settings):
        urls = {"slack_url": slack.url, "webhook_url": webhook.url, "grafana_url": grafana.url}
        sidecar = Sidecar(alertmanager_url=f"http://{address}", grafana_token="glsa_example", **urls, **settings)
        senders = [
            stack.enter_context(closing(Delivery.attached(each, sidecar.live)))
            for each in destinations(sidecar.live.settings)
        ]
        alerts = set()
        steps = [(late + each.second / 100 if late else each.second, (each.signal, each.data)) for each in exports]
        for step in (*steps, *((second,) for second in range(int(steps[-1][0]) + 10, until, 10))):
            before = sidecar.live.status.incidents
            if sidecar.at(*step).incidents != before and not late:
                for _ in range(30_000):
                    if all(s._due(each) > time.monotonic() for s in senders for each in [*s._pending.values()]):
                        break
                    time.sleep(0.002)
                alerts |= {each["labels"]["incident"] for each in json.loads(get(address, "/api/v2/alerts"))}
        eventually(lambda: not any(each._pending for each in senders) or sidecar.live.status.open)
        events = Counter(body["event"] for body in webhook.bodies)
        assert events["opened"] == len(alerts) == len(grafana.annotations)
        assert events["changed"] <= 3 * len(alerts)
        play.incidents, headings = sidecar.live.status.incidents, [body["text"].split("*")[1] for body in slack.bodies]
        assert headings.count("Incident revised") <= len(alerts)
        return [each for each in headings if each != "Incident revised"]

    with ExitStack() as stack:
        stack.enter_context(
            started([*command, f"--web.listen-address={address}", "--cluster.listen-address="], address)
        )
        slack, webhook, grafana = map(stack.enter_context, (Receiver(), Receiver(), Grafana()))
        yield play


def failing(world, *times, service="payment", effect=Effect.THROW):
    for start, end in times:
        for pod in world.running(service, 0):
            pod.effects[effect, start:end] += 0.8
    return world


def test_a_long_fault(told):
    assert told(emit(failing(trio(seconds=1500), (300, 1200)), 10)) == ONE


def test_a_fault_that_comes_for_30_seconds_in_every_three_minutes(told):
    assert told(emit(failing(trio(seconds=1900), *((at, at + 30) for at in range(300, 1300, 180))), 10)) == ONE
    assert told.incidents[0].recurrences == 5


def test_a_hundred_services_that_fail_in_the_same_second(told):
    names = [f"team-{a}{b}" for a in "abcdefghij" for b in "abcdefghij"]
    world = quiet_world(System(dict.fromkeys(names, 1), [(Operation(each, "/", 0.01), 1) for each in names], 10), 700)
    for name in names:
        failing(world, (300, 400), service=name)
    assert told(emit(world, 10)) == ONE
    assert told.incidents[0].summary.startswith("100 services failing")


def test_ten_replicas_that_are_all_slow(told):
    entry = Operation("web", "/buy", 0.01, steps=[Call(Operation("payment", "/charge", 0.03))])
    world = quiet_world(System({"web": 1, "payment": 10}, [(entry, 20)], nodes=5), 900)
    assert told(emit(failing(world, (300, 600), effect=Effect.STALL), 10)) == ONE


def test_another_fault_of_the_same_service_150_seconds_later(told):
    world = failing(failing(trio(seconds=1000), (300, 400)), (550, 650), effect=Effect.STALL)
    assert Counter(told(emit(world, 10))) == dict.fromkeys(ONE, 2)
    assert [each.kind for each in told.incidents] == ["error", "slow"]


def test_a_second_fault_inside_a_muted_incident(told):
    world = failing(failing(trio(seconds=1100), (300, 800), effect=Effect.STALL), (560, 700), service="checkout")
    assert told(emit(world, 10), mutes=[{"service": "payment"}]) == ONE
    assert [each.causes[0].service for each in told.incidents] == ["checkout"]


def test_a_backlog_that_is_four_hours_old(told):
    assert told(emit(failing(trio(seconds=900), (300, 400)), 10), late=14_400, until=14_500) == []
    assert [each.outcome for each in told.incidents] == ["recovered"]


def test_a_fault_whose_traces_and_logs_stop(told):
    exports = [
        each
        for each in emit(failing(trio(seconds=1500), (300, 1500)), 10)
        if each.second < 400 or each.signal == "metrics"
    ]
    assert told(exports) == ["Incident", "Incident closed, not known to have recovered"]


def test_a_slowness_that_is_accepted(told):
    world = failing(trio(seconds=1300), (300, 1300), effect=Effect.STALL)
    assert told(emit(world, 10), accept_after="10m") == ["Incident", "Incident closed, not recovered"]
