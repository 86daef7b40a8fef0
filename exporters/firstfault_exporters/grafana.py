"""One Grafana annotation for each incident: a region that grows, is revised, and is closed."""

import re
from html import escape

import msgspec

from firstfault.base.time import parse_time
from firstfault_exporters.notice import OVERFLOW, DeliveryError, Notice, call, inert

_MILLISECOND = 10**6


class _Annotation(msgspec.Struct):
    id: int


def _tag(key: str, value: str) -> str:
    """Grafana splits a tag at colons and a list of tags at commas, and limits their length in all."""
    return f"{key}:{re.sub('[:,]', '_', inert(value)).encode()[:63].decode(errors='ignore')}"


def _text(notice: Notice) -> str:
    """Grafana shows an annotation's text as HTML."""
    summary, *lines = map(escape, str(notice.verdict).split("\n"))
    found = [f'<a href="{escape(url)}">{name}</a>' for name, url in msgspec.structs.asdict(notice.links).items() if url]
    return "<br>".join([f"<b>{summary}</b>", *lines, *[OVERFLOW] * notice.last, " · ".join(found)])


class Grafana:
    name, repeat, revise, most, critical_only = "grafana", 30.0, 0.0, 30, False

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url, self._token, self._timeout = f"{url}/api/annotations", token, timeout

    def send(self, notice: Notice) -> None:
        verdict, identity = notice.verdict, _tag("incident", notice.verdict.id)
        services = dict.fromkeys([verdict.causes[0].service, *verdict.path[-3:]])
        body = {
            "time": parse_time(verdict.started_at) // _MILLISECOND,
            "timeEnd": notice.until // _MILLISECOND,
            "text": _text(notice),
            "tags": [
                "firstfault",
                identity,
                _tag("state", "closed" if verdict.ended_at else "open"),
                _tag("severity", verdict.severity),
                _tag("kind", verdict.kind),
                *(_tag("service", service) for service in services),
                *["test"] * notice.test,
            ],
        }
        # Creating is not idempotent, and a write that timed out may have happened. So look first, every time.
        answer = call("GET", self._url, self._timeout, self._token, params={"tags": identity, "type": "annotation"})
        try:
            found = sorted(each.id for each in msgspec.json.decode(answer.content, type=list[_Annotation]))
        except msgspec.MsgspecError:
            raise DeliveryError("the answer is not a list of annotations; check the URL") from None
        if not found:
            call("POST", self._url, self._timeout, self._token, json=body)
            return
        call("PATCH", f"{self._url}/{found[0]}", self._timeout, self._token, json=body)
        for extra in found[1:]:  # A write so slow that it landed after its own retry.
            call("DELETE", f"{self._url}/{extra}", self._timeout, self._token)
