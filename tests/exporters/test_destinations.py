"""Grafana, the webhook and Slack, through their failures and our restarts."""

import dataclasses
import re
import time
from contextlib import ExitStack, closing, contextmanager
from html.parser import HTMLParser

import msgspec
import pytest
from msgspec.structs import replace

from firstfault.base.time import parse_time
from firstfault.settings import Settings
from firstfault.store.store import Store
from firstfault_exporters import delivery
from firstfault_exporters.destinations import destinations
from firstfault_exporters.grafana import Grafana as Annotator
from firstfault_exporters.webhook import Webhook
from running import eventually, free_addresses, lines, run, serving, total
from standins import Grafana, Receiver
from stories import MARKUP, SECRETS, Sidecar
from telemetry import MESSAGES

DURING, AFTER = 350, 600


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(delivery, "LONGEST_RETRY", 0.1)


@pytest.fixture
def grafana():
    with Grafana() as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@contextmanager
def sending(now=0, **settings):
    sidecar = Sidecar(now, **settings)
    with closing(live := sidecar.live), ExitStack() as stack:
        for each in destinations(live.settings):
            stack.enter_context(closing(delivery.Delivery.attached(each, live)))
        yield sidecar


def annotating(grafana, **settings):
    return sending(grafana_url=grafana.url + "/", grafana_token="glsa_example", **settings)


def the_region(grafana, tag):
    """The only annotation, once it has this tag."""
    eventually(lambda: [tag in each["tags"] for each in grafana.annotations.copy().values()] == [True], 20)
    return next(iter(grafana.annotations.values()))


def events(receiver):
    return [body["event"] for body in receiver.bodies if body["event"] != "changed"]


def test_nothing_is_sent_unless_it_is_set():
    assert list(destinations(Settings())) == []
    assert "no destination is set" in run("send-test", status=2).stderr


def test_an_incident_is_one_region_that_grows_and_closes(fault, grafana, monkeypatch):
    monkeypatch.setattr(Annotator, "repeat", 0.05)
    culprit, exports = fault
    with annotating(grafana) as sidecar:
        sidecar.play(exports, until=DURING - 20)
        early = the_region(grafana, "state:open")
        sidecar.play(exports, DURING - 20, DURING)
        eventually(lambda: the_region(grafana, "state:open")["timeEnd"] > early["timeEnd"], 20)
        (verdict,) = sidecar.play(exports, DURING).incidents
        region = the_region(grafana, "state:closed")
    assert [region["time"], region["timeEnd"]] == [
        parse_time(t) // 10**6 for t in (verdict.started_at, verdict.ended_at)
    ]
    assert {"firstfault", f"incident:{verdict.id}", "service:payment", "service:web"} <= set(region["tags"])
    assert culprit in region["text"]
    assert [each.method for each in grafana.taken].count("POST") == 1


def test_a_401_is_reported_once_without_the_token_and_tried_again(fault, grafana, caplog):
    grafana.token = "another"
    with annotating(grafana) as sidecar:
        sidecar.play(fault[1])
        eventually(lambda: sidecar.live.attempts[0]["grafana", "failed"] >= 3)
        assert grafana.annotations == {}
        grafana.token = "glsa_example"
        the_region(grafana, "state:closed")
    assert caplog.text.count("HTTP 401; check the token") == 1
    assert "glsa_example" not in caplog.text


def test_server_errors_are_outlasted(fault, grafana):
    grafana.refusals += [(500, {}), (502, {}), (503, {})]
    with annotating(grafana) as sidecar:
        sidecar.play(fault[1], until=DURING)
        the_region(grafana, "state:open")
        grafana.refusals += [(503, {})] * 2
        sidecar.play(fault[1], DURING)
        the_region(grafana, "state:closed")
        assert sidecar.live.attempts[0]["grafana", "failed"] == 5


def test_a_time_out_after_the_write_makes_no_second_region(fault, grafana):
    grafana.answering.clear()
    with annotating(grafana, send_timeout=0.5) as sidecar:
        sidecar.play(fault[1], until=DURING)
        (counts,) = sidecar.live.attempts
        eventually(lambda: counts["grafana", "failed"] and counts["grafana", "sent"])
    assert [each.method for each in grafana.taken].count("POST") == len(grafana.annotations) == 1


