"""Memory and the size of the store over simulated days, in each hour of which every pod is replaced.

    python benchmarks/week.py [DAYS] [TICK]

Each hour also has a job with a name and a log line of its own, and every sixth has a fault. The settings are the
defaults, but for the tick: 60 s unless given.
"""

import gc
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import EPOCH, Effect, World
from stories import Sidecar
from telemetry import line, logs


def _hour(number, minutes, tick):
    """The requests of each tick."""
    rng, system, start = np.random.default_rng(number), shop(), 3600 * number
    system.entries, system.style.noise = [(entry, 0.5) for entry, _ in system.entries], 0
    # One seed keeps each service's usual use of resources the same from hour to hour.
    world = World(system, 60 * minutes, np.random.default_rng(0), EPOCH + start)
    for pod in world.pods:
        pod.name = pod.name[:-5] + "".join(rng.choice(list("bcdfghjklmnpqrstvwxz"), 5))
    exports = emit(world, tick)
    if number % 6 == 5:
        world.running("cart", 0)[0].effects[Effect.THROW, 20 * minutes : 30 * minutes] = 0.9
        faulty = [each for each in emit(world, tick) if each.signal != "metrics"]
        exports = sorted(faulty + [each for each in exports if each.signal == "metrics"])
    name = "".join(rng.choice(list("ghijklmnopqrstuvwxyz"), 10))
    ticks = {start + tick: [logs({"k8s.pod.name": name, "k8s.job.name": name}, line(f"ran {name}", start + 1))]}
    for each in exports:
        ticks.setdefault(start + each.second, []).append((each.signal, each.data))
    return ticks


def days(folder, count, tick=60, minutes=60, **settings):
    """For each day: the bytes of memory and of the folder, and the sidecar's status. An hour has `minutes` of data."""
    sidecar = Sidecar(state_dir=folder, tick=tick, **settings)
    for hour in range(24 * count):
        for second, requests in _hour(hour, minutes, tick).items():
            status = sidecar.at(second, *requests)
        if hour % 24 == 23:
            gc.collect()
            yield psutil.Process().memory_info().rss, sum(file.stat().st_size for file in folder.iterdir()), status
    sidecar.live.close()


def main(count=7, tick=60):
    with tempfile.TemporaryDirectory() as folder:
        for day, (memory, size, status) in enumerate(days(Path(folder), int(count), int(tick)), 1):
            seen = f"{len(status.incidents)} incidents, dropped {dict(status.dropped)}"
            print(f"day {day}: memory {memory / 2**20:.1f} MiB, store {size / 2**20:.2f} MiB, {seen}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
