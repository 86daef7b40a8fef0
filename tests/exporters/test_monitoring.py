"""The metrics, rules and dashboards, with a real Prometheus and a real Alertmanager."""

import dataclasses
import json
import re
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import urlencode

import jsonschema
import pytest
import yaml
from charts.grafana import DASHBOARDS, FOLDER
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect
from firstfault_exporters import samples
from firstfault_exporters.prometheus import Prometheus
from firstfault_exporters.readings import READINGS
from running import ROOT, eventually, free_addresses, get, program, run, serving, started, total
from standins import Receiver
from stories import MARKUP, SECRETS, Sidecar, broken, trio

RULES = ROOT / "charts/firstfault/rules/firstfault.yaml"


def queries():
    for file in DASHBOARDS:
        for panel in json.loads((FOLDER / file).read_text("utf-8"))["panels"]:
            assert panel["datasource"]["uid"] == "${datasource}"
            yield from ((panel["title"], target) for target in panel["targets"])


@pytest.mark.parametrize("file", DASHBOARDS)
def test_the_dashboards_are_current_and_pass_the_schema(file, data):
    assert (FOLDER / file).read_text("utf-8") == DASHBOARDS[file](), "run python -m charts.grafana"
    schema = json.loads((data / "grafana-dashboard.schema.json").read_text())
    jsonschema.validate(json.loads(DASHBOARDS[file]()), schema)


def test_the_dashboards_and_rules_use_only_metrics_that_exist():
    text = RULES.read_text() + " ".join(target["expr"] for _, target in queries())
    assert set(re.findall(r"firstfault_\w+", text)) == {each.name for each in READINGS}


