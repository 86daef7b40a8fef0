"""Who sent a record."""

import re
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from firstfault.base.cache import memo
from firstfault.base.columns import Coded
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.conventions.masking.text import Text, mask
from firstfault.otlp import values

SERVICE, NODE, DEPENDENCY, QUEUE = "service", "node", "dependency", "queue"
RESULT = "firstfault.result"
"""The resource attribute, and the role, of what firstfault itself sends."""

# Kubernetes draws generated names from letters without vowels. Older releases used decimal template hashes.
_RANDOM = "[bcdfghjklmnpqrstvwxz0-9]"
_POD_SUFFIX = re.compile(rf"(-{_RANDOM}{{6,10}})?-{_RANDOM}{{5}}$|-\d+$")
_POD = "pod:"
_OWNERS = [f"k8s.{kind}.name" for kind in ("deployment", "statefulset", "daemonset", "cronjob", "job")]
_MARKED = ("host.name", "process.pid", "container.id", "k8s.pod.uid")
_TARGET = re.compile(r".+:\d+")
"""The prometheus receiver makes a target's address its service.instance.id, and the job its service.name."""
_STANDINGS = ("", "agent", "sdk", "spans")
"""Whose word on an instance counts, least first. An agent only guesses, from a label or the tag of an image."""


def standing(voice: str) -> int:
    return _STANDINGS.index(voice.partition(" ")[0])


def _prevails(voice: str, over: str) -> bool:
    """A voice may correct itself. Of two that stand alike, such as a pod's two containers, the first is believed."""
    return voice == over or standing(voice) > standing(over)


def titled(service: str, name: str) -> str:
    """An instance as a person should read it. A pod's name holds its service, and a host's name or a UUID does not."""
    return name if f"-{service}-" in f"-{name}-" else f"{service} ({name})"


class Clues(NamedTuple):
    """What a resource says that matters only beside other resources. `summary/directory/` reads it, and removes it."""

    cluster: str = ""
    environment: str = ""
    signal: str = ""
    marks: tuple[str, ...] = ()
    """Digests of the ids of its process, container and pod. Another resource that has one of them is the same thing."""
    address: str = ""
    """Where an agent fetched its metrics from."""
    machine: str = ""
    """Its node, if Kubernetes named it."""


class Instance(NamedTuple):
    id: str
    name: str
    service: str
    workload: str
    """What is usual is shared by the instances of one workload."""
    role: str = SERVICE
    node: str = ""
    version: str = ""
    named: bool = False
    """Whether `service` was declared, as against taken from the workload."""
    job: bool = False
    """Whether it is meant to finish."""
    voice: str = ""
    """Who gave `service`: a standing, and then what tells that source from the instance's others."""
    version_voice: str = ""
    """Who gave `version`. Two versions can be compared only if one voice gave both."""
    clues: Clues | None = None

    @property
    def is_pod(self) -> bool:
        return self.id.startswith(_POD)

    @property
    def scope(self) -> str:
        """A workload is a scope and then a service, or a pod's owner. Only an owner's name never has a slash."""
        return self.workload.rpartition("/")[0] if self.is_pod else self.workload[: -len(self.service) - 1]

    @property
    def owner(self) -> str:
        return self.workload[len(self.scope) + 1 :]

    @property
    def title(self) -> str:
        return titled(self.service, self.name)

    @property
    def traced(self) -> bool:
        return self.voice.startswith("spans")

    @property
    def namespace(self) -> str:
        return self.id.split("/")[-2] if self.is_pod else ""

    @property
    def is_pool(self) -> bool:
        return self.id.endswith(f"/{WILDCARD}") and self.name == self.service

    def pooled(self) -> "Instance":
        """The one instance of a service whose ids name no instance."""
        return self._replace(id=f"{self.workload}/{WILDCARD}", name=self.service, node="", clues=None)

    def moved(self, scope: str) -> "Instance":
        """The same pod in another scope."""
        return self._replace(id=f"{_POD}{scope}/{self.name}", workload=f"{scope}/{self.owner}")

    def merged(self, other: "Instance") -> "Instance":
        """What two signals say about one instance. Kubelet metrics, for one, know its node but not its service."""
        if other == self:
            return self
        best = other if _prevails(other.voice, self.voice) and (other.voice or not self.named) else self
        # A pod's second container, such as a proxy, has a version of its own.
        beside = other.traced and other.voice != best.voice
        dated = other if other.version and not beside and _prevails(other.version_voice, self.version_voice) else self
        merged = best._replace(
            node=other.node or self.node,
            job=self.job or other.job,
            version=dated.version,
            version_voice=dated.version_voice,
        )
        return self if merged == self else merged  # Lists of the same objects compare at once.


