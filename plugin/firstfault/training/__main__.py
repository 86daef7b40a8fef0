"""Rebuilds the shipped weights: python -m firstfault.training --out DIR"""

from pathlib import Path
from typing import Annotated

import torch
import typer

from firstfault.models import manifest
from firstfault.models.layout import Layout
from firstfault.models.served import Detector, Ranker
from firstfault.training import pipeline, simulated
from firstfault.training.optimize import DEVICE, Progress, on_terminal

RATE = 3e-3


def main(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    systems: Annotated[int, typer.Option(min=2, help="Simulated systems, whose seeds are 0, 1, 2 and so on.")] = 240,
    minutes: Annotated[int, typer.Option(min=15, help="How long each system runs.")] = simulated.MINUTES,
    steps: Annotated[int, typer.Option(min=30, help="Optimizer steps for each model.")] = 2500,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps the summaries between runs.")] = None,
) -> None:
    """Trains GSTGPT and DiagMLP on simulated systems, and exports them to ONNX."""
    runs = list(on_terminal(simulated.simulate_all(range(systems), minutes, cache), "Simulating", systems))
    out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    plan, layout = pipeline.Plan(steps, RATE), Layout.latest()
    pipeline.train(Detector(layout), Ranker(layout), [pipeline.Source(runs)], plan, out, Progress(on_terminal))
    data = {"simulated_systems": systems, "minutes_each": minutes, "faults": sum(len(run.labels) for run in runs)}
    manifest.write(out, "small", layout, {"data": data, "steps": steps, "device": DEVICE.type})


if __name__ == "__main__":
    typer.run(main)