def test_a_write_that_lands_after_its_own_retry_is_taken_away(fault, grafana):
    grafana.answering.clear()
    grafana.writes_late = True
    with annotating(grafana, send_timeout=0.5) as sidecar:
        sidecar.play(fault[1], until=DURING)
        the_region(grafana, "state:open")
        grafana.answering.set()
        eventually(lambda: len(grafana.annotations) == 2 or "DELETE" in [each.method for each in grafana.taken])
        sidecar.play(fault[1], DURING)
        the_region(grafana, "state:closed")


def test_a_killed_sidecar_tells_nobody_twice(fault, grafana, receiver, tmp_path):
    (config := tmp_path / "settings.yaml").write_text(
        f"state_dir: {tmp_path}\ngrafana_url: {grafana.url}\ngrafana_token: glsa_example\nwebhook_url: {receiver.url}"
    )
    with serving(tmp_path, "--config", config) as sidecar:
        sidecar.send(each for each in fault[1] if each.second <= DURING)
        eventually(lambda: total(sidecar.web, "firstfault_deliveries_total", destination="webhook", outcome="sent"))
        the_region(grafana, "state:open")
    with serving(tmp_path, "--config", config) as sidecar:
        sidecar.send(each for each in fault[1] if each.second > DURING - 30)
        the_region(grafana, "state:closed")
        eventually(lambda: "closed" in events(receiver))
    assert events(receiver) == ["opened", "closed"]
    assert [each.method for each in grafana.taken].count("POST") == 1


def test_slack_gets_no_message_twice_when_its_answer_is_lost(fault, receiver):
    receiver.answering.clear()
    with sending(slack_url=receiver.url, send_timeout=0.5) as sidecar:
        sidecar.play(fault[1], until=DURING)
        (counts,) = sidecar.live.attempts
        eventually(lambda: counts["slack", "failed"])
        receiver.answering.set()
        eventually(lambda: counts["slack", "sent"])
    first, *later = (body["text"] for body in receiver.bodies)
    assert fault[0] in first
    assert later
    assert all("did not confirm" in text and "```" not in text for text in later)


def test_a_kill_while_slack_is_answering_repeats_nothing_and_one_after_a_refusal_loses_nothing(
    fault, receiver, tmp_path
):
    def owed():
        with closing(Store(tmp_path, writer=False)) as store:
            return list(store.deliveries("slack").values())

    settings = {"FIRSTFAULT_STATE_DIR": str(tmp_path), "FIRSTFAULT_SLACK_URL": receiver.url}
    receiver.refusals.append((503, {"Retry-After": "600"}))
    with serving(tmp_path, **settings) as sidecar:
        sidecar.send(each for each in fault[1] if each.second <= DURING)
        eventually(lambda: total(sidecar.web, "firstfault_deliveries_total", outcome="failed"))
    receiver.answering.clear()
    with serving(tmp_path, **settings):
        eventually(lambda: receiver.taken and all(owed()))
    receiver.answering.set()
    with sending(DURING, state_dir=tmp_path, slack_url=receiver.url) as sidecar:
        sidecar.play(fault[1], DURING - 30)
    headings = [body["text"].split("*")[1] for body in receiver.bodies]
    assert [each for each in headings if "revised" not in each] == ["Incident", "Incident over"]


def test_an_end_that_could_not_be_told_is_told_after_a_restart_and_only_once(fault, receiver, tmp_path):
    settings = {"state_dir": tmp_path, "webhook_url": receiver.url}
    with sending(**settings) as sidecar:
        sidecar.play(fault[1], until=DURING)
        eventually(lambda: receiver.taken)
        receiver.refusals += [(503, {})] * 10_000
        sidecar.play(fault[1], DURING)
        eventually(lambda: any(each.body["event"] == "closed" for each in receiver.refused))
    receiver.refusals.clear()
    with sending(AFTER, **settings):
        eventually(lambda: "closed" in events(receiver))
    # Nor does a destination that is new hear of what is over.
    with sending(AFTER, slack_url=receiver.url, **settings):
        time.sleep(0.5)
    assert events(receiver) == ["opened", "closed"]
    assert receiver.taken[-1].headers["Idempotency-Key"] == receiver.refused[-1].headers["Idempotency-Key"]


