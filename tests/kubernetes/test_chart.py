"""The Helm chart against a real API server, and its containers as processes."""

import json
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml
from cluster import CHART
from pods import ADDRESSES, PROGRAMS, Release, probes
from senders import of_every_signal, report, schedule

from certificates import Authority
from firstfault.cli.config import SECRETS, load
from firstfault.settings import Settings
from running import ROOT, eventually, free_addresses, post, program, serving, started, total
from standins import Receiver

MODES = ("sidecar", "scorer", "scale-out")
KINDS = "deployments,services,configmaps,secrets,serviceaccounts,hpa,networkpolicies,servicemonitors,prometheusrules"
EVERYTHING = {
    "tls": {"existingSecret": "certificate", "mutual": True},
    "auth": {"otlp": True},
    "settings": {"public_url": "https://firstfault.example.org", "mutes": [{"service": "no", "reason": "a: b #c"}]},
    "workers": {"autoscaling": {"enabled": True}},
    "serviceMonitor": {"enabled": True, "labels": {"release": "kube-prometheus-stack"}},
} | {name: {"enabled": True} for name in ("persistence", "prometheusRule", "dashboards", "networkPolicy")}


def restricted(cluster, name):
    labels = {f"pod-security.kubernetes.io/{action}": "restricted" for action in ("enforce", "warn")}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return ["--namespace", name]


def deploy(cluster, where, values):
    """Installs or upgrades, checks that every pod would be admitted, and returns the notes and the test's pod."""
    notes = cluster.install(where, values)
    test = yaml.safe_load(cluster.run("helm", "get", "hooks", "firstfault", *where))
    for pod in (test, *(each["spec"]["template"] for each in cluster.get("deployments", *where))):
        assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in pod["spec"]["containers"])
        trial = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": pod["spec"]}
        cluster.create(trial, "--dry-run=server", *where)
    trial["spec"] = trial["spec"] | {"securityContext": {}}
    refused = cluster.attempt("kubectl", "create", "--filename=-", "--dry-run=server", *where, given=trial)
    assert 'violates PodSecurity "restricted' in refused.stderr
    return notes, test


def own_collector(notes, release, authority, backend, folder):
    """The command of a plain Collector into which the lines of the notes are merged."""
    pasted = re.search(r"(?ms)^connectors:.*?\n\n", notes)[0].replace(
        "/etc/firstfault-tls", str(Path(authority.ca).parent)
    )
    for name, address in release.hosts.items():
        pasted = pasted.replace(name, address)
    pipeline = {"receivers": ["otlp"], "exporters": ["otlp_grpc", "forward/firstfault"]}
    own = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"{ADDRESSES['collector']}:4318"}}}},
        "exporters": {"otlp_grpc": {"endpoint": backend, "tls": {"insecure": True}}},
        "service": {"pipelines": dict.fromkeys(("traces", "logs", "metrics"), pipeline)},
    }
    own["service"]["telemetry"] = {"metrics": {"level": "none"}}
    (folder / "own.yaml").write_text(json.dumps(own))
    (folder / "pasted.yaml").write_text(pasted)
    return [PROGRAMS["otelcol-firstfault"], *(f"--config={folder / name}.yaml" for name in ("own", "pasted"))]


@pytest.fixture
def members():
    """Stand-ins for the members of an Alertmanager cluster."""
    with Receiver() as first, Receiver() as second:
        yield first, second


def follow_link(members, notes, incident, token):
    """Every member has a link to the address in the notes. The page takes feedback there, and by another name."""
    site = re.search(r"port-forward .*\n +(\S+)/\n", notes)[1].replace("127.0.0.1", ADDRESSES["scorer"])
    (link,) = {eventually(lambda each=each: each.bodies)[0][0]["generatorURL"] for each in members}
    assert link == f"{site}/?incident={incident}"
    options = {"auth": ("anyone", token), "timeout": 60}
    assert requests.get(link, **options).ok
    for headers, status in [
        ({"Origin": site}, 200),
        ({"Origin": "http://localhost:8080", "Host": "localhost:8080"}, 200),
        ({"Origin": "http://elsewhere.example.org"}, 403),
    ]:
        url = f"{site}/api/v1/incidents/{incident}/feedback"
        assert requests.post(url, json={"answer": "right"}, headers=headers, **options).status_code == status


