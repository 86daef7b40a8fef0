"""Each turn of an incident, as a message for Slack's incoming webhooks."""

import json
import math
from collections.abc import Callable, Iterator
from html import escape

from firstfault.incidents.news import CHANGED, CLOSED, OPENED
from firstfault_exporters.notice import OVERFLOW, Notice, call, inert_lines

_HEADINGS = {OPENED: "Incident", CHANGED: "Incident revised", CLOSED: "Incident over"}
_ENDINGS: dict[str | None, str] = {
    "accepted": "Incident closed, not recovered",
    "lost_sight": "Incident closed, not known to have recovered",
}
_UNCONFIRMED = "Slack did not confirm the message about this. If it is not above, see the page."
_LONGEST = 3000
"""Slack splits a message of over 4,000 characters, which would break its fence."""


class _Body:
    """A request's body that tells when it has been written to the socket."""

    def __init__(self, message: object, written: Callable[[], None]) -> None:
        self._data, self._written = json.dumps(message).encode(), written

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[bytes]:
        yield self._data
        self._written()


class Slack:
    """A webhook of Slack's has no way to ask what it has, and takes no key that would tell it a repeat."""

    name, repeat, revise, most = "slack", math.inf, 60.0, 10

    def __init__(self, url: str, timeout: float, critical_only: bool) -> None:
        self._url, self._timeout, self.critical_only = url, timeout, critical_only

    def send(self, notice: Notice) -> None:
        links = {
            "Incident page": notice.links.page,
            "Example trace": notice.links.trace,
            "Runbook": notice.links.runbook,
        }
        # Inside the fence nothing is formatted, and inert text cannot close it.
        verdict = escape("\n".join(inert_lines(notice.verdict)), quote=False)[:_LONGEST]
        heading = _ENDINGS.get(notice.verdict.outcome, _HEADINGS[notice.event])
        lines = [
            f"*{'TEST: ' * notice.test}{heading}* ({notice.verdict.id})",
            _UNCONFIRMED if notice.doubtful else f"```\n{verdict}\n```",
            *[OVERFLOW] * notice.last,
            " · ".join(
                f"<{escape(url.replace('|', '%7C'), quote=False)}|{name}>" for name, url in links.items() if url
            ),
        ]
        message = {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}
        call("POST", self._url, self._timeout, key=notice.key, data=_Body(message, notice.written))
