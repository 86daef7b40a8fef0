"""Child processes: finding them a port, waiting for them, talking to them and stopping them."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
START_TIMEOUT = 90.0
STOP_TIMEOUT = 20.0
# Below the range for outgoing connections, so that nothing takes the port of a killed replica.
PORTS = range(20000, 32000)

_handed_out: set[int] = set()


class ShopError(Exception):
    """Something the user can put right; the message says what."""


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    # Not the shared generator: two programs that seed it alike would choose the same ports.
    while (port := random.SystemRandom().choice(PORTS)) in _handed_out or not is_free(port):
        pass
    _handed_out.add(port)
    return port


def module(name: str, *arguments: object) -> list[object]:
    """The command that runs one of this package's modules."""
    return [sys.executable, "-m", f"{__package__}.{name}", *arguments]


class Process:
    """A child whose output goes to `folder`/`name`.out. With no `stop_signal`, closing its input stops it."""

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        folder: Path,
        *,
        stop_signal: signal.Signals | None = None,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.name = name
        self.output = folder / f"{name}.out"
        self._stop_signal = stop_signal
        # The caller's own OTEL_* settings and HTTP proxy must not send the shop's telemetry elsewhere.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")}
        options.setdefault("cwd", ROOT)
        with self.output.open("ab") as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                env={**inherited, "no_proxy": "*", "NO_PROXY": "*", **(env or {})},
                process_group=0,  # Ctrl-C reaches only the parent, which stops its children in order.
                **options,
            )
        assert self._child.stdin
        self._input = self._child.stdin

    @property
    def pid(self) -> int:
        return self._child.pid

    def wait_for(self, port: int) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while self._child.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return
            time.sleep(0.1)
        raise self.failure(f"did not listen on port {port}")

    def wait(self) -> None:
        if self._child.wait():
            raise self.failure("failed")

    def failure(self, what: str) -> ShopError:
        return ShopError(f"{self.name} {what}. Its output ends:\n{self.output.read_text(errors='replace')[-2000:]}")

    def tell(self, line: str) -> None:
        try:
            self._input.write(f"{line}\n".encode())
        except (BrokenPipeError, ValueError):
            raise self.failure("has exited") from None

    def ask_to_stop(self) -> None:
        if not self._input.closed:
            self._input.close()
            if self._stop_signal:
                self._child.send_signal(self._stop_signal)

    def stop(self) -> None:
        self.ask_to_stop()
        try:
            self._child.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
        self._input.close()
