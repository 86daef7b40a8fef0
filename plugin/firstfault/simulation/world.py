"""A system over time: its pods, and what ails each of them in each second."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from firstfault.base.columns import Array
from firstfault.base.time import SECOND
from firstfault.incidents.labels import Label
from firstfault.simulation.conditions import Condition
from firstfault.simulation.system import Operation, System
from firstfault.simulation.variety import between

EPOCH = 1_767_236_400
"""2026-01-01 03:00 UTC."""


class Effect(IntEnum):
    ROUTED = 0
    DOWN = 1
    SLOWDOWN = 2  # The logarithm of a factor on own time.
    STALL = 3  # Mean seconds added to own time.
    DELAY_IN = 4
    DELAY_OUT = 5
    LOSS = 6
    THROW = 7
    RETURN = 8
    COMPLAINTS = 9  # Error lines a second.
    CPU = 10  # Cores beyond the usual.
    MEMORY = 11  # A share of the usual.
    DISK = 12  # Bytes a second.
    TASKS = 13
    RESTARTS = 14


@dataclass
class Pod:
    name: str
    service: str
    node: int
    version: str
    effects: Array
    """(effects, seconds)"""
    only: dict[Effect, Operation] = field(default_factory=dict)
    """Effects that touch a single operation."""
    complaint: str = "worker crashed with an unexpected state"
    job: str = ""
    """The run of a CronJob that it belongs to, or ''."""


class Imposed(NamedTuple):
    condition: Condition
    who: str
    """A pod's name, or a service's for all its pods, those that start later included."""
    during: slice
    level: float | Array
    subject: Hashable


def wander(rng: Generator, seconds: int, period: float) -> Array:
    """A smooth random curve of about unit size."""
    knots = np.arange(0, seconds + 2 * period, period)
    curve: Array = np.interp(np.arange(seconds) + rng.uniform(0, period), knots, rng.normal(size=len(knots)))
    return curve


class World:
    def __init__(self, system: System, seconds: int, rng: Generator, start: int = EPOCH) -> None:
        self.system, self.seconds, self.rng, self.start = system, seconds, rng, start
        self.rates, self.queues = system.rates(), system.queues()
        self.pods: list[Pod] = []
        self.labels: list[Label] = []
        self.imposed: list[Imposed] = []
        self.gaps: list[tuple[str, int, int, str]] = []
        """A signal, the seconds between which it is lost, and the only service that loses it, or ''."""
        self.clocks = rng.normal(0, system.style.skew, system.nodes)
        """How far ahead each node's clock is."""
        self.node_load = np.zeros((system.nodes, seconds))
        self.databases = {name: np.zeros(seconds) for name in self.rates if isinstance(name, str)}
        """The seconds added to each query, or to each call of an outside API."""
        self.traffic = np.exp(0.25 * system.style.noise * wander(rng, seconds, 120))
        self.mix = np.ones((len(system.entries), seconds))
        for service, count in system.replicas.items():
            for _ in range(count):
                self.add_pod(service, "1.0.0")

    def add_pod(self, service: str, version: str, at: int = 0) -> Pod:
        rng, noise = self.rng, self.system.style.noise
        suffix = "".join(rng.choice(list("bcdfghjklmnpqrstvwxz2456789"), 5))
        effects = np.zeros((len(Effect), self.seconds), np.float32)
        effects[Effect.ROUTED, at:] = 1
        effects[Effect.SLOWDOWN] = noise * (0.1 * rng.normal() + 0.2 * rng.random() * wander(rng, self.seconds, 60))
        for _ in range(rng.poisson(noise * self.seconds / 600)):  # Pauses, as of a garbage collector.
            moment = rng.integers(self.seconds)
            effects[Effect.STALL, moment : moment + rng.integers(1, 5)] += between(rng, 0.01, 0.6)
        for _ in range(rng.poisson(noise * self.seconds / 2500)):  # Short bursts of work.
            moment = rng.integers(self.seconds)
            burst = slice(moment, moment + round(between(rng, 5, 45)))
            effects[Effect.CPU, burst] += between(rng, 0.1, 1)
            effects[Effect.TASKS, burst] += rng.integers(0, 4)
        for _ in range(rng.poisson(noise * self.seconds / 6000)):  # A few errors in a row.
            moment = rng.integers(self.seconds)
            effects[Effect.COMPLAINTS, moment : moment + 2] += between(rng, 1, 6)
        for _ in range(rng.poisson(noise * self.seconds / 2000)):  # A cache that fills, and stays full.
            effects[Effect.MEMORY, rng.integers(self.seconds) :] += between(rng, 0.03, 0.25)
        if at:
            cold = np.exp(-np.arange(self.seconds - at) / rng.uniform(5, 45))
            effects[Effect.SLOWDOWN, at:] += rng.uniform(0, 2) * cold
            effects[Effect.CPU, at:] += rng.uniform(0, 1) * cold
            effects[Effect.MEMORY, at:] -= 0.5 * cold
        name = f"{service}-7d9f8c6b{version[2]}-{suffix}"
        self.pods.append(Pod(name, service, int(rng.integers(self.system.nodes)), version, effects))
        return self.pods[-1]

    def running(self, service: str, at: int) -> list[Pod]:
        return [pod for pod in self.pods if pod.service == service and pod.effects[Effect.ROUTED, at]]

    def impose(
        self, condition: Condition, who: str, during: slice, level: float | Array = 1, subject: Hashable = None
    ) -> None:
        self.imposed.append(Imposed(condition, who, during, level, subject))

    def levels(self, condition: Condition) -> dict[Any, Array]:
        """For each subject of a condition, its level as (pods, seconds)."""
        levels: dict[Any, Array] = {}
        for each in self.imposed:
            if each.condition is condition:
                level = levels.setdefault(each.subject, np.zeros((len(self.pods), self.seconds), np.float32))
                level[[each.who in (pod.name, pod.service) for pod in self.pods], each.during] += each.level
        return levels

    def alive(self) -> Array:
        """Whether each pod's process runs, as (pods, seconds)."""
        routed, down = (np.stack([pod.effects[row] for pod in self.pods]) for row in (Effect.ROUTED, Effect.DOWN))
        result: Array = (routed + self.levels(Condition.STARTING).get(None, 0)) * (1 - down) > 0
        return result

    def stamps(self, seconds: Array, owner: Array) -> Array:
        """Unix nanoseconds on each owner's clock. Owners are the pods, and then the nodes."""
        ahead = np.r_[self.clocks[[pod.node for pod in self.pods]], self.clocks]
        result: Array = self.start * SECOND + ((seconds + ahead[owner]) * SECOND).astype(np.int64)
        return result

    def label(self, during: slice, service: str, instance: str, kind: str) -> None:
        start, end = ((self.start + moment) * SECOND for moment in (during.start, during.stop))
        self.labels.append(Label(start, end, service, instance, kind))


def node_name(number: int) -> str:
    return f"node-{'abcdef'[number % 6]}{number // 6 + 1}"
