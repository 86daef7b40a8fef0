"""Findings as sentences and as the titles of charts, from the templates in the catalogue of evidence."""

import re
from collections.abc import Sequence
from string import Formatter

from firstfault.base.quantities import quantity, roughly
from firstfault.conventions.quoting import cut, message_of
from firstfault.graph.graph import Finding
from firstfault.graph.watching import WATCHES
from firstfault.incidents.tally import NEVER_BEFORE

_LONGEST_QUOTE = 140
_STOPPED = 0.1
"""What happens less than this share as often as usual has stopped."""
_FEW_LABELS = 3
_IDLE_LABEL = re.compile(r"^(?:network|net|server|url|otel)[._]|^http[._](?:flavor|scheme|host)|<\*>|=(?:unknown)?$")
_FAULTS = {
    "cpu": "CPU",
    "slow": "slow code",
    "error": "errors",
    "early_return": "returning early",
    "handles": "leaking threads or connections",
    "pool": "an exhausted connection pool",
    "event_loop": "a blocked event loop",
    "repeated_calls": "making too many calls",
    "backlog": "falling behind its queue",
    "stopped": "getting no requests, or dead",
    "crash": "not answering",
    "dependency": "a slow or failing dependency",
    "node": "a bad node",
    "release": "a bad release",
}


def fault_in_words(kind: str) -> str:
    return _FAULTS.get(kind, kind.replace("_", " "))


def _labels(detail: str) -> str:
    """A request metric has many labels, most of which say nothing of the fault."""
    pairs = detail.split(", ")
    telling = ", ".join(each for each in pairs if len(pairs) <= _FEW_LABELS or not _IDLE_LABEL.search(each))
    return f" ({telling})" if telling else ""


def _fields(finding: Finding, instance: str) -> dict[str, str]:
    """What a template can use. A field that does not apply is empty."""
    key, text, observed = finding.key, message_of(finding.key.detail), quantity(finding.observed, finding.unit)
    return {
        "subject": key.subject,
        "detail": key.detail,
        "metric": key.subject.partition("\t")[0] + _labels(key.detail),
        "text": text,
        "line": f'"{cut(text, _LONGEST_QUOTE)}"',
        "edge": f"{'to' if key.instance == instance else 'from'} {finding.other}",
        "other": finding.other,
        "samples": f"{finding.samples:,}",
        "time_left": roughly(finding.time_left) if finding.time_left else "",
        "observed": observed,
        "usual": quantity(finding.usual, finding.unit),
        "hits": f"{round(finding.observed * finding.samples):,}",
        "due": f"{finding.usual * finding.samples:,.0f}",
        "share": f"{round(finding.observed * finding.samples):,} of {finding.samples:,}",
        "stopped": "stopped" if finding.observed < _STOPPED * finding.usual else "",
        "new": "new" if finding.usual < NEVER_BEFORE else "",
        "repeats": str(times) if (times := round(finding.observed)) > 1 else "",
    }


def _filled(templates: Sequence[str], fields: dict[str, str]) -> str:
    """The first template whose fields all apply, or else the last."""
    fitting = (each for each in templates if all(fields[name] for _, name, *_ in Formatter().parse(each) if name))
    return next(fitting, templates[-1]).format_map(fields)


def describe(finding: Finding, instance: str) -> str:
    """`instance` is the id of the instance that the sentence is about."""
    watched = not finding.evidence.row.from_harm and WATCHES.get(finding.key.channel)
    return _filled(watched[1].sentences if watched else finding.evidence.row.sentences, _fields(finding, instance))


def title(finding: Finding, instance: str) -> str:
    watched = WATCHES.get(finding.key.channel)
    return _filled(watched[1].titles if watched else ["{metric}"], _fields(finding, instance))
