"""Reads the TVDiag data, and turns its alert events into arrays.

Shapes: B faults, N instances, F features.
"""

import csv
import json
import math
import re
import tarfile
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyzstd

SIGNALS = ("metrics", "traces", "logs")
FEWEST = 3
"""A token needs this many training faults to get a column."""
EARLY = 10
"""An alert's earliness falls by a factor of e over this many metric alerts."""


class Fault(NamedTuple):
    instances: list[str]
    tokens: Counter
    """The weight of each (instance, token)."""
    cause: str
    kind: str
    start: str | None


def read_files(data):
    """The bytes of each file, by its path from tvdiag/ on."""
    if (data / "tvdiag").is_dir():
        return {path.relative_to(data).as_posix(): path.read_bytes() for path in data.glob("tvdiag/data/**/*.*")}
    with pyzstd.open(data / "tvdiag.tar.zst") as file, tarfile.open(fileobj=file, mode="r|") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def read_faults(files, system, split):
    folder = f"tvdiag/data/{system}"
    nodes, *signals = (json.loads(files[f"{folder}/raw/{name}.json"]) for name in ("nodes", *SIGNALS))
    return [
        Fault(
            nodes[row["index"]],
            tokens(*(signal[row["index"]] for signal in signals)),
            row["instance"],
            row["anomaly_type"],
            row.get("st_time"),
        )
        for row in csv.DictReader(files[f"{folder}/label.csv"].decode().splitlines())
        if row["data_type"] == split
    ]


def tokens(metrics, traces, logs):
    """Each event counts at several levels of detail. No token names an instance, so all share what is learned."""
    found = Counter()
    # Metric alerts are listed in the order in which they fired.
    for place, (instance, *_, metric, direction) in enumerate(metrics):
        family = re.sub(r"\d+", "", metric)  # All cores, or all percentiles, as one.
        found.update((instance, ("metrics", name, direction)) for name in {metric, family, ""})
        found[instance, ("early", family, direction)] += 2 * math.exp(-place / EARLY)
    for caller, callee, operation, symptom in traces:
        path = re.sub(r"^https?://[^/]*", "", operation)
        for instance, role in [(caller, "self")] if caller == callee else [(caller, "caller"), (callee, "callee")]:
            found.update((instance, ("traces", name, symptom, role)) for name in {path, ""})
    for instance, template in logs:
        found.update((instance, ("logs", name)) for name in {template.removeprefix(f"{instance}-"), ""})
    return found


class Encoder:
    """Takes its instances, vocabulary and statistics from training faults alone."""

    def __init__(self, faults):
        self.instances = sorted({name for fault in faults for name in fault.instances})
        seen = Counter(
            token for fault in faults for token in {token for name, token in fault.tokens if name in self.instances}
        )
        self.vocabulary = sorted(token for token, count in seen.items() if count >= FEWEST)
        # An event is telling as far as its instance seldom raises it while the cause is elsewhere.
        bystander = np.array([[name != fault.cause for name in self.instances] for fault in faults])[..., None]
        raised = ((self.counts(faults) > 0) & bystander).sum(0)  # (N, tokens)
        self.surprise = -np.log((raised + 1) / (bystander.sum(0) + 2))

    def counts(self, faults):
        """(B, N, tokens)"""
        rows = {name: place for place, name in enumerate(self.instances)}
        columns = {token: place for place, token in enumerate(self.vocabulary)}
        counts = np.zeros((len(faults), len(rows), len(columns)))
        for table, fault in zip(counts, faults, strict=True):
            for (name, token), weight in fault.tokens.items():
                if name in rows and token in columns:
                    table[rows[name], columns[token]] = weight
        return counts

    def encode(self, faults):
        """(B, N, F): each token's count by its surprise, each signal's total surprise, and the instance's service."""
        counts = self.counts(faults)
        weighted = np.log2(1 + counts) * self.surprise / 3  # About 1 for a single rare event.
        signal_of = np.array([[token[0] == signal for signal in SIGNALS] for token in self.vocabulary])
        totals = np.log1p(((counts > 0) * self.surprise) @ signal_of)
        services = np.array([re.sub(r"-?\d+$", "", name) for name in self.instances])
        service_of = np.tile(services[:, None] == np.unique(services), (len(faults), 1, 1))
        return np.concatenate([weighted, totals, service_of], -1, dtype=np.float32)