def node(name: str) -> Instance:
    return Instance(f"node:{name}", name, name, f"node:{name}", NODE)


UNKNOWN_HOST = node("unknown host")


def is_node(instance_id: str) -> bool:
    return instance_id.startswith(f"{NODE}:")


def dependency(name: str) -> Instance:
    return Instance(f"dependency:{name}", name, name, f"dependency:{name}", DEPENDENCY)


def queue(name: str) -> Instance:
    return Instance(f"queue:{name}", name, name, f"queue:{name}", QUEUE)


def _marks(attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """The narrowest comes first."""
    host, pid, container, uid = (str(attributes.get(key, "")) for key in _MARKED)
    found = (host and pid and f"{host} {pid}", container.rpartition("://")[2], uid)
    return tuple(blake2b(each.encode(), digest_size=8).hexdigest() for each in found if each)


@lru_cache(maxsize=16_384)
def _shared(instance: Instance) -> Instance:
    """A resource whose other attributes keep changing would leave a copy with each lot that is remembered."""
    return instance


def identify(attributes: Mapping[str, Any], signal: str = "traces") -> Instance:
    def first(*keys: str) -> str:
        found = (value for key in keys if (value := attributes.get(key, "")) != "" and not isinstance(value, dict))
        return mask(str(next(found, "")), Text.NAME)

    if RESULT in attributes:
        return Instance(RESULT, RESULT, RESULT, RESULT, RESULT)
    if name := first("rabbitmq.queue.name"):
        return queue(mask(name, Text.OPERATION))
    service = declared = first("service.name")
    if service.startswith("unknown_service"):
        service = ""
    host, version = first("k8s.node.name", "host.name"), first("service.version")
    cluster, environment = first("k8s.cluster.name"), first("deployment.environment.name", "deployment.environment")
    scope = f"{cluster}/{first('k8s.namespace.name')}"
    job = bool(first("k8s.job.name", "k8s.cronjob.name"))
    source = "spans" if signal == "traces" else "sdk" if "telemetry.sdk.language" in attributes else "agent"
    voice = f"{source} {signal} {first('k8s.container.name')} {service}"
    version_voice = voice if version else ""
    gathered = source == "agent" and signal == "metrics"
    scraped = gathered and _TARGET.fullmatch(first("service.instance.id"))
    address = scraped[0] if scraped else first("server.address") if gathered else ""
    clues = Clues(cluster, environment, signal, _marks(attributes), address, first("k8s.node.name"))
    if pod := first("k8s.pod.name"):
        owner = first(*_OWNERS) or _POD_SUFFIX.sub("", pod)
        key, on = f"{_POD}{scope}/{pod}", first("k8s.node.name")
        if scraped and service not in owner:  # One job can scrape every pod of a cluster.
            service = ""
        voice = voice if service or source == "spans" else ""
        facts = on, version, bool(service), job, voice, version_voice, clues
        return _shared(Instance(key, pod, service or owner, f"{scope}/{owner}", SERVICE, *facts))
    facts = host, version, bool(service), job, voice, version_voice, clues
    # hostmetrics has a resource for every process of a machine.
    executable = first("process.executable.name")
    service = (
        service or first(*_OWNERS, "container.name") or (executable if declared or not gathered else "") or declared
    )
    if not service:
        return (node(host) if host else UNKNOWN_HOST)._replace(clues=clues if executable else clues._replace(marks=()))
    name = first("service.instance.id", "host.name") or service
    workload = f"{scope}/{environment}/{first('service.namespace')}/{service}"
    return _shared(Instance(f"{workload}/{name}", name, service, workload, SERVICE, *facts))


@memo(share=0.2)
def _of_resource(sent: tuple[bytes, str]) -> Instance:
    return identify(values.pairs(sent[0]), sent[1])


def senders(resources: Coded[bytes], signal: str) -> Coded[Instance]:
    return resources.map(lambda resource: _of_resource((resource, signal)))
