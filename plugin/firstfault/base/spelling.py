"""Names as people type them, against the names that are in the data."""

import difflib
import re
import unicodedata
from collections.abc import Collection

_NEAR, _SLIP = 0.6, 0.85
"""How alike two names are if one is worth suggesting for the other, and if one is a slip of the finger."""


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def spellings(name: str, known: Collection[str]) -> list[str]:
    """The name itself if it is known, and otherwise those that differ from it only in case."""
    return [name] if name in known else sorted(each for each in known if _folded(each) == _folded(name))


def _nearest(name: str, known: Collection[str], likeness: float) -> str:
    folded = {_folded(each): each for each in sorted(known)}
    return next((folded[each] for each in difflib.get_close_matches(_folded(name), folded, 1, likeness)), "")


def hint(name: str, known: Collection[str]) -> str:
    """The end of a message about a name that is not known."""
    near = " or ".join(spellings(name, known)) or _nearest(name, known, _NEAR)
    return f"; did you mean {near}?" if near else ""


def is_slip(name: str, known: Collection[str]) -> bool:
    """Whether a name that is not known is nearly one that is."""
    return bool(_nearest(name, known, _SLIP))


def is_mistyped(name: str, known: Collection[str]) -> bool:
    """The same, where another number makes another name, as in cache-2."""
    near = _nearest(name, known, _SLIP)
    return bool(near) and re.findall(r"\d+", near) == re.findall(r"\d+", name)
