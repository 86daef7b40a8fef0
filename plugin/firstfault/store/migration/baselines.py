"""A stored baseline under rewritten keys. Series that masking has made alike become one, and keep what they learned."""

from collections import defaultdict

import numpy as np

from firstfault.base.columns import Array
from firstfault.base.packing import State
from firstfault.baseline.coverage.presence import Presence
from firstfault.baseline.history import BETWEEN, SQUARES, SUM, TICKS, TINY, N
from firstfault.baseline.renaming import TICKS_ON_TRUST, Renaming
from firstfault.baseline.series import BASES
from firstfault.store.migration import texts
from firstfault.summary.keys import Key
from firstfault.summary.summary import Channel

_RENAMED = {"glaring": "severe"}


def _side_by_side(moments: Array, weight: float) -> Array:
    """The moments of the weighted sum of some series that have the same samples. The last axis is the series."""
    count = np.maximum(moments[..., N, :], TINY)
    means = moments[..., SUM, :] / count
    result: Array = moments.max(axis=-1)
    mean = weight * means.sum(axis=-1)
    result[..., SUM] = result[..., N] * mean
    for moment in (SQUARES, BETWEEN):
        result[..., moment] = result[..., N] * (weight * (moments[..., moment, :] / count - means**2).sum(-1) + mean**2)
    return result


def _merged(moments: Array, channel: int, parts: list[list[int]]) -> Array:
    """Each part is the rows of one former instance and subject."""
    rows = [row for part in parts for row in part]
    if channel >= Channel.LEVEL:  # Metrics that differ only in a hidden label are averaged.
        return _side_by_side(moments[..., rows], 1 / len(rows))
    if channel in BASES:  # Shares of one base add up.
        separate = np.stack([_side_by_side(moments[..., part], 1) for part in parts], axis=-1)
    else:
        separate = moments[..., rows]
    result: Array = separate.sum(axis=-1)
    result[..., TICKS] = separate[..., TICKS, :].max(axis=-1)
    return result


def _history(history: dict[str, Array], groups: dict[Key, dict[tuple[str, str], list[int]]]) -> dict[str, Array]:
    result = {
        name: array[..., [next(iter(parts.values()))[0] for parts in groups.values()]]
        for name, array in history.items()
    }
    for place, (key, parts) in enumerate(groups.items()):
        if len(rows := [row for part in parts.values() for row in part]) == 1:
            continue
        for name, array in history.items():
            if name in ("recent", "baseline"):
                result[name][..., place] = _merged(array, key.channel, list(parts.values()))
            else:
                result[name][..., place] = (np.mean if name == "samples" else np.max)(array[..., rows], axis=-1)
    return result


def rewritten(state: State, rewrite: texts.Rewrite) -> State:
    groups: dict[Key, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, old in enumerate(map(Key._make, state["keys"])):
        if rewrite.keeps(old.channel):
            groups[rewrite.key(old)][old.instance, old.subject].append(row)
    entries = [
        entry | {"instance": texts.instance(entry["instance"]), "replaces": texts.name(entry["replaces"])}
        for entry in state["roster"]["entries"]
    ]
    return {
        "progress": state["progress"],
        "roster": {"entries": entries},
        "keys": list(groups),
        "history": _history({_RENAMED.get(name, name): array for name, array in state["history"].items()}, groups),
        "routines": {texts.identifier(workload): spells for workload, spells in state["routines"].items()},
        "renaming": Renaming(rewrite.end, TICKS_ON_TRUST),
        "harms": state.get("harms", {}),
        "presence": state.get("presence") or Presence(0).state(),
    }
