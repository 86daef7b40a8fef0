"""Tokens and TLS, on every listener."""

import socket

import grpc
import pytest
import requests

from certificates import Authority, environment
from firstfault.cli.config import SECRETS, load
from firstfault.errors import InputError
from firstfault.serve import access, grpc_server
from firstfault.serve.tls import Certificates
from firstfault.settings import Settings
from running import eventually, run, serving
from stories import Sidecar
from telemetry import span, traces

TOKEN, SENDERS = "all-of-it-4711", "sending-only-0815"
OK, UNAUTHENTICATED, UNAVAILABLE = grpc.StatusCode.OK, grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNAVAILABLE
PAGES = ["/", "/metrics", "/api/v1/incidents", "/api/v1/doctor"]
SPAN = traces("web", span(1, 1, 2))[1]


def bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


def over_grpc(channel, token=None):
    """The answers to an export, a report of loss, and a watch."""
    options, codes = {"metadata": list(bearer(token).items()), "timeout": 20}, []
    for call in (
        lambda: channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(SPAN, **options),
        lambda: channel.unary_unary("/firstfault.v1.Incidents/ReportLoss")(b"", **options),
        lambda: next(channel.unary_stream("/firstfault.v1.Incidents/Watch")(b"", **options)),
    ):
        try:
            call()
            codes.append(OK)
        except grpc.RpcError as error:
            codes.append(error.code())
    channel.close()
    return codes


def over_http(sidecar, token=None, **options):
    """The answers to an export, to feedback, to the pages and to the probes."""
    headers = bearer(token) | {"Content-Type": "application/x-protobuf"}
    options |= {"timeout": 20, "headers": headers}
    return (
        requests.post(f"https://{sidecar.http}/v1/traces", SPAN, **options).status_code,
        requests.post(f"https://{sidecar.web}/api/v1/incidents/x/feedback", **options).status_code,
        {requests.get(f"https://{sidecar.web}{path}", **options).status_code for path in PAGES},
        {requests.get(f"https://{sidecar.web}{path}", **options).status_code for path in ("/healthz", "/readyz")},
    )


def test_tokens_and_tls_guard_every_listener_and_stay_out_of_the_log(tmp_path):
    ours = Authority(tmp_path)
    (tmp_path / "token").write_text(TOKEN + "\n")
    settings = environment(token_file=tmp_path / "token", otlp_token=SENDERS, **ours.settings())
    with serving(tmp_path, **settings) as sidecar:
        for token in (None, "wrong", TOKEN[:-1], TOKEN + "x"):
            assert over_grpc(ours.channel(sidecar.grpc), token) == [UNAUTHENTICATED] * 3
            assert over_http(sidecar, token, verify=ours.ca) == (401, 401, {401}, {200})
        assert over_grpc(ours.channel(sidecar.grpc), SENDERS) == [OK, OK, UNAUTHENTICATED]
        assert over_http(sidecar, SENDERS, verify=ours.ca) == (200, 401, {401}, {200})
        assert over_grpc(ours.channel(sidecar.grpc), TOKEN) == [OK] * 3
        assert over_http(sidecar, TOKEN, verify=ours.ca) == (200, 415, {200}, {200})
        assert over_grpc(grpc.insecure_channel(sidecar.grpc), TOKEN) == [UNAVAILABLE] * 3
        for address in (sidecar.http, sidecar.web):
            with pytest.raises(requests.ConnectionError):
                requests.get(f"http://{address}/", timeout=20)

        assert "Read 4 spans" in run("doctor", "--url", sidecar.web, **settings).stdout
        asking = ("feedback", "x", "--right", "--url", f"https://{sidecar.web}")
        assert "there is no incident" in run(*asking, status=2, **settings).stderr
        assert "FIRSTFAULT_TOKEN" in run(*asking, status=2, **environment(tls_ca=ours.ca)).stderr
        assert "certificate verify failed" in run(*asking, status=2, **environment(token=TOKEN)).stderr
    assert [secret for secret in (TOKEN, SENDERS, "Traceback") if secret in sidecar.log.read_text()] == []


def test_mutual_tls_lets_in_only_probes_without_a_certificate_and_follows_a_renewal(tmp_path):
    ours, other = Authority(tmp_path), Authority(tmp_path / "other")
    settings = environment(**ours.settings(mutual=True))
    with serving(tmp_path, **settings) as sidecar:
        assert "Read 0 spans" in run("doctor", "--url", sidecar.web, **settings).stdout
        for _ in range(2):
            assert over_grpc(ours.channel(sidecar.grpc, ours)) == [OK] * 3
            assert over_http(sidecar, verify=ours.ca, cert=(ours.cert, ours.key)) == (200, 415, {200}, {200})
            assert over_grpc(ours.channel(sidecar.grpc)) == [UNAVAILABLE] * 3
            assert over_http(sidecar, verify=ours.ca) == (403, 403, {403}, {200})
            assert over_grpc(ours.channel(sidecar.grpc, other)) == [UNAVAILABLE] * 3
            with pytest.raises(requests.ConnectionError):
                over_http(sidecar, verify=ours.ca, cert=(other.cert, other.key))
            ours = Authority(tmp_path)
        assert over_grpc(ours.channel(sidecar.grpc, ours)) == [OK] * 3
        (tmp_path / "tls.key").write_text("half written")
        assert over_grpc(ours.channel(sidecar.grpc, ours)) == [OK] * 3
        assert sidecar.log.read_text().count("Keeping the certificates in use") == 1


