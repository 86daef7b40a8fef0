"""The visitors, who send no telemetry: REGISTRY. Each line on standard input sets the load as a multiple of usual."""

import asyncio
import contextlib
import random
import sys
from pathlib import Path

import aiohttp

from . import registry

VISITORS_PER_SECOND = 2.2
BROWSING_SHARE = 0.6
# The catalog ends at 200, so a few visitors follow a dead link.
LAST_PRODUCT = 202


class Visitors:
    def __init__(self, session: aiohttp.ClientSession, registry_file: Path) -> None:
        self.factor = 1.0
        self._session = session
        self._registry_file = registry_file

    async def arrive(self) -> None:
        """Visitors come at random, whether or not the earlier ones have been served."""
        async with asyncio.TaskGroup() as visits:
            while True:
                await asyncio.sleep(random.expovariate(VISITORS_PER_SECOND * max(self.factor, 1)))
                if random.random() < self.factor:
                    visits.create_task(self._visit())

    async def _visit(self) -> None:
        user, product = f"u{random.randrange(10**8):08d}", random.randint(1, LAST_PRODUCT)
        card, postcode = f"4{random.randrange(10**15):015d}", random.randrange(10000, 99999)
        # A visitor who meets an error leaves.
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            if random.random() < BROWSING_SHARE:
                await self._step("GET", f"/products/{product}", None)
            await self._step("POST", "/cart", {"user": user, "product": product, "quantity": random.randint(1, 3)})
            await self._step("POST", "/checkout", {"user": user, "card": card, "postcode": postcode})

    async def _step(self, method: str, path: str, body: dict[str, object] | None) -> None:
        address = random.choice(registry.read(self._registry_file)["frontend"])
        async with self._session.request(method, f"http://{address}{path}", json=body) as response:
            await response.read()
            response.raise_for_status()
        await asyncio.sleep(random.uniform(0.2, 1.0))


async def main(registry_file: Path) -> None:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:
        visitors = Visitors(session, registry_file)
        arrivals = asyncio.create_task(visitors.arrive())
        while line := await asyncio.to_thread(sys.stdin.readline):
            visitors.factor = float(line)
        arrivals.cancel()
        await asyncio.wait([arrivals])


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
