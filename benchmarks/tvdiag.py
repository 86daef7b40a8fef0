"""DiagMLP on the TVDiag data, with that data's own train and test split.

    python benchmarks/tvdiag.py DATA

DATA holds tvdiag.tar.zst, or that data set unpacked as tvdiag/. Try changes with --validate, which scores no test.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from firstfault.models.diagmlp import PAPER
from firstfault.training.arrays import Recipe, train_diagmlp
from tvdiag_events import Encoder, read_faults, read_files

SYSTEMS = {"gaia": "GAIA", "sockshop": "Sock Shop", "hotel": "Hotel"}
RECIPES = {
    "set": Recipe("set", members=3, steps=200),
    "fixed": Recipe("fixed", members=3, steps=400, hide=0.2, shuffle=0.8),
    "fixed, plain": Recipe("fixed", PAPER, steps=200, hide=0),
}
"""The same for every system. The last has the paper's sizes, and no augmentation or ensemble."""
FOLDS = 5
HEADER = "| Data | Model | Top-1 | Top-3 | Top-5 | Kind, weighted F1 | Kind, macro F1 |\n" + "|---" * 7 + "|"


def answer(recipe, seed, train, asked):
    """For each fault asked about: the instances from most to least likely, and the kind."""
    encoder, kinds = Encoder(train), sorted({fault.kind for fault in train})
    labels = [encoder.instances.index(fault.cause) for fault in train], [kinds.index(fault.kind) for fault in train]
    found = train_diagmlp(encoder.encode(train), *labels, recipe=recipe, seed=seed).predict(encoder.encode(asked))
    return [
        ([encoder.instances[place] for place in np.argsort(-cause)], kinds[kind.argmax()])
        for cause, kind in zip(found.cause, found.kind, strict=True)
    ]


def most_frequent(train, asked):
    ranking = [name for name, _ in Counter(fault.cause for fault in train).most_common()]
    return [(ranking, Counter(fault.kind for fault in train).most_common(1)[0][0])] * len(asked)


def score(faults, answers):
    """The table's columns, in percent. A cause or kind that training never saw is a miss."""
    pairs = list(zip(faults, answers, strict=True))
    top = [np.mean([fault.cause in ranking[:depth] for fault, (ranking, _) in pairs]) for depth in (1, 3, 5)]
    true, said = Counter(fault.kind for fault in faults), Counter(kind for _, kind in answers)
    right = Counter(kind for fault, (_, kind) in pairs if kind == fault.kind)
    kinds = sorted(true | said)
    f1 = [2 * right[kind] / (true[kind] + said[kind]) for kind in kinds]
    return 100 * np.array([*top, np.average(f1, weights=[true[kind] for kind in kinds]), np.mean(f1)])


def folds(faults):
    """Pairs of faults to train on and to hold out. Faults close in time share events, so they stay together."""
    timed = all(fault.start for fault in faults)
    order = (
        np.argsort([fault.start for fault in faults]) if timed else np.random.default_rng(0).permutation(len(faults))
    )
    for held in np.array_split(order, FOLDS):
        yield [fault for place, fault in enumerate(faults) if place not in held], [faults[place] for place in held]


def validate(recipe, train):
    asked, answers = [], []
    for seed, (kept, held) in enumerate(folds(train)):
        asked += held
        answers += answer(recipe, seed, kept, held)
    return score(asked, answers)


def row(system, model, runs):
    """Each column's mean, and its standard deviation if there are several runs."""
    cells = [
        f"{each.mean():.1f}" + (f" ± {each.std(ddof=1):.1f}" if len(each) > 1 else "") for each in np.array(runs).T
    ]
    print("| " + " | ".join([SYSTEMS[system], model, *cells]) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true", help="stop after cross-validation in the training split")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    try:
        files = read_files(arguments.data)
    except OSError as error:
        parser.error(f"cannot read the TVDiag data: {error}")
    torch.set_num_threads(1)  # Sums then add up in one order, so a rerun gives the same figures.
    training, picked = {system: read_faults(files, system, "train") for system in SYSTEMS}, {}

    print(f"Cross-validation in the training split, {FOLDS} folds\n\n{HEADER}")
    for system, train in training.items():
        scores = {name: validate(recipe, train) for name, recipe in RECIPES.items()}
        picked[system] = max(scores, key=lambda name: tuple(scores[name]))  # By Top-1; later columns break a tie.
        for name in RECIPES:
            row(system, name, [scores[name]])
    if arguments.validate:
        return

    print(f"\nThe test split, {arguments.seeds} seeds\n\n{HEADER}")
    for system, train in training.items():
        test = read_faults(files, system, "test")
        for name, recipe in RECIPES.items():
            runs = [score(test, answer(recipe, seed, train, test)) for seed in range(arguments.seeds)]
            row(system, f"{name} (picked)" if name == picked[system] else name, runs)
        row(system, "most frequent label", [score(test, most_frequent(train, test))])


if __name__ == "__main__":
    main()
