"""Asks one server over HTTP. It waits and tries again where that can help, and otherwise names the cause."""

import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Literal
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, ReadTimeoutError

from firstfault.backends.slicing import TooMuchError, TooSlowError
from firstfault.base.text import printable
from firstfault.errors import InputError
from firstfault.settings import Settings

PAUSES = (0.5, 1, 2, 4, 8, 15, 30)
"""Seconds before each new attempt, unless the server asks for longer. They outlast an ordinary restart."""
LONGEST_PAUSE = 300
"""Seconds. If a server asks for a longer pause than this, the user is told instead."""
_PASSING = {408, 500, 502, 503}
_TOO_MUCH = {413, 422}
_LIMIT_WORDS = re.compile(r"(?i)too many (?:samples|series|chunks)|exceeded \w+ limit|larger than max")
_TIMEOUT_WORDS = re.compile(r"(?i)timed out|timeout|deadline exceeded")
_ERROR_TEXT = re.compile(r'"(?:error|message)"\s*:\s*"((?:[^"\\]|\\.)+)"')
_LONGEST_QUOTE = 500
_READ_BYTES = 1 << 16

Backend = Literal["prometheus", "jaeger"]


class StoppedError(Exception):
    """The fetch was called off."""


class RefusedError(InputError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _PassingError(Exception):
    def __init__(self, message: str, pause: float = 0) -> None:
        super().__init__(message)
        self.pause = pause


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def _asked_pause(headers: Mapping[str, str]) -> float:
    try:
        return Retry().parse_retry_after(headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0


class Client:
    def __init__(
        self, backend: Backend, settings: Settings, note: Callable[[str], None], stop: threading.Event
    ) -> None:
        url, token, login, tenant, tenant_header = (
            getattr(settings, f"{backend}_{key}") for key in ("url", "token", "login", "tenant", "tenant_header")
        )
        parts, self._base = urlsplit(url), without_secrets(url)
        self.name = f"{backend.title()} at {urlsplit(self._base).netloc}"
        self.identity = [self._base, tenant]
        """What tells its data from that of any other server."""
        self._backend, self._note, self._stop = backend, note, stop
        self._timeout, self._most = settings.fetch_timeout, settings.limits.request
        self._answered, self._quiet_until = False, 0.0
        if not login and parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        basic, query = b64encode(login.encode()).decode() if login else "", parse_qsl(parts.query)
        user, _, password = (login or "").partition(":")
        secrets = [token, basic, password or user, *(form(value) for _, value in query for form in (str, quote_plus))]
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._session = session = requests.Session()
        session.mount(f"{parts.scheme}://", HTTPAdapter(pool_maxsize=settings.fetch_concurrency))
        session.params = dict(query)
        session.auth = lambda request: request  # Otherwise ~/.netrc would replace the header.
        session.headers.update({"User-Agent": "firstfault"} | ({tenant_header: tenant} if tenant else {}))
        if token or basic:
            session.headers["Authorization"] = f"Bearer {token}" if token else f"Basic {basic}"
        if settings.fetch_ca and not settings.fetch_ca.exists():
            raise InputError(f"fetch_ca: {settings.fetch_ca} does not exist")
        self._verify = str(settings.fetch_ca) if settings.fetch_ca else True

    def quote(self, text: str) -> str:
        """What the server has said, made fit to show. A proxy may repeat the request's headers."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        text, half = " ".join(text.split()), _LONGEST_QUOTE // 2
        return printable(text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} … {text[-half:]}")

    def ask(self, path: str, parameters: Mapping[str, str] | None = None, post: bool = False) -> bytes:
        pauses = iter(PAUSES)
        while not self._stop.wait(max(self._quiet_until - time.monotonic(), 0)):
            try:
                return self._attempt(path, parameters or {}, post)
            except _PassingError as error:
                if error.pause > LONGEST_PAUSE:
                    raise InputError(f"{error}, and asks for a pause of {error.pause:.0f} s; try again then") from None
                if (pause := next(pauses, None)) is None:
                    raise InputError(f"{error}; {len(PAUSES) + 1} attempts failed") from None
                pause, now = max(pause, error.pause), time.monotonic()
                if now >= self._quiet_until:
                    self._note(f"{error}. Trying again in {round(pause, 1):g} s.")
                # Every thread holds back, and not only the one that was told to.
                self._quiet_until = max(self._quiet_until, now + pause)
        raise StoppedError

    def _attempt(self, path: str, parameters: Mapping[str, str], post: bool) -> bytes:
        try:
            with self._session.request(
                "POST" if post else "GET",
                self._base + path,
                params=None if post else parameters,
                data=parameters if post else None,
                timeout=self._timeout,
                verify=self._verify,
                allow_redirects=False,
                stream=True,
            ) as response:
                self._answered, body = True, bytearray()
                for piece in response.iter_content(_READ_BYTES):
                    body += piece
                    if len(body) > self._most:
                        raise TooMuchError(f"{self.name} gave an answer of over {self._most >> 20} MiB")
        except (requests.RequestException, ValueError) as error:
            raise self._failure(error) from None  # The library's own message holds the URL.
        if response.status_code >= 300:
            raise self._refusal(response.status_code, response.headers, body.decode(errors="replace"))
        if body[:_READ_BYTES].lstrip().startswith(b"<"):
            raise InputError(f"{self.name} answered {path} with a web page; check the URL's path, and any sign-in")
        return bytes(body)

    def _failure(self, error: Exception) -> Exception:
        if isinstance(error, requests.ReadTimeout) or any(isinstance(each, ReadTimeoutError) for each in error.args):
            return TooSlowError(f"{self.name} gave no answer within fetch_timeout, which is {self._timeout:g} s")
        if self._answered:
            return _PassingError(f"{self.name} stopped answering")
        found = re.search(r"\[(?:SSL|X509|Errno)[^]]*\] ([^('\"]+)", str(error))
        reason = self.quote(found[1]) if found else type(error).__name__
        if isinstance(error, requests.exceptions.SSLError):
            return InputError(f"TLS with {self.name} failed: {reason}; fetch_ca names a private authority to trust")
        return InputError(f"cannot connect to {self.name}: {reason}")

    def _refusal(self, status: int, headers: Mapping[str, str], body: str) -> Exception:
        answered, key = f"{self.name} answered HTTP {status}", self._backend
        if status < 400:
            host = self.quote(urlsplit(headers.get("Location", "")).netloc.rpartition("@")[2]) or "another path"
            return RefusedError(f"{answered}, a redirect to {host}, which is not followed; give the final URL", status)
        if status in (401, 403):
            sent = "Authorization" in self._session.headers
            cause = "it does not accept the credentials; check" if sent else "no credentials were sent; set"
            return RefusedError(f"{answered}: {cause} {key}_token or {key}_login, and perhaps {key}_tenant", status)
        text = found[1].replace('\\"', '"') if (found := _ERROR_TEXT.search(body)) else body
        said = answered + (f": {self.quote(text)}" if text.strip() and not text.lstrip().startswith("<") else "")
        if status == 429 or (status in _PASSING and "Retry-After" in headers):
            return _PassingError(said, _asked_pause(headers))
        if status == 504 or (status in (422, 500, 503) and _TIMEOUT_WORDS.search(text)):
            return TooSlowError(said)
        if status in _TOO_MUCH or _LIMIT_WORDS.search(text):
            return TooMuchError(said)
        if status in _PASSING:
            return _PassingError(said)
        return RefusedError(said + "; check the URL's path" * (status == 404), status)
