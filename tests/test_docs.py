"""The docs say what the code does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import reference
from firstfault.cli.config import load
from firstfault.conventions.masking.text import mask
from firstfault.graph.evidence import Evidence
from firstfault.incidents.labels import read_labels
from firstfault.incidents.states import State
from firstfault.incidents.verdict import Verdict
from firstfault.models.kinds import KINDS

ROOT = Path(__file__).parent.parent


def page(name):
    return (ROOT / "docs" / name).read_text()


def example(name, language, folder):
    (folder / "example").write_text(re.search(f"```{language}\n(.*?)```", page(name), re.DOTALL)[1])
    return folder / "example"


def test_the_reference_tables_are_current():
    assert reference.settings() in page("settings.md")
    assert reference.metrics() in page("results.md")


def test_every_field_and_kind_of_a_verdict_is_described():
    assert [name for name in (*Verdict.__struct_fields__, *KINDS) if f"`{name}`" not in page("results.md")] == []


def test_every_kind_of_evidence_and_state_of_an_incident_is_described():
    names = [each.name.lower() for each in (*Evidence, *State)]
    assert [name for name in names if f"`{name}`" not in page("architecture.md")] == []


def test_the_index_lists_every_page():
    pages = {path.name for path in ROOT.glob("docs/*.md")} - {"README.md"}
    assert pages - set(re.findall(r"\]\(([\w-]+\.md)\)", page("README.md"))) == set()


def test_the_tutorials_offline_commands_print_what_it_shows(tmp_path):
    offline = page("tutorial.md").partition("## Make a recording")[2].partition("## Run firstfault live")[0]
    steps = re.findall(r"```sh\n(.*?)```\s+```text\n(.*?)```", offline, re.DOTALL)
    assert len(steps) == offline.count("```sh") > 3
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "FIRSTFAULT_DEVICE": "cpu"}
    for command, shown in steps:
        printed = subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT, text=True, timeout=300
        )
        # A line of three dots stands for any lines.
        pattern = "".join("(?:.*\n)*" if line == "...\n" else re.escape(line) for line in shown.splitlines(True))
        assert re.fullmatch(pattern, printed), f"{command}now prints:\n{printed}"
    assert "Likely cause: payment" in (tmp_path / "incident.html").read_text()


def test_the_examples_of_masking_are_true():
    examples = re.findall(r"(?m)\| `([^`]+)` \| `([^`]+)` \|$", page("privacy.md"))
    assert len(examples) > 5
    assert [(text, mask(text)) for text, _ in examples] == examples


def test_the_example_files_load(tmp_path):
    assert load(example("settings.md", "yaml", tmp_path), {}, {}).retention == 12 * 3600
    assert read_labels(example("commands.md", "csv", tmp_path))[0].service == "payment"


@pytest.mark.parametrize("name", ["alerts.md", "page.md", "privacy.md"])
def test_every_documented_setting_loads(name, tmp_path):
    examples = re.findall("```yaml\n(.*?)```", page(name), re.DOTALL)
    assert examples
    for text in examples:
        (tmp_path / "example").write_text(text)
        assert load(tmp_path / "example", {}, {}).model_fields_set == set(re.findall(r"(?m)^(\w+):", text))


@pytest.mark.parametrize(
    "path", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", linked.read_text())
            ]