@pytest.mark.parametrize("mode", MODES)
def test_it_installs_upgrades_diagnoses_and_uninstalls(mode, cluster, fault, members, tmp_path):
    where, authority = restricted(cluster, mode), Authority(tmp_path / "tls", *ADDRESSES.values())
    cluster.run("kubectl", "create", "secret", "generic", "certificate", f"--from-file={tmp_path / 'tls'}", *where)
    tokens, (backend,), (culprit, exports) = set(), free_addresses(1), fault
    upgraded = EVERYTHING | {"collector": {"backend": {"endpoint": backend.replace("127.0.0.1", "localhost")}}}
    upgraded["collector"]["backend"]["insecure"] = True
    alerting = {"settings": {"alertmanager_url": [each.url.replace("127.0.0.1", "localhost") for each in members]}}

    for values in ({}, upgraded):
        notes, test = deploy(cluster, where, alerting | values | {"mode": mode})
        with ExitStack() as stack:
            # A socket's path must be short.
            release = Release(cluster, mode, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            tokens.add(token := release.secret("firstfault-token")["token"])
            scheme, receiver = "https" if values else "http", release.hosts[f"firstfault.{mode}.svc"]
            page = f"{scheme}://{ADDRESSES['scorer']}:9464"
            kept = stack.enter_context(serving(tmp_path / "backend", "--grpc", backend))
            for probe in release.start(stack):
                eventually(lambda url=probe: requests.get(url, verify=authority.ca, timeout=30).ok)
            if mode == "scorer":
                scheme, receiver = "http", ADDRESSES["collector"]
                command = own_collector(notes, release, authority, backend, tmp_path)
                stack.enter_context(started(command, f"{receiver}:4318", FIRSTFAULT_TOKEN=token))

            def ask(url, data=None, token=token):
                headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {token}"}
                files = {"verify": authority.ca, "cert": (authority.cert, authority.key)}
                return requests.request("POST" if data else "GET", url, data=data, headers=headers, timeout=60, **files)

            for each in (each for each in exports if each.second <= 340):
                assert ask(f"{scheme}://{receiver}:4318/v1/{each.signal}", each.data).ok
            (incident,) = eventually(lambda page=page, ask=ask: ask(f"{page}/api/v1/incidents").json())
            assert incident["causes"][0]["instance"] == culprit
            assert ask(page, token="guess").status_code == 401
            assert culprit.partition("-")[0] in release.run(test).stdout
            if values:
                assert total(kept.web, "firstfault_received_records_total", signal="traces") > 1000
            else:
                follow_link(members, notes, incident["id"], token)
    assert len(tokens) == 1

    deploy(cluster, where, {"mode": mode, "gpu": {"enabled": True}, "auth": {"anonymous": True}})
    cluster.run("helm", "uninstall", "firstfault", *where)
    assert [each["metadata"]["name"] for each in cluster.get(KINDS, *where)] == ["certificate"]
    assert cluster.get("clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/name=firstfault") == []


def is_ready(pod, container):
    """As a kubelet finds it, for a container that is running."""
    urls = [url for name, url in probes(pod, container).items() if name != "livenessProbe"]
    try:
        return all(requests.get(url, timeout=3).ok for url in urls)
    except requests.RequestException:
        return False


def test_the_service_follows_the_collector_and_not_firstfault(cluster):
    cluster.run("kubectl", "create", "namespace", "routing")
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}})
    cluster.install(where := ["--namespace", "routing"], {})
    with ExitStack() as stack:
        stack.enter_context(cluster.controller("endpointslice-controller"))
        release = Release(cluster, "routing", Path(stack.enter_context(tempfile.TemporaryDirectory())))
        (pod,) = release.pods
        scorer, collector = pod["spec"]["containers"]
        # An endpoint may not be on loopback. Nothing connects to this address.
        schedule(cluster, where, "scorer", "192.0.2.1", pod["metadata"]["labels"])

        def routed():
            slices = cluster.get("endpointslices", "--selector=kubernetes.io/service-name=firstfault", *where)
            return [endpoint["conditions"]["ready"] for each in slices for endpoint in each["endpoints"] or []]

        def expect(ready):
            eventually(lambda: all(is_ready(pod, each) for each in (scorer, collector)) == ready, 20)
            report(cluster, where, "scorer", conditions=[{"type": "Ready", "status": str(ready)}])
            eventually(lambda: routed() == [ready], 20)
            for name, data in of_every_signal("cart") if ready else []:
                address = release.hosts["firstfault.routing.svc"]
                assert post(f"{address}:4318", f"/v1/{name}", data, Content_Type="application/x-protobuf")[0] == 200

        expect(ready=False)
        collecting = release.launch(stack, pod, collector)
        expect(ready=True)  # firstfault does not listen yet.
        release.launch(stack, pod, scorer).send_signal(signal.SIGSTOP)
        expect(ready=True)
        collecting.kill()
        expect(ready=False)
    cluster.run("kubectl", "delete", "pod", "scorer", "--force", *where)
    cluster.run("helm", "uninstall", "firstfault", *where)


