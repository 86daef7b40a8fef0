"""The chart's agent, as far as it can run without a node."""

import json
from datetime import UTC, datetime

import pytest
import yaml
from pods import PROGRAMS

from running import eventually, serving, started, total

AGENT = {"agent": {"enabled": True}}


def namespace(cluster, name, level):
    labels = {f"pod-security.kubernetes.io/{action}": level for action in ("enforce", "warn")}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return ["--namespace", name]


@pytest.mark.parametrize(("logs", "level"), [(True, "privileged"), (False, "restricted")])
def test_its_pods_are_admitted_and_may_read_only_what_they_gather(cluster, logs, level):
    where = namespace(cluster, f"agent-{level}", level)
    cluster.install(where, {"agent": {"enabled": True, "logs": logs}, "nodeSelector": {"pool": "tools"}})
    pods = {e["metadata"]["name"]: e["spec"]["template"]["spec"] for e in cluster.get("daemonsets,deployments", *where)}
    assert [name for name, pod in pods.items() if "nodeSelector" not in pod] == ["firstfault-agent"]
    for name in ("firstfault-agent", "firstfault-events"):
        trial = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": pods[name]}
        cluster.create(trial, "--dry-run=server", *where)
    account = f"--as=system:serviceaccount:{where[1]}:{pods['firstfault-agent']['serviceAccountName']}"
    questions = (["get", "nodes", "--subresource=stats"], ["watch", "events"], ["list", "pods"], ["get", "secrets"])
    answers = [cluster.attempt("kubectl", "auth", "can-i", *each, account, "-A").stdout.strip() for each in questions]
    assert answers == ["yes", "yes", "no", "no"]


def test_its_config_carries_a_pods_log_to_firstfault_with_the_token(cluster, tmp_path):
    where = namespace(cluster, "agent-logs", "privileged")
    cluster.install(where, AGENT)
    (written,) = (each["data"] for each in cluster.get("configmaps", *where) if "agent.yaml" in each["data"])
    (folder := tmp_path / "pods/shop_cart-0_0c1f2a3b-0000-4000-8000-00000000abcd/app").mkdir(parents=True)
    (folder / "0.log").write_text(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ} stdout F loaded cart\n")
    config = yaml.safe_load(written["agent.yaml"].replace("/var/log", str(tmp_path)))
    # Our Collector stands in for the stock one, and has no kubelet_stats.
    del config["receivers"]["kubelet_stats"], config["service"]["pipelines"]["metrics"]
    config["receivers"]["file_log"]["start_at"] = "beginning"
    config["service"]["telemetry"] = {"metrics": {"level": "none"}}
    token = "a-token-of-more-than-sixteen-letters"
    with serving(tmp_path / "sidecar", FIRSTFAULT_OTLP_TOKEN=token) as sidecar:
        config["exporters"]["otlp_grpc"]["endpoint"] = sidecar.grpc
        (tmp_path / "agent.yaml").write_text(json.dumps(config))
        with started([PROGRAMS["otelcol-firstfault"], "--config", tmp_path / "agent.yaml"], FIRSTFAULT_TOKEN=token):
            assert eventually(lambda: total(sidecar.web, "firstfault_received_records_total", signal="logs")) == 1
