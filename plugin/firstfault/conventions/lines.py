"""One log body to its severity, outcome and masked message."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from firstfault.conventions.masking.safe import EXCEPTION
from firstfault.conventions.masking.text import LONGEST, mask
from firstfault.conventions.quoting import cut

INFO, WARNING, ERROR, EVENT = range(4)
"""The last is no line of a log, but our own words for an event of Kubernetes."""
MAX_BODY = 8192

STATUS = (
    r"""(?i)(?:status|code|http/\d(?:\.\d)?|\bhttp|returned|responded(?: with)?|response|->"""
    r"""|\b(?:get|post|put|delete|patch) /\S*)[\\"':= ]{1,6}""",
    r"(?P<status>[1-5]\d\d)\b",
)
"""What comes before an HTTP status in a line, and the status, in RE2's syntax."""
LEVEL_NUMBER = r"(?:^<|(?:[lL]evel(?:no)?|lvl|[sS]everity|PRIORITY)[^0-9A-Za-z]{1,8})", r"(?P<level>\d{1,5})"
"""The same for the digits from which `parse` may take a level."""
THROWN = re.compile(r"(?i:exception|traceback|panic|stack ?trace|unhandled|uncaught|\bthr[eo]w)|[a-z]Error\b")
"""Finds any mention of something thrown."""

_RUNTIME_PREFIX = re.compile(r"^\d{4}-\d\d-\d\dT\S+ std(?:out|err) [FP] ")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SYSLOG = re.compile(r"<(\d{1,3})>")
_LEVEL = re.compile(
    r"\b(TRACE|FINE(?:R|ST)?|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b"
    r"""|(?i:\b(?:level|lvl|severity)["']?[=:] ?["']?(\w+)|^\W?(error|warn|info|debug|fatal|panic|fail)\b"""
    r"|\[(error|warn|warning|info|debug|crit|alert|emerg)\])|^([IWEF])\d{4} "
)
_NAMED_LEVELS = dict.fromkeys(["w", "wrn", "warn", "warning"], WARNING) | dict.fromkeys(
    "e err erro eror error severe f ftl fatal fail crit critical panic dpanic alert emerg emergency".split(),  # noqa: SIM905
    ERROR,
)
_NUMBERED_LEVELS = [
    *[(0, ERROR), (4, WARNING), (5, INFO)],  # syslog
    *[(40, WARNING), (50, ERROR)],  # pino and bunyan
    *[(100, INFO), (300, WARNING), (400, ERROR)],  # Monolog
    *[(1000, INFO), (30_000, WARNING), (40_000, ERROR)],  # log4j and logback
]
"""The least number of each level. The scales do not overlap, so a number says which one it is on."""
_FAILURE = re.compile(
    r"(?i)\b(?:fail(?:s|ed|ure|ing)?|errors?|unable|cannot|could not|refused|denied|rejected|timed out|panic"
    r"|traceback)\b(?![=:] ?(?:null|nil|<nil>|none|false|0)\b)|\w*exception\b|[a-z]error\b"
)
_RAISED = re.compile(rf"\b{EXCEPTION}\b|\bTraceback \(|(?i:\bexception in thread|(?:unhandled|uncaught) exception)")
_ERROR_STATUS = re.compile(r"4(?:[0-2]\d|31|51|99)|5(?:[012]\d|9[89])")
_FRAME = re.compile(r'\s+(?:at |File "|\.\.\. \d+ )')
_MESSAGE_KEYS = ("message", "msg", "log", "body", "event", "Message", "@m", "MESSAGE", "short_message")
_DETAIL_KEYS = ("error", "err", "exception")
_LEVEL_KEYS = ("level_name", "levelname", "level", "severity", "lvl", "log.level", "LogLevel", "@l", "PRIORITY")
_DIGESTED_WORDS = 6
"""Without its text, a line is known by its first words. Later ones are mostly payload."""


class Line(NamedTuple):
    level: int
    outcome: str
    """What must agree for two lines to share a template: an error's status code, a status class, 'failed' or ''."""
    message: str

    @property
    def name(self) -> str:
        """That of the template which begins with this line."""
        return f"{self.message} ({self.outcome})" if self.outcome.endswith("xx") else self.message

    @staticmethod
    def named(name: str, level: int) -> "Line":
        if found := re.fullmatch(r"(.*) \((\dxx)\)", name):
            return Line(level, found[2], found[1])
        if found := _ERROR_STATUS.search(name):
            return Line(level, found[0], name)
        return Line(level, "failed" if _FAILURE.search(name) else "", name)

    def withheld(self) -> "Line":
        """With a short digest in place of its text. The digest is in letters, so that it counts as a word."""
        if self.level == EVENT:
            return self
        words = re.findall(r"[^\W\d_]{2,}", self.message)[:_DIGESTED_WORDS]
        digest = blake2b(repr((self.outcome, words)).encode(), digest_size=4).digest()
        what = "exception" if THROWN.search(self.message) else "failure" if self.outcome == "failed" else "line"
        status = f" {self.outcome}" * self.outcome.isdigit()
        return self._replace(message=f"{what} {''.join(chr(ord('a') + byte % 26) for byte in digest)}{status}")


def _level(name: str) -> int:
    if found := re.fullmatch(r"(\d{1,9})(?:\.0)?", name):
        return max(step for step in _NUMBERED_LEVELS if step[0] <= int(found[1]))[1]
    return _NAMED_LEVELS.get(re.sub(r"[^a-z]", "", name.lower()), INFO)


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
        level = next((str(body[key]) for key in _LEVEL_KEYS if body.get(key) not in (None, "")), level)
        message = next((body[key] for key in _MESSAGE_KEYS if body.get(key)), None) or " ".join(sorted(body))
        detail = next((body[key] for key in _DETAIL_KEYS if body.get(key)), None)
        body = f"{message}: {detail}" if isinstance(detail, str) else message
    return str(body), level


def _written_level(message: str) -> str:
    if found := _SYSLOG.match(message):  # The facility, times eight, and the severity.
        return str(int(found[1]) % 8)
    return found[found.lastindex or 0] if (found := _LEVEL.search(message[:120])) else ""


def outcome_of(status: str) -> str:
    """Errors are told apart by their codes, and other answers by their classes."""
    return status if _ERROR_STATUS.fullmatch(status) else status and f"{status[0]}xx"


def parse(body: str | dict[str, Any], severity: str, outcome: str) -> Line:
    """`outcome` is that of the status in the body, if it has one."""
    message, level = _unwrap(body)
    if _FRAME.match(message):
        return Line(INFO, "", "(stack frame)")
    message = _COLOUR.sub("", message.strip().partition("\n")[0][: 3 * LONGEST])
    if level := severity or level or _written_level(message):
        rank = _level(level)
    else:
        rank = ERROR if _RAISED.search(message[:LONGEST]) else INFO
    failed = outcome.startswith("5") or bool(_FAILURE.search(message[:LONGEST]))
    masked = mask(message, status=outcome) or "(empty)"
    if len(message) > LONGEST and len(masked) >= LONGEST:
        masked = cut(masked, LONGEST, message)
    if outcome.isdigit() and outcome not in masked:
        outcome = f"{outcome[0]}xx"
    # A line that tells of a failure is worth a warning's attention, whatever level it was given.
    return Line(max(rank, WARNING if failed else INFO), outcome or "failed" * failed, masked)
