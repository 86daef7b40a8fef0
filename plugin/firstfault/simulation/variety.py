"""Draws random systems."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from firstfault.simulation.system import Call, Manners, Operation, Say, Style, System

MAX_ENTRIES = 5
_NOUNS = [
    *("account", "basket", "billing", "catalog", "coupon", "courier", "depot", "digest", "fraud", "geo", "inbox"),
    *("invoice", "ledger", "locale", "loyalty", "media", "notify", "offer", "parcel", "pricing", "profile", "quota"),
    *("ranking", "refund", "review", "roster", "search", "session", "stock", "tariff", "vault"),
]
_VERBS = ["list", "fetch", "create", "update", "cancel", "verify", "reserve", "quote", "merge", "publish"]
_PHRASES = [
    *("received request for", "looking up the owner of", "validated the input of", "cache lookup finished for"),
    *("prepared a reply with", "applying business rules to", "stored changes to", "checking permissions on"),
    *("computed totals over", "finished handling"),
]


def between(rng: Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_style(rng: Generator) -> Style:
    traces, sampling = rng.random() < 0.8, float(rng.choice([1, 0.25, 0.05], p=[0.85, 0.1, 0.05]))
    cadence = int(rng.choice([10, 15, 30, 60, 60]))
    return Style(
        traces=traces,
        kinds=rng.random() < 0.6,
        one_route=rng.random() < 0.2,
        sampling=sampling,
        verbose=sampling > 0.1 and rng.random() < 0.9,
        logs=str(rng.choice(["plain", "json", "container", "none"], p=[0.2, 0.2, 0.2, 0.4] if not traces else None)),
        traced_logs=rng.random() < 0.75,
        metrics=str(rng.choice(["kubelet", "cadvisor", "process", "none"][: 4 if traces else 3])),
        cadence=cadence,
        lag=int(rng.uniform(0, 1.5 * cadence) * (rng.random() < 0.5)),
        request_metrics=rng.random() < (0.3 if traces else 0.7),
        skew=between(rng, 0.001, 0.05),
        node_names=rng.random() < 0.6,
        noise=rng.random(),
    )


def size(target: Operation | str) -> int:
    """The most operations and queries that one request to `target` runs."""
    return 1 if isinstance(target, str) else 1 + sum(call.repeat * size(call.target) for call in target.calls)


def _manners(rng: Generator) -> Manners:
    loud, grumpy = rng.random(2).tolist()
    level = "ERROR" if grumpy < 0.45 else "WARN" if grumpy < 0.6 else ""
    manners = Manners(rng.uniform(0, 0.7), loud < 0.85, loud < 0.5, rng.random() < 0.25, level, grumpy < 0.4)
    return replace(manners, complaint="NullPointerException reading the reply") if rng.random() < 0.7 else manners


def _branch(rng: Generator, rate: float) -> tuple[float, tuple[bool, ...]]:
    if rng.random() >= rate:
        return 1, ()
    chance = rng.uniform(0.1, 0.9)
    return (1, tuple((rng.random(MAX_ENTRIES) < chance).tolist())) if rng.random() < 0.4 else (chance, ())


def _operation(rng: Generator, service: str, verb: str, below: list[Operation], database: str, calls: int) -> Operation:
    operation = Operation(service, f"/{service}/{verb}", between(rng, 0.0003, 0.06), rng.uniform(0.15, 0.9))
    operation.parallel, operation.routine_errors = rng.random() < 0.15, between(rng, 0.002, 0.15) * (rng.random() < 0.2)
    targets: list[Operation | str] = [database] * int(rng.integers(0, 3)) if database else []
    # Operations that are defined later sit higher up, and calling those makes chains deep.
    targets += [below[int(len(below) * rng.random() ** 0.7)] for _ in range(calls if below else 0)]
    for target in targets:
        chance, entries = _branch(rng, 0.3)
        operation.steps.append(Call(target, chance, int(rng.choice([1, 1, 1, 1, 2, 3])), rng.random() < 0.7, entries))
        if size(operation) > 10 * (calls + 1):
            operation.steps.pop()
    phrases = [f"{phrase} {verb} {service} item" for phrase in rng.permutation(_PHRASES)[: rng.integers(0, 5)]]
    operation.steps += [Say(phrase, *_branch(rng, 0.3)) for phrase in phrases[1:]]
    operation.steps = [*map(Say, phrases[:1]), *(operation.steps[i] for i in rng.permutation(len(operation.steps)))]
    operation.manners = _manners(rng)
    return operation


def random_system(rng: Generator, services: int | None = None, spans_per_second: float | None = None) -> System:
    count = services or int(between(rng, 3, 26))
    nouns = list(rng.permutation(_NOUNS))
    names = [
        nouns[i % len(nouns)] + "-" + _VERBS[i // len(nouns) % 10] * (i >= len(nouns)) + "api" for i in range(count)
    ]
    names = [name + str(i) * (i >= 300) for i, name in enumerate(names)]
    operations: list[Operation] = []
    databases: list[str] = []
    for place, name in enumerate(names[1:]):
        if rng.random() < 0.3:
            databases.append(f"{name}-db")
        database = databases[-1] if databases and rng.random() < 0.5 else ""
        below = list(operations)
        for verb in rng.permutation(_VERBS)[: rng.integers(1, 4)]:
            calls = int(rng.integers(0, 4)) if place >= count / 3 else 0
            operations.append(_operation(rng, name, verb, below, database, calls))
    entries = [
        _operation(rng, names[0], verb, operations, "", int(rng.integers(1, 5)))
        for verb in _VERBS[: rng.integers(1, MAX_ENTRIES + 1)]
    ]
    system = System(
        {}, [(entry, between(rng, 0.1, 1)) for entry in entries], int(rng.integers(2, 7)), random_style(rng)
    )
    for operation in reversed(operations):
        if not any(isinstance(o, Operation) and o.service == operation.service for o in system.rates()):
            entries[rng.integers(len(entries))].steps.append(
                Call(operation, rng.uniform(0.1, 1), 1, rng.random() < 0.5)
            )
    scale = (spans_per_second or between(rng, 5, 100)) / (2 * sum(system.rates().values()) * system.style.sampling**0.7)
    system.entries = [(entry, rate * scale) for entry, rate in system.entries]
    most = int(rng.choice([1, 2, 4]))
    system.replicas = {name: int(rng.integers(1, most + 1)) for name in names}
    return system
