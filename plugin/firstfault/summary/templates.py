"""Groups masked log lines into templates, with drain3."""

import re
from collections import Counter, defaultdict
from operator import eq, itemgetter

from cachetools import LRUCache
from drain3.drain import Drain, LogCluster

from firstfault.base.cache import ENTRY_BYTES
from firstfault.base.limits import Limits, bytes_in, has_room
from firstfault.base.packing import State
from firstfault.conventions.lines import INFO, Line
from firstfault.summary.lifetimes import CROWDED, RECLAIM_EVERY, RESERVED, Lifetimes
from firstfault.summary.quota import EXPIRY, OTHER

MAX_TEMPLATES = 1000
MAX_MISSES = 200
"""Lines of one workload that may go to drain3 in one tick. The cost of each grows with the templates it has."""
FORGOTTEN = 25 * EXPIRY
"""A template that is unused for this long gives up its place. That of a daily job keeps it."""
CHATTY = 100
_WORD = re.compile(r"[^\W\d_]{2,}")
_WORDS = 14
_SIMILARITY = 0.75

Group = tuple[str, int, str]


def words_of(message: str) -> list[str]:
    """The first words tell one statement from another. Later ones are mostly payload, of any length."""
    return _WORD.findall(message)[:_WORDS]


class _Miner(Drain):  # type: ignore[misc]
    def fast_match(self, numbers: list[int], words: list[str], similarity: float, _: bool) -> LogCluster | None:
        """The first template that is similar enough, where drain3 would take the most similar."""
        clusters = map(self.id_to_cluster.__getitem__, numbers)
        least = similarity * len(words)
        return next((each for each in clusters if sum(map(eq, each.log_template_tokens, words)) >= least), None)


class Templates:
    """A template is its first line, and a line belongs to the oldest template that it is like.

    So a line keeps its template whatever comes later. If it did not, a restart would make it seem to have stopped.
    """

    def __init__(self, limits: Limits, lifetimes: Lifetimes) -> None:
        self.lifetimes, self._limit, self._swept = lifetimes, limits.series // 4, 0
        self._cache_bytes = limits.cached // 4
        self._used: dict[tuple[str, str], int] = {}
        self._empty()

    def _empty(self) -> None:
        self.counts: Counter[str] = Counter()
        """Templates by workload."""
        self.ordinary: Counter[str] = Counter()
        """Lines below warning by workload, up to CHATTY."""
        self._miners: dict[Group, _Miner] = defaultdict(_Miner)
        self._names: dict[tuple[Group, int], str] = {}
        self._cache = LRUCache[tuple[str, Line], tuple[str, int]](self._cache_bytes, getsizeof=itemgetter(1))
        """The template of each line, and the bytes that the line takes."""

    def name(self, lines: list[tuple[str, Line]], counts: list[int], now: int) -> dict[tuple[str, Line], str]:
        """The template of each (workload, line). They are mined in a fixed order, so arrival order changes nothing."""
        crowded = len(self._names) > CROWDED * self._limit
        if now - self._swept >= (RECLAIM_EVERY if crowded else EXPIRY):
            self._sweep(now, crowded)
        misses, names = Counter[str](), dict.fromkeys(lines, OTHER)
        for _, (workload, line), count in sorted(((-x[1].level, -n), x, n) for x, n in zip(lines, counts, strict=True)):
            if line.level == INFO and self.ordinary[workload] < CHATTY:
                self.ordinary[workload] += count
            if not (known := self._cache.get(key := (workload, line))) and misses[workload] < MAX_MISSES:
                misses[workload] += 1
                known = self._cache[key] = self._mine(*key), bytes_in(key) + ENTRY_BYTES
            if known:
                names[key] = known[0]
        self._used.update(((workload, name), now) for (workload, _), name in names.items() if name != OTHER)
        return names

    def habit(self, workload: str) -> str:
        """The subject of a workload's line counts. It changes when logs first flow, so those start a new baseline."""
        return "chatty" if self.ordinary[workload] >= CHATTY else "quiet"

    def _sweep(self, now: int, crowded: bool) -> None:
        state, self._swept = self.state(), now
        used = {(row[0], row[3]): self._used.get((row[0], row[3]), now) for row in state["templates"]}
        self._used = {
            (workload, name): last
            for (workload, name), last in used.items()
            if now - last < FORGOTTEN and not (crowded and self.lifetimes.has_finished(workload))
        }
        if len(self._used) < len(used):
            rows = [row for row in state["templates"] if (row[0], row[3]) in self._used]
            self._empty()
            self.restore({"templates": rows, "ordinary": {row[0]: state["ordinary"].get(row[0], 0) for row in rows}})

    def _match(self, group: Group, words: list[str]) -> str:
        """The name of a template that there is already, or ''."""
        miner = self._miners.get(group)
        cluster = miner and miner.tree_search(miner.root_node, words, _SIMILARITY, False)
        return self._names[group, cluster.cluster_id] if cluster else ""

    def _mine(self, workload: str, line: Line) -> str:
        group, words = (workload, line.level, line.outcome), words_of(line.message)
        # Some templates, among them all those of store format 4, know only the class of their status.
        by_class = line.outcome.isdigit() and self._match((workload, line.level, f"{line.outcome[0]}xx"), words)
        if name := by_class or self._match(group, words):
            return name
        held, spare = self.counts[workload], 1 if line.level == INFO else 1.2
        limit = self._limit * (RESERVED if self.lifetimes.is_newcomer(workload) else spare)
        if held >= MAX_TEMPLATES * spare or not has_room(held, len(self._names), limit):
            return OTHER
        self._add(group, line.name, words)
        return line.name

    def _add(self, group: Group, name: str, words: list[str]) -> None:
        miner = self._miners[group]
        miner.clusters_counter += 1
        cluster = miner.id_to_cluster[miner.clusters_counter] = LogCluster(words, miner.clusters_counter)
        miner.add_seq_to_prefix_tree(miner.root_node, cluster)
        self._names[group, cluster.cluster_id] = name
        self.counts[group[0]] += 1

    def learned(self) -> int:
        return self.counts.total() + self.ordinary.total()

    def known(self) -> list[tuple[str, str]]:
        """Each template, after its workload."""
        return [(group[0], name) for (group, _), name in self._names.items()]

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
            self._add((workload, level, outcome), name, words)
