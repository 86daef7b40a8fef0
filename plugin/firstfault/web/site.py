"""The web port: the page, the API, health and metrics."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl

from aiohttp import web

from firstfault.serve import access, guard
from firstfault.serve.live import Live
from firstfault.settings import Settings
from firstfault.web import api, openapi, page
from firstfault.web.views import Views

# In another site's frame, the feedback buttons could be clicked unawares.
_HEADERS = {"Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'", "Cache-Control": "no-store"}
SIGNED_IN_FOR = 30 * 86400


def _html(text: str, status: int) -> web.Response:
    response = web.Response(text=text, status=status, content_type="text/html", headers=_HEADERS)
    response.enable_compression()
    return response


def _refuse(settings: Settings, request: web.Request, status: int, message: str) -> web.Response:
    if status == 401 and request.path == "/" and guard.is_visit(request):
        return _html(page.sign_in("stale" if access.cookie_name(settings) in request.cookies else ""), status)
    return api.refusal(status, message)


async def _sign_in(settings: Settings, request: web.Request) -> web.Response:
    """Without a token, it signs out. Addresses are relative, since a proxy may serve the page under a path."""
    response = web.Response(status=303, headers={"Location": f"./?{request.rel_url.raw_query_string}".rstrip("?")})
    name = access.cookie_name(settings)
    token = dict(parse_qsl((await request.read()).decode(errors="replace"), keep_blank_values=True)).get("token")
    if token is None or not settings.token:
        response.del_cookie(name, path="")
    elif access.may_read(settings, f"Bearer {token}"):
        proof, secure = access.session(settings, int(time.time()) + SIGNED_IN_FOR), request.headers.get("Origin", "")
        response.set_cookie(
            name, proof, max_age=SIGNED_IN_FOR, path="", httponly=True, samesite="Lax", secure=secure[:6] == "https:"
        )
    else:
        return _html(page.sign_in("wrong"), 401)
    return response


def application(live: Live, metrics: Callable[[], bytes]) -> web.Application:
    views, settings = Views(live), live.settings

    async def front(request: web.Request) -> web.Response:
        signed_in = access.cookie_name(settings) in request.cookies
        return _html(*await asyncio.to_thread(views.render, request.query, request.host, signed_in))

    async def scrape(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=await asyncio.to_thread(metrics), headers=headers)

    async def describe(_: web.Request) -> web.Response:
        return web.json_response(openapi.description())

    app = web.Application(middlewares=[guard.guard(settings, guard.readers, partial(_refuse, settings))])
    app.add_routes(
        web.get(path, each) for path, each in {"/": front, "/metrics": scrape, openapi.PATH: describe}.items()
    )
    app.add_routes(web.route(each.method, each.path, partial(each.handle, live)) for each in api.ROUTES)
    app.router.add_post("/", partial(_sign_in, settings))
    return app
