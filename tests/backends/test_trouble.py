"""Servers that refuse, hang, restart or answer in part. The recording comes out whole, or a message says why not."""

import os
import re
import signal
import subprocess
import threading
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest
import yaml
from fetches import ALL_SAMPLES, PODS, SECONDS, fetch, memory_of_pods, samples_in
from servers import Gateway, Prometheus

from certificates import Authority, environment
from firstfault.backends import client
from firstfault.errors import InputError
from running import COMMAND, eventually, run
from standins import Receiver
from telemetry import T0

PASSWORD, HASHED = "s3cret/pass", "$2b$04$abcdefghijklmnopqrstuuO8pA/8mMCinzUrHgwO9aK7F4nLbjha2"
TIMES = ["--from", str(T0), "--to", str(T0 + SECONDS)]


@pytest.fixture
def prometheus(tmp_path):
    with Prometheus(tmp_path / "prometheus") as server:
        server.write(memory_of_pods())
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def is_query(request):
    return request.path.endswith("/query")


def test_a_sample_limit_makes_the_queries_shorter(prometheus, out):
    prometheus.restart(f"--query.max-samples={PODS - 1}")
    with pytest.raises(InputError, match=r"HTTP 422: .* too many samples.* only 1 s of container_memory.*--selector"):
        fetch(out, prometheus_url=prometheus.url)
    prometheus.restart(f"--query.max-samples={5 * PODS}")
    assert fetch(out, prometheus_url=prometheus.url) == ""
    assert samples_in(out) == ALL_SAMPLES


def test_a_password_and_a_private_authority(prometheus, out, tmp_path):
    authority, url = Authority(tmp_path / "tls"), f"https://{prometheus.address}"
    tls = {"cert_file": authority.cert, "key_file": authority.key}
    (web := tmp_path / "web.yaml").write_text(
        yaml.safe_dump({"basic_auth_users": {"reader": HASHED}, "tls_server_config": tls})
    )
    prometheus.kill()
    prometheus.start(f"--web.config.file={web}", wait=False)
    with pytest.raises(InputError, match=r"TLS with Prometheus at \S+ failed: certificate verify failed.*fetch_ca"):
        fetch(out, prometheus_url=url)
    with pytest.raises(
        InputError, match="HTTP 401: no credentials were sent; set prometheus_token or prometheus_login"
    ):
        fetch(out, prometheus_url=url, fetch_ca=authority.ca)
    with pytest.raises(InputError, match="HTTP 401: it does not accept the credentials"):
        fetch(out, prometheus_url=url, fetch_ca=authority.ca, prometheus_login="reader:wrong")
    fetch(out, prometheus_url=url, fetch_ca=authority.ca, prometheus_login=f"reader:{PASSWORD}")
    assert samples_in(out) == ALL_SAMPLES

    inside = url.replace("//", f"//reader:{quote(PASSWORD, safe='')}@")
    done = run("record", "--prometheus", inside, *TIMES, "--out", out, **environment(fetch_ca=authority.ca))
    assert "3 of 3 files were fetched before" in done.stderr
    assert "s3cret" not in done.stderr + (out / ".record.json").read_text()


def test_retry_after_holds_every_query_back_and_few_are_under_way_at_once(prometheus, out):
    arrivals, under_way, refused = [], threading.BoundedSemaphore(2), []

    def throttle(request):
        arrivals.append(time.monotonic())
        if not under_way.acquire(blocking=False):
            return 400, {}, {"error": "more queries at once than were allowed"}
        time.sleep(0.1)
        under_way.release()
        if is_query(request) and not refused:
            refused.append(time.monotonic())
            return 429, {"Retry-After": "2"}, {"error": "slow down"}
        time.sleep(0.2)
        return None

    with Gateway(prometheus, throttle) as gateway:
        notes = fetch(out, prometheus_url=gateway.url, fetch_concurrency=2, prometheus_tenant="team-a")
        assert "HTTP 429: slow down. Trying again in 2 s." in notes
        assert [each for each in arrivals if refused[0] + 0.1 < each < refused[0] + 2] == []
        assert samples_in(out) == ALL_SAMPLES
        assert {each.headers["X-Scope-OrgID"] for each in gateway.taken} == {"team-a"}
        gateway.refusals = [(429, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)})]
        with pytest.raises(InputError, match=r"HTTP 429.* asks for a pause of 3\d\d\d s"):
            fetch(out, prometheus_url=gateway.url, prometheus_tenant="team-a")


