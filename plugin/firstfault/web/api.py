"""The API. Its OpenAPI description is made from the same table as its routes."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NamedTuple

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from firstfault.base.time import MINUTE, format_time, parse_time
from firstfault.doctor.advice import Report
from firstfault.errors import InputError
from firstfault.incidents.changes import Posted
from firstfault.incidents.feedback import Feedback, Receipt, Remark
from firstfault.incidents.verdict import Verdict
from firstfault.report.overview import Service
from firstfault.serve.guard import CHANGES
from firstfault.serve.live import Live
from firstfault.web.search import Entry, Search

_CLOCKS_DIFFER_BY = 5 * MINUTE


class Refusal(Struct):
    error: str


class Detail(Struct):
    incident: Verdict
    muted: str | None
    feedback: Feedback | None


class Change(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(pattern=r"\S", max_length=200, description="What was changed.")]
    service: Annotated[str, Meta(max_length=200, description="The service that was changed, if there is one.")] = ""
    time: Annotated[str, Meta(description="When it was changed. Else now.")] = ""


class Health(Struct):
    state: str
    provider: str
    saving: bool
    store_error: str | None


class _RefusedError(Exception):
    """Its arguments are the status and the message."""


def refusal(status: int, message: str) -> web.Response:
    return web.Response(body=msgspec.json.encode(Refusal(message)), status=status, content_type="application/json")


class Asked(NamedTuple):
    live: Live
    request: web.Request
    body: Any
    headers: dict[str, str]
    """Of the answer."""

    @property
    def verdict(self) -> Verdict:
        if not (verdict := self.live.history.verdicts.get(key := self.request.match_info["id"])):
            raise _RefusedError(404, f"there is no incident {key!r}")
        return verdict


async def incidents(asked: Asked) -> list[Verdict]:
    """The latest incidents that are not muted, oldest first. A `Link` header leads to older ones."""
    feedback, url = asked.live.history.feedback, asked.request.rel_url
    found, more = Search.of(url.query).page(Entry(v, "", feedback.get(v.id)) for v in asked.live.status.incidents)
    if more:
        asked.headers["Link"] = f'<?{url.update_query(before=found[-1].verdict.id).raw_query_string}>; rel="next"'
    return [each.verdict for each in reversed(found)]


async def incident(asked: Asked) -> Detail:
    """One incident, even a muted one."""
    verdict, history = asked.verdict, asked.live.history
    return Detail(verdict, history.muted.get(verdict.id), history.feedback.get(verdict.id))


async def feedback(asked: Asked) -> Receipt:
    """Says whether a verdict was right. It replaces earlier feedback on that incident."""
    live = asked.live
    try:
        heard = await asyncio.to_thread(live.history.hear, asked.verdict, asked.body, live.clock())
    except sqlite3.Error as error:
        raise _RefusedError(503, f"the store cannot be written: {error}") from None
    return Receipt(**msgspec.structs.asdict(heard), saved=bool(live.store))


def _shown(posted: Posted) -> Change:
    return Change(posted.text, posted.service, format_time(posted.at))


async def changes(asked: Asked) -> list[Change]:
    """The latest changes that were posted, oldest first."""
    return list(map(_shown, asked.live.changes.posted))


async def change(asked: Asked) -> Change:
    """Tells of a deployment or another change, so that verdicts can name it."""
    told, now = asked.body, asked.live.clock()
    if (moment := parse_time(told.time) if told.time else now) > now + _CLOCKS_DIFFER_BY:
        raise InputError(f"{format_time(moment)} is in the future")
    asked.live.changes.post(posted := Posted(moment, told.service.strip(), " ".join(told.text.split())))
    return _shown(posted)


async def services(asked: Asked) -> list[Service]:
    """Each service's requests in the last two minutes, beside its usual ones."""
    return (await asyncio.to_thread(asked.live.system))[0]


async def doctor(asked: Asked) -> Report:
    """What firstfault has seen in the last few minutes, and what would let it see more."""
    return await asyncio.to_thread(asked.live.examine)


async def health(asked: Asked) -> Health:
    """The state, always with 200. A sidecar that is not ready would take its Collector out of service."""
    status = asked.live.status
    return Health(status.state, status.provider, status.saving, status.store_error or None)


class Route(NamedTuple):
    path: str
    answer: Callable[[Asked], Awaitable[object]]
    body: type[Struct] | None = None
    example: str = ""
    query: type[Struct] | None = None

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    async def _body(self, request: web.Request) -> Struct | None:
        if not self.body:
            return None
        # No form can send this type, and another site's script may not.
        if request.content_type != "application/json":
            raise _RefusedError(415, "Content-Type must be application/json")
        try:
            return msgspec.json.decode(await request.read(), type=self.body)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise InputError(f"{error}; send {self.example}") from None

    async def handle(self, live: Live, request: web.Request) -> web.Response:
        try:
            answer = await self.answer(asked := Asked(live, request, await self._body(request), {}))
        except InputError as error:
            return refusal(400, str(error))
        except _RefusedError as error:
            return refusal(*error.args)
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json", headers=asked.headers)


ROUTES = [
    Route("/api/v1/incidents", incidents, query=Search),
    Route("/api/v1/incidents/{id}", incident),
    Route(
        *("/api/v1/incidents/{id}/feedback", feedback, Remark),
        '{"answer": "right"}, "not_an_incident", or "wrong" with a "cause"',
    ),
    Route(CHANGES, changes),
    Route(CHANGES, change, Change, '{"service": "cart", "text": "deployed 2.14.0"}'),
    Route("/api/v1/services", services),
    Route("/api/v1/doctor", doctor),
    Route("/healthz", health),
    Route("/readyz", health),
]