def test_the_rules_pass_their_tests():
    done = subprocess.run(
        [program("promtool"), "test", "rules", ROOT / "tests/rules.yaml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


class Monitoring:
    """Alertmanager tells `pager` of the rules' alerts, and `direct` of those that the sidecar posts."""

    def __init__(self, stack, folder):
        self.prometheus, self.alertmanager, self.web = free_addresses(3)
        self.pager, self.direct = stack.enter_context(Receiver()), stack.enter_context(Receiver())
        route = {"receiver": "pager", "group_by": ["..."], "group_wait": "2s", "group_interval": "1s"}
        configs = {
            "alertmanager": {
                "route": route | {"routes": [{"receiver": "direct", "matchers": ['via="post"']}]},
                "receivers": [
                    {"name": name, "webhook_configs": [{"url": getattr(self, name).url}]}
                    for name in ("pager", "direct")
                ],
            },
            "prometheus": {
                "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
                "rule_files": [str(RULES)],
                "alerting": {"alertmanagers": [{"static_configs": [{"targets": [self.alertmanager]}]}]},
                "scrape_configs": [{"job_name": "firstfault", "static_configs": [{"targets": [self.web]}]}],
            },
        }
        commands = {
            "alertmanager": [
                program("prometheus-alertmanager", "alertmanager"),
                "--cluster.listen-address=",
                f"--storage.path={folder}/alerts",
            ],
            "prometheus": [program("prometheus"), f"--storage.tsdb.path={folder}/series"],
        }
        for name, command in commands.items():
            (config := folder / f"{name}.yaml").write_text(yaml.safe_dump(configs[name]))
            address = getattr(self, name)
            stack.enter_context(
                started([*command, f"--config.file={config}", f"--web.listen-address={address}"], address)
            )
        self.config = folder / "firstfault.yaml"
        self.config.write_text(
            f"state_dir: {folder}/state\nalertmanager_url: http://{self.alertmanager}\n"
            "alertmanager_labels: {via: post}\n"
            "trace_url: https://traces.example/{trace_id}\nrunbook_url: https://wiki.example/{kind}"
        )

    def query(self, expression, instant=True):
        expression = expression.replace("$__rate_interval", "10s").replace("$__range", "30m")
        times = {} if instant else {"start": time.time() - 60, "end": time.time(), "step": 1}
        path = f"/api/v1/query{'' if instant else '_range'}?{urlencode({'query': expression} | times)}"
        return [each["metric"] for each in json.loads(get(self.prometheus, path))["data"]["result"]]


@pytest.fixture
def monitoring(tmp_path):
    with ExitStack() as stack:
        yield Monitoring(stack, tmp_path)


def critical(receiver):
    """The incident is a warning in its first tick, and that alert may or may not be sent before it resolves."""
    return [body for body in receiver.bodies if body["commonLabels"].get("severity") == "critical"]


def test_a_fault_is_one_notification_then_its_resolution_and_fills_the_dashboards(monitoring, marked, tmp_path):
    receivers, options = (monitoring.pager, monitoring.direct), ["--config", monitoring.config, "--web", monitoring.web]
    with serving(tmp_path, *options) as sidecar:
        sidecar.send(each for each in marked[1] if each.second <= 350)
        eventually(lambda: all(map(critical, receivers)))
        (verdict,) = sidecar.incidents()
        eventually(lambda: monitoring.query("rate(firstfault_deliveries_total[10s])"))
        results = {(title, t["refId"]): monitoring.query(t["expr"], t["instant"]) for title, t in queries()}
    assert [key for key, found in results.items() if not found] == []
    nodes, edges = results["Services", "nodes"], results["Services", "edges"]
    assert sorted(node["id"] for node in nodes) == [MARKUP, "checkout", "node-a1", "web"]
    assert [node["title"] for node in nodes if node["subtitle"] == "suspect"] == [MARKUP]
    assert {(e["source"], e["target"], e["color"]) for e in edges} == {
        ("web", "checkout", "red"),
        ("checkout", MARKUP, "red"),
    }

    # The sidecar is killed in the middle of the incident, and stays away until the rules have seen it gone.
    eventually(lambda: not monitoring.query("firstfault_open_incidents"))
    time.sleep(3)
    with serving(tmp_path, *options) as sidecar:
        eventually(lambda: monitoring.query("firstfault_incident_info"))
        eventually(lambda: total(sidecar.web, "firstfault_deliveries_total", outcome="sent"))
        time.sleep(2)  # Alertmanager would repeat itself within a group_interval.
        assert [len(critical(each)) for each in receivers] == [1, 1]
        sidecar.send(each for each in marked[1] if each.second > 320)
        eventually(lambda: all(critical(each)[-1]["status"] == "resolved" for each in receivers))
        assert monitoring.query('{incident!="", __name__=~"firstfault.*"}') == []
        time.sleep(2)

    for receiver in receivers:
        assert [(body["status"], len(body["alerts"])) for body in critical(receiver)] == [
            ("firing", 1),
            ("resolved", 1),
        ]
        (alert,) = critical(receiver)[0]["alerts"]
        about = alert["annotations"]
        assert (alert["labels"]["alertname"], alert["labels"]["incident"]) == ("FirstfaultIncident", verdict["id"])
        assert about["suspect"][-15:] == marked[0][-15:]
        assert "Likely cause" in about["summary"]
        assert re.search(r"(?m)^WHY .*usual |^WHY .*new error log", about["description"])
        assert about["page_url"] == f"http://{monitoring.web}/?incident={verdict['id']}"
        assert re.fullmatch(
            r"https://traces.example/[0-9a-f]{32} https://wiki.example/\w+",
            f"{about['trace_url']} {about['runbook_url']}",
        )
        assert "!channel" in about["summary"]
        assert not re.search(r"[<>`]|@\w|\]\(", " ".join(about.values()))


def test_the_test_incident_gets_through_a_real_alertmanager(monitoring):
    run("send-test", "--config", monitoring.config)
    (body,) = eventually(lambda: monitoring.direct.bodies)
    assert (body["status"], body["commonLabels"]["test"]) == ("firing", "true")
    assert body["commonAnnotations"]["summary"].startswith("TEST")


def series(status):
    families = text_string_to_metric_families(Prometheus(lambda: status).scrape().decode())
    return {(each.name, *sorted(each.labels.items())): each.value for family in families for each in family.samples}


def mentions(status, name):
    return {key[0] for key in series(status) if any(name in value for _, value in key[1:])}


def test_labels_keep_names_whole_and_hold_no_secret(marked):
    status = Sidecar().play(marked[1], until=350)
    assert "firstfault_suspect_score" in mentions(status, marked[0])
    assert "firstfault_verdict_line" in mentions(status, "declined password=")
    assert [secret for secret in SECRETS if mentions(status, secret)] == []


def test_series_vanish_with_their_pod():
    world = trio(seconds=420)
    leaving = world.running("payment", 0)[2]
    leaving.effects[Effect.ROUTED, 200:] = 0
    sidecar, exports = Sidecar(), emit(world, 10)
    assert mentions(sidecar.play(exports, until=200), leaving.name) == {"firstfault_anomaly_probability"}
    assert mentions(sidecar.play(exports, 200), leaving.name) == set()


def test_a_former_suspect_does_not_linger():
    """The caller fails first, and then the deeper fault shows and takes the incident over."""
    world = trio(seconds=700)
    world.running("checkout", 0)[0].effects[Effect.STALL, 240:300] += 0.15
    culprit, exports = broken(world, during=slice(290, 460))
    sidecar, suspects = Sidecar(), []
    for second in range(10, 700, 10):
        status = sidecar.play(exports, second - 10, second)
        for metric, label in {
            "firstfault_suspect_score": "instance_name",
            "firstfault_incident_info": "suspect",
        }.items():
            named = sorted(dict(key[1:])[label] for key in series(status) if key[0] == metric)
            assert named == sorted(each.verdict.causes[0].instance for each in status.open)
        suspects += named
    assert (suspects[0][:8], suspects[-1]) == ("checkout", culprit)
    assert [key for key in series(status) if "incident" in dict(key[1:])] == []


def test_a_long_incident_makes_few_series():
    _, exports = broken(trio(seconds=1500), during=slice(240, 1500))
    sidecar, wordings, exported = Sidecar(), set(), set()
    for second in range(10, 1500, 10):
        status = sidecar.play(exports, second - 10, second)
        wordings |= {line for each in status.open for line in str(each.verdict).split("\n")}
        exported |= {key for key in series(status) if key[0] == "firstfault_verdict_line"}
    assert 0 < len(exported) < 100 < len(wordings)


def test_every_metric_has_a_bound(fault, monkeypatch):
    status = Sidecar().play(fault[1], until=350)
    for bound in ("MAX_SCORED", "MAX_SERVICES", "MAX_CALLS"):
        monkeypatch.setattr(samples, bound, 1)
    names = [key[0] for key in series(status)]
    counts = [names.count(f"firstfault_{name}") for name in ("anomaly_probability", "coverage_ratio", "service_call")]
    assert counts == [1, 3, 1]
    (one,) = status.open
    many = [one._replace(verdict=replace(one.verdict, id=str(number))) for number in range(200)]
    described = {
        dict(key[1:])["incident"]
        for key in series(dataclasses.replace(status, open=many))
        if key[0] == "firstfault_verdict_line"
    }
    assert len(described) == samples.MAX_DESCRIBED
