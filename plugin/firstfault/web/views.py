"""What the live page shows: one incident, the whole system, or the history."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from firstfault.base.time import SECOND
from firstfault.doctor.advice import Advice
from firstfault.doctor.drops import on_drops, on_missing
from firstfault.errors import InputError
from firstfault.serve.live import BLIND_AFTER, Live
from firstfault.web import page
from firstfault.web.search import Entry, Search

MAX_BESIDE, PAGE_LENGTH, MAX_SERVICES = 12, 50, 200
_ADVICE_LASTS = 60 * SECOND
"""The doctor reads minutes of summaries, which is too much for each refresh."""


class Views:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._advice = 0, list[Advice]()
        """With the time at which it was given."""

    def render(self, query: Mapping[str, str], host: str, signed_in: bool) -> tuple[str, int]:
        """The HTML and its status. Where nothing is asked for, it shows the newest open incident, or the system."""
        live, status, history = self._live, self._live.status, self._live.history
        entries = [
            Entry(v, history.muted.get(key, ""), history.feedback.get(key)) for key, v in history.verdicts.items()
        ]
        view, wanted = query.get("view"), query.get("incident", "")
        chosen = wanted or ("" if view else next((each.verdict.id for each in reversed(status.open)), ""))
        shown = [each._replace(dossier=history.dossier(chosen)) for each in entries if each.verdict.id == chosen]
        view = "incident" if chosen else "history" if view == "history" else "system"
        more = self._history(query, entries) if view == "history" else {} if chosen else self._system(host)
        now = status.frame.graph.end / SECOND if status.frame else None
        html = page.render(
            "page.html",
            view=view,
            status=status,
            demo=not live.otlp,
            signed_in=signed_in,
            entries=sorted(entries, key=lambda each: not each.verdict.ended_at)[::-1][:MAX_BESIDE],
            count=len(entries),
            shown=shown,
            now=now,
            age=None if now is None else live.clock() / SECOND - now,
            silent=[signal for signal, seconds in status.silent_for.items() if seconds > BLIND_AFTER[signal]],
            late=BLIND_AFTER,
            losses=[*on_drops(status.drops.reasons, status.drops.sources), *on_missing(status.missing)],
            settings=live.settings,
            assets="refresh" not in query,
            **more,
        )
        return html, 404 if wanted and not shown else 400 if more.get("problem") else 200

    def _history(self, query: Mapping[str, str], entries: list[Entry]) -> dict[str, Any]:
        asked = {key: text for key, text in query.items() if text and key != "refresh"}
        # The form's fields for times have no zone, and the page's is UTC.
        zoned = {key: f"{text}Z" for key, text in asked.items() if re.fullmatch(r"[\d-]{10}T[\d:]{5,8}", text)}
        try:
            found, more = Search.of({"limit": str(PAGE_LENGTH)} | asked | zoned).page(entries)
        except InputError as error:
            return {"asked": asked, "found": [], "older": "", "newest": "", "problem": str(error)}
        older = urlencode(asked | {"before": found[-1].verdict.id}) if more else ""
        newest = urlencode(asked) if asked.pop("before", "") else ""
        return {"asked": asked, "found": found, "older": older, "newest": newest, "problem": ""}

    def _system(self, host: str) -> dict[str, Any]:
        services, drawing = self._live.system()
        if services and (now := self._live.clock()) - self._advice[0] >= _ADVICE_LASTS:
            self._advice = now, [each for each in self._live.examine().advice if not each.urgent]
        # Nobody can send to the address that stands for all.
        named = re.sub(r":\d+$", "", host)
        reached = [re.sub(r"^(0\.0\.0\.0|\[::\])(?=:)", lambda _: named, each) for each in self._live.otlp or ()]
        listed = {"services": services[:MAX_SERVICES], "total": len(services), "map": drawing}
        return listed | {"advice": self._advice[1], "addresses": reached}
