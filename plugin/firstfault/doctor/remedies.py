"""Lines to paste for each hole that `doctor` finds. Those for the Collector are merged into its config."""

import json

import yaml

from firstfault.base.time import SECOND
from firstfault.conventions.instance import Instance
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.doctor.parentage import Estimate

TRACES = """\
# In the environment of each service, beside its SDK or auto-instrumentation:
OTEL_TRACES_EXPORTER=otlp
OTEL_EXPORTER_OTLP_ENDPOINT=http://COLLECTOR:4318
OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"""

PARENTS = """\
# In the environment of each service and of its callers:
OTEL_PROPAGATORS=tracecontext,baggage
OTEL_TRACES_SAMPLER=parentbased_traceidratio"""

LOGS = """\
# In a Collector on each node. Add file_log to the receivers of its logs pipeline.
receivers:
  file_log:
    include: [/var/log/pods/*/*/*.log]
    exclude: [/var/log/pods/*/otel*/*.log]  # A Collector must not read its own log.
    include_file_path: true
    operators:
      - type: container"""

RESOURCES = """\
# In a contrib Collector on each node. Add kubelet_stats to the receivers of its metrics pipeline.
receivers:
  kubelet_stats:
    auth_type: serviceAccount
    endpoint: https://${env:K8S_NODE_NAME}:10250
    collection_interval: 15s
    metric_groups: [pod, node]"""

TRACED_LOGS = """\
# If the ids are in the text. Add transform/ids to the processors of the logs pipeline, before firstfault.
processors:
  transform/ids:
    error_mode: silent
    log_statements:
      - statements:
          - set(log.cache, ExtractPatterns(String(log.body), "(?i)trace[_.]?id[^0-9a-z]+(?P<id>[0-9a-f]{32})"))
          - set(log.trace_id.string, log.cache["id"]) where log.cache["id"] != nil
          - set(log.cache, ExtractPatterns(String(log.body), "(?i)span[_.]?id[^0-9a-z]+(?P<id>[0-9a-f]{16})"))
          - set(log.span_id.string, log.cache["id"]) where log.cache["id"] != nil"""

INSTANCE_ID = """\
# In the environment of each service, with the name of its host:
OTEL_RESOURCE_ATTRIBUTES=service.instance.id=HOST"""

HOST = """\
# In the Collector on each host, with that host's name. Add transform/host to the processors of its pipelines.
processors:
  transform/host:
    metric_statements: &host
      - set(resource.attributes["host.name"], "HOST") where resource.attributes["host.name"] == nil
    log_statements: *host"""

LATENESS = """\
# In firstfault's settings:
lateness: 1m"""


def declaration(metric: str) -> str:
    entry = yaml.safe_dump({"metrics": [{"name": metric, "evidence": "memory"}]}, sort_keys=False)
    note = (
        "# In firstfault's settings. Other evidence is cpu, disk, queue_lag, reported_latency, reported_errors or none."
    )
    return f"{note}\n{entry.rstrip()}"


def _literal(text: str) -> str:
    """A string in the Collector's transformation language. Its config would expand a single $."""
    return json.dumps(text, ensure_ascii=False).replace("$", "$$")


def _has(key: str, text: str) -> str:
    return f'resource.attributes["{key}"] == {_literal(text) if text else "nil"}'


def _sent_by(instance: Instance) -> str:
    """A condition that spares the instance's namesakes, and the other services on its host."""
    name = instance.name
    if instance.is_pod:
        return f"{_has('k8s.pod.name', name)} and {_has('k8s.namespace.name', instance.namespace)}"
    hosts = [_has("host.name", name), *[_has("host.name", "")] * (name == instance.service)]
    named = f"{_has('service.instance.id', name)} or ({_has('service.instance.id', '')} and ({' or '.join(hosts)}))"
    services = (_has(key, instance.service) for key in ("service.name", "container.name", "process.executable.name"))
    return f"{_has('k8s.pod.name', '')} and ({' or '.join(services)}) and ({named})"


def clocks(skews: dict[Instance, float]) -> str:
    """It rewrites the user's timestamps, so it covers only proven skews of instances whose whole names are known."""
    groups = []
    for instance, skew in skews.items():
        if isinstance(skew, Estimate) or WILDCARD in instance.name + instance.service:
            continue
        shift = f"{'-' if skew > 0 else '+'} {round(abs(skew), 3) * SECOND:.0f}"
        groups.append(
            {
                "conditions": [_sent_by(instance)],
                "statements": [
                    f"set(span.{end}_time_unix_nano, span.{end}_time_unix_nano {shift})" for end in ("start", "end")
                ],
            }
        )
    config = {"processors": {"transform/clocks": {"trace_statements": groups}}}
    note = "# Until then, add transform/clocks to the processors of the traces pipeline, before firstfault.\n"
    return note + yaml.safe_dump(config, width=1000).rstrip() if groups else ""
