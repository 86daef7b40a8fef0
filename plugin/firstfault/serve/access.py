"""Who may send telemetry, and who may see incidents."""

import base64
import hmac
import ipaddress
import re

from yarl import URL

from firstfault.errors import InputError
from firstfault.settings import Settings

WRONG_TOKEN = "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'"
NO_TOKEN = "set token, token_file or FIRSTFAULT_TOKEN, or turn this off with allow_anonymous"


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        return None


def _matches(authorization: str, *tokens: str | None) -> bool:
    """Some clients can send only a user and a password, so the password may be the token."""
    scheme, _, text = authorization.partition(" ")
    given = text.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    elif scheme.lower() != "bearer":
        return False
    return any(hmac.compare_digest(given, token.encode()) for token in tokens if token)


def is_exposed(settings: Settings, address: str) -> bool:
    """Whether a listener at this address could show incidents to other machines, with nothing set to decide who."""
    ip = _ip(address.rpartition(":")[0])
    return not (settings.token or settings.allow_anonymous or address.startswith("unix:/") or (ip and ip.is_loopback))


def check(settings: Settings) -> None:
    if is_exposed(settings, settings.web):
        raise InputError(f"{settings.web} is not loopback, so the page and the API need a token: {NO_TOKEN}")


def may_send(settings: Settings, authorization: str) -> bool:
    tokens = settings.token, settings.otlp_token
    return not any(tokens) or _matches(authorization, *tokens)


def may_read(settings: Settings, authorization: str) -> bool:
    return not settings.token or _matches(authorization, settings.token)


def may_post_changes(settings: Settings, authorization: str) -> bool:
    """A pipeline need not be able to read."""
    return _matches(authorization, settings.otlp_token)


def _signed(settings: Settings, text: str) -> str:
    return hmac.new((settings.token or "").encode(), text.encode(errors="replace"), "sha256").hexdigest()


def cookie_name(settings: Settings) -> str:
    """Cookies do not tell ports apart, so sidecars on one host must not share a name."""
    return "firstfault-" + re.sub(r"\W", "", settings.web.rpartition(":")[2])


def session(settings: Settings, expires: int) -> str:
    """Proof that the token was given. It does not hold the token, and a new token ends it."""
    return f"{expires}.{_signed(settings, f'session {expires}')}"


def is_session(settings: Settings, cookie: str, now: float) -> bool:
    expires = cookie.partition(".")[0]
    if not re.fullmatch(r"[0-9]{1,12}", expires) or int(expires) < now:
        return False
    return hmac.compare_digest(cookie.encode(errors="replace"), session(settings, int(expires)).encode())


def is_our_name(settings: Settings, host: str) -> bool:
    """Any site can point its own name at our address. So a name counts only if it is the one in the settings."""
    try:
        name = URL(f"//{host}").host or ""
    except ValueError:
        return False
    return bool(_ip(name)) or name == URL(settings.site).host


def is_our_page(settings: Settings, origin: str, host: str) -> bool:
    """Whether a request to `host` from a page at `origin` comes from our own page."""
    if settings.public_url and origin == str(URL(settings.public_url).origin()):
        return True
    # A browser gives the token only to the name for which it was typed.
    return origin.partition("://")[2] == host and bool(settings.token or is_our_name(settings, host))
