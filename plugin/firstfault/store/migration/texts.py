"""The text from telemetry that a store holds, masked as this release would have masked it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from firstfault.conventions.instance import DEPENDENCY, NODE, QUEUE, Instance
from firstfault.conventions.lines import INFO, Line
from firstfault.conventions.masking.hiding import WILDCARD, host_of
from firstfault.conventions.masking.text import Text, mask, mask_label
from firstfault.summary.keys import Key
from firstfault.summary.summary import LOG_CHANNELS, Channel

_SHARE = r"\S+ of [\d,]+"
_SENTENCES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'(?:new )?(?:error|warning) log[^"]*: "(?P<line>.*?)…?"',
        r'"(?P<line>.*?)…?" makes up \S+ of its log \(usual \S+\)',
        rf'(?P<operation>.*?) logs "(?P<line>.*?)…?" in {_SHARE} runs \(usual \S+\)',
        r'.*? log(?:s|ging) "(?P<line>.*?)…?"(?: less often)?: [^:]* did so \(usual \S+\)',
        rf"(?P<operation>.*) (?:logs anything|is the deepest failure|fails) in {_SHARE} \w+ \(usual \S+\)",
        rf"(?P<operation>.*?) calls (?P<called>.*) in {_SHARE} runs \(usual \S+\)",
        r"own time in (?P<operation>.*) \S+ m?s \(usual \S+ m?s\)",
        r"(?P<operation>.*?)(?: (?:to|from) (?P<name>.+))? takes \S+ m?s \(usual \S+ m?s\)",
        r"(?:transit time of|\S+ of \S+) calls (?:to|from) (?P<name>.+?) (?:fail with no .*|\S+ m?s) \(usual [^()]*\)",
        r"(?P<name>.*) is seen only from its callers",
        r"\S+ it started running (?P<name>.*), after (?P<former>.*)",
        r"\S+ (?P<operation>.*): (?:errors|p95|typically) [^()]* \(usual [^()]*\)",
        r"[^=]*? \((?P<labels>[^()]*=.*)\) [^()]* \(usual [^()]*\)",
    )
]
"""The sentences of a verdict that quote telemetry. Their own figures must stay."""


@lru_cache(maxsize=1 << 14)
def name(text: str) -> str:
    return mask(text, Text.NAME)


@lru_cache(maxsize=1 << 14)
def identifier(text: str) -> str:
    """An instance's id or a workload, which are names with / between them. A URL or a key can hold / too."""
    if (parts := text.partition(":"))[0] in (NODE, DEPENDENCY, QUEUE):
        return f"{parts[0]}:{name(parts[2])}"
    text = re.sub(r"[^/]* [^/]*|[^/]*[A-Z][^/]*(?:/[^/ ]*[A-Z][^/ ]*(?![^/]))+", lambda run: name(run[0]), text)
    return re.sub(r"(?s)^pod:|([^/]+://.*|[^/]+)", lambda part: name(part[1]) if part[1] else part[0], text)


def instance(fields: Iterable[object]) -> Instance:
    old = Instance(*fields)  # type: ignore[arg-type]
    names = {field: name(getattr(old, field)) for field in ("name", "service", "node", "version")}
    return old._replace(id=identifier(old.id), workload=identifier(old.workload), **names)  # type: ignore[arg-type]


@lru_cache(maxsize=1 << 14)
def operation(text: str) -> str:
    """A store does not say which spans were a key-value store's. A GET of something that is no path may be."""
    return mask(re.sub(r"^GET [^/]+$", f"GET {WILDCARD}", text), Text.OPERATION)


def address(text: str) -> str:
    """Format 4 took the user and half the password for the host and port, if the password held a slash."""
    return name(text) if host_of(text.removesuffix(":")) or ":" not in text else ""


@lru_cache(maxsize=1 << 14)
def labels(text: str) -> str:
    pairs = (pair.partition("=") for pair in re.split(r", (?=[^\s=,]+=)", text) if pair)
    return ", ".join(mask_label(key, value) for key, _, value in pairs)


@lru_cache(maxsize=1 << 14)
def template(text: str) -> str:
    line = Line.named(text, INFO)
    return line._replace(message=mask(line.message, status=line.outcome)).name


@dataclass(frozen=True)
class Rewrite:
    keep_logs: bool = True
    """Without it, all that was learned of logs goes."""
    keep_quotes: bool = True
    """Without it, so do the lines that incidents quote."""
    end: int = 0
    """That of the store's last tick."""

    def keeps(self, channel: int) -> bool:
        return self.keep_logs or channel not in LOG_CHANNELS

    def quote(self, text: str) -> str:
        return template(text) if self.keep_quotes else WILDCARD

    def failure(self, text: str) -> str:
        """An exception's message counts as the text of a log."""
        return text if self.keep_quotes else text.partition(": ")[0] * (": " in text)

    def error(self, line: str) -> str:
        """The same for a line of a verdict, which ends in its count."""
        words, comma, count = re.split(r"(, )(?=[\d,]+ times(?!.*, [\d,]+ times))", line, maxsplit=1)
        return (self.failure(words) or WILDCARD) + comma + count

    def key(self, key: Key) -> Key:
        owner, channel, subject, detail = identifier(key.instance), *key[1:]
        if channel < 0 and channel != Channel.HASTE:  # Format 4 had none of these.
            return Key(owner, channel, subject, self.failure(detail) if channel == Channel.FAILURES else detail)
        if channel >= Channel.LEVEL:
            return Key(owner, channel, "\t".join(map(name, subject.split("\t"))), labels(detail))
        if channel >= Channel.LINES:
            return Key(owner, channel, subject, detail and self.quote(detail))
        if channel in (Channel.CALLS, Channel.FAILED_CALLS):
            return Key(owner, channel, identifier(subject))
        details = {Channel.CALLED: operation, Channel.WROTE: self.quote}
        details |= dict.fromkeys([Channel.TRANSIT, Channel.LINK], identifier)
        return Key(owner, channel, operation(subject), details.get(channel, str)(detail))  # type: ignore[call-overload]

    def sentence(self, text: str, names: Iterable[str]) -> str:
        """`names` are those of the instances and services that it may speak of."""
        parts = {"operation": operation, "called": operation, "line": self.quote, "labels": labels}
        parts |= {"name": name, "former": name}
        pieces, done = [], 0
        if found := next(filter(None, (pattern.fullmatch(text) for pattern in _SENTENCES)), None):
            for group in (group for group, part in found.groupdict().items() if part):
                pieces += [_named(text[done : found.start(group)], names), parts[group](found[group])]  # type: ignore[operator]
                done = found.end(group)
        return "".join([*pieces, _named(text[done:], names)])


def _named(text: str, names: Iterable[str]) -> str:
    for old in sorted(names, key=len, reverse=True):
        text = text.replace(old, name(old))
    return re.sub(r"\S*[@=]\S*|\S+://\S+", lambda word: name(word[0]), text)
