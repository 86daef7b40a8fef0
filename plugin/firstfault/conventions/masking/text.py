"""All text from telemetry passes through `mask` before it is stored, shown or sent.

A value is hidden unless `safe` knows it. A value is whatever is quoted, stands after = or alone after a colon, is in a
URL, or looks random. Masking its own result changes nothing, so stored text can be masked again by a later release.
"""

import re
from enum import Enum

from firstfault.conventions.masking import hiding, safe
from firstfault.conventions.masking.hiding import WILDCARD

LONGEST = 240
"""Characters that are kept of a line. Twice as many are read, so that the cut never parts a value from its key."""
LONGEST_NAME = 200


class Text(Enum):
    NAME = "name"
    """Of an instance, host or metric. Its digits tell it from others, and stay."""
    LABEL = "label"
    """The value of a metric's label: a name, but never an IP address."""
    OPERATION = "operation"
    """A span's name or route."""
    LINE = "line"


ID_IN_NAME = (
    r"\b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b|\b\d+\b|\b\w*\d\w*\d\w*\d\w*\b|\b[0-9a-f]{8,}\b"
    r"|\b[0-9A-Z]*\d[0-9A-Z]{5,}\b|\b[0-9A-Z]{5,}\d[0-9A-Z]*\b"
)
"""The ids in an operation, which spare words such as v1 and oauth2. RE2 can also read it."""

_VARIABLE = re.compile(
    r"""\b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b     # a UUID
    | \b(?=\w*\d)\w+(?:[-.:]\w*\d\w*)*          # anything with a digit: ids, times, addresses, card numbers
    | \b[a-f]{8,}\b | \b\w{40,}                 # hex or keys that happen to have none
    """,
    re.VERBOSE,
)

_ALWAYS = [hiding.HEADERS, hiding.QUOTED, hiding.URLS, hiding.QUERIES, hiding.TOKENS, hiding.ESCAPED, hiding.BEARERS]
_IN_NAMES = [hiding.NAMED_KEYS, hiding.ASSIGNED, hiding.NAMED_SECRETS, hiding.NAMED_LOGINS, hiding.CARDS]
_IN_PROSE = [hiding.KEYS, hiding.ASSIGNED, hiding.SECRETS, hiding.COMMANDS, hiding.LOGINS, hiding.IPV6]
_IN_LINES = [hiding.PERSONS, hiding.AFTER_COLONS, hiding.LISTS, hiding.FIELDS, hiding.ELEMENTS, hiding.PATHS]
_RULES = {
    Text.NAME: [*_ALWAYS, *_IN_NAMES],
    Text.LABEL: [*_ALWAYS, *_IN_NAMES, hiding.IPV6, hiding.IPV4],
    Text.OPERATION: [*_ALWAYS, *_IN_PROSE, hiding.rule("", ID_IN_NAME, WILDCARD)],
    Text.LINE: [*_ALWAYS, *_IN_PROSE, *_IN_LINES],
}


def without_numbers(line: str, status: str = "") -> str:
    return _VARIABLE.sub(lambda found: found[0] if found[0] == status else WILDCARD, line)


def mask(text: str, kind: Text = Text.LINE, status: str = "") -> str:
    """`status` is the line's own status code, which is the one number that stays in it."""
    longest = LONGEST if kind is Text.LINE else LONGEST_NAME
    if len(text) > 2 * LONGEST:
        text = text[: 2 * LONGEST].rsplit(" ", 1)[0]  # Half of an address would not be known for one.
    if kind in (Text.LINE, Text.OPERATION):
        text = " ".join(text.split())
    has = text.lower().__contains__
    for signs, apply in _RULES[kind]:
        if any(map(has, signs)):
            text = apply(text)
    return (without_numbers(text, status) if kind is Text.LINE else text)[:longest]


def mask_label(key: str, value: str, known: bool = False) -> str:
    """The value of a label that is not known is hidden, so the series that differ only in it are taken together."""
    if safe.is_listed(key, safe.OPERATION_LABELS):
        value = mask(value, Text.OPERATION)
    elif known or safe.is_listed(key, safe.NAMING_LABELS):
        value = mask(value, Text.LABEL)
    elif value and not (safe.is_safe(value) or re.fullmatch(r"(?i).*(?:status|code)=[1-5]\d\d", f"{key}={value}")):
        value = WILDCARD
    return f"{mask(key, Text.NAME)}={value}"
