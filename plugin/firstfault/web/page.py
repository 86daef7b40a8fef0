"""The incident page, and the report that holds the same in one file. Neither loads anything from elsewhere."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from firstfault.base.quantities import roughly
from firstfault.base.text import printable
from firstfault.base.time import SECOND
from firstfault.doctor.drops import on_drops, on_missing
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.verdict import Verdict
from firstfault.models.kinds import KINDS
from firstfault.report.dossier import Dossier
from firstfault.report.links import links
from firstfault.serve.live import BLIND_AFTER, Live
from firstfault.settings import Settings
from firstfault.web import figures

MAX_LISTED = 50


def _joined(*names: str) -> str:
    return "\n".join((files("firstfault.web") / "assets" / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# A report is passed around alone, so the libraries' licences go with it.
_LICENCES = _joined("vendor/uPlot.LICENSE", "vendor/dagre.min.js.LEGAL.txt").replace("*/", "").replace("/*", "")
_STYLE = _joined("vendor/uPlot.min.css", "page.css")
_SCRIPT = f"/* uPlot and dagre:\n{_LICENCES} */\n" + _joined(
    "vendor/uPlot.iife.min.js", "vendor/dagre.min.js", "charts.js", "map.js", "page.js"
)
_SCRIPT = _SCRIPT.replace("//# sourceMappingURL", "// sourceMappingURL")
POLICY = (
    f"default-src 'none'; script-src {_digest(_SCRIPT)}; style-src {_digest(_STYLE)}; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'"
)


def _shown(value: object) -> object:
    """Control characters, such as one that reverses the text after it, are made visible. Markup is left alone."""
    return printable(value) if type(value) is str else value


_templates = Environment(
    loader=PackageLoader("firstfault.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_shown,
)
_templates.filters |= {each.__name__: each for each in (figures.unix, figures.clock, figures.quantity)}
_templates.filters |= {"plot": figures.plot, "span": roughly, "json": lambda value: msgspec.json.encode(value).decode()}
_templates.globals |= {"style": _STYLE, "script": _SCRIPT, "policy": POLICY, "kinds": KINDS, "links": links}


class Entry(NamedTuple):
    verdict: Verdict
    muted: str = ""
    feedback: Feedback | None = None
    dossier: Dossier | None = None


def page(live: Live, wanted: str, assets: bool) -> str:
    """Without a `wanted` incident it shows the newest open one. A refresh has no need of the `assets`."""
    status, book = live.status, live.history
    entries = [Entry(each, book.muted.get(key, ""), book.feedback.get(key)) for key, each in book.verdicts.items()]
    entries.sort(key=lambda each: (not each.verdict.ended_at, each.verdict.detected_at), reverse=True)
    chosen = wanted or next((each.verdict.id for each in reversed(status.open)), "")
    now = status.frame.graph.end / SECOND if status.frame else None
    return _templates.get_template("page.html").render(
        status=status,
        listed=entries[:MAX_LISTED],
        unlisted=max(len(entries) - MAX_LISTED, 0),
        shown=[each._replace(dossier=book.dossier(chosen)) for each in entries if each.verdict.id == chosen],
        wanted=wanted,
        now=now,
        age=None if now is None else live.clock() / SECOND - now,
        silent=[signal for signal, seconds in status.silent_for.items() if seconds > BLIND_AFTER[signal]],
        losses=[*on_drops(status.drops.reasons, status.drops.sources), *on_missing(status.missing)],
        settings=live.settings,
        assets=assets,
    )


def report(entries: Sequence[Entry], settings: Settings, end: int) -> str:
    """`end` is that of the recording."""
    return _templates.get_template("page.html").render(
        status=None,
        listed=entries,
        unlisted=0,
        shown=entries,
        wanted="",
        now=end / SECOND,
        settings=settings,
        assets=True,
    )
