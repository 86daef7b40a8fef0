"""The incident page, and the report that holds the same in one file. Neither loads anything from elsewhere."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from firstfault.base.quantities import roughly
from firstfault.base.text import printable
from firstfault.base.time import SECOND
from firstfault.incidents.wording import fault_in_words
from firstfault.models.kinds import KINDS
from firstfault.report.links import links
from firstfault.settings import Settings
from firstfault.web import figures
from firstfault.web.search import Entry


def _joined(*names: str) -> str:
    return "\n".join((files("firstfault.web") / "assets" / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# A report is passed around alone, so the libraries' licences go with it.
_LICENCES = _joined("vendor/uPlot.LICENSE", "vendor/dagre.min.js.LEGAL.txt").replace("*/", "").replace("/*", "")
_STYLE = _joined("vendor/uPlot.min.css", "page.css", "print.css")
_SCRIPT = f"/* uPlot and dagre:\n{_LICENCES} */\n" + _joined(
    "vendor/uPlot.iife.min.js",
    "vendor/dagre.min.js",
    "vendor/idiomorph.min.js",
    "charts.js",
    "map.js",
    "page.js",
    "feedback.js",
)
_SCRIPT = _SCRIPT.replace("//# sourceMappingURL", "// sourceMappingURL")
POLICY = (
    f"default-src 'none'; script-src {_digest(_SCRIPT)}; style-src {_digest(_STYLE)}; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'self'"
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
_templates.filters["fault"] = fault_in_words


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def sign_in(problem: str) -> str:
    return render("sign-in.html", problem=problem, assets=True)


def report(entries: Sequence[Entry], settings: Settings, extent: tuple[int, int], learning: bool) -> str:
    """`extent` has the ends of the recording's first and last tick, and `learning` is whether it ended too soon."""
    first, last = (each / SECOND for each in extent)
    length = last - first + settings.tick
    return render(
        "report.html",
        status=None,
        entries=entries,
        now=last,
        length=length,
        learning=learning,
        settings=settings,
        assets=True,
    )
