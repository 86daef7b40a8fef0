"""Who sent a record."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from firstfault.base.cache import memo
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

    @property
    def namespace(self) -> str:
        return self.id.split("/")[-2] if self.role == SERVICE and self.id.startswith(_POD) else ""

    def merged(self, other: "Instance") -> "Instance":
        """What two signals say about one instance. Kubelet metrics, for one, know its node but not its service."""
        best = other if other.named and not self.named else self
        # A pod's second container, such as a proxy, has a version of its own.
        version = (other.version or self.version) if other.service == self.service else best.version
        merged = best._replace(node=other.node or self.node, version=version, job=self.job or other.job)
        return self if merged == self else merged  # Lists of the same objects compare at once.


def node(name: str) -> Instance:
    return Instance(f"node:{name}", name, name, f"node:{name}", NODE)


def is_node(instance_id: str) -> bool:
    return instance_id.startswith(f"{NODE}:")


def dependency(name: str) -> Instance:
    return Instance(f"dependency:{name}", name, name, f"dependency:{name}", DEPENDENCY)


def queue(name: str) -> Instance:
    return Instance(f"queue:{name}", name, name, f"queue:{name}", QUEUE)


def identify(attributes: Mapping[str, Any]) -> Instance:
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
    scope = f"{first('k8s.cluster.name')}/{first('k8s.namespace.name')}"
    job = bool(first("k8s.job.name", "k8s.cronjob.name"))
    if pod := first("k8s.pod.name"):
        owner = first(*_OWNERS) or _POD_SUFFIX.sub("", pod)
        key, on = f"{_POD}{scope}/{pod}", first("k8s.node.name")
        return Instance(key, pod, service or owner, f"{scope}/{owner}", SERVICE, on, version, bool(service), job)
    service = service or first(*_OWNERS, "container.name", "process.executable.name") or declared
    if not service:
        return node(host or "unknown host")
    name = first("service.instance.id", "host.name") or service
    environment = first("deployment.environment.name", "deployment.environment")
    workload = f"{scope}/{environment}/{first('service.namespace')}/{service}"
    return Instance(f"{workload}/{name}", name, service, workload, SERVICE, host, version, True, job)


@memo(share=0.2)
def of_resource(resource: bytes) -> Instance:
    return identify(values.pairs(resource))