def test_a_hung_destination_holds_up_neither_scoring_nor_the_others(fault, grafana, receiver):
    receiver.answering.clear()
    with annotating(grafana, webhook_url=receiver.url, send_timeout=60) as sidecar:
        sidecar.play(fault[1], until=DURING)
        eventually(lambda: receiver.taken)
        sidecar.play(fault[1], DURING)
        the_region(grafana, "state:closed")
        assert [sidecar.live.attempts[-1]["webhook", outcome] for outcome in ("sent", "failed")] == [0, 0]
        receiver.answering.set()
        eventually(lambda: events(receiver) == ["opened", "closed"])


def test_the_webhook_gets_the_verdict_and_links_and_its_retry_after_is_kept(fault, receiver):
    links = {"trace_url": "https://traces.example/{trace_id}", "runbooks": {"payment": "https://wiki.example/{kind}"}}
    receiver.refusals.append((429, {"Retry-After": "2"}))
    began = time.monotonic()
    with sending(
        webhook_url=receiver.url + "/hook/", webhook_token="t", public_url="https://ff.example/", **links
    ) as sidecar:
        (verdict,) = sidecar.play(fault[1], until=DURING).incidents
        (request,) = eventually(lambda: receiver.taken)
    assert time.monotonic() - began > 2
    assert (request.path, request.headers["Authorization"]) == ("/hook/", "Bearer t")
    assert msgspec.convert(request.body["incident"], type(verdict)) == verdict
    assert request.body["links"] == {
        "page": f"https://ff.example/?incident={verdict.id}",
        "trace": f"https://traces.example/{verdict.examples[0][0]}",
        "runbook": f"https://wiki.example/{verdict.kind}",
    }


def test_a_suspect_that_keeps_changing_is_one_message_in_a_while(fault, receiver, monkeypatch):
    monkeypatch.setattr(Webhook, "revise", 1)
    status = Sidecar().play(fault[1], until=DURING)
    (verdict,), settings = status.incidents, Settings(webhook_url=receiver.url)
    with closing(delivery.Delivery(next(destinations(settings)), settings, status, None)) as sender:
        eventually(lambda: receiver.taken)
        for other in verdict.causes[1:]:
            sender.export(status, [replace(verdict, causes=[other])])
        eventually(lambda: len(receiver.taken) > 1)
    told = [(body["event"], body["incident"]["causes"][0]["instance"]) for body in receiver.bodies]
    assert told == [("opened", verdict.causes[0].instance), ("changed", verdict.causes[-1].instance)]


def _headings(slack):
    return [body["text"].partition(" (")[0].strip("*") for body in slack.bodies]


def test_slack_hears_of_a_warning_only_once_it_is_critical_and_is_told_how_it_ended(fault, receiver):
    status = Sidecar().play(fault[1], until=DURING)
    (critical,), settings = status.incidents, Settings(slack_url=receiver.url)
    warning, quiet = replace(critical, severity="warning"), dataclasses.replace(status, incidents=[])
    with closing(delivery.Delivery(next(destinations(settings)), settings, quiet, None)) as sender:
        sender.export(status, [replace(warning, id="another"), warning])
        sender.export(status, [critical])
        eventually(lambda: receiver.taken)
        sender.export(status, [replace(critical, ended_at=critical.detected_at, outcome="accepted")])
    assert _headings(receiver) == ["Incident", "Incident closed, not recovered"]
    assert "CRITICAL" in receiver.bodies[0]["text"]


def test_a_flood_of_incidents_is_ten_messages_and_the_rest_wait(fault, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "CAP_WINDOW", 3)
    status = Sidecar().play(fault[1], until=DURING)
    (verdict,), settings = status.incidents, Settings(slack_url=receiver.url)
    flood, quiet = [replace(verdict, id=str(n)) for n in range(100)], dataclasses.replace(status, incidents=[])
    with closing(delivery.Delivery(next(destinations(settings)), settings, quiet, None)) as sender:
        sender.export(status, flood)
        eventually(lambda: len(receiver.taken) >= 10)
        sender.export(status, [replace(each, ended_at=each.detected_at) for each in flood[11:]])
        eventually(lambda: "(10)" in str(receiver.bodies))
        assert ["More incidents are opening" in body["text"] for body in receiver.bodies[:10]] == [False] * 9 + [True]
    assert len(receiver.taken) < 21


