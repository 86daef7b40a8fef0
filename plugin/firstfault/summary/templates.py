"""Groups masked log lines into templates, with drain3."""

import re
from collections import Counter, defaultdict

from drain3.drain import Drain, LogCluster

from firstfault.limits import has_room
from firstfault.otlp.lines import INFO, Line
from firstfault.packing import State
from firstfault.summary.quota import EXPIRY, OTHER

MAX_TEMPLATES = 1000
MAX_MISSES = 200
"""Lines of one workload that may go to drain3 in one tick. The cost of each grows with the templates it has."""
MAX_CACHED = 100_000
FORGOTTEN = 25 * EXPIRY
"""A template that is unused for this long gives up its place. That of a daily job keeps it."""
CHATTY = 100
_WORD = re.compile(r"[^\W\d_]{2,}")
_WORDS = 14
_SIMILARITY = 0.75

Group = tuple[str, int, str]


class Templates:
    """A template is named by the first line that it matched, which stays true as drain3 generalises it."""

    def __init__(self, limit: int) -> None:
        self._limit, self._swept = limit, 0
        self._used: dict[tuple[str, str], int] = {}
        self._empty()

    def _empty(self) -> None:
        self.counts: Counter[str] = Counter()
        """Templates by workload."""
        self.ordinary: Counter[str] = Counter()
        """Lines below warning by workload, up to CHATTY."""
        self._miners: dict[Group, Drain] = defaultdict(lambda: Drain(sim_th=_SIMILARITY))
        self._names: dict[tuple[Group, int], str] = {}
        self._cache: dict[tuple[str, Line], str] = {}

    def name(self, lines: list[tuple[str, Line]], counts: list[int], now: int) -> dict[tuple[str, Line], str]:
        """The template of each (workload, line). They are mined in a fixed order, so arrival order changes nothing."""
        if now - self._swept >= EXPIRY:
            self._sweep(now)
        if len(self._cache) > MAX_CACHED:
            self._cache.clear()
        misses: Counter[str] = Counter()
        for _, (workload, line), count in sorted(((-x[1].level, -n), x, n) for x, n in zip(lines, counts, strict=True)):
            if line.level == INFO and self.ordinary[workload] < CHATTY:
                self.ordinary[workload] += count
            if (workload, line) not in self._cache and misses[workload] < MAX_MISSES:
                misses[workload] += 1
                self._cache[workload, line] = self._mine(workload, line)
        names = {line: self._cache.get(line, OTHER) for line in lines}
        self._used.update(((workload, name), now) for (workload, _), name in names.items())
        return names

    def habit(self, workload: str) -> str:
        """The subject of a workload's line counts. It changes when logs first flow, so those start a new baseline."""
        return "chatty" if self.ordinary[workload] >= CHATTY else "quiet"

    def _sweep(self, now: int) -> None:
        state, self._swept = self.state(), now
        used = {(row[0], row[3]): self._used.get((row[0], row[3]), now) for row in state["templates"]}
        self._used = {template: last for template, last in used.items() if now - last < FORGOTTEN}
        if len(self._used) < len(used):
            rows = [row for row in state["templates"] if (row[0], row[3]) in self._used]
            self._empty()
            self.restore({"templates": rows, "ordinary": {row[0]: state["ordinary"].get(row[0], 0) for row in rows}})

    def _mine(self, workload: str, line: Line) -> str:
        group = (workload, line.level, line.outcome)
        # The first words tell one statement from another. Later ones are mostly payload, of any length.
        words = _WORD.findall(line.message)[:_WORDS]
        held, spare = self.counts[workload], 1 if line.level == INFO else 1.2
        if held >= MAX_TEMPLATES * spare or not has_room(held, len(self._names), self._limit * spare):
            miner = self._miners.get(group)
            cluster = miner and miner.tree_search(miner.root_node, words, _SIMILARITY, False)
            return self._names[group, cluster.cluster_id] if cluster else OTHER
        cluster, _ = self._miners[group].add_log_message(" ".join(words))
        if (group, cluster.cluster_id) not in self._names:
            self.counts[workload] += 1
            self._names[group, cluster.cluster_id] = line.name
        return self._names[group, cluster.cluster_id]

    def state(self) -> State:
        """Plain data, because drain3's own saved state runs code when it is loaded."""
        templates = [
            [*group, name, self._miners[group].id_to_cluster[number].log_template_tokens]
            for (group, number), name in self._names.items()
        ]
        return {"templates": templates, "ordinary": dict(self.ordinary)}

    def restore(self, state: State) -> None:
        self.ordinary.update(state["ordinary"])
        for workload, level, outcome, name, words in state["templates"]:
            miner = self._miners[workload, level, outcome]
            miner.clusters_counter += 1
            cluster = miner.id_to_cluster[miner.clusters_counter] = LogCluster(words, miner.clusters_counter)
            miner.add_seq_to_prefix_tree(miner.root_node, cluster)
            self._names[(workload, level, outcome), cluster.cluster_id] = name
            self.counts[workload] += 1
