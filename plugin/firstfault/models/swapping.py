"""The models that `serve` uses, which better ones replace while it runs."""

import logging
from collections.abc import Sequence
from pathlib import Path

from firstfault.base.columns import Array
from firstfault.errors import InputError
from firstfault.graph.case import Case
from firstfault.graph.graph import Graph
from firstfault.models import manifest
from firstfault.models.runtime import Models
from firstfault.settings import Settings

IN_STATE = "models"
"""The folder inside the state folder that is watched unless `models` names another."""

log = logging.getLogger(__name__)


def _objection(new: Models, current: Models | None) -> str:
    """Why the new models may not take over, or ''. `current` is None at the start."""
    comparison = new.manifest.comparison
    if comparison and comparison.worse:
        return f"they did worse on held-out data: {'; '.join(comparison.worse)}"
    if current and not (comparison and comparison.against == current.manifest.id):
        return "they were not compared with the ones in use; train from those, or restart to take them anyway"
    return ""


class Swapping:
    def __init__(self, settings: Settings) -> None:
        self._device = settings.device
        self._folder = settings.models or (settings.state_dir and settings.state_dir / IN_STATE)
        self._stamp = self._stamped() if settings.models else None
        self.current = Models(settings.models, settings.device)
        self.refresh(starting=True)

    def _stamped(self) -> tuple[int, int] | None:
        try:
            status = Path(self._folder or "", manifest.FILE).stat()
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns

    def refresh(self, starting: bool = False) -> None:
        """Takes the folder's models if its manifest has changed, and they work, and they are no worse."""
        if not self._folder or (stamp := self._stamped()) in (None, self._stamp):
            return
        self._stamp = stamp
        try:
            new = Models(self._folder, self._device)
        except InputError as error:
            log.error("Keeping the models in use, because the new ones are broken: %s", error)
            return
        if new.manifest.id == self.current.manifest.id:
            return
        if objection := _objection(new, None if starting else self.current):
            log.warning("Not using the models in %s, because %s", self._folder, objection)
        else:
            self.current = new
            log.info("Now using the models %s", new.name)

    def anomaly(self, graphs: Sequence[Graph]) -> Array:
        return self.current.anomaly(graphs)

    def causes(self, case: Case) -> tuple[Array, Array]:
        return self.current.causes(case)