@pytest.mark.parametrize("lags", [(14400, 14390, 14380), (14400, 14400, 14400)], ids=["a backlog", "a wrong clock"])
def test_an_old_incident_that_stays_open_is_told_of_after_a_while(fault, receiver, lags, monkeypatch):
    monkeypatch.setattr(delivery, "HELD_FOR", 1)
    status, began = Sidecar().play(fault[1], until=DURING), time.monotonic()
    settings, quiet = Settings(webhook_url=receiver.url), dataclasses.replace(status, incidents=[])
    with closing(delivery.Delivery(next(destinations(settings)), settings, quiet, None)) as sender:
        for lag in lags:
            sender.export(dataclasses.replace(status, lag=lag), status.incidents)
        eventually(lambda: events(receiver) == ["opened"])
    assert time.monotonic() - began >= 1


class Html(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_and_mentions_stay_text_and_secrets_stay_out(marked, grafana, receiver, tmp_path):
    with Receiver() as slack, Receiver() as alertmanager:
        others = {"slack_url": slack.url, "webhook_url": receiver.url, "alertmanager_url": alertmanager.url}
        with annotating(grafana, runbook_url="https://wiki.example/{service}", state_dir=tmp_path, **others) as sidecar:
            sidecar.play(marked[1])
            region = the_region(grafana, "state:closed")
            eventually(lambda: any("Incident over" in body["text"] for body in slack.bodies))
            eventually(lambda: "closed" in events(receiver) and alertmanager.taken)
    shown = Html(region["text"])
    assert shown.tags == {"b", "br", "a"}
    assert MARKUP in shown.text
    assert "declined password=<*>" in shown.text
    _, fenced, after = slack.bodies[-1]["text"].split("```")
    assert "!channel" in fenced
    assert re.findall(r"<[^|<>]*\|([\w ]+)>", after) == ["Incident page", "Runbook"]
    for text in (fenced, str(region["tags"]), str(alertmanager.bodies)):
        assert "onerror" in text
        assert not re.search(r"[<>`]|@\w|\]\(", text)
    sent = str([each.bodies for each in (grafana, slack, receiver, alertmanager)])
    assert [secret for secret in SECRETS if secret in sent] == []


def test_the_test_incident_is_marked_everywhere_and_a_failure_is_named(grafana, receiver, tmp_path):
    config, (closed,) = tmp_path / "settings.yaml", free_addresses(1)
    with Receiver() as slack, Receiver() as alertmanager, Receiver() as otlp:
        config.write_text(
            f"grafana_url: {grafana.url}\ngrafana_token: glsa_example\nwebhook_url: {receiver.url}\n"
            f"slack_url: {slack.url}\nalertmanager_url: [{alertmanager.url}]\notlp_endpoint: {otlp.url}"
        )
        assert lines("send-test", "--config", config) == [
            {"destination": name, "error": None} for name in ("grafana", "alertmanager", "webhook", "slack", "otlp")
        ]
    assert "TEST" in the_region(grafana, "test")["text"]
    assert [(body["event"], body["test"]) for body in receiver.bodies] == [("opened", True), ("closed", True)]
    assert [body["text"][:6] for body in slack.bodies] == ["*TEST:"] * 2
    assert [alert["labels"]["test"] for (alert,) in alertmanager.bodies] == ["true"] * 2
    assert "TEST" in str(MESSAGES["logs"].FromString(otlp.bodies[0]))

    receiver.refusals.append((302, {"Location": grafana.url}))
    config.write_text(f"grafana_url: {grafana.url}\nwebhook_url: {receiver.url}\nslack_url: http://{closed}/secret")
    assert run("send-test", "--config", config, status=1).stdout.splitlines() == [
        "grafana: failed, HTTP 401; check the token",
        "webhook: failed, HTTP 302; check the URL",
        "slack: failed, cannot connect (ConnectionError)",
    ]
