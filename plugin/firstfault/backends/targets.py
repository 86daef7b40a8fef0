"""Who a stored series came from. Prometheus keeps that in its labels, and in those of `up` and `target_info`."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from firstfault.backends.families import flat

UP, TARGET_INFO = "up", "target_info"
_NAME, _RELAYED = "__name__", "exported_"
_PLACES = {
    "namespace": "k8s.namespace.name",
    "kubernetes_namespace": "k8s.namespace.name",
    "pod": "k8s.pod.name",
    "kubernetes_pod_name": "k8s.pod.name",
    "container": "k8s.container.name",
    "node": "k8s.node.name",
    "kubernetes_node": "k8s.node.name",
}
"""The labels in which the usual scrape configs keep what the Collector's receiver takes from service discovery."""
_PROMOTED = re.compile(
    r"k8s_\w+_(name|uid)|service_(name|namespace|version|instance_id)|host_name|container_(name|id)"
    r"|deployment_environment(_name)?|process_executable_name|rabbitmq_queue_name"
)
"""The attributes of a resource that exporters can copy to every series."""
_CONVENTIONAL = re.compile(
    r"(client|cpu|db|disk|dotnet|error|exception|go|http|jvm|messaging|net|network|process|rpc|server|system|url)_\w+"
)
_COMPOUND = re.compile(r"(status_code|logical_number|server_name|client_id|method_original)|_")
"""In the names of the semantic conventions, every underscore but those in these words stands for a dot."""

Labels = dict[str, str]


class Origin(NamedTuple):
    resource: Labels
    attributes: Labels
    was_otlp: bool


def _key(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(labels.get(name, "") for name in ("job", "instance", _RELAYED + "job", _RELAYED + "instance"))


class Targets:
    def __init__(self, named: Iterable[str]) -> None:
        """`named` are the labels that the conventions ask about."""
        self._named = {flat(label): label for label in named if "." in label}
        self._up: dict[tuple[str, ...], list[Labels]] = defaultdict(list)
        self._info: dict[tuple[str, ...], list[tuple[float, Labels]]] = defaultdict(list)

    def add(self, labels: Labels, since: float) -> None:
        """Takes a series of `up` or `target_info`, and the time of its first sample."""
        if labels.get(_NAME) == UP:
            self._up[_key(labels)[:2]].append(labels)
        elif all(labels != other for _, other in self._info[_key(labels)]):
            self._info[_key(labels)].append((since, labels))
            self._info[_key(labels)].sort(key=lambda each: each[0])

    def changes(self, labels: Labels) -> list[float]:
        """The times at which the sender of a series got another resource, such as a new version."""
        return [since for since, _ in self._info.get(_key(labels), [])[1:]]

    def origin(self, series: Labels, time: float, dotted: bool) -> Origin:
        """With `dotted`, the metric has an OpenTelemetry name, and so its labels may have had dots too."""
        infos = self._info.get(key := _key(series))
        info = infos[bisect_right(self.changes(series), time)][1] if infos else {}
        # An address can pass from one pod to another, so the target is the one that agrees best.
        target = max(self._up.get(key[:2], [{}]), key=lambda each: len(each.items() & series.items()))
        labels, resource = {name: value for name, value in series.items() if name != _NAME}, Labels()
        if relayed := _RELAYED + "job" in labels:  # The target only passes it on, as a Collector does.
            labels = _less(labels, target.keys() | {"job", "instance"})
        else:
            places = {name: target[name] for name in _PLACES if name in target}
            resource = {_PLACES[name]: value for name, value in places.items()}
            shared = {name for name, value in places.items() if labels.get(name) == value}
            # cAdvisor and kube-state-metrics tell of other pods, which may be in the target's own namespace.
            labels = _less(labels, shared if labels.get("pod") == target.get("pod") else shared - {"namespace"})
            if "node" in labels and not target:
                resource["k8s.node.name"] = labels["node"]
        scraped = bool(target and not relayed) or "pod" in labels
        was_otlp = bool(info) or "otel_scope_name" in labels or not scraped
        job, instance = labels.pop("job", ""), labels.pop("instance", "")
        namespace, _, service = ("", "", job) if scraped else job.rpartition("/")
        resource |= {"service.namespace": namespace, "service.name": service, "service.instance.id": instance}
        own = info.keys() - {_NAME, "job", "instance", _RELAYED + "job", _RELAYED + "instance"} - target.keys()
        resource |= {name.replace("_", "."): info[name] for name in own}
        if was_otlp:
            promoted = [name for name in labels if _PROMOTED.fullmatch(flat(name))]
            resource |= {name.replace("_", "."): labels.pop(name) for name in promoted}
            labels = {name: value for name, value in labels.items() if not name.startswith("otel_scope_")}
        if was_otlp and dotted:
            labels = {self._dotted(name): value for name, value in labels.items()}
        return Origin({name: value for name, value in resource.items() if value}, labels, was_otlp)

    def _dotted(self, label: str) -> str:
        if label in self._named or not _CONVENTIONAL.fullmatch(label):
            return self._named.get(label, label)
        return _COMPOUND.sub(lambda found: found[1] or ".", label)


def _less(labels: Labels, gone: set[str]) -> Labels:
    """Without some labels of the target. The series' own labels that had to make way for them get their names back."""
    kept = {name: value for name, value in labels.items() if name not in gone}
    return {(own if (own := name.removeprefix(_RELAYED)) in gone else name): value for name, value in kept.items()}
