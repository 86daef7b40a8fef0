"""Kills `serve` with SIGKILL at random moments, through a series of faults, and counts what was lost or repeated.

    python benchmarks/crashes.py [KILLS] [SEED]

It is the real command with a store, a webhook and Slack. Only its wall clock is the benchmark's, which moves a tick on
as soon as the last tick's requests have been read. Nothing that was acknowledged is sent again.
"""

import json
import mmap
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect
from running import eventually, free_addresses, get, post, total
from standins import Receiver
from stories import trio
from telemetry import at

LAUNCHER = """
import mmap, sys, time
file = open(sys.argv.pop(1), "r+b")
clock = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
time.time_ns = lambda: clock[0]
from firstfault.cli.app import main
main()
"""
WARM_UP, CYCLE, FAULT = 1000, 500, 150
ANSWERS = [{"answer": "right"}, {"answer": "not_an_incident"}, {"answer": "wrong", "cause": "web"}]


class Trial:
    def __init__(self, folder, faults, seed, webhook, slack):
        self.rng, self.found, self.second = random.Random(seed), Counter(), 0
        world = trio(seconds=WARM_UP + CYCLE * faults)
        self.culprits, self.ticks = [], defaultdict(list)
        for number in range(faults):
            pod, start = world.running("payment", 0)[number % 3], WARM_UP + CYCLE * number + 50
            pod.effects[(Effect.THROW, Effect.STALL)[number % 2], start : start + FAULT] += 0.7
            self.culprits.append(pod.name)
        for each in emit(world, 10):
            self.ticks[each.second].append(each)
        self.end, self.seen, self.feedback = world.seconds, set(), defaultdict(list)
        grpc, self.http, self.web = free_addresses(3)
        config = {"grpc": grpc, "http": self.http, "web": self.web, "state_dir": str(folder)}
        (folder / "config").write_text(json.dumps(config | {"webhook_url": webhook.url, "slack_url": slack.url}))
        (folder / "clock").write_bytes(at(0).to_bytes(8, sys.byteorder))
        with (folder / "clock").open("r+b") as file:
            self.clock = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        self.command = [sys.executable, "-c", LAUNCHER, folder / "clock", "serve", "--config", folder / "config"]

    def incidents(self):
        return json.loads(get(self.web, "/api/v1/incidents"))

    def state(self):
        with suppress(OSError):
            return json.loads(get(self.web, "/healthz"))["state"]

    def step(self, seconds=10):
        due = [each for second in range(self.second, self.second + seconds, 10) for each in self.ticks[second + 10]]
        before = total(self.web, "firstfault_received_records_total")
        self.second += seconds
        self.clock[0] = at(self.second)
        for each in due:
            assert post(self.http, f"/v1/{each.signal}", each.data, Content_Type="application/x-protobuf")[0] == 200
        while due and total(self.web, "firstfault_received_records_total") == before:
            time.sleep(0.03)
        self.found["warm-ups"] += self.second > WARM_UP and self.state() == "learning"
        listed = self.incidents()
        self.seen |= {each["id"] for each in listed}
        self.open = any(not each["ended_at"] for each in listed)
        if listed:
            key, remark = self.rng.choice(listed)["id"], self.rng.choice(ANSWERS)
            self.feedback[key].append(remark["answer"])  # Until it is acknowledged, either may be found.
            path, body = f"/api/v1/incidents/{key}/feedback", json.dumps(remark).encode()
            assert post(self.web, path, body, Content_Type="application/json")[0] == 200
            self.feedback[key] = [remark["answer"]]
            self.found["feedback acknowledged"] += 1

    def start(self):
        """Starts the sidecar, and checks that it still has all that it showed or acknowledged."""
        process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        try:
            eventually(self.state)
            self.found["incidents lost"] += len(self.seen - {each["id"] for each in self.incidents()})
            for key, answers in self.feedback.items():
                kept = json.loads(get(self.web, f"/api/v1/incidents/{key}"))["feedback"]
                self.found["feedback lost"] += kept["answer"] not in answers if kept else len(answers) > 1
        except BaseException:
            process.kill()
            raise
        return process

    def life(self, until):
        """One in ten is killed as it starts. The rest are killed within a tick of `until`, at any point of it."""
        if self.second and self.rng.random() < 0.1:
            with subprocess.Popen(self.command, stderr=subprocess.DEVNULL) as process:
                time.sleep(self.rng.uniform(0.5, 2))
                process.kill()
            self.found["kills at start"] += 1
            return
        with self.start() as process:
            try:
                while self.second < until:
                    self.step(50 if self.second < WARM_UP - 100 else 10)
                threading.Timer(self.rng.uniform(0, 0.15), process.kill).start()
                with suppress(OSError, HTTPException):
                    while True:
                        self.step()
            finally:
                process.kill()
        self.found["kills during an incident" if self.open else "kills between incidents"] += 1


def run(folder, kills, faults, seed=0):
    with Receiver() as webhook, Receiver() as slack:
        trial = Trial(folder, faults, seed, webhook, slack)
        for until in sorted(trial.rng.uniform(WARM_UP, trial.end - 100) for _ in range(kills)):
            trial.life(until)
        with trial.start() as process:
            try:
                while trial.second < trial.end:
                    trial.step()
                incidents = trial.incidents()
            finally:
                process.terminate()
    found, named = trial.found, Counter(each["causes"][0]["instance"] for each in incidents)
    found["faults"], found["incidents"] = faults, len(incidents)
    found["faults missed"] = (Counter(trial.culprits) - named).total()
    found["incidents extra"] = (named - Counter(trial.culprits)).total()
    headings = (re.match(r"\*(.*?)\* \((\w+)\)", body["text"]).groups() for body in slack.bodies)
    told = Counter((body["event"], body["incident"]["id"]) for body in webhook.bodies) + Counter(headings)
    owed = [(event, each["id"]) for each in incidents for event in ("opened", "closed", "Incident", "Incident over")]
    found["notifications"] = len(owed)
    found["notifications lost"] = sum(not told[each] for each in owed)
    found["notifications repeated"] = sum(max(told[each] - 1, 0) for each in owed)
    return found


def main(kills=50, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        for name, count in sorted(run(Path(folder), int(kills), max(int(kills) // 6, 1), int(seed)).items()):
            print(f"{name}: {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
