"""The outside payment API, which sends no telemetry: PORT. A line "STATUS SHARE" on standard input makes it refuse."""

import asyncio
import random
import sys

from aiohttp import web


async def main(port: int) -> None:
    status, share = 200, 0.0

    async def charge(_: web.Request) -> web.Response:
        if random.random() < share:
            return web.json_response({}, status=status)
        await asyncio.sleep(random.lognormvariate(-3, 0.3))
        return web.json_response({"paid": True})

    app = web.Application()
    app.router.add_post("/v1/charges", charge)
    runner = web.AppRunner(app, keepalive_timeout=86400)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    while words := (await asyncio.to_thread(sys.stdin.readline)).split():
        status, share = int(words[0]), float(words[1])
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
