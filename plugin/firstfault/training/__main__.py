"""Rebuilds the shipped weights: python -m firstfault.training --out DIR"""

import json
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from rich.console import Console
from rich.progress import track

from firstfault.models import inputs, runtime
from firstfault.models.diagmlp import DiagMLP
from firstfault.models.gstgpt import GSTGPT
from firstfault.training import dataset, export, fit


def _track(items: Iterable[Any], description: str, total: int | None = None) -> Iterable[Any]:
    return track(items, description, total, console=Console(stderr=True))


def main(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    systems: Annotated[int, typer.Option(min=2, help="Simulated systems, whose seeds are 0, 1, 2 and so on.")] = 240,
    minutes: Annotated[int, typer.Option(min=15, help="How long each system runs.")] = 45,
    steps: Annotated[int, typer.Option(min=30, help="Optimizer steps for each model.")] = 3000,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps the summaries between runs.")] = None,
) -> None:
    """Trains GSTGPT and DiagMLP on simulated systems, and exports them to ONNX."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the workers, which each have a core.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        simulated = pool.map(partial(dataset.simulate, minutes=minutes, cache=cache), range(systems))
        runs = list(_track(simulated, "Simulating", systems))
    torch.manual_seed(0)
    torch.set_num_threads(1)  # Sums then add up in one order, so a rerun gives the same weights.
    rng, gstgpt, diagmlp = np.random.default_rng(0), GSTGPT(), DiagMLP()
    out.mkdir(parents=True, exist_ok=True)

    fit.train_gstgpt(gstgpt, runs, steps, rng, _track)
    export.export_gstgpt(gstgpt, out / "gstgpt.onnx")
    anomaly = partial(runtime.anomaly, runtime.session(out / "gstgpt.onnx", "auto"))
    cases = [case for run in _track(runs, "Gathering cases") for case in fit.examples(run, anomaly, rng)]
    fit.train_diagmlp(diagmlp, cases, steps, rng, _track)
    export.export_diagmlp(diagmlp, out / "diagmlp.onnx")

    data = {"simulated_systems": systems, "minutes_each": minutes, "faults": sum(len(run.labels) for run in runs)}
    manifest = {
        "format": runtime.FORMAT,
        "schema": inputs.SCHEMA,
        "data": data,
        "steps": steps,
        "device": fit.DEVICE.type,
    }
    (out / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    typer.run(main)
