"""Takes feedback on the web port."""

import asyncio
import sqlite3

import msgspec
from aiohttp import web

from firstfault.errors import InputError
from firstfault.incidents.feedback import Remark
from firstfault.serve.live import Live


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


async def take(live: Live, request: web.Request) -> web.Response:
    # No form can send this type, and another site's script may not.
    if request.content_type != "application/json":
        return refusal(415, "Content-Type must be application/json")
    if not (verdict := live.history.verdicts.get(request.match_info["id"])):
        return refusal(404, f"there is no incident {request.match_info['id']!r}")
    try:
        remark = msgspec.json.decode(await request.read(), type=Remark)
        feedback = await asyncio.to_thread(live.history.hear, verdict, remark, live.clock())
    except (msgspec.MsgspecError, UnicodeError) as error:
        return refusal(400, f'{error}; send {{"answer": "right"}}, "not_an_incident", or "wrong" with a "cause"')
    except InputError as error:
        return refusal(400, str(error))
    except sqlite3.Error as error:
        return refusal(503, f"the store cannot be written: {error}")
    return web.json_response(msgspec.to_builtins(feedback) | {"saved": bool(live.store)})
