"""The web port: the page, the API, health and metrics."""

import asyncio
from collections.abc import Callable
from functools import partial

import msgspec
from aiohttp import web

from firstfault.serve import guard
from firstfault.serve.live import Live
from firstfault.web import feedback, page

# In another site's frame, the feedback buttons could be clicked unawares.
_HEADERS = {"Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'", "Cache-Control": "no-store"}


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def application(live: Live, metrics: Callable[[], bytes]) -> web.Application:
    async def front(request: web.Request) -> web.Response:
        wanted = request.query.get("incident", "")
        html = await asyncio.to_thread(page.page, live, wanted, "refresh" not in request.query)
        status = 404 if wanted and wanted not in live.history.verdicts else 200
        response = web.Response(text=html, status=status, content_type="text/html", headers=_HEADERS)
        response.enable_compression()
        return response

    async def incidents(_: web.Request) -> web.Response:
        return _json(live.status.incidents)

    async def incident(request: web.Request) -> web.Response:
        key, book = request.match_info["id"], live.history
        if not (verdict := book.verdicts.get(key)):
            return feedback.refusal(404, f"there is no incident {key!r}")
        return _json({"incident": verdict, "muted": book.muted.get(key), "feedback": book.feedback.get(key)})

    async def doctor(_: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(live.examine))

    async def health(_: web.Request) -> web.Response:
        # Always 200: a sidecar that is not ready would take its Collector out of service.
        status = live.status
        body = {"state": status.state, "provider": status.provider, "saving": status.saving}
        return web.json_response(body | {"store_error": status.store_error or None})

    async def scrape(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=await asyncio.to_thread(metrics), headers=headers)

    routes = {"/": front, "/api/v1/incidents": incidents, "/api/v1/doctor": doctor, "/metrics": scrape}
    routes |= {"/api/v1/incidents/{id}": incident, **dict.fromkeys(guard.PROBES, health)}
    door = guard.guard(live.settings, guard.readers, lambda _, status, message: feedback.refusal(status, message))
    app = web.Application(middlewares=[door])
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    app.router.add_post("/api/v1/incidents/{id}/feedback", partial(feedback.take, live))
    return app
