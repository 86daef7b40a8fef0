"""Checks training and serving on a GPU against the CPU, and times both. It takes a few minutes.

    python benchmarks/gpu.py

It needs the `train` extra. What cannot use a GPU here is run on the CPU alone, and the exit status is then 1.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

from firstfault.models import inputs, manifest, runtime
from firstfault.training import simulated

SIZES = (40, 1000, 10_000)
TRAINING = ["--systems", "8", "--steps", "200"]
CLOSE = 1e-3
SLACK = 0.15
"""The share of the faults by which the two trainings may differ. Sums on a GPU add up in another order."""


def window(size, layout):
    """Every instance is in it, and calls three others. A real tick scores only those around the trouble."""
    rng, shape = np.random.default_rng(0), (size, inputs.WINDOW_TICKS)
    rows = zip((size, size, 4 * size), inputs.widths(layout), strict=True)  # Traces are of the edges.
    signals = [rng.random((count, inputs.WINDOW_TICKS, width), np.float32) for count, width in rows]
    source, target = np.tile(np.arange(size), 4), np.r_[np.arange(size), rng.integers(size, size=3 * size)]
    return inputs.Window(*signals, rng.random(shape, np.float32), source, target)._asdict()


def serving(devices):
    layout = manifest.read(runtime.SHIPPED).columns
    sessions = {device: runtime.session(runtime.SHIPPED / manifest.GSTGPT, device) for device in devices}
    for size in SIZES:
        runs = {device: partial(each.run, ["logit"], window(size, layout)) for device, each in sessions.items()}
        np.testing.assert_allclose(runs[devices[-1]](), runs["cpu"](), atol=CLOSE)
        times = (
            f"{device} {1000 * min(timeit.repeat(run, number=1, repeat=3)):,.1f} ms" for device, run in runs.items()
        )
        print(f"GSTGPT on {size:,} instances: {', '.join(times)}")
    print(f"`device: auto` chooses {runtime.Models().provider}")


def verdicts(runs, folder, device):
    results = [run.evaluate(runtime.Models(folder, device)) for run in runs]
    return [(each.rank == 1, each.first_cause) for result in results for each in result.outcomes]


def training(devices, runs, work):
    right = []
    for device in devices:
        command = [sys.executable, "-m", "firstfault.training", *TRAINING, "--out", work / device, "--cache", work]
        began, hidden = time.monotonic(), {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
        subprocess.run(command, check=True, env=os.environ | hidden, capture_output=True)
        seconds, found = time.monotonic() - began, verdicts(runs, work / device, "cpu")
        right.append(sum(hit for hit, _ in found))
        print(
            f"Trained on {device} in {seconds:.0f} s: Top-1 of {right[-1]} in {len(found)} faults that it has not seen"
        )
    if abs(right[0] - right[-1]) > SLACK * len(found):
        raise SystemExit("The two trainings disagree")


def main():
    serves = runtime.session(runtime.SHIPPED / manifest.DIAGMLP, "auto").get_providers()[0] == runtime.CUDA
    trains, runs = torch.cuda.is_available(), list(simulated.simulate_all(range(100_000, 100_004)))
    serving(["cpu", *["cuda"] * serves])
    if serves and verdicts(runs, None, "cuda") != verdicts(runs, None, "cpu"):
        raise SystemExit("The verdicts on the GPU differ from those on the CPU")
    with tempfile.TemporaryDirectory() as work:
        training(["cpu", *["cuda"] * trains], runs, Path(work))
    if missing := [name for name, has in {"ONNX Runtime": serves, "torch": trains}.items() if not has]:
        raise SystemExit(f"No GPU can be used by {' or '.join(missing)}, so that part was not checked")


if __name__ == "__main__":
    main()
