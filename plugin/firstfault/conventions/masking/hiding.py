"""The rules of masking. Each hides one form of value, which its comment shows as X."""

import re
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

from firstfault.conventions.masking import safe
from firstfault.conventions.masking.randomness import is_mixed_case, is_random

WILDCARD = "<*>"
_CLOSERS = ".,;:)]}"
_CAPITALISED = r"(?: [A-Z][a-z][^\s=:,;)\]}]*+(?![=:]))*"
"""The rest of a name or an address."""
_NO_QUOTE = r"""(?![A-Za-z]?\\?["'`“\u2018«])"""


class Rule(NamedTuple):
    signs: list[str]
    """Text in lower case, some of which must be there for the rule to apply. Looking for it costs far less."""
    apply: Callable[[str], str]


def rule(signs: str, pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Rule:
    return Rule(signs.split() or [""], partial(re.compile(pattern).sub, replacement))


def _value(found: re.Match[str]) -> str:
    """Hides the group `value`, less the punctuation that ends it."""
    text, start = found[0], found.start("value") - found.start()
    value = found["value"].rstrip(".,;:" if re.search(r"[(\[{]", found["value"]) else _CLOSERS)
    # Whether a status is shown is left to the last step, which knows the one that the line is filed under.
    is_status = re.fullmatch(r"[45]\d\d", value) and re.search(_STATUS_KEY, found.string[: found.start("value")])
    if not value or is_status or safe.is_safe(value):
        return text
    return text[:start] + WILDCARD + text[start + len(value) :]


def _quote(found: re.Match[str]) -> str:
    before, body, after = found.string[: found.start()], found["body"], found.string[found.end() :]
    is_key = re.fullmatch(r"[A-Za-z_@][\w.-]*", body) and after.lstrip()[:1] == ":" and before.rstrip()[-1:] in "{,"
    in_code = re.fullmatch(r"[a-z_][a-z_.]{0,39}", body) and re.search(f"{safe.NAMED_IN_CODE}$", before)
    if re.search(rf"""(?i)\b{safe.PROSE_KEYS}(?:=|\\?["']: ?)$""", before) or re.match(_REQUEST, body):
        body = QUOTED.apply(body)
    elif body and not (is_key or in_code or safe.is_safe(body)):
        body = WILDCARD
    return found["open"] + body + found["close"]


def host_of(address: str) -> str:
    """The host and port in what follows :// in a URL, or ''. People put / and @ in passwords without escaping them."""
    for rest in (address, address.rpartition("@")[2]):
        if found := re.match(r"(?:(?:[\w.-]|<\*>)+|\[[\w:.<*>]+\])(?::(?:\d+|<\*>))?(?=[/?#]|$)", rest):
            return found[0]
    return ""


def _url(found: re.Match[str]) -> str:
    address = found["address"].rstrip(_CLOSERS + "\"'`\\")
    host = host_of(address)
    head, _, tail = address.rpartition(f"@{host}") if not address.startswith(host) else ("", "", address[len(host) :])
    shown = f"{WILDCARD}@" * bool(head) + host + (f"/{WILDCARD}" if tail.strip("/") else tail) if host else WILDCARD
    return f"://{shown}{found['address'][len(address) :]}"


def _key(shortest: int, mixed_only: bool, found: re.Match[str]) -> str:
    def is_key(text: str) -> bool:
        if len(text) < shortest:
            return False
        if is_mixed_case(text):
            return is_random(text, shortest)
        return not mixed_only and text.isalpha() and is_random(text, shortest)

    def hidden(text: str) -> str:
        return WILDCARD if is_key(text) or any(map(is_key, set(re.split(r"[/+_-]", text)) - {text})) else text

    # A path keeps its other segments, which tell one route from another.
    if found[0].startswith("/") and (path := "/".join(map(hidden, found[0].split("/")))) != found[0]:
        return path
    return hidden(found[0])


def _login(found: re.Match[str]) -> str:
    local = found["local"]
    is_object = re.fullmatch(r"(?:\w+\.)*[A-Z][\w$]+@(?:[0-9a-f]{1,8}|<\*>)", found[0])  # As Java prints one.
    if is_object or local.endswith(f"://{WILDCARD}"):
        return found[0]
    return local[: local.rindex("/") + 1] + WILDCARD if local.startswith("/") else WILDCARD


def _card(found: re.Match[str]) -> str:
    """Card numbers pass the Luhn check, which nine in ten other long numbers fail."""
    digits = [int(sign) for sign in reversed(found[0]) if sign.isdigit()]
    return found[0] if sum(digits[::2], sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 else WILDCARD


_SECRET = (
    r"(?i:(?:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|private)[_-]?key|credentials?)\w{0,20}"
    r"|pass(?:code)?|key|auth|session(?:[_-]?id)?|signature|\b(?:otp|pin|cvv|cvc|ssn|iban|security code))"
)
_PERSON = r"(?i:\b(?:user(?:[_ ]?name)?|login|customer|patient|(?:first|last|full)[_ ]?name|x-[\w-]+))"
_STATUS_KEY = r"(?i)(?:status(?:[ _.]?code)?|(?<!security )\bcode|response|returned|http)\W*$"
_SCHEME = r"(?i:(?:bearer|basic|digest|token) +)?"
_REQUEST = rf"(?:{'|'.join(sorted(safe.METHODS))}) /|https?://"
_COMMAND = r"AUTH|HELLO|SET(?:EX|NX)?|[HM](?:M?SET|M?GET|GETALL|DEL)|DEL|EXISTS|EXPIRE|INCR(?:BY)?|[LR]PUSH|[SZX]ADD"

_LOCAL_PART = r"""(?<![^\s(\[<,="'])(?P<local>(?:<\*>|[^\s(\[<,="'@])(?:<\*>|[^\s(\[<,="@])*)@"""
_NOT_A_PLAIN_WORD = r"(?=\S*[^a-z\s,.:;)\]])"
_GROUP = reduce(lambda inner, _: rf"[(\[{{](?:[^][(){{}}]++|{inner})*+[)\]}}]?", range(6), r"[(\[{]")
"""Brackets and all that is in them, six deep. Those that are never closed run to the end."""
_BRACKETED = rf"[^\s(\[{{]*{_GROUP}(?:[^\s,;)\]}}]\S*)?"
_RUN = r"(?<![A-Za-z0-9+/_<*>-])[A-Za-z0-9+/_<*>-]{12,}"

# Authorization: Token X. Such a header can hold anything, so the rest of the line goes with it.
HEADERS = rule(
    "authorization cookie", r"""(?i)((?:authorization|cookie)s?\\?["']?(?: *=|: |:(?!\d)) *)\S.*""", rf"\1{WILDCARD}"
)
# 'X', "X", \"X\" or `X`. An apostrophe opens nothing, and a quotation that is never closed runs to the end.
QUOTED = rule(
    "\" ' ` “ \u2018 «",
    r"""(?P<open>(?P<mark>\\?["`]|(?:(?<!\w)|(?<=\b[bruENU]))\\?')|[“\u2018«])"""
    r"""(?P<body>(?:\\.|.)*?)(?P<close>(?(mark)(?P=mark)|[”\u2019»])(?!\w)|$)""",
    _quote,
)
# scheme://X@host/X, and /path?X
URLS = rule("://", r"://(?P<address>\S+)", _url)
QUERIES = rule("?", r"(?<=[\w/>}])\?[\w%<]\S*", f"?{WILDCARD}")
# Web tokens, and the keys that begin with their maker's mark.
TOKENS = rule(
    "eyj akia asia k_live k_test gh xox",
    r"\beyJ(?:[\w.-]|<\*>)+|\b(?:A[KS]IA[A-Z0-9]{16}|(?:[spr]k_(?:live|test)_|gh[pousr]_|xox[a-z]-)[\w-]+)",
    WILDCARD,
)
# Random letters. In a name only a long run in mixed case is a key, since many an instance is named at random.
KEYS = rule("", _RUN, partial(_key, 12, False))
NAMED_KEYS = rule("", _RUN, partial(_key, 24, True))
# X%40X
ESCAPED = rule("%", r"(?<![\w.+~<*>-])[\w.+~<*>-]*+(?:%(?:[0-9a-fA-F]{2}|<\*>)[\w.+~<*>-]*+)+", WILDCARD)
# Bearer X, and --flag X
BEARERS = rule("bearer basic --", r"(?:(?i:\bbearer)|\bBasic|(?<!\S)--[a-z][a-z-]*) +(?!-)(?P<value>\S+)", _value)
# key=X, key = (X Y), and key=X Y, next=Z
ASSIGNED = rule(
    "=",
    rf"""(?<=[\w)\]"'>]) *(?:=>|[!<>:]?={{1,3}})(?![=>])(?: +(?![\w.-]+=))?{_NO_QUOTE}{_SCHEME}"""
    rf"(?P<value>{_BRACKETED}|[^\s,]+(?: [^\s=,(\[{{]+){{1,3}}?(?=, [\w.]+=)|\S+{_CAPITALISED})",
    _value,
)
# password: X, token is X, and key X
SECRETS = rule(
    "pass pwd secret token key cred auth session signature otp pin cv ssn iban security",
    rf"""{_SECRET}\\?["']?(?: *:(?!:) *| is | +{_NOT_A_PLAIN_WORD}){_SCHEME}{_NO_QUOTE}(?![=:])(?P<value>\S+)""",
    _value,
)
# The same in a name, where token-service:8080 is no secret.
NAMED_SECRETS = rule(":", r"(?i)(?:passw(?:or)?d:|(?:secret|token|api[_-]?key): )(?!\d+$) *(?P<value>\S+)", _value)
# AUTH X, and other commands of a key-value store.
COMMANDS = rule("", rf"(^(?:{_COMMAND})|AUTH(?<!\wAUTH)) (?!/).+", rf"\1 {WILDCARD}")
# X@example.org, and X:X@host
LOGINS = rule("@", rf"{_LOCAL_PART}(?P<domain>(?:[\w.-]|<\*>)+)", _login)
# The same in a name. The host stays, since it may be all that tells celery@a.example from celery@b.example.
NAMED_LOGINS = rule("@", rf"(?=\S*:\S*@|\S*@\S+\.[A-Za-z]{{2}}){_LOCAL_PART}(?<!/<\*>@)", f"{WILDCARD}@")
CARDS = rule("2 3 4 5 6", r"(?<![\da-zA-Z])[2-6]\d{3}(?:\d{10,12}|([ -])\d{4}\1\d{4}\1\d{4})(?![\da-zA-Z])", _card)
IPV4 = rule(".", r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\d)", WILDCARD)
IPV6 = rule(":", r"(?i)(?<![\w:])(?=[\da-f:]*::|(?:\w+:){7})[\da-f]{1,4}(?::[\da-f]{0,4}){2,7}(?![\w:])", WILDCARD)
# user: X, customer Ann Lee, and X-Header: X
PERSONS = rule(
    "user login customer patient name x-",
    rf"{_PERSON}(?: *:(?!:) *| +{_NOT_A_PLAIN_WORD}){_NO_QUOTE}(?![=:])(?P<value>\S+{_CAPITALISED})",
    _value,
)
# anything: X, at the end of a line or of an item, and anything: [X, X]. More words after a colon are a sentence.
AFTER_COLONS = rule(
    ":",
    r"""[a-z"'](?<!^error)(?<!^panic)(?<!HostException) ?: ?(?![:/])"""
    rf"""{_NO_QUOTE}(?P<value>[^\s,;:()\[\]{{}}"']+{_CAPITALISED})(?= ?(?:[,;)\]}}]|$))""",
    _value,
)
LISTS = rule("[", rf"[a-z] ?: ?(?=\[[^]]*(?:[,=]|$))(?P<value>{_GROUP})", _value)
# {Key:X Key:X}, as Go prints a struct, and <tag>X</tag>
FIELDS = rule("{", r"(?<=\{)[^{}]+", lambda found: re.sub(r"\b\w+:(?P<value>[^\s:/\"'][^\s,]*)", _value, found[0]))
ELEMENTS = rule("</", r"<[A-Za-z][^<>]*>(?P<value>[^<>]+)(?=</)", _value)
# /path/X, unless it is a word in lower case.
PATHS = rule(
    "/", r"(?<![\w/:>])(?:/[^\s/\"']+)+", lambda found: re.sub(r"(?<=/)[^/]*[A-Z][^/,;:)\]]*", WILDCARD, found[0])
)
