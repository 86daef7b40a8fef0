"""Visitors, health probes and a scanner, none of which sends telemetry: REGISTRY LOG SEED.

Lines on standard input are "load FACTOR" or "scanner REQUESTS_PER_SECOND". Only visitors' requests go in the log.
"""

import asyncio
import hmac
import random
import sys
import time
import uuid
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TextIO

import aiohttp
from examples.shop import registry

from .kinds import REPLICAS

PER_SECOND = {
    "GET /products/:id": 3.2,
    "GET /search": 1.0,
    "GET /recommendations": 1.2,
    "POST /checkout": 1.3,
    "GET /orders": 1.2,
    "GET /account": 0.1,
}
# The catalog ends at 200, so a few visitors follow a dead link.
LAST_PRODUCT = 205
PATIENCE = 20
PROBE_INTERVAL = 10
SIGNING_KEYS = 10
SCANNED = (".env", "wp-login.php", ".git/config", "admin", "phpinfo.php", "backup.zip", "actuator/env", "config.json")


class Traffic:
    def __init__(self, session: aiohttp.ClientSession, registry_file: Path, log: TextIO, seed: int) -> None:
        self.levels = {"load": 1.0, "scanner": 0.0}
        self._session, self._registry_file, self._log = session, registry_file, log
        self._chance = random.Random(seed)

    async def run(self) -> None:
        await asyncio.gather(
            self._arrive(lambda: sum(PER_SECOND.values()) * self.levels["load"], self._visit),
            self._arrive(lambda: self.levels["scanner"], self._scan),
            self._probe(),
        )

    async def _arrive(self, rate: Callable[[], float], request: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Requests come at random, whether or not the earlier ones have been answered."""
        async with asyncio.TaskGroup() as requests:
            while True:
                await asyncio.sleep(self._chance.expovariate(rate()) if rate() else 0.5)
                if rate():
                    requests.create_task(request())

    async def _visit(self) -> None:
        [route] = self._chance.choices(list(PER_SECOND), list(PER_SECOND.values()))
        method, path = route.replace(":id", str(self._chance.randint(1, LAST_PRODUCT))).split()
        user = self._chance.randrange(10**5)
        signature = hmac.new(f"key-{user % SIGNING_KEYS}".encode(), str(user).encode(), "sha256").hexdigest()
        headers = {"Authorization": f"Bearer {user}.{signature}", "User-Agent": "Mozilla/5.0"}
        order = str(uuid.uuid4()) if method == "POST" else ""
        start = time.time()
        status = await self._ask(method, self._gateway(), path, headers, {"order": order} if order else None)
        self._log.write(f"{start:.3f},{route},{status},{time.time() - start:.4f},{order}\n")

    async def _scan(self) -> None:
        folder = "".join(self._chance.choices("abcdefghijklmnopqrstuvwxyz", k=self._chance.randint(2, 7)))
        await self._ask("GET", self._gateway(), f"/{folder}/{self._chance.choice(SCANNED)}", {"User-Agent": "scanner"})

    async def _probe(self) -> None:
        async with asyncio.TaskGroup() as probes:
            while True:
                services = registry.read(self._registry_file)
                for address in (address for service in REPLICAS for address in services[service]):
                    probes.create_task(self._ask("GET", address, "/healthz", {"User-Agent": "kube-probe/1.31"}))
                await asyncio.sleep(PROBE_INTERVAL)

    def _gateway(self) -> str:
        return registry.read(self._registry_file)["gateway"][0]

    async def _ask(self, method: str, address: str, path: str, headers: dict[str, str], body: object = None) -> int:
        url = f"http://127.0.0.1:{address.split(':')[1]}{path}"
        try:
            async with self._session.request(method, url, headers={**headers, "Host": address}, json=body) as response:
                await response.read()
                return response.status
        except (aiohttp.ClientError, TimeoutError):
            return 0


async def main(registry_file: Path, log: TextIO, seed: int) -> None:
    timeout = aiohttp.ClientTimeout(total=PATIENCE)
    async with aiohttp.ClientSession(timeout=timeout, connector=aiohttp.TCPConnector(limit=0)) as session:
        traffic = Traffic(session, registry_file, log, seed)
        running = asyncio.create_task(traffic.run())
        while words := (await asyncio.to_thread(sys.stdin.readline)).split():
            traffic.levels[words[0]] = float(words[1])
        running.cancel()
        await asyncio.wait([running])


if __name__ == "__main__":
    with Path(sys.argv[2]).open("a", buffering=1) as visits:
        asyncio.run(main(Path(sys.argv[1]), visits, int(sys.argv[3])))
