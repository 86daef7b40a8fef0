"""Three workers and a scorer beside one process, through real Collectors.

python benchmarks/scale_out.py causes DATA    the incidents in Nezha's Train Ticket recordings
python benchmarks/scale_out.py spans          CPU for each span
python benchmarks/scale_out.py scorer         the scorer's CPU for each tick, by instances and traffic
python benchmarks/scale_out.py workers        the same, by the number of workers
"""

import argparse
import gc
import sys
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pyzstd

sys.path += [str(Path(__file__).parent.parent / part) for part in ("tests", "tests/collector")]
from spreading import PATIENT, fleet, in_order, pour

from firstfault.base.packing import pack, unpack
from firstfault.otlp.recording import frames
from firstfault.serve.live import Live
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Style
from firstfault.simulation.variety import random_system
from firstfault.simulation.world import World
from firstfault.summary.pooling import pool
from firstfault.summary.summary import COUNT, Channel, Summary
from importers import recordings
from running import lines
from speed import loads, systems

WORKERS, ROUNDS, SECONDS = 3, 2, 240
STOCK_PATIENT = "--set=exporters.otlp_grpc/firstfault.sending_queue.block_on_overflow=true"


def through(requests, workers):
    """The incidents; then the CPU seconds of the scorer and of all the workers, and the scorer's memory."""
    with tempfile.TemporaryDirectory() as folder, fleet(Path(folder)) as running:
        scorer = running.scorer("scorer" if workers else "all")
        crew = [running.worker() for _ in range(workers)]
        options, config = (PATIENT, "scale-out.yaml") if crew else ([STOCK_PATIENT], "stock.yaml")
        collectors = [running.collector(crew, *options, config=config) for _ in range(2)]
        processes = [psutil.Process(each.process.pid) for each in (scorer, *crew)]
        before = np.array([sum(each.cpu_times()[:2]) for each in processes])
        pour(scorer, collectors, *requests)
        used = [sum(each.cpu_times()[:2]) for each in processes] - before
        return scorer.incidents(), used[0], used[1:].sum(), processes[0].memory_info().rss


def causes(data, work):
    def named(incidents):
        return [f"{each['detected_at']} {each['causes'][0]['service']} {each['kind']}" for each in incidents]

    for folder in (each for each in recordings(data, work) if each.name.startswith("2023")):
        requests = [
            (path.name.partition(".")[0], message)
            for path in folder.glob("*.pb.zst")
            for _, message in frames(pyzstd.open(path))
        ]
        alone, together = named(lines("replay", folder)), named(through(in_order(requests), WORKERS)[0])
        print(f"{folder.name}: {len(alone)} incidents in one process, and {len(together)} with {WORKERS} workers")
        for line in sorted({*alone, *together}):
            print(f"  {line}: {'both' if line in alone and line in together else 'one' if line in alone else 'three'}")


def spans():
    _, requests, count = loads.spans(loads.instrumented(loads.simulated("traces", 10, 100, 60)), 2_400_000, 60_000)
    requests = in_order(("traces", each) for each in requests)
    for _ in range(ROUNDS):
        (_, alone, _, _), (_, scoring, working, _) = through(requests, 0), through(requests, WORKERS)
        alone, working, scoring = (seconds / count * 100_000 for seconds in (alone, working, scoring))
        print(f"CPU seconds for 100,000 spans: one process {alone:.3f}, workers {working:.3f}, scorer {scoring:.3f}")


def scorer():
    for services, traffic in ((40, 500), (40, 5000), (400, 5000)):
        system = random_system(rng := np.random.default_rng(0), services, traffic)
        system.style, system.nodes = Style(verbose=False), services // 4
        system.replicas = {name: 2 + number % 2 for number, name in enumerate(system.replicas)}
        requests = [(each.signal, each.data) for each in emit(World(system, SECONDS, rng), 1)]
        _, used, _, memory = through(in_order(requests), WORKERS)
        pods, tick = sum(system.replicas.values()), used / SECONDS * 10
        print(f"{pods} pods, {traffic} spans a second: {tick:.3f} s a tick, {memory >> 20} MiB", flush=True)


def _shared_out(summary, count, rng):
    """What each of some workers would send. Spans and logs go to any of them, and a pod's metrics to one."""
    keys, seen = summary.keys, summary.values[:, COUNT].astype(int)
    homes = keys.instance.codes % count == np.arange(count)[:, None]
    shares = rng.multinomial(seen, np.full(count, 1 / count)).T / np.maximum(seen, 1)
    for share in np.where((keys.channel >= Channel.LEVEL) | (seen == 0), homes, shares):
        yield pack(replace(summary, values=summary.values * share[:, None]).take(share > 0).state())


def workers():
    gc.set_threshold(20_000)  # As the command does.
    for pods in (1000, 20_000):
        ticks, rng = list(islice(systems.ticks(pods), 4)), np.random.default_rng(0)
        for count in (3, 10, 30):
            live, times = Live(Settings(role="scorer", memory_limit="32GiB", max_instances=2 * pods)), []
            for parts in (list(_shared_out(each, count, rng)) for each in ticks):
                began = time.process_time()
                pooled = pool([Summary.restore(unpack(each)) for each in parts], live.coordinator.templates)
                added = time.process_time()
                live._score(pooled)
                times.append((added - began, time.process_time() - added))
            adding, scoring = np.median(times[1:], axis=0)
            print(
                f"{pods} pods, {count} workers: {adding:.2f} s to add up a tick, {scoring:.2f} s to score", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for part in (spans, scorer, workers, causes):
        (options := parts.add_parser(part.__name__)).set_defaults(part=part)
    options.add_argument("data", type=Path)
    options.add_argument("--work", type=Path, default=Path(".cache/accuracy"), help="keeps the imported recordings")
    arguments = vars(parser.parse_args())
    arguments.pop("part")(**arguments)


if __name__ == "__main__":
    main()
