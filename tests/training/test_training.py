"""`firstfault train`, and the swap of models in a running sidecar."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from firstfault import api
from firstfault.base.time import format_time
from firstfault.incidents.labels import Label
from firstfault.models import manifest, runtime
from firstfault.models.layout import Layout
from firstfault.models.swapping import Swapping
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect, World
from firstfault.training import adapt, simulated
from firstfault.training.runs import Run
from running import COMMAND, ROOT, eventually, lines, run, samples, serving
from stories import trio
from telemetry import record

QUICK = ["--systems", "3", "--steps", "100"]
MINUTE = 60 * 10**9


def overloads(*starts, seconds):
    """A caller that hoards work and floods its callee, which looks far worse. Only the team knows who is at fault."""
    world = World(trio().system, seconds, np.random.default_rng(3))
    caller = world.running("checkout", 0)[0]
    for start in starts:
        caller.effects[Effect.MEMORY, start : start + 150] += 2
        world.running("payment", 0)[0].effects[[Effect.CPU, Effect.SLOWDOWN], start : start + 150] += [[2], [1]]
        world.label(slice(start, start + 150), caller.service, caller.name, "memory")
    return world


def test_wrong_verdict_feedback_train_swap_right_verdict(tmp_path):
    world, state = overloads(400, 1300, seconds=1700), tmp_path / "state"
    exports, culprit = emit(world, 10), world.labels[0].instance
    with serving(tmp_path, "--state-dir", state) as sidecar:
        sidecar.send(each for each in exports if each.second <= 1000)
        (wrong,) = eventually(lambda: [each for each in sidecar.incidents() if each["ended_at"]])
        assert wrong["causes"][0]["service"] == "payment"
        lines("feedback", wrong["id"], "--wrong", culprit, "--kind", "memory", "--url", sidecar.web)

        report = run("train", "--state-dir", state, "--out", state / "models", *QUICK).stdout
        assert "with 1 labelled faults" in report
        assert "no worse" in report
        name = f"models {manifest.read(state / 'models').id}"
        eventually(lambda: [each.labels["model"] for each in samples(sidecar.web, "firstfault_model_info")] == [name])

        sidecar.send(each for each in exports if each.second > 1000)
        (right,) = eventually(lambda: [e for e in sidecar.incidents() if e["id"] != wrong["id"] and e["ended_at"]])
        assert (right["causes"][0]["instance"], right["kind"]) == (culprit, "memory")
    assert {each.name for each in (state / "models").iterdir()} == {
        *("gstgpt.onnx", "diagmlp.onnx", "manifest.json", "report.md", "curves.png")
    }


def test_without_labels_a_killed_run_resumes_to_the_same_models(recording, tmp_path):
    arguments = ["train", recording, "--systems", "2", "--steps", "100", "--out"]
    command = [COMMAND, *arguments]
    with subprocess.Popen([*command, tmp_path / "whole"]) as whole:
        with subprocess.Popen([*command, tmp_path / "killed"]) as killed:
            eventually(lambda: next(tmp_path.glob("killed/*/Fine-tuning GSTGPT"), None), 240)
            killed.kill()
        assert not (tmp_path / "killed" / "manifest.json").exists()
        assert "Resuming" in run(*arguments, tmp_path / "killed").stderr
        assert whole.wait(240) == 0
    ids = [manifest.read(each).id for each in (tmp_path / "whole", tmp_path / "killed", runtime.SHIPPED)]
    assert ids[0] == ids[1] != ids[2]


def test_the_paper_size_trains_on_labels_and_is_scored_on_later_faults(tmp_path):
    world = overloads(300, 800, 1300, 1800, seconds=2100)
    rows = [f"{format_time(e.start)},{format_time(e.end)},{e.service},{e.instance},Leak" for e in world.labels]
    (tmp_path / "labels.csv").write_text("\n".join(["start,end,service,instance,kind", *rows]))
    (tmp_path / "data").mkdir()
    data, out = record(tmp_path / "data", emit(world, 60)), tmp_path / "out"
    run(
        "train",
        data,
        "--labels",
        tmp_path / "labels.csv",
        "--out",
        out,
        "--size",
        "paper",
        "--systems",
        2,
        "--steps",
        20,
    )
    found = runtime.Models(out).manifest
    assert found.size == "paper"
    assert sum("layers.7." in each.name for each in onnx.load(out / "gstgpt.onnx").graph.initializer) > 10
    scores = found.comparison.scores["Held out"]
    assert scores["new"]["faults"] == scores["current"]["faults"] == 1
    assert all(0 <= scores["new"]["detection"][name] <= 1 for name in ("precision", "recall", "f1", "ap", "auc"))
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_folder_of_the_released_format_names_a_fault_and_can_be_trained_further(story, recording, tmp_path):
    released = ROOT / "tests/models/released"
    (verdict,) = lines("replay", recording, "--models", released)
    assert verdict["causes"][0]["instance"] == story[0].labels[0].instance
    run("train", recording, "--models", released, "--out", tmp_path / "next", *QUICK)
    trained = manifest.read(tmp_path / "next")
    assert (trained.columns, trained.comparison.against) == (Layout.unstated(), manifest.read(released).id)


def test_no_fault_and_no_window_lies_on_both_sides_of_the_split():
    whole = simulated.simulate(5, 45)
    earlier, later = adapt.split(whole, whole.labels)
    assert earlier.labels
    assert later.labels
    assert [*earlier.labels, *later.labels] == list(whole.labels)
    assert max(label.end for label in earlier.labels) <= earlier.graphs[-1].end + MINUTE // 6
    assert not {graph.end for graph in later.window(0)} & {graph.end for graph in earlier.graphs}
    assert later.graphs[0].end - earlier.graphs[-1].end >= 3 * MINUTE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a recording or --state-dir"),
        (["--state-dir", "{tmp}"], "is not a state folder"),
        (["{recording}", "--labels", "{tmp}/elsewhen.csv"], "no label falls within the data"),
        (["{recording}", "--labels", "{tmp}/nobody.csv"], "names 'paymnet', which is not in the data"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(arguments, message, story, recording, tmp_path):
    (label,) = story[0].labels
    for name, each in {"elsewhen": Label(0, 1, "a", "", ""), "nobody": label._replace(instance="paymnet")}.items():
        row = f"{format_time(each.start)},{format_time(each.end)},{each.service},{each.instance}"
        (tmp_path / f"{name}.csv").write_text(f"start,end,service,instance\n{row}")
    given = [each.format(tmp=tmp_path, recording=recording) for each in arguments]
    assert message in run("train", *given, "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def altered(folder, against, worse=(), value=0.5):
    """The shipped models with one weight changed."""
    shutil.copytree(runtime.SHIPPED, folder, dirs_exist_ok=True)
    model = onnx.load(folder / "diagmlp.onnx")
    for each in model.graph.initializer:
        if each.name.endswith("head.1.bias"):
            each.CopyFrom(onnx.numpy_helper.from_array(np.full(each.dims, value, np.float32), each.name))
    onnx.save(model, folder / "diagmlp.onnx")
    manifest.write(
        folder, "small", manifest.read(runtime.SHIPPED).columns, {}, manifest.Comparison(against, list(worse), {})
    )


def cut_short(folder, against):
    altered(folder, against)
    (folder / "gstgpt.onnx").write_bytes((folder / "gstgpt.onnx").read_bytes()[:1000])
    manifest.write(folder, "small", manifest.read(runtime.SHIPPED).columns, {}, manifest.Comparison(against, [], {}))


def mixed_up(folder, against):
    altered(folder, against)
    shutil.copy(runtime.SHIPPED / "diagmlp.onnx", folder)


def garbled(folder, against):
    altered(folder, against)
    (folder / "manifest.json").write_text(json.dumps({"format": "one"}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder, against: altered(folder, against, ["Top-1 of 1 against 2"]),
            "did worse on held-out data: Top-1",
        ),
        (lambda folder, _: altered(folder, "another"), "not compared with the ones in use"),
        (lambda folder, against: altered(folder, against, value=np.nan), "not numbers"),
        (cut_short, "cannot load"),
        (mixed_up, "are not the ones that its manifest.json describes"),
        (garbled, "is not a model folder"),
    ],
)
def test_the_models_in_use_stay_until_sound_ones_come(spoil, message, tmp_path, caplog):
    swapping = Swapping(Settings(state_dir=tmp_path))
    shipped = swapping.current.manifest.id
    spoil(tmp_path / "models", shipped)
    swapping.refresh()
    swapping.refresh()
    assert swapping.current.name == "shipped"
    assert caplog.text.count(message) == 1
    (tmp_path / "models" / "manifest.json").unlink()
    altered(tmp_path / "models", shipped)
    swapping.refresh()
    assert swapping.current.manifest.id != shipped
    assert Swapping(Settings(state_dir=tmp_path)).current.name == swapping.current.name


def test_training_reads_a_label_in_any_case(story, recording, models, tmp_path):
    (label,) = story[0].labels
    typed = label._replace(service=label.service.upper(), instance=label.instance.upper())
    order = adapt.Order(tmp_path, "", [typed], True, "", 20, 2, 0)
    labelled, given = adapt._labelled(Run(api.graphs(api.read(recording)), []), order, models)
    assert labelled.labels == given == [label]
