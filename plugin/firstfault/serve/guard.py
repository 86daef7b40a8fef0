"""Turns away the HTTP requests that may not come in, before their bodies are read."""

import time
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from firstfault.serve import access
from firstfault.settings import Settings

PROBES = ("/healthz", "/readyz")
CHANGES = "/api/v1/changes"
_CHALLENGE = 'Basic realm="firstfault: any user name, and the token as the password", charset="UTF-8"'

Refusal = tuple[int, str] | None


def is_visit(request: web.Request) -> bool:
    return "text/html" in request.headers.get("Accept", "")


def senders(settings: Settings, request: web.Request) -> Refusal:
    if "Origin" in request.headers:
        return 403, "telemetry is not taken from web pages; send it through a Collector"
    return None if access.may_send(settings, request.headers.get("Authorization", "")) else (401, access.WRONG_TOKEN)


def readers(settings: Settings, request: web.Request) -> Refusal:
    if (request.method, request.path) == ("POST", "/"):  # This is how a browser gives the token.
        return None
    if not (settings.token or settings.allow_anonymous or access.is_our_name(settings, request.host)):
        return 403, "firstfault does not go by this name; set public_url to this address, or set a token"
    # A browser names the page behind every POST. Other programs name none.
    origin = request.headers.get("Origin") if request.method == "POST" else None
    if origin is not None and not access.is_our_page(settings, origin, request.host):
        return 403, "feedback is taken only from firstfault's own page; if this is it, set public_url to its address"
    authorization, cookie = request.headers.get("Authorization", ""), request.cookies.get(access.cookie_name(settings))
    if access.may_read(settings, authorization) or access.is_session(settings, cookie or "", time.time()):
        return None
    if (request.method, request.path) == ("POST", CHANGES) and access.may_post_changes(settings, authorization):
        return None
    return 401, access.WRONG_TOKEN


def guard(
    settings: Settings,
    rule: Callable[[Settings, web.Request], Refusal],
    refuse: Callable[[web.Request, int, str], web.Response],
) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in PROBES:
            return await handler(request)
        if settings.tls_client_ca and not request.get_extra_info("peercert"):
            return refuse(request, 403, "a client certificate is needed")
        if not (refusal := rule(settings, request)):
            return await handler(request)
        response = refuse(request, *refusal)
        if response.status == 401:
            # A browser would answer the other challenge with a prompt of its own, in front of the sign-in page.
            is_browser = is_visit(request) or "X-Requested-With" in request.headers
            response.headers["WWW-Authenticate"] = "Bearer" if is_browser else _CHALLENGE
        return response

    return middleware
