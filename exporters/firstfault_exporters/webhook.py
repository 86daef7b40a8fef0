"""Each turn of an incident, posted as JSON."""

import math

import msgspec

from firstfault_exporters.notice import OVERFLOW, Notice, call


class Webhook:
    name, repeat, revise, most, critical_only = "webhook", math.inf, 60.0, 30, False

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url, self._token, self._timeout = url, token, timeout

    def send(self, notice: Notice) -> None:
        body = {"event": notice.event, "test": notice.test, "incident": notice.verdict, "links": notice.links}
        body |= {"overflow": OVERFLOW} if notice.last else {}
        call("POST", self._url, self._timeout, self._token, notice.key, json=msgspec.to_builtins(body))
