"""Runs the installed command."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

COMMAND = str(Path(sys.executable).with_name("firstfault"))


def run(*arguments, status=0):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def eventually(check, seconds=60):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return result


def get(address, path):
    with urllib.request.urlopen(f"http://{address}{path}", timeout=20) as response:
        return response.read().decode()


def samples(address, name):
    families = text_string_to_metric_families(get(address, "/metrics"))
    return [sample for family in families for sample in family.samples if sample.name == name]


class Sidecar:
    def __init__(self, process, log):
        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(r"gRPC on (\S+), OTLP/HTTP on (\S+).*page is at http://(\S+)/", log.read_text(), re.DOTALL)

        self.process, self.log = process, log
        self.grpc, self.http, self.web = eventually(listening).groups()

    def incidents(self):
        return json.loads(get(self.web, "/api/v1/incidents"))


@contextmanager
def serving(folder, *arguments):
    log = folder / "serve.log"
    ports = [part for flag in ("--grpc", "--http", "--web") for part in (flag, "127.0.0.1:0")]
    with (
        log.open("w") as output,
        subprocess.Popen([COMMAND, "serve", *ports, *map(str, arguments)], stderr=output) as process,
    ):
        try:
            yield Sidecar(process, log)
        finally:
            process.kill()
