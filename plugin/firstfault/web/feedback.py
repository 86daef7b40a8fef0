"""Takes feedback on the web port, from anything but another site's page."""

import asyncio
import ipaddress
import sqlite3

import msgspec
from aiohttp import web
from yarl import URL

from firstfault.errors import InputError
from firstfault.incidents.feedback import Remark
from firstfault.web.live import Live


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def _is_ours(origin: str, host: str, public_url: str | None) -> bool:
    """Any site can point its own name at this address. So a name counts only if it is the one in the settings."""
    try:
        site = URL(origin)
        if public_url and site.origin() == URL(public_url).origin():
            return True
        return origin.partition("://")[2] == host and bool(
            site.host == "localhost" or ipaddress.ip_address(site.host or "")
        )
    except ValueError:
        return False


async def take(live: Live, request: web.Request) -> web.Response:
    # A browser names the page behind every POST. Other programs name none.
    origin = request.headers.get("Origin")
    if origin is not None and not _is_ours(origin, request.host, live.settings.public_url):
        return refusal(
            403, "feedback is taken only from firstfault's own page; if this is it, set public_url to its address"
        )
    # No form can send this type, and another site's script may not.
    if request.content_type != "application/json":
        return refusal(415, "Content-Type must be application/json")
    if not (verdict := live.logbook.verdicts.get(request.match_info["id"])):
        return refusal(404, f"there is no incident {request.match_info['id']!r}")
    try:
        remark = msgspec.json.decode(await request.read(), type=Remark)
        feedback = await asyncio.to_thread(live.logbook.hear, verdict, remark, live.clock())
    except (msgspec.MsgspecError, UnicodeError) as error:
        return refusal(400, f'{error}; send {{"answer": "right"}}, "not_an_incident", or "wrong" with a "cause"')
    except InputError as error:
        return refusal(400, str(error))
    except sqlite3.Error as error:
        return refusal(503, f"the store cannot be written: {error}")
    return web.json_response(msgspec.to_builtins(feedback) | {"saved": bool(live.store)})
