"""How the values of settings and flags are written."""

import json
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from firstfault.base.time import SECOND, UnreadableTimeError, parse_time
from firstfault.errors import InputError

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?"
_UNIT_WORD = re.compile(r"(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay)s?\b")
_AGO = re.compile(rf"(?P<since>(?:{_PART})+)ago|now ?- ?(?P<minus>(?:{_PART})+)")
_MATCHER = re.compile(
    r"""\s*(?P<label>[a-zA-Z_]\w*)\s*(?P<test>=~|!~|!=|=)\s*"""
    r"""(?:(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(?P<bare>[^\s,"'~=][^\s,"']*))\s*(?:,|$)""",
    re.ASCII,
)


def seconds(value: object) -> float:
    """Reads a duration such as 90s or 1h30m. A bare number is seconds."""
    text = str(value).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"({_PART})+", text):
        raise ValueError(f"{value!r} is not a duration; write it like 10s, 5m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def moment(text: str, now: int) -> int:
    """Reads a time as people type it: whatever `parse_time` takes, `now`, `2h ago` or `now-2h`."""
    words = _UNIT_WORD.sub(r"\1\2\3\4", text.strip().lower())
    if words == "now":
        return now
    if found := _AGO.fullmatch(words):
        return now - round(min(seconds(found["since"] or found["minus"]) * SECOND, now))
    try:
        return parse_time(text)
    except UnreadableTimeError as error:
        raise InputError(f"{error}; you can also write '2026-03-01 03:02+01:00', Unix seconds or '2h ago'") from None


def _selector(text: str) -> str:
    """PromQL's label matchers. A shell takes their quotes away, so a value may come without any."""
    inner, matchers, place = text.removeprefix("{").removesuffix("}").strip(), [], 0
    while found := _MATCHER.match(inner, place):
        matchers.append(found["label"] + found["test"] + (found["quoted"] or json.dumps(found["bare"])))
        place = found.end()
    if place < len(inner) or not matchers:
        raise ValueError(f'{text!r} is not a selector; write it like namespace=shop or \'cluster="eu",job=~"a|b"\'')
    return ",".join(matchers)


def _bytes(value: object) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())):
        raise ValueError(f"{value!r} is not a size; write it like 512MiB or 2GiB")
    size = round(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1 if match[2] else 0))
    if size < 500_000_000:
        raise ValueError(f"{value!r} is too little; firstfault needs 512MiB or more")
    return int(size)


def _address(text: str) -> str:
    match = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]*):(\d{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:4317")
    return f"{match[1] or '0.0.0.0'}:{match[2]}"


def _url(text: str) -> str:
    # A URL can hold a secret, so the message does not repeat it.
    if not re.fullmatch(r"(?i)https?://[^\s/]+\S*", text) or not urlsplit(text).hostname:
        raise ValueError("it is not a URL; one begins with http:// or https://, and has no spaces")
    return text


def _backend_url(text: str) -> str:
    parts = urlsplit(text)
    # Such a password would be read as a host and a port, and be sent there.
    if "@" in parts.path + parts.query + parts.fragment or not re.search(r"(^|@)([^:@]+|\[.*\])(:\d+)?$", parts.netloc):
        raise ValueError("its host or port cannot be read; in a password, write / as %2F, ? as %3F and # as %23")
    return text


def _login(text: str) -> str:
    if ":" not in text:
        raise ValueError("write it as USER:PASSWORD")
    return text


def _link(*names: str) -> AfterValidator:
    def check(text: str) -> str:
        if unknown := set(re.findall(r"\{(\w+)\}", text)) - set(names):
            raise ValueError(f"{{{min(unknown)}}} is not one of {', '.join(f'{{{name}}}' for name in names)}")
        return _url(text)

    return AfterValidator(check)


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("a token has only ASCII letters, digits and signs, and no spaces; leave out 'Bearer'")
    return text


def _label(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) or name in ("alertname", "incident"):
        raise ValueError("a label's name has only letters, digits and _, and is not alertname or incident")
    return name


def _listed(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value or []


Url = Annotated[str, AfterValidator(_url)]
BaseUrl = Annotated[Url, AfterValidator(lambda text: text.rstrip("/"))]
BaseUrls = Annotated[list[BaseUrl], BeforeValidator(_listed)]
BackendUrl = Annotated[BaseUrl, AfterValidator(_backend_url)]
Login = Annotated[str, AfterValidator(_login)]
Tenant = Annotated[str, Field(pattern=r"^[ -~]+$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Selector = Annotated[str, AfterValidator(_selector)]
Names = Annotated[list[str], BeforeValidator(_listed)]
RunbookUrl = Annotated[str, _link("service", "kind")]
TraceUrl = Annotated[str, _link("trace_id", "span_id")]
LabelName = Annotated[str, AfterValidator(_label)]
Token = Annotated[str, AfterValidator(_token)]
Duration = Annotated[float, BeforeValidator(seconds)]
Memory = Annotated[int, BeforeValidator(_bytes)]
Address = Annotated[str, AfterValidator(_address)]
GrpcAddress = Annotated[str, AfterValidator(lambda text: text if text.startswith("unix:/") else _address(text))]
_WORD = BeforeValidator(lambda value: str(value).strip().lower())
Device = Annotated[Literal["auto", "cpu", "cuda"], _WORD]
Severity = Annotated[Literal["critical", "warning"], _WORD]
Role = Annotated[Literal["all", "worker", "scorer"], _WORD]
Location = Annotated[Path, AfterValidator(Path.expanduser)]