def template(values, status=0, chart=CHART):
    command = [program("helm"), "template", "firstfault", chart, "--values=-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else {(e["kind"], e["metadata"]["name"]): e for e in yaml.safe_load_all(done.stdout)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mode": "scaleout"}, "scale-out"),
        ({"persistance": {"enabled": True}}, "persistance"),
        ({"settings": {"slack_url": "https://hooks.example.org/secret"}}, "slack_url"),
        ({"tls": {"mutual": True}}, "tls.mutual needs tls.existingSecret"),
        ({"auth": {"anonymous": True, "otlp": True}}, "there is no token"),
    ],
)
def test_a_mistaken_value_is_named(values, message):
    assert message in template(values, status=1)


def test_the_schema_takes_every_setting_that_is_neither_the_charts_nor_a_secret():
    allowed = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
    rendered = template(EVERYTHING | {"mode": "scale-out", "settings": {}})["ConfigMap", "firstfault"]["data"]
    own = {key for name in ("scorer", "worker") for key in yaml.safe_load(rendered[f"{name}.yaml"])} - {"public_url"}
    assert set(allowed) == set(Settings.model_fields) - own - {*SECRETS, "allow_anonymous", "memory_limit"}


def test_rules_and_dashboards_arrive_unchanged_and_a_gpu_pod_can_be_scheduled():
    things = template(EVERYTHING | {"gpu": {"enabled": True}})
    assert things["PrometheusRule", "firstfault"]["spec"] == yaml.safe_load(
        (CHART / "rules/firstfault.yaml").read_text()
    )
    dashboards = {f"firstfault-{path.name}": path.read_text() for path in (CHART / "dashboards").iterdir()}
    assert things["ConfigMap", "firstfault-dashboards"]["data"] == dashboards
    scorer = things["Deployment", "firstfault-scorer"]["spec"]
    pod = scorer["template"]["spec"]
    assert scorer["strategy"] == {"type": "Recreate"}
    assert pod["tolerations"][0]["key"] in pod["containers"][0]["resources"]["limits"]
    assert pod["containers"][0]["image"].endswith("-gpu")


@pytest.mark.parametrize("enabled", [True, False])
def test_only_a_scorer_with_a_gpu_has_the_runtime_class(enabled):
    things = template({"mode": "scale-out", "gpu": {"enabled": enabled, "runtimeClassName": "nvidia"}})
    pods = {name: each["spec"]["template"]["spec"] for (kind, name), each in things.items() if kind == "Deployment"}
    classes = {name: pod["runtimeClassName"] for name, pod in pods.items() if "runtimeClassName" in pod}
    assert classes == ({"firstfault-scorer": "nvidia"} if enabled else {})


@pytest.mark.parametrize(
    ("values", "url"),
    [
        ({"tls": {"existingSecret": "certificate"}}, "https://127.0.0.1:9464"),
        ({"settings": {"public_url": None}}, "http://127.0.0.1:9464"),
        (EVERYTHING, "https://firstfault.example.org"),
    ],
)
def test_links_lead_to_the_port_forward_unless_an_address_is_given(values, url):
    assert yaml.safe_load(template(values)["ConfigMap", "firstfault"]["data"]["scorer.yaml"])["public_url"] == url


@pytest.mark.parametrize("settings", [{"log_text": False}, {"log_text": True}, {"tick": "5s"}])
def test_workers_share_the_scorers_settings(settings):
    rendered = template({"mode": "scale-out", "settings": settings})["ConfigMap", "firstfault"]["data"]
    assert all(settings.items() <= yaml.safe_load(rendered[f"{role}.yaml"]).items() for role in ("scorer", "worker"))


