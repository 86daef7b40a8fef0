"""firstfault for notebooks: read a recording, and get its graphs and verdicts."""

import warnings
from collections.abc import Iterable
from datetime import datetime
from os import PathLike
from pathlib import Path

from firstfault.base.time import parse_time
from firstfault.graph.builder import graphs_of
from firstfault.graph.graph import Graph
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.incidents.mutes import unmatched
from firstfault.incidents.verdict import Verdict
from firstfault.models.runtime import Models
from firstfault.offline.analysis import analyse
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from firstfault.summary.summary import Summary


def read(*paths: str | PathLike[str], settings: Settings | None = None) -> list[Summary]:
    """The summary of each tick of a recording."""
    return list(Playback([Path(path) for path in paths], settings or Settings(), warnings.warn))


def graphs(summaries: Iterable[Summary], settings: Settings | None = None) -> list[Graph]:
    return list(graphs_of(summaries, settings or Settings()))


def _engine(settings: Settings | None) -> Engine:
    settings = settings or Settings()
    return Engine(settings, Models(settings.models, settings.device))


def replay(summaries: Iterable[Summary], settings: Settings | None = None) -> list[Verdict]:
    """The incidents, in the order detected, less any that are muted."""
    analysis = analyse(summaries, _engine(settings))
    for warning in unmatched(settings.mutes if settings else (), analysis.services):
        warnings.warn(warning, stacklevel=2)
    return analysis.told


def diagnose(summaries: Iterable[Summary], at: str | datetime, settings: Settings | None = None) -> Verdict:
    """Trouble began at about this time: what caused it?"""
    return analyse(summaries, _engine(settings), [Inquiry(parse_time(str(at)))], detect=False).answers[0]
