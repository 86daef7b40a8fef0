"""Each model under ONNX Runtime, as it is served, beside the same model in eager torch. Both have one thread."""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from firstfault.graph.builder import graphs_of
from firstfault.models import diagmlp, gstgpt, inputs, manifest, runtime
from firstfault.models.served import Detector, Ranker
from firstfault.models.suspects import case_width
from firstfault.settings import Settings
from firstfault.training import export
from speed import systems

SIZES = (40, 1000)
SECONDS = 0.3
LAYOUT = manifest.read(runtime.SHIPPED).columns


def _seconds(action):
    action()
    began, runs = time.process_time(), 0
    while (spent := time.process_time() - began) < SECONDS:
        action()
        runs += 1
    return spent / runs


def _window(size):
    """Every instance is in it, which is the worst case: a tick scores only those around the trouble."""
    graphs = list(graphs_of(systems.ticks(max(size, 100)), Settings()))
    return inputs.window(graphs, np.arange(size), LAYOUT)._asdict()


def _case(size):
    rng = np.random.default_rng(0)
    shapes = {"features": (1, size, case_width(LAYOUT)), "rule": (1, size), "signs": (1, size, len(LAYOUT.faults))}
    return {name: rng.random(shape, np.float32) for name, shape in shapes.items()}


def _compare(model, path, given, rounds):
    session, tensors = runtime.session(path, "cpu"), [torch.from_numpy(each) for each in given.values()]
    with torch.inference_mode():
        for ours, theirs in zip(session.run(None, given), model(*tensors), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3)
        times = [(_seconds(lambda: session.run(None, given)), _seconds(lambda: model(*tensors))) for _ in range(rounds)]
    ours, theirs = map(median, zip(*times, strict=True))
    return {"firstfault": f"{1000 * ours:,.2f} ms", "Eager torch": f"{1000 * theirs:,.2f} ms ({theirs / ours:.1f}x)"}


def models(options):
    torch.set_num_threads(1)
    kinds = {
        manifest.GSTGPT: (partial(Detector, LAYOUT), gstgpt.PAPER, export.export_gstgpt, _window),
        manifest.DIAGMLP: (partial(Ranker, LAYOUT), diagmlp.PAPER, export.export_diagmlp, _case),
    }
    with tempfile.TemporaryDirectory() as folder:
        for file, (make, paper, write, example) in kinds.items():
            export.load(shipped := make(), runtime.SHIPPED / file)
            write(large := make(paper), Path(folder) / file)
            given = {size: example(size) for size in SIZES}
            for name, model, home in (("shipped", shipped, runtime.SHIPPED), ("paper", large, Path(folder))):
                for size in SIZES:
                    row = {
                        "Model": {Detector: "GSTGPT", Ranker: "DiagMLP"}[make.func],
                        "Size": name,
                        "Instances": f"{size:,}",
                    }
                    yield row | _compare(model.eval(), home / file, given[size], options.rounds)