def test_off_loopback_the_page_needs_a_token_unless_that_is_turned_off_by_name():
    for command in (["serve"], ["demo", "--serve"]):
        assert "allow_anonymous" in run(*command, "--web", "0.0.0.0:0", status=2).stderr
    for address in ("127.0.0.1:1", "127.1.2.3:1", "[::1]:1", "localhost:1"):
        access.check(Settings(web=address))
    for address in (":1", "[::]:1", "10.0.0.1:1", "firstfault:1"):
        access.check(Settings(web=address, token=TOKEN))
        access.check(Settings(web=address, allow_anonymous=True))
        with pytest.raises(InputError, match="not loopback"):
            access.check(Settings(web=address, otlp_token=TOKEN))


@pytest.mark.parametrize(("anonymous", "watch"), [(False, UNAUTHENTICATED), (True, OK)])
def test_off_loopback_so_does_the_incident_stream(anonymous, watch):
    server, port = grpc_server.start(Sidecar(grpc=":4317", allow_anonymous=anonymous).live, "127.0.0.1:0")
    assert over_grpc(grpc.insecure_channel(f"127.0.0.1:{port}")) == [OK, OK, watch]
    server.stop(0).wait()


def test_by_default_no_other_site_gets_in_and_a_malformed_header_is_not_logged(tmp_path):
    with serving(tmp_path) as sidecar:
        named = requests.get(f"http://{sidecar.web}/api/v1/incidents", headers={"Host": "other.example"}, timeout=20)
        assert (named.status_code, "public_url" in named.text) == (403, True)
        headers = {"Content-Type": "application/json", "Origin": "http://other.example"}
        assert requests.post(f"http://{sidecar.http}/v1/logs", "{}", headers=headers, timeout=20).status_code == 403
        with socket.create_connection(sidecar.web.split(":")) as connection:
            connection.sendall(f"GET / HTTP/1.1\r\nAuthorization : Bearer {TOKEN}\r\n\r\n".encode())
            assert b" 400 " in eventually(lambda: connection.recv(100))
    assert TOKEN not in sidecar.log.read_text()


@pytest.mark.parametrize("key", SECRETS)
def test_a_secret_can_come_from_a_file_and_is_never_shown(key, tmp_path):
    secret = f"https://hooks.example/{TOKEN}"
    (file := tmp_path / "secret").write_bytes(f"\ufeff{secret}\r\n".encode())
    (config := tmp_path / "settings.yaml").write_text(f"{key}_file: {file}")
    for settings in (load(config, {}, {}), load(None, environment(**{f"{key}_file": file}), {})):
        assert getattr(settings, key) == secret
        assert TOKEN not in f"{settings} {settings!r}"
    assert getattr(load(config, environment(**{key: secret + "2"}), {}), key) == secret + "2"


@pytest.mark.parametrize(("text", "message"), [
    ("token:", "the token is empty"),
    ("token_file: /dev/null", "token_file in .*the token is empty"),
    (f"token_file: {TOKEN}", "cannot read the file that it names: No such file"),
    (f"token: {TOKEN}\ntoken_file: /dev/null", "set either token in .* or token_file"),
    (f"token: Bearer {TOKEN}", "leave out 'Bearer'"),
    (f"token: *{TOKEN}", "put the value in quotes"),
    (f"token: !{TOKEN}", "put the value in quotes"),
    (f"token: {TOKEN}\nallow_anonymous: yes", "either token or allow_anonymous"),
    (f"token_fle: {TOKEN}", "did you mean token_file"),
    ("tls_cert: a.crt", "both tls_cert and tls_key"),
    ("tls_client_ca: a.crt", "both tls_cert and tls_key"),
])  # fmt: skip
def test_mistakes_name_their_cause_and_not_the_secret(text, message, tmp_path):
    (config := tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        load(config, {}, {})
    assert TOKEN not in str(error.value)


def test_a_token_of_digits_is_kept_as_typed(tmp_path):
    (config := tmp_path / "settings.yaml").write_text("token: 0123_4")
    assert load(config, {}, {}).token == "0123_4"


def test_unusable_certificates_are_named(tmp_path):
    ours, other = Authority(tmp_path), Authority(tmp_path / "other")
    for change, message in [
        ({"tls_key": other.key}, "its own key"),
        ({"tls_cert": tmp_path / "missing"}, "tls_cert: cannot read"),
        ({"tls_client_ca": ours.key}, "tls_client_ca must hold"),
    ]:
        with pytest.raises(InputError, match=message):
            Certificates(Settings(**ours.settings() | change))
