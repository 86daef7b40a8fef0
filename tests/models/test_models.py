"""The models in torch, and their ONNX exports."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from firstfault.errors import InputError
from firstfault.graph.builder import graphs_of
from firstfault.incidents.engine import Engine
from firstfault.incidents.inquiry import Inquiry
from firstfault.models import inputs, manifest, runtime
from firstfault.models.gstgpt import PAPER, SHIPPED
from firstfault.models.served import Detector, Ranker
from firstfault.models.suspects import Suspects, case_width
from firstfault.offline.analysis import analyse
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import emit
from firstfault.training.export import export_diagmlp, export_gstgpt, load

LAYOUT = manifest.read(runtime.SHIPPED).columns
SIZES = [(1, 0), (2, 1), (7, 12), (40, 90), (300, 1000)]


def window(instances, calls, seed=0):
    rng = np.random.default_rng(seed)
    rows = (instances, instances, instances + calls)
    values = [
        rng.random((count, inputs.WINDOW_TICKS, width), np.float32)
        for count, width in zip(rows, inputs.widths(LAYOUT), strict=True)
    ]
    ends = [np.r_[np.arange(instances), rng.integers(instances, size=calls)] for _ in range(2)]
    return inputs.Window(*values, 10 * rng.random((instances, inputs.WINDOW_TICKS), np.float32), *ends)


def suspects(instances):
    rng = np.random.default_rng(0)
    shapes = [(1, instances, case_width(LAYOUT)), (1, instances), (1, instances, len(LAYOUT.faults))]
    return Suspects(*(scale * rng.random(shape, np.float32) for scale, shape in zip((1, 10, 10), shapes, strict=True)))


def in_torch(model):
    @torch.no_grad()
    def run(given):
        return [each.numpy() for each in model.eval()(*map(torch.from_numpy, given))]

    return run


def in_onnx(path, device="cpu"):
    session = runtime.session(path, device)
    return lambda given: session.run(None, given._asdict())


def assert_close(left, right):
    for ours, theirs in zip(left, right, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4, rtol=1e-4)


@pytest.fixture(params=["torch", "torch, paper size", "shipped"])
def gstgpt(request):
    torch.manual_seed(0)
    if request.param == "shipped":
        return in_onnx(runtime.SHIPPED / "gstgpt.onnx")
    return in_torch(Detector(LAYOUT, PAPER if "paper" in request.param else SHIPPED))


@pytest.fixture(params=["torch", "shipped"])
def diagmlp(request):
    torch.manual_seed(0)
    return in_torch(Ranker(LAYOUT)) if request.param == "torch" else in_onnx(runtime.SHIPPED / "diagmlp.onnx")


def test_onnx_agrees_with_torch_at_every_size(tmp_path):
    torch.manual_seed(0)
    export_gstgpt(forecaster := Detector(LAYOUT), tmp_path / "gstgpt.onnx")
    export_diagmlp(ranker := Ranker(LAYOUT), tmp_path / "diagmlp.onnx")
    for instances, calls in SIZES:
        given = window(instances, calls)
        assert_close(in_onnx(tmp_path / "gstgpt.onnx")(given), in_torch(forecaster)(given))
        assert_close(in_onnx(tmp_path / "diagmlp.onnx")(suspects(instances)), in_torch(ranker)(suspects(instances)))


@pytest.mark.parametrize("tick", [1, 5, 9])
def test_a_later_tick_never_changes_an_earlier_output(gstgpt, tick):
    first, other = window(7, 12), window(7, 12, seed=1)
    changed = inputs.Window(
        *(np.concatenate([a[:, :tick], b[:, tick:]], 1) for a, b in zip(first[:4], other, strict=False)), *first[4:]
    )
    for before, after in zip(gstgpt(first), gstgpt(changed), strict=True):
        np.testing.assert_array_equal(before[:, :tick], after[:, :tick])
        assert not np.allclose(before[:, tick], after[:, tick])


def test_earlier_ticks_and_neighbours_do_change_the_forecast(gstgpt):
    given = window(2, 0)
    linked = given._replace(traces=given.traces[[0, 1, 1]], source=np.array([0, 1, 0]), target=np.array([0, 1, 1]))
    for graph, instance, matters in ((given, 0, True), (given, 1, False), (linked, 1, True)):
        metrics = graph.metrics.copy()
        metrics[instance, 3] += 2
        assert (gstgpt(graph)[1][0, -1] != gstgpt(graph._replace(metrics=metrics))[1][0, -1]).any() == matters


def test_gstgpt_is_indifferent_to_the_order_of_instances_and_edges(gstgpt):
    given, rng = window(9, 20), np.random.default_rng(1)
    order = rng.permutation(9)
    edges, moved = np.r_[order, 9 + rng.permutation(20)], np.argsort(order)
    nodes = {name: getattr(given, name)[order] for name in ("metrics", "logs", "rule")}
    shuffled = inputs.Window(
        **nodes, traces=given.traces[edges], source=moved[given.source[edges]], target=moved[given.target[edges]]
    )
    assert_close(gstgpt(shuffled), [each[order] for each in gstgpt(given)])


def test_diagmlp_is_indifferent_to_the_order_of_instances_and_to_padding(diagmlp):
    given, order = suspects(9), np.random.default_rng(1).permutation(9)
    assert_close(diagmlp(Suspects(*(each[:, order] for each in given))), [each[:, order] for each in diagmlp(given)])
    features, signs = (np.pad(each, [(0, 0), (0, 3), (0, 0)]) for each in (given.features, given.signs))
    padded = Suspects(features, np.pad(given.rule, [(0, 0), (0, 3)], constant_values=-1), signs)
    assert_close([each[:, :9] for each in diagmlp(padded)], diagmlp(given))


def test_the_training_command_writes_a_folder_that_serves(tmp_path):
    arguments = ["--out", tmp_path, "--systems", "3", "--minutes", "15", "--steps", "30"]
    subprocess.run([sys.executable, "-m", "firstfault.training", *arguments], check=True, timeout=600)
    world = scenarios.demo()
    engine, (label,) = Engine(Settings(), runtime.Models(tmp_path)), world.labels
    (answer,) = analyse(scenarios.summaries(emit(world, 60)), engine, [Inquiry(label.start)]).answers
    assert answer.causes[0].instance == label.instance


def test_an_export_gives_its_parameters_back():
    load(ranker := Ranker(LAYOUT), runtime.SHIPPED / "diagmlp.onnx")
    load(forecaster := Detector(LAYOUT), runtime.SHIPPED / "gstgpt.onnx")
    assert_close(in_onnx(runtime.SHIPPED / "diagmlp.onnx")(suspects(7)), in_torch(ranker)(suspects(7)))
    assert_close(in_onnx(runtime.SHIPPED / "gstgpt.onnx")(window(7, 12)), in_torch(forecaster)(window(7, 12)))


def test_a_stirred_instances_neighbourhood_gives_it_the_probability_that_the_whole_graph_does(story, models):
    graphs = list(graphs_of(scenarios.summaries(story[1]), Settings()))[-16:-6]
    logit = in_onnx(runtime.SHIPPED / "gstgpt.onnx")(
        inputs.window(graphs, np.arange(len(graphs[-1].instances)), LAYOUT)
    )[0]
    probability = models.anomaly(graphs)
    stirred = probability > 0
    assert 0 < stirred.sum() < len(stirred)
    np.testing.assert_allclose(probability[stirred], 1 / (1 + np.exp(-logit[stirred, -1])), atol=1e-5)


def test_a_folder_for_other_inputs_is_refused(tmp_path):
    shutil.copytree(runtime.SHIPPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 1, "schema": 0}))
    with pytest.raises(InputError, match="input schema"):
        runtime.Models(tmp_path)


def test_a_folder_that_reads_evidence_of_a_later_release_is_refused(tmp_path):
    shutil.copytree(runtime.SHIPPED, tmp_path, dirs_exist_ok=True)
    manifest.write(tmp_path, "small", replace(LAYOUT, logs=[*LAYOUT.logs, "GREMLINS"]), {})
    with pytest.raises(InputError, match="reads GREMLINS"):
        runtime.Models(tmp_path)


def has_gpu():
    return runtime.session(runtime.SHIPPED / "diagmlp.onnx", "auto").get_providers()[0] == runtime.CUDA


def test_cuda_is_used_or_refused_and_never_faked():
    if has_gpu():
        assert runtime.Models(device="cuda").provider == runtime.CUDA
    else:
        with pytest.raises(InputError, match="cannot use a GPU"):
            runtime.Models(device="cuda")


@pytest.mark.parametrize("slower", [runtime.CPU, runtime.CUDA])
def test_auto_takes_the_faster_device(slower, monkeypatch):
    class Delayed:
        """A session on the CPU, which stands in for either device."""

        def __init__(self, path, device, real=runtime.session):
            self._real, self._provider = real(path, "cpu"), runtime.CPU if device == "cpu" else runtime.CUDA

        def get_providers(self):
            return [self._provider]

        def run(self, *arguments):
            time.sleep(0.05 * (self._provider == slower))
            return self._real.run(*arguments)

    monkeypatch.setattr(runtime, "session", Delayed)
    assert runtime.Models().provider != slower
    assert runtime.Models(device="cuda").provider == runtime.CUDA


def test_the_gpu_agrees_with_the_cpu():
    if not has_gpu():
        pytest.skip("ONNX Runtime has no GPU here")
    for name, given in (("gstgpt.onnx", window(40, 90)), ("diagmlp.onnx", suspects(40))):
        assert_close(in_onnx(runtime.SHIPPED / name, "cuda")(given), in_onnx(runtime.SHIPPED / name)(given))
