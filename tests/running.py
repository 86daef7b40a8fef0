"""Runs the installed command, and other programs, as processes on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("firstfault"))


def program(*names):
    """The first of these that is installed. Without one, the test skips."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


def run(*arguments, status=0, **environment):
    command = [COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return done


def lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def eventually(check, seconds=60):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


def free_addresses(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def get(address, path):
    with urllib.request.urlopen(f"http://{address}{path}", timeout=30) as response:
        return response.read().decode()


def post(address, path, body, **headers):
    request = urllib.request.Request(
        f"http://{address}{path}", body, {k.replace("_", "-"): v for k, v in headers.items()}
    )
    try:
        with urllib.request.urlopen(request, timeout=20) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def samples(address, name):
    families = text_string_to_metric_families(get(address, "/metrics"))
    return [sample for family in families for sample in family.samples if sample.name == name]


def total(address, name, **labels):
    """A metric, summed over the series that have these labels. The parser adds _total to a counter that lacks it."""
    return sum(each.value for each in samples(address, name) if labels.items() <= each.labels.items())


def _accepts(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as probe:
        return not probe.connect_ex((host, int(port)))


@contextmanager
def started(command, *addresses, log=None, output=None, **environment):
    """The process, once it listens on all of `addresses`."""

    def listening():
        assert process.poll() is None, f"{command[0]} exited with status {process.returncode}"
        return all(map(_accepts, addresses))

    with subprocess.Popen(list(map(str, command)), stdout=output, stderr=log, env=os.environ | environment) as process:
        try:
            eventually(listening)
            yield process
        finally:
            process.kill()


class Sidecar:
    def __init__(self, process, log):
        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(
                r"gRPC on (\S+), OTLP/HTTP on (\S+).*(?:page is|Probes are) at https?://(\S+)/",
                log.read_text(),
                re.DOTALL,
            )

        self.process, self.log = process, log
        self.grpc, self.http, self.web = eventually(listening).groups()

    def incidents(self):
        return json.loads(get(self.web, "/api/v1/incidents"))

    def send(self, exports):
        self.post((each.signal, each.data) for each in exports)

    def post(self, requests):
        for signal, data in requests:
            assert post(self.http, f"/v1/{signal}", data, Content_Type="application/x-protobuf")[0] == 200


@contextmanager
def serving(folder, *arguments, under=(), **environment):
    folder.mkdir(exist_ok=True)
    log = folder / "serve.log"
    ports = [part for flag in ("--grpc", "--http", "--web") for part in (flag, "127.0.0.1:0")]
    with (
        log.open("w") as output,
        started([*under, COMMAND, "serve", *ports, *arguments], log=output, **environment) as process,
    ):
        yield Sidecar(process, log)
