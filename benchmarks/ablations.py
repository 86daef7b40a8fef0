"""GSTGPT without each signal, without each of its modules, and without pre-training.

    python benchmarks/ablations.py DATA

Each variant is trained from nothing on the same simulated systems, and scored for each instance in each tick: on
Nezha's Train Ticket, and on simulated systems with all three signals that no variant has seen.
"""

import argparse
import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import astuple

from firstfault.graph.builder import graphs_of
from firstfault.graph.scores import LOGS, METRICS, TRACES
from firstfault.incidents.labels import read_labels
from firstfault.models import gstgpt, runtime
from firstfault.models.layout import Layout
from firstfault.models.served import Detector
from firstfault.offline.playback import Playback
from firstfault.settings import Settings
from firstfault.simulation.scenarios import random_world
from firstfault.training import pipeline, scores, simulated
from firstfault.training.optimize import Progress
from firstfault.training.runs import Run
from importers import recordings
from peers import PlainRule

SIGNALS = {"metrics": METRICS, "logs": LOGS, "traces": TRACES}
MODULES = ("SFFM", "TFFM", "AFM")
VARIANTS = ("nothing", *SIGNALS, *MODULES, "pre-training")
HELD_OUT = 200_000
DATA = {}


class InTorch:
    """Answers as an ONNX Runtime session does, which saves exporting each variant."""

    def __init__(self, model):
        self._model = model

    @torch.no_grad()
    def run(self, _, given):
        return [self._model(*map(torch.from_numpy, given.values()))[0].numpy()]


def hidden(run, signal):
    def blinded(graph):
        evidence, known = graph.evidence.copy(), graph.known.copy()
        evidence[:, SIGNALS[signal]], known[:, SIGNALS[signal]] = 0, False
        edges = slice(0 if signal == "traces" else None)
        return replace(graph, evidence=evidence, known=known, calls=graph.calls[edges], transit=graph.transit[edges])

    return Run(list(map(blinded, run.graphs)), run.labels) if signal in SIGNALS else run


def measured(anomaly, without):
    tests = (DATA["Train Ticket"], DATA["Simulated"])
    return [astuple(scores.detection(scores.samples([hidden(r, without) for r in runs], anomaly))) for runs in tests]


def ablate(steps, without, seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    model = Detector(Layout.latest(), replace(gstgpt.SHIPPED, without=frozenset([without])))
    source = pipeline.Source([hidden(run, without) for run in DATA["training"]])
    pipeline.train_detector(model, [source], pipeline.Plan(steps, 3e-3, seed), Progress(), without != "pre-training")
    return measured(partial(runtime.anomaly, InTorch(model), model.layout), without)


def has_all_signals(seed):
    style = (world := random_world(seed)).system.style
    return seed % 6 and style.traces and "none" not in (style.logs, style.metrics) and world.labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(".cache/accuracy"), help="keeps recordings and summaries")
    parser.add_argument("--systems", type=int, default=60)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    DATA["training"] = list(simulated.simulate_all(range(arguments.systems), cache=arguments.work))
    unseen = list(islice(filter(has_all_signals, count(HELD_OUT)), arguments.systems // 5))
    DATA["Simulated"] = list(simulated.simulate_all(unseen, cache=arguments.work))
    DATA["Train Ticket"] = [
        Run(list(graphs_of(Playback([folder], Settings()), Settings())), read_labels(folder / "labels.csv"))
        for folder in recordings(arguments.data, arguments.work)
        if folder.name.startswith("2023")
    ]
    rows = {"The plain rule, with no network": measured(PlainRule().anomaly, "nothing")}
    gc.freeze()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        jobs = {
            without: [pool.submit(ablate, arguments.steps, without, seed) for seed in range(arguments.seeds)]
            for without in VARIANTS
        }
        for without, futures in jobs.items():
            name = "GSTGPT" if without == "nothing" else f"Without {without}"
            rows[name] = np.mean([future.result() for future in futures], axis=0)
    for place, data in enumerate(("Train Ticket", "Simulated")):
        faults = sum(len(run.faults) for run in DATA[data])
        print(f"\n| {data} ({faults} faults) | P | R | F1 | AP | AUC |\n" + "|---" * 6 + "|")
        for name, figures in rows.items():
            print(f"| {name} | {' | '.join(f'{each:.3f}' for each in figures[place])} |")


if __name__ == "__main__":
    main()
