"""Times the page, /metrics and the dossier with 500 instances and an open incident. Run this file."""

import statistics
import time
from collections import defaultdict

from browsing import chromium
from firstfault.incidents.chronicler import Chronicler
from firstfault.incidents.engine import Engine
from firstfault.models.runtime import Models
from firstfault.settings import Settings
from firstfault.simulation.scenarios import summaries
from running import get
from stories import Sidecar, crowd


def report(name, action, rounds=15):
    """In the CPU time of the server and its client together."""
    times = []
    for _ in range(rounds):
        began, result = time.process_time(), action()
        times.append(time.process_time() - began)
    print(f"{name}: {1000 * statistics.median(times):.1f} ms, {len(result) / 1024:.0f} KiB")


def main():
    _, exports = crowd()
    ticks, mutes = list(summaries(exports)), [{"log": "slow query"}, {"metric": "jvm.*"}, {"operation": "GET /health"}]
    engines = {"bare": Engine(Settings(), Models()), "with dossiers": Chronicler(Settings(), Models())}
    engines["and three mutes"] = Chronicler(Settings(mutes=mutes), Models())
    times = defaultdict(list)
    for tick in ticks:  # In turn, so that they all meet the same load.
        for name, engine in engines.items():
            began = time.process_time()
            during = "An incident's" if engine.step(tick) else "A calm"
            times[f"{during} tick, {name}"].append(time.process_time() - began)
    for name, each in times.items():
        print(f"{name}: {1000 * statistics.median(each):.0f} ms")
    sidecar = Sidecar()
    sidecar.play(exports)
    with sidecar.listening() as address:
        for path in ("/", "/?refresh", "/metrics", "/api/v1/doctor"):
            report(path, lambda path=path: get(address, path))
        with chromium() as browser, browser.new_page() as page:
            drawn = []
            for _ in range(7):
                page.goto(f"http://{address}/")
                drawn.append(page.evaluate("performance.getEntriesByType('navigation')[0].domComplete"))
            print(f"Loaded and drawn in Chromium, by the wall clock: {statistics.median(drawn):.0f} ms")


if __name__ == "__main__":
    main()
