"""Simulated systems, passed through the real pipeline, with their labels."""

import gc
import hashlib
import multiprocessing
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import firstfault
from firstfault.base.packing import pack, unpack
from firstfault.graph.builder import graphs_of
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import stream
from firstfault.summary.summary import Summary
from firstfault.training.runs import Run

MINUTES = 45
_BATCH = 60
_SEEDS_PER_PLAIN_SYSTEM = 5
"""The other systems have the shapes and faults of real frameworks."""


def _fingerprint() -> str:
    """Changes with the code that makes summaries, so that a stale cache is never read."""
    root = Path(firstfault.__file__).parent
    sources = sorted(
        path for stage in ("otlp", "conventions", "summary", "simulation") for path in (root / stage).rglob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def simulate(seed: int, minutes: int = MINUTES, cache: Path | None = None) -> Run:
    # One system in six has no faults, so that long quiet stretches are seen too.
    if seed % _SEEDS_PER_PLAIN_SYSTEM:
        world = scenarios.varied_world(seed, minutes, faulty=bool(seed % 6))
    else:
        world = scenarios.random_world(seed, minutes, scenarios.MIX if seed % 6 else [])
    summaries = scenarios.summaries(stream(world, _BATCH))
    if cache:
        path = cache / f"{_fingerprint()}-{minutes}-{seed}"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            (part := path.with_suffix(".part")).write_bytes(pack({"summaries": [each.state() for each in summaries]}))
            part.rename(path)
        summaries = map(Summary.restore, unpack(path.read_bytes())["summaries"])
    return Run(list(graphs_of(summaries, Settings())), world.labels).lean()


def simulate_all(seeds: Iterable[int], minutes: int = MINUTES, cache: Path | None = None) -> Iterator[Run]:
    """On every core."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Summaries are millions of small tuples with no cycles, at which the garbage collector would only stare.
    pool = ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), gc.set_threshold, (200_000, 50, 100))
    with pool:
        yield from pool.map(partial(simulate, minutes=minutes, cache=cache), seeds)
