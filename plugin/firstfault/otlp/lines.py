"""One log body to its severity, outcome and masked message."""

import re
from typing import Any, NamedTuple

import msgspec

from firstfault.otlp import masking

INFO, WARNING, ERROR = range(3)
MAX_BODY = 8192
MAX_MESSAGE = 240

STATUS = (
    r"""(?i)(?:status|code|http/\d(?:\.\d)?|\bhttp|returned|responded(?: with)?|response|->"""
    r"""|\b(?:get|post|put|delete|patch) /\S*)[\\"':= ]{1,6}(?P<status>[1-5])\d\d\b"""
)
"""Finds the class of an HTTP status in a line, in RE2's syntax."""

_RUNTIME_PREFIX = re.compile(r"^\d{4}-\d\d-\d\dT\S+ std(?:out|err) [FP] ")
_CUT_ADDRESS = re.compile(r"(?<![\w.+%-])[\w.+%-]+@[\w.-]*$")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LEVEL = re.compile(
    r"\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b"
    r"""|(?i:\b(?:level|lvl|severity)["']?[=:] ?["']?(\w+)|^\W?(error|warn|info|debug|fatal|panic|fail)\b"""
    r"|\[(error|warn|warning|info|debug|crit)\])|^([IWEF])\d{4} "
)
_FAILURE = re.compile(
    r"(?i)\b(?:fail(?:s|ed|ure|ing)?|errors?|unable|cannot|could not|refused|denied|rejected|timed out|panic"
    r"|traceback)\b(?![=:] ?(?:null|nil|<nil>|none|false|0)\b)|\w*exception\b|[a-z]error\b"
)
_FRAME = re.compile(r'\s+(?:at |File "|\.\.\. \d+ )')
_MESSAGE_KEYS = ("message", "msg", "log", "body", "event", "Message", "@m")
_DETAIL_KEYS = ("error", "err", "exception")
_LEVEL_KEYS = ("level", "severity", "lvl", "levelname", "log.level", "LogLevel", "@l")


class Line(NamedTuple):
    level: int
    outcome: str
    """What must agree for two lines to share a template: a status class, 'failed' or ''."""
    message: str

    @property
    def name(self) -> str:
        """That of the template which begins with this line."""
        return f"{self.message} ({self.outcome})" if self.outcome.endswith("xx") else self.message

    @staticmethod
    def named(name: str, level: int) -> "Line":
        if found := re.fullmatch(r"(.*) \((\dxx)\)", name):
            return Line(level, found[2], found[1])
        return Line(level, "failed" if _FAILURE.search(name) else "", name)


def _level(name: str) -> int:
    if name.isdigit():  # The scale of pino and bunyan.
        return ERROR if name >= "50" else WARNING if name >= "40" else INFO
    return WARNING if name[:1] in "wW" else ERROR if re.match("(?i)e|f|sev|crit|panic|alert", name) else INFO


def _unwrap(body: Any) -> tuple[str, str]:
    """The message inside any layers of container runtime and JSON, and the level that they give."""
    level = ""
    for _ in range(4):
        if isinstance(body, str):
            body = _RUNTIME_PREFIX.sub("", body)
            if not body.startswith("{"):
                break
            try:
                body = msgspec.json.decode(body)
            except (msgspec.DecodeError, RecursionError):
                body = body.removeprefix('{"log":"')  # A wrapper that was cut short.
                break
        if not isinstance(body, dict):
            break
        level = next((str(body[key]) for key in _LEVEL_KEYS if body.get(key)), level)
        message = next((body[key] for key in _MESSAGE_KEYS if body.get(key)), None) or " ".join(sorted(body))
        detail = next((body[key] for key in _DETAIL_KEYS if body.get(key)), None)
        body = f"{message}: {detail}" if isinstance(detail, str) else message
    return str(body), level


def parse(body: str | dict[str, Any], severity: str, status: str) -> Line:
    message, level = _unwrap(body)
    if _FRAME.match(message):
        return Line(INFO, "", "(stack frame)")
    message = message.strip().partition("\n")[0]
    if len(message) > 2 * MAX_MESSAGE:
        message = _CUT_ADDRESS.sub("", message[: 2 * MAX_MESSAGE])
    message = _COLOUR.sub("", message)
    if not (level := severity or level) and (found := _LEVEL.search(message[:120])):
        level = found[found.lastindex or 0]
    failed = status == "5" or bool(_FAILURE.search(message[:MAX_MESSAGE]))
    # A line that tells of a failure is worth a warning's attention, whatever level it was given.
    rank = max(_level(level) if level else INFO, WARNING if failed else INFO)
    masked = " ".join(masking.mask(message).split())[:MAX_MESSAGE]
    return Line(rank, f"{status}xx" if status else "failed" if failed else "", masked or "(empty)")
