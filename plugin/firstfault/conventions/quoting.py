"""A log template as people want to read it: from its message on, and with the name of its exception."""

import re

from firstfault.conventions.masking.safe import EXCEPTION

_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|CRITICAL|FATAL"
_PREFIX = re.compile(
    rf"""(?:
        (?:\w+\.)?(?:{_LEVELS})(?::[\w.]+:|:?\ )            # a level, perhaps with the logger's name
      | (?:[-|:]+ | (?i:trace|span)_?I[Dd]: | level=\w+)\     # what stands between the fields
      | \[(?:\S+|(?:\S*<\*>\S*\ )+\S*<\*>)\]:?\              # a thread, a logger or a time, in brackets
      | (?!msg=|{EXCEPTION})(?:\S*<\*>\S* | \w[\w/]*\.[\w.$]*\w)\   # a time, an id, a file or a logger
    )+(?=\S)""",
    re.VERBOSE,
)
_BEGINS_A_PREFIX = re.compile(rf"\S*<\*>|(?:\S+ ){{0,3}}\W?(?:{_LEVELS})\b")
_NAME = re.compile(rf"\b{EXCEPTION}\b")


def message_of(template: str) -> str:
    """Without the time, level, thread and logger that lines begin with."""
    prefix = _BEGINS_A_PREFIX.match(template) and _PREFIX.match(template)
    return template[prefix.end() :] if prefix else template


def cut(text: str, longest: int, whole: str = "") -> str:
    """At most `longest` characters. If the first exception in it, or in the `whole` line, would go, it is put back."""
    found = _NAME.search(whole or text)
    if not found or (name := found[0].rpartition(".")[2][: longest // 2]) in text[:longest]:
        return text if len(text) <= longest else f"{text[: longest - 1]}…"
    return f"{text[: longest - len(name) - 2].rpartition(' ')[0]} … {name}"
