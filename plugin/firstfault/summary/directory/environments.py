"""Environments whose clusters have no names, so that their pods and Deployments have the same ones."""

from collections import defaultdict

from firstfault.conventions.instance import Instance
from firstfault.summary.directory.joining import clues_of


def apart(senders: list[Instance]) -> list[Instance]:
    """Puts the environment before the scope of each workload that runs in several. Any other keeps its id."""
    named = defaultdict[str, dict[str, set[str]]](dict)
    for each in senders:
        if each.is_pod and (environment := clues_of(each).environment):
            named[each.workload].setdefault(clues_of(each).signal, set()).add(environment)
    # An agent and an SDK may spell one environment in two ways, so each signal is compared only with itself.
    found = {name: signals.get("traces") or max(signals.values(), key=len) for name, signals in named.items()}
    split = {name: environments for name, environments in found.items() if len(environments) > 1}
    return [
        each.moved(f"{environment}/{each.scope}")
        if (environment := clues_of(each).environment) in split.get(each.workload, ())
        else each
        for each in senders
    ]
