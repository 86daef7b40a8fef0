"""A throwaway Redis server."""

import shutil
import signal
import socket
from pathlib import Path

from examples.shop.process import Process, ShopError, free_port


class Cache:
    def __init__(self, home: Path, output: Path) -> None:
        if not shutil.which("redis-server"):
            raise ShopError("Redis is not installed. Run `apt-get install redis-server`.")
        self._home, self._output, self._port = home, output, free_port()
        self.url = f"redis://redis:{self._port}"

    def start(self) -> None:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self._port, "--save", ""]
        self._process = Process("redis", command, self._output, stop_signal=signal.SIGTERM, cwd=self._home)
        self._process.wait_for(self._port)

    def empty(self) -> None:
        with socket.create_connection(("127.0.0.1", self._port), timeout=5) as connection:
            connection.sendall(b"FLUSHALL\r\n")
            connection.recv(64)

    def kill(self) -> None:
        self._process.kill()
