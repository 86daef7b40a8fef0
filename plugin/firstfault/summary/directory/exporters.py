"""Gives the metrics of an exporter or a receiver to the node, the database or the broker that they describe."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from firstfault.base.columns import Coded, zipped
from firstfault.base.time import HOUR
from firstfault.conventions.hosts import is_anonymous, is_loopback
from firstfault.conventions.instance import NODE, QUEUE, UNKNOWN_HOST, Instance, dependency, node, standing
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.conventions.points import Points
from firstfault.conventions.spans import Peer
from firstfault.conventions.subjects import EXPORTER, NOTHING, PROCESS, Subject, subject_of
from firstfault.summary.directory.joining import clues_of

_REMEMBERED = HOUR
_MOST = 10_000
"""Of exporters, and of the databases and brokers that are called."""


class _Exporter(NamedTuple):
    id: str
    address: str
    subject: Subject


class _Heard(NamedTuple):
    sender: Instance
    label: str
    """What its metrics call their subject."""
    at: int


def _host(address: str) -> str:
    return address.rpartition(":")[0] or address


def _label(case: tuple[Subject, str]) -> str:
    subject, labels = case
    return dict(pair.partition("=")[::2] for pair in labels.split(", ")).get(subject.label, "") if subject.label else ""


def _machine(heard: _Heard) -> Instance:
    """A Collector that scrapes other machines gives them all its own host.name, so that comes last."""
    clues = clues_of(heard.sender)
    remote = "" if is_loopback(host := _host(clues.address)) else host
    own = heard.sender.name if heard.sender.role == NODE and heard.sender.id != UNKNOWN_HOST.id else heard.sender.node
    name = clues.machine or heard.label or remote or own or host
    return node(name) if name else UNKNOWN_HOST


def _called(exporter: _Exporter, heard: _Heard, names: set[str], alone: bool) -> str:
    """Which of the `names` that callers have for servers of its system is this exporter's server."""
    hosts = [_host(heard.label), _host(exporter.address)]
    if exact := [host for host in hosts if host in names]:
        return exact[0]
    # The exporter of orders-db is likely to be called orders-db-exporter, or to be scraped by a job of that name.
    words = [f"-{text.partition('.')[0]}-" for text in (*hosts, heard.sender.service)]
    alike = [name for name in names if any(f"-{name.partition('.')[0]}-" in text for text in words)]
    return max(sorted(alike), key=len) if alike else min(names) if alone and len(names) == 1 else ""


class Exporters:
    def __init__(self) -> None:
        self._heard: dict[_Exporter, _Heard] = {}
        self._called: dict[tuple[str, str], int] = {}
        """When a system was last called under a name."""
        self._subjects: dict[_Exporter, Instance] = {}

    def note(self, parts: list[Points], peers: Iterable[Peer], now: int) -> set[str]:
        """Returns the ids that it gave out before it knew what the callers call a server."""
        self._called = {key: at for key, at in self._called.items() if now - at < _REMEMBERED}
        self._heard = {key: each for key, each in self._heard.items() if now - each.at < _REMEMBERED}
        for key in sorted({(peer.system, peer.name) for peer in peers if peer.system}):
            if key in self._called or len(self._called) < _MOST:
                self._called[key] = now
        for points in parts:
            self._hear(points, now)
        before, self._subjects = self._subjects, self._named()
        kept = {*self._subjects.values(), *(dependency(name) for _, name in self._called)}
        return {old.id for key, old in before.items() if key in self._heard and old.role != NODE and old not in kept}

    def _hear(self, points: Points, now: int) -> None:
        def telling(name: str) -> Subject | None:
            found = subject_of(name)
            sign = found and found.of not in (EXPORTER, PROCESS, NOTHING) and (name in found.signs or not found.signs)
            return found if sign else None

        subjects = points.metric.map(lambda metric: telling(metric.name))
        rows = subjects.test(bool)
        subjects = subjects.take(rows)
        said = zipped(subjects, points.labels.take(rows)).map(_label)
        for sender, subject, label in zipped(points.instance.take(rows), subjects, said).values:
            key = _Exporter(sender.id, clues_of(sender).address, subject)
            by_agent = standing(sender.voice) <= 1 and sender.role != QUEUE and (subject.signs or not sender.named)
            if by_agent and ((old := self._heard.get(key)) or len(self._heard) < _MOST):
                if WILDCARD in label or is_anonymous(_host(label)):
                    label = old.label if old else ""
                self._heard[key] = _Heard(sender, label, now)

    def _named(self) -> dict[_Exporter, Instance]:
        """An exporter that is left out keeps its metrics: it shares a pod with its server."""
        machines = {key: _machine(heard) for key, heard in self._heard.items() if key.subject.of == NODE}
        servers = {key: heard for key, heard in self._heard.items() if key not in machines}
        rivals, claims = Counter(key.subject.of for key in servers), {}
        for key, heard in servers.items():
            names = {name for system, name in self._called if system == key.subject.of}
            claims[key] = _called(key, heard, names, rivals[key.subject.of] == 1)
        found = {key: each for key, each in machines.items() if each != UNKNOWN_HOST or key.subject.signs}
        claimed = Counter(claims.values())
        for key, heard in servers.items():
            sender, system = heard.sender, key.subject.of
            if claims[key] and claimed[claims[key]] == 1:
                found[key] = dependency(claims[key])
            elif not sender.is_pod or "exporter" in sender.name:
                address = heard.label or key.address
                if rivals[system] == 1:  # Callers are likely to leave out the port, and to know no bare address.
                    address = "" if is_anonymous(_host(address)) else _host(address)
                found[key] = dependency(address or system)
        return found

    def redirected(self, points: Points, instances: Coded[Instance]) -> Points:
        """The points under their `instances`, or under their subjects. Those that describe no instance are left out."""
        exporters = {key.id for key in self._subjects if key.subject.signs}

        def owner(case: tuple[Instance, Instance, Subject | None]) -> Instance | None:
            sender, instance, subject = case
            if not subject:
                return instance
            if subject.of == EXPORTER:
                return None if sender.id in exporters and not sender.is_pod else instance
            if subject.of in (PROCESS, NOTHING):
                return None if instance.role == NODE or (subject.of == NOTHING and not sender.is_pod) else instance
            return self._subjects.get(_Exporter(sender.id, clues_of(sender).address, subject), instance)

        owners = zipped(points.instance, instances, points.metric.map(lambda metric: subject_of(metric.name))).map(
            owner
        )
        points = replace(points, instance=owners.map(lambda each: each or UNKNOWN_HOST))
        return points if all(owners.values) else Points.concatenate([points.take(owners.test(bool))])
