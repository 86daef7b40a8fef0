"""Takes secrets and variable parts out of text before it is stored, shown or sent."""

import re

WILDCARD = "<*>"

_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|private)[_-]?key|authorization|cookie|credentials?)"
)
_SECRET = re.compile(
    rf"""({_SECRET_NAME}\w{{0,20}}\\?["']?\s*(?:[:=]+>?|\bis\b)\s*(?:(?:bearer|basic)\s+)?|\b(?:bearer|basic|password)\s+(?=\S*[^a-z\s])|\bbearer\s+)"""
    r"""(?:\\?"[^"]*"?|'[^']*'?|\S+)|(://)[^\s/@]+(?=@)""",
    re.IGNORECASE,
)
_IDENTITY = re.compile(r"(?<![\w.+%-])[\w.+%-]+@[\w-]+\.[\w.-]+|\beyJ[\w.-]+")  # E-mail addresses, web tokens.
_VARIABLE = re.compile(
    _IDENTITY.pattern
    + r"""
    | \b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b       # a UUID
    | \b(?=\w*\d)\w+(?:[-.:]\w*\d\w*)*          # anything with a digit: ids, times, addresses, card numbers
    | \b[a-f]{8,}\b | \b\w{40,}                 # hex or keys that happen to have none
    """,
    re.VERBOSE,
)

ID_IN_NAME = (
    r"[\w.+%-]+@[\w-]+\.[\w.-]+|\beyJ[\w.-]+|\b[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}\b|\b\d+\b"
    r"|\b\w*\d\w*\d\w*\d\w*\b|\b[0-9a-f]{8,}\b|\b[0-9A-Z]*\d[0-9A-Z]{5,}\b|\b[0-9A-Z]{5,}\d[0-9A-Z]*\b|\?\w+=.*|'[^']*'"
)
"""What is masked in span names, in RE2's syntax. It spares words such as v1 and oauth2."""


def without_secrets(text: str) -> str:
    return _SECRET.sub(lambda match: (match[1] or match[2]) + WILDCARD, text)


def mask(text: str) -> str:
    return _VARIABLE.sub(WILDCARD, without_secrets(text))


def without_identities(text: str) -> str:
    """For metric labels, whose numbers tell series apart."""
    return _IDENTITY.sub(WILDCARD, without_secrets(text))
