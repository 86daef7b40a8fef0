"""Nothing secret or personal is shown, sent or stored, and what explains a fault stays."""

import json
from contextlib import ExitStack, closing

import pytest

from firstfault.cli import reading
from firstfault.cli.config import load
from firstfault.cli.fetching import Inputs
from firstfault.conventions.masking.text import Text, mask, mask_label
from firstfault.errors import InputError
from firstfault.incidents.feedback import Remark
from firstfault.settings import Settings
from firstfault_exporters.delivery import Delivery
from firstfault_exporters.destinations import destinations
from firstfault_exporters.otlp import Otlp
from planting import ANYWHERE, END, IN_LINES, IN_SPANS, Planter, stored
from running import eventually, get
from standins import Grafana, Receiver
from stories import Sidecar
from telemetry import at, write


def everything(folder, requests, **settings):
    """What a sidecar shows, sends and stores, by its outlet."""
    with ExitStack() as stack:
        names = ("webhook_url", "slack_url", "alertmanager_url", "otlp_endpoint")
        outlets = {name: stack.enter_context(Receiver()) for name in names} | {
            "grafana_url": stack.enter_context(Grafana())
        }
        urls = {name: outlet.url for name, outlet in outlets.items()}
        sidecar = Sidecar(state_dir=folder, grafana_token=outlets["grafana_url"].token, **urls, **settings)
        live = stack.enter_context(closing(sidecar.live))
        exporters = [Delivery(each, live.settings, live.status, live.store) for each in destinations(live.settings)]
        exporters.append(Otlp(live.settings, lambda: live.status))
        live.exporters += [stack.enter_context(closing(each)) for each in exporters]
        for second, sent in requests:
            sidecar.at(second, *sent)
        for verdict in live.status.incidents:
            live.history.hear(verdict, Remark("right"), at(END))
        live.drain()
        eventually(lambda: all(outlet.taken for outlet in outlets.values()))
        with sidecar.listening() as address:
            paths = ["/", "/api/v1/incidents", "/api/v1/doctor", "/api/v1/services", "/metrics"]
            paths += ["/?view=system", "/?view=history"]
            paths += [f"/?incident={each.id}" for each in live.status.incidents]
            found = {path: get(address, path) for path in paths}
    return found | {name: repr(outlet.bodies) for name, outlet in outlets.items()} | {"store": stored(folder)}


@pytest.mark.parametrize("seed", range(3))
def test_secrets_in_every_field_reach_no_output_and_no_store(seed, tmp_path, capsys):
    requests = list((planter := Planter(seed)).requests())
    sent = [request for _, each in requests for request in each]
    assert len(planter.leaked(repr(sent))) == len(planter.secrets) > 150
    found = everything(tmp_path / "state", requests)
    reading.replay(
        Inputs([write(tmp_path, sent) / name for name in ("traces", "logs", "metrics")]),
        Settings(),
        True,
        tmp_path / "out.html",
    )
    found |= {"replay": capsys.readouterr().out, "report": (tmp_path / "out.html").read_text()}
    assert {outlet: leaks for outlet, text in found.items() if (leaks := planter.leaked(text))} == {}
    assert [outlet for outlet, text in found.items() if "cart" not in text] == []
    assert "new error log" in found["/api/v1/incidents"]


@pytest.mark.parametrize(("kind", "forms"), [
    (Text.NAME, ANYWHERE), (Text.LABEL, [*ANYWHERE, "{ip}"]), (Text.OPERATION, ANYWHERE + IN_SPANS),
    (Text.LINE, ANYWHERE + IN_LINES),
], ids=lambda value: getattr(value, "name", ""))  # fmt: skip
def test_each_form_is_hidden_wherever_it_stands_and_masking_again_changes_nothing(kind, forms):
    planter = Planter(kind.name)
    for form in forms * 30:
        before = (
            "" if form in IN_SPANS else planter.rng.choice(["", "it was ", "(", "x" * planter.rng.randrange(600) + " "])
        )
        masked = mask(before + planter.plant(form), kind)
        assert not planter.leaked(masked), (form, masked)
        assert len(before) > 100 or mask(masked, kind) == masked, (form, masked)


@pytest.mark.parametrize(("text", "masked"), [
    ("login with password=hunter failed", "login with password=<*> failed"),
    ("session token: letmein", "session token: <*>"),
    ("charged card 4111 1111 1111 1111", "charged card <*> <*> <*> <*>"),
    ("unable to open amqp://app:wren/Falconry@mq/x", "unable to open amqp://<*>@mq/<*>"),
    ("can't find 'O''Brien' in the users' list", "can't find '<*>''<*>' in the users' list"),
    ('level=error msg="cannot reach \\"ann\\"" retry=true', 'level=error msg="cannot reach \\"<*>\\"" retry=true'),
    ('Get "http://pay:8080/a/b": dial tcp: ECONNREFUSED', 'Get "http://pay:<*>/<*>": dial tcp: ECONNREFUSED'),
    ('"GET /cart?user=ann HTTP/1.1" sent', '"GET /cart?<*> HTTP/<*>" sent'),
    ("peer fe80::abcd:ef left", "peer <*> left"),
    ("name=Ann Lee was added", "name=<*> was added"),
    *((text, text) for text in [
        "KeyError: 'currency'",
        "type=java.net.SocketTimeoutException",
        "java.lang.OutOfMemoryError: Java heap space",
        "UnknownHostException: api.payments.test",
        "payment failed: connection refused by the bank",
        'relation "orders" does not exist',
        "cannot open /var/lib/orders/journal",
        "AbstractHandlerMethodMapping mapped findByStationNameIn",
    ]),
])  # fmt: skip
def test_lines(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(("kind", "text"), [
    *((Text.NAME, name) for name in [
        "payment-7d9f8c6b5-x2k4q", "10.0.0.5:9100", "auth:8080", "token-service:prod:80", "celery@worker-1", "1.4.2+b7",
        "c08b2894-84f0-4947-b2e0-924fc386e2a7", "unknown_service:node", "@shop/cart", "NodeNetworkReceiveBytesTotal",
    ]),
    *((Text.OPERATION, name) for name in [
        "GET /api/v1/users/:id", "POST /oauth2/token", "GET ^users/(?P<pk>[^/.]+)/$", "SELECT * FROM t WHERE a = ?",
        "grpc.oteldemo.CartService/GetCart", "Auth::login", "middleware - <anonymous>", "token refresh",
    ]),
])  # fmt: skip
def test_ordinary_names_stay(kind, text):
    assert mask(text, kind) == text


def test_labels_are_hidden_unless_they_are_known():
    labels = {"system.memory.state": "used", "upstream_status": "503", "uri": "/users/17", "ward": "oncology"}
    shown = ["system.memory.state=used", "upstream_status=503", "uri=/users/<*>", "ward=<*>"]
    assert [mask_label(*pair) for pair in labels.items()] == shown


def test_without_log_text_no_word_of_a_log_is_kept_and_error_lines_are_still_evidence(tmp_path):
    found = everything(tmp_path, Planter(0).requests(), log_text=False)
    assert [outlet for outlet, text in found.items() if "loaded" in text or "already exists" in text] == []
    reasons = json.loads(found["/api/v1/incidents"])[0]["causes"][0]["evidence"]
    assert any(reason["text"].startswith("new error log") for reason in reasons)


def test_a_mute_of_a_line_cannot_work_without_log_text():
    with pytest.raises(InputError, match="needs its text"):
        load(None, {"FIRSTFAULT_LOG_TEXT": "false"}, {"mutes": [{"log": "cache miss"}]})
