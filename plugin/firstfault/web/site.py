"""The web port: the page, the API, health and metrics."""

import asyncio
from collections.abc import Callable
from html import escape

import msgspec
from aiohttp import web

from firstfault.web.live import Live
from firstfault.web.status import Status

_STATES = {
    "blind": "Blind: telemetry is not arriving",
    "learning": "Learning: only glaring faults are raised so far",
    "healthy": "Healthy",
    "incident": "An incident is open",
}
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="refresh" content="10"><title>firstfault</title>
<style>:root {{color-scheme: light dark}}
body {{font-family: system-ui; margin: 2em auto; max-width: 70em; padding: 0 1em}}
pre {{border-left: 4px solid gray; padding: .5em 1em; white-space: pre-wrap}} .open {{border-color: crimson}}</style>
<h1>firstfault</h1><p>{state}</p>
{incidents}
</html>"""
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def _page(status: Status) -> str:
    incidents = (
        f'<pre id="{escape(each.id)}" class="{"ended" if each.ended_at else "open"}">{escape(str(each))}</pre>'
        for each in reversed(status.incidents)
    )
    return _PAGE.format(state=_STATES[status.state], incidents="\n".join(incidents) or "<p>No incidents.</p>")


def application(live: Live, metrics: Callable[[], bytes]) -> web.Application:
    async def page(_: web.Request) -> web.Response:
        return web.Response(text=_page(live.status), content_type="text/html", headers=_HEADERS)

    async def incidents(_: web.Request) -> web.Response:
        return web.Response(body=msgspec.json.encode(live.status.incidents), content_type="application/json")

    async def doctor(_: web.Request) -> web.Response:
        return web.Response(
            body=msgspec.json.encode(await asyncio.to_thread(live.examine)), content_type="application/json"
        )

    async def health(_: web.Request) -> web.Response:
        # Always 200: a sidecar that is not ready would take its Collector out of service.
        status = live.status
        return web.json_response({"state": status.state, "provider": status.provider, "saving": status.saving})

    async def scrape(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=await asyncio.to_thread(metrics), headers=headers)

    routes = {"/": page, "/api/v1/incidents": incidents, "/api/v1/doctor": doctor, "/metrics": scrape}
    routes |= {"/healthz": health, "/readyz": health}
    app = web.Application()
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    return app
