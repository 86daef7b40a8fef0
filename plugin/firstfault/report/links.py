"""Where a verdict leads: its page, an example trace and a runbook."""

import re
from urllib.parse import quote

from msgspec import Struct

from firstfault.incidents.verdict import Verdict
from firstfault.settings import Settings


class Links(Struct):
    """Each may be ''."""

    page: str = ""
    trace: str = ""
    runbook: str = ""


def _filled(template: str, **values: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: quote(values[match[1]], safe=""), template)


def links(verdict: Verdict, settings: Settings, site: str) -> Links:
    """`site` is the address of the page, or ''."""
    found, service = Links(f"{site}/?incident={verdict.id}" if site else ""), verdict.causes[0].service
    if settings.trace_url and verdict.examples:
        found.trace = _filled(settings.trace_url, trace_id=verdict.examples[0][0], span_id=verdict.examples[0][1])
    if runbook := settings.runbooks.get(service, settings.runbook_url):
        found.runbook = _filled(runbook, service=service, kind=verdict.kind)
    return found