@pytest.mark.parametrize("role", ["scorer", "worker"])
def test_the_users_own_metrics_reach_each_role(role, tmp_path):
    metrics = [
        {"name": "app.buffers", "labels": {"use": "held"}, "evidence": "memory", "least_change": 32_000_000},
        {"name": "app.buffers", "evidence": "none"},
    ]
    rendered = template({"mode": "scale-out", "settings": {"metrics": metrics}})["ConfigMap", "firstfault"]["data"]
    (tmp_path / "settings.yaml").write_text(rendered[f"{role}.yaml"])
    assert load(tmp_path / "settings.yaml", {}, {}).metrics == Settings(metrics=metrics).metrics


def test_a_packaged_chart_routes_as_the_documented_config_does(tmp_path):
    subprocess.run([program("helm"), "package", CHART, "--destination", tmp_path], check=True, capture_output=True)
    own = {"exporters": {"load_balancing/resource": {"protocol": {"otlp": {"timeout": "3s"}}}}}
    things = template({"mode": "scale-out", "collector": {"config": own}}, chart=next(tmp_path.glob("*.tgz")))
    config = yaml.safe_load(things["ConfigMap", "firstfault"]["data"]["collector.yaml"])
    documented = yaml.safe_load((ROOT / "collector-config" / "scale-out.yaml").read_text())
    for name in ("traces/firstfault", "logs/firstfault", "metrics/firstfault"):
        pipeline = config["service"]["pipelines"][name]
        assert pipeline == documented["service"]["pipelines"][name]
        assert all(config["processors"][each] == documented["processors"][each] for each in pipeline["processors"])
        (exporter,) = pipeline["exporters"]
        rendered = config["exporters"][exporter]
        assert rendered["routing_key"] == documented["exporters"][exporter]["routing_key"]
        assert list(rendered["resolver"]) == ["dns"]
        # The file shares one block between its exporters, but a user's change to one must leave the other alone.
        assert rendered["protocol"]["otlp"]["timeout"] == ("3s" if exporter in own["exporters"] else "10s")


@pytest.mark.parametrize(
    ("options", "by_address"),
    [({"extract": None}, True), ({"pod_association": [{"sources": [{"from": "connection"}]}]}, False)],
)
def test_only_the_users_own_rules_for_pods_replace_ours(options, by_address):
    things = template({"collector": {"config": {"processors": {"k8s_attributes": options}}}})
    config = yaml.safe_load(things["ConfigMap", "firstfault"]["data"]["collector.yaml"])
    assert options.items() <= config["processors"]["k8s_attributes"].items()
    assert ("k8s_attributes/address" in config["service"]["pipelines"]["traces"]["processors"]) == by_address


def test_a_rolling_update_keeps_the_old_collector_until_senders_have_left_it():
    scorer = template({})["Deployment", "firstfault-scorer"]["spec"]
    assert (scorer["strategy"]["rollingUpdate"]["maxUnavailable"], scorer["minReadySeconds"]) == (0, 30)
    assert all(each["lifecycle"]["preStop"]["sleep"] for each in scorer["template"]["spec"]["containers"])
    # Where the next pod waits for this one to stop, a pause would only lengthen the gap.
    alone = template({"persistence": {"enabled": True}})["Deployment", "firstfault-scorer"]["spec"]
    assert not any("lifecycle" in each for each in alone["template"]["spec"]["containers"])


def test_the_documented_values_are_valid_and_the_versions_agree():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "kubernetes.md").read_text(), re.DOTALL)
    assert examples
    rendered = [template(yaml.safe_load(each))["ConfigMap", "firstfault"]["data"]["scorer.yaml"] for each in examples]
    members = [url for each in rendered for url in yaml.safe_load(each).get("alertmanager_url", [])]
    # A pod's own name is its name in the StatefulSet, and then the name of the headless Service.
    assert [re.fullmatch(r"http://[\w-]+-(\d)\.[\w-]+\.\w+\.svc:9093", url)[1] for url in members] == ["0", "1"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f'\nversion = "{chart["version"]}"' in (ROOT / "pyproject.toml").read_text()
    assert chart["appVersion"] == chart["version"]