def test_time_outs_on_either_side(prometheus, out):
    prometheus.restart("--query.timeout=1ms", "--query.max-concurrency=0")
    with pytest.raises(InputError, match=r"HTTP 503: query timed out.* only 75 s of"):
        fetch(out, prometheus_url=prometheus.url)
    prometheus.process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match=r"no answer within fetch_timeout, which is 0\.3 s"):
        fetch(out, prometheus_url=prometheus.url, fetch_timeout=0.3)


def test_a_server_that_restarts_in_the_middle_is_waited_for(prometheus, out, monkeypatch):
    keep, restarts = client.Client.ask, []

    def ask(self, path, *arguments, **more):
        if any(out.glob("metrics-*")) and not restarts:
            prometheus.kill()
            restarts.append(threading.Timer(0.2, prometheus.start))
            restarts[0].start()
        return keep(self, path, *arguments, **more)

    monkeypatch.setattr(client.Client, "ask", ask)
    notes = fetch(out, prometheus_url=prometheus.url, fetch_concurrency=1)
    restarts[0].join()
    assert "stopped answering. Trying again" in notes
    assert samples_in(out) == ALL_SAMPLES


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_a_fetch_that_is_interrupted_resumes_with_the_times_that_it_began_with(tmp_path, out, interruption):
    hanging, released, now = threading.Event(), threading.Event(), int(time.time())

    def hang(request):
        if is_query(request) and any(out.glob("metrics-*")):
            hanging.set()
            released.wait()

    with Prometheus(tmp_path / "prometheus") as server, Gateway(server, hang) as gateway:
        server.write([("go_goroutines", {"job": "cart"}, [(now - age, 5) for age in range(800, 0, -10)])])
        arguments = ["record", "--prometheus", gateway.url, "--from", "14m ago", "--out", str(out)]
        settings = environment(fetch_concurrency=1)
        with subprocess.Popen([COMMAND, *arguments], env=os.environ | settings, stderr=subprocess.PIPE) as process:
            try:
                eventually(hanging.is_set)
                process.send_signal(interruption)
                told = process.communicate(timeout=20)[1].decode()
            finally:
                released.set()
        assert ("Run the same command again" in told, "Traceback" in told) == (interruption == signal.SIGINT, False)
        gateway.taken.clear()
        assert "1 of 3 files were fetched before" in run(*arguments).stderr
        assert sum(map(is_query, gateway.taken)) == 2
        assert list(samples_in(out).values()) == [1] * 80
        assert "was made with other times or sources" in run(*arguments, status=2).stderr


@pytest.mark.parametrize(("flag", "cause"), [
    ({"isPartial": True}, "not all of its storage answered"),
    ({"warnings": ["store b is down"]}, "store b is down"),
])  # fmt: skip
def test_a_partial_answer_is_told_and_asked_for_again(prometheus, out, flag, cause):
    def partial(request):
        lost = is_query(request) and f"time={T0 + SECONDS}".encode() in request.body
        return lost and (200, {}, {"status": "success", "data": {"resultType": "matrix", "result": []}} | flag)

    with Gateway(prometheus, partial) as gateway:
        assert f"partial answer: {cause}. Some data from 2026-01-01T03:10:00Z" in fetch(out, prometheus_url=gateway.url)
        gateway.before = lambda _: None
        assert fetch(out, prometheus_url=gateway.url) == "2 of 3 files were fetched before."
    assert samples_in(out) == ALL_SAMPLES


def test_secrets_are_not_repeated_or_sent_on(out, monkeypatch):
    def error_of(url):
        with pytest.raises(InputError) as error:
            fetch(out, prometheus_url=f"{url}/?key=in-the-url", prometheus_token="the-token")
        assert not {"in-the-url", "the-token"} & set(re.findall(r"[\w-]+", str(error.value)))
        return str(error.value)

    monkeypatch.setattr(client, "PAUSES", (0, 0))
    with Receiver() as named, Receiver() as other:
        named.refusals = [(302, {"Location": f"{other.url}/login?key=in-the-url"})]
        assert f"a redirect to {other.url.removeprefix('http://')}, which is not followed" in error_of(named.url)
        assert other.taken == []
        named.serve = lambda request: (500, {}, {"error": f"{request.path} {request.headers['Authorization']}"})
        assert re.search(r"HTTP 500: /api/v1/\S+key=\*\*\*\S* Bearer \*\*\*; 3 attempts failed", error_of(named.url))
    assert "cannot connect to Prometheus at 127.0.0.1" in error_of(named.url)
