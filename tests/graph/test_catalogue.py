"""Adding a kind of evidence, or a metric of one's own, as docs/extending.md tells it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import firstfault
from firstfault.conventions.masking import safe
from firstfault.conventions.meaning import shipped
from firstfault.graph.evidence import Evidence
from firstfault.graph.watching import Watching
from running import ROOT, lines, run
from telemetry import metrics, point, write

BLOCKS = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL))


def recording(folder, name, labels=({},)):
    """Three services, in one of which the first series of a metric leaps at 600 s."""
    requests = []
    for second in range(5, 900, 10):
        for service in ("mailer", "cart", "web"):
            points = [point(second, attributes=each, as_double=4 + second % 3) for each in labels]
            if service == "mailer" and second > 600:
                points[0] = point(second, attributes=labels[0], as_double=900)
            requests.append(metrics(service, name, "gauge", points))
    folder.mkdir()
    return write(folder, requests)


def test_one_row_and_one_entry_name_a_new_kind_of_fault_with_the_shipped_weights(tmp_path):
    folder = recording(tmp_path / "recording", "app.locks.waiting")
    assert lines("replay", folder) == []
    package = shutil.copytree(Path(firstfault.__file__).parent, tmp_path / "firstfault")
    catalogue = package / "graph/evidence.py"
    catalogue.write_text(catalogue.read_text().replace("    # fmt: on", BLOCKS["graph/evidence.py"] + "    # fmt: on"))
    (package / "conventions/emitters/locks.yaml").write_text(BLOCKS["conventions/emitters/locks.yaml"])
    command = [sys.executable, "-m", "firstfault", "replay", "--json", folder]
    output = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, check=True)
    (verdict,) = map(json.loads, output.stdout.splitlines())
    assert (verdict["causes"][0]["service"], verdict["kind"]) == ("mailer", "lock_contention")
    assert verdict["summary"].endswith("Likely cause: mailer, lock contention")
    assert verdict["causes"][0]["evidence"][0]["text"] == "900 threads wait for a lock (usual 5)"


def test_a_metric_in_the_settings_is_evidence_and_its_label_is_kept(tmp_path):
    folder = recording(tmp_path / "recording", "app.buffers", [{"use": "held"}, {"use": "spare"}])
    (settings := tmp_path / "settings.yaml").write_text(BLOCKS["settings.yaml"])
    assert lines("replay", folder) == []
    (verdict,) = lines("replay", folder, "--config", settings)
    assert (verdict["causes"][0]["service"], verdict["kind"]) == ("mailer", "memory")
    assert verdict["causes"][0]["evidence"][0]["text"] == "app.buffers (use=held) 900 MiB (usual 5 MiB)"


@pytest.mark.parametrize(("entry", "message"), [
    ("{name: a, evidence: memroy}", "metrics, entry 1: 'memroy' is not a kind of evidence; did you mean memory?"),
    ("{name: a, evidence: cpu, units: cores}", "unknown setting; did you mean unit?"),
    ("app.buffers", "write it like '- {name: "),
])  # fmt: skip
def test_a_mistaken_entry_is_named(tmp_path, entry, message):
    (settings := tmp_path / "settings.yaml").write_text(f"metrics:\n- {entry}")
    assert message in run("replay", recording(tmp_path / "recording", "a"), "--config", settings, status=2).stderr


def test_the_shipped_tables_name_only_what_exists():
    Watching(shipped())
    assert {
        label for entry in shipped() for label in entry.labels if not safe.is_listed(label, safe.NAMING_LABELS)
    } == set()
    assert [kind for kind in Evidence if kind.row.family and Evidence[kind.row.family].row.family] == []
