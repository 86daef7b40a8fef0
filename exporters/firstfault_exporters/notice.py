"""What a destination is told, and how it is sent."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import requests

from firstfault.base.text import printable
from firstfault.incidents.verdict import Verdict
from firstfault.report.links import Links

OVERFLOW = "More incidents are opening than this destination is told of. The page lists them all."
_LOOKALIKES = str.maketrans("<>`", "\u2039\u203a'")


@dataclass(frozen=True)
class Notice:
    event: str
    """'opened', 'changed' (another suspect, kind or severity), 'ongoing' or 'closed'."""
    key: str
    """The same for every attempt to tell the same thing."""
    verdict: Verdict
    links: Links
    until: int
    """How far the incident is known to reach, in Unix nanoseconds."""
    test: bool = False
    risen: bool = False
    """Whether the destination last heard of it as a warning, and it is now critical."""
    last: bool = False
    """Whether it fills the destination's cap, so that further incidents will wait."""
    doubtful: bool = False
    """Whether an earlier attempt may have arrived, although no answer to it did."""
    written: Callable[[], None] = lambda: None
    """A destination that cannot tell a repeat calls this as soon as the last byte has left."""


class Destination(Protocol):
    name: str
    repeat: float
    """Seconds after which an open incident is sent again, though nothing has changed."""
    revise: float
    """The least seconds from one notice to one of another suspect."""
    most: int
    """How many new incidents it is told of in `delivery.CAP_WINDOW`."""
    critical_only: bool

    def send(self, notice: Notice) -> None:
        """Raises DeliveryError. It runs on a thread of its own, and may block."""


class DeliveryError(Exception):
    def __init__(self, message: str, retry_after: float = 0, answered: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.answered = retry_after, answered


def inert(text: str) -> str:
    """Users' text for chat, and for whatever may be passed on to chat: it can hold no tag, mention, link or fence."""
    return re.sub(r"@(?=\w)|\](?=\()", "\\g<0>\u2009", printable(text).translate(_LOOKALIKES))


def inert_lines(verdict: Verdict) -> list[str]:
    return [inert(line) for line in str(verdict).split("\n")]


def call(
    method: str, url: str, timeout: float, token: str | None = None, key: str = "", **more: Any
) -> requests.Response:
    """No error repeats the URL or the answer's body, since either can hold a secret."""
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | ({"Idempotency-Key": key} if key else {})
    headers |= {"Content-Type": "application/json"} if "data" in more else {}
    try:
        response = requests.request(method, url, headers=headers, timeout=timeout, allow_redirects=False, **more)
    except requests.Timeout:
        raise DeliveryError(f"no answer within {timeout:g} s") from None
    except requests.exceptions.SSLError:
        raise DeliveryError("TLS failed; for a private authority, set REQUESTS_CA_BUNDLE") from None
    except requests.RequestException as error:
        raise DeliveryError(f"cannot connect ({type(error).__name__})") from None
    if response.status_code >= 300:
        hint = {401: "; check the token", 403: "; check the token's permissions"}.get(response.status_code, "")
        hint += "; check the URL" * (response.status_code < 400 or response.status_code == 404)
        wait = response.headers.get("Retry-After", "")
        pause = min(int(wait), 3600) if wait.isdecimal() else 0
        raise DeliveryError(f"HTTP {response.status_code}{hint}", pause, answered=True)
    return response
