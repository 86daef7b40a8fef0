"""Draws random systems that also have what real frameworks, clients and queues add."""

import math

import numpy as np
from numpy.random import Generator

from firstfault.simulation.system import Call, Operation, Publish, Queue, Say, Stack, System
from firstfault.simulation.variety import between, random_system, size

_PLAIN_SHARE = 1 / 3
_SPAN_BUDGET = 0.8
"""Its requests' spans, as a share of those of the plain system. The rest pays for probes and further metrics."""
_MIDDLEWARE = ["jsonParser", "cors", "cookieParser", "authenticate", "compression"]
_VENDORS = ["acquirer", "geocoder", "postage", "smsgate", "taxrates", "forex"]
_TOPICS = ["changes", "receipts", "alerts", "uploads", "audits", "signups"]
_LARGEST_HANDLER_CALL = 3
"""The most operations and queries that a handler's callee may run."""
_BUSIEST_CONSUMER = 0.08
"""The share of its time that a consumer is built to work, so that a backlog clears before the next fault."""
_CALL_SECONDS, _OUTSIDE_CALL_SECONDS = 0.005, 0.08


def _busy_operation(rng: Generator, system: System) -> Operation:
    operations, rates = system.operations(), system.rates()
    weights = np.array([rates[each] for each in operations])
    return operations[rng.choice(len(operations), p=weights / weights.sum())]


def _add_outside_apis(rng: Generator, system: System) -> None:
    for vendor in rng.permutation(_VENDORS)[: rng.integers(1, 3)]:
        system.outside.add(host := f"api.{vendor}.example")
        call = Call(host, min(rng.uniform(0.3, 2), 1), needed=rng.random() < 0.8)
        _busy_operation(rng, system).steps.append(call)


def _usual_seconds(system: System, target: Operation | str) -> float:
    """Roughly how long a call takes."""
    if isinstance(target, str):
        return _OUTSIDE_CALL_SECONDS if target in system.outside else _CALL_SECONDS
    calls = sum(call.repeat * _usual_seconds(system, call.target) for call in target.calls)
    return _CALL_SECONDS + 1.5 * target.median + calls


def _suits_handlers(target: Operation | str) -> bool:
    """A handler's callee may not publish, nor depend on the entry that a request came in by."""
    return isinstance(target, str) or not any(
        isinstance(step, Publish) or (isinstance(step, Call) and (step.entries or not _suits_handlers(step.target)))
        for step in target.steps
    )


def _add_queues(rng: Generator, system: System) -> None:
    producers = [_busy_operation(rng, system) for _ in range(rng.integers(1, 3))]
    queues = []
    for producer, topic in zip(producers, rng.permutation(_TOPICS), strict=False):
        handler = Operation(f"{topic}-worker", str(topic), between(rng, 0.002, 0.06), rng.uniform(0.15, 0.7))
        queue = Queue(
            f"{producer.service}.{topic}", handler, str(rng.choice(["kafka", "kafka", "rabbitmq", "aws_sqs"]))
        )
        queue.linked, queue.lag_gauge = rng.random() < 0.5, queue.partitioned and rng.random() < 0.7
        queue.long_poll = float(rng.choice([5, 10, 20])) * (rng.random() < 0.4)
        producer.steps.append(Publish(queue, min(rng.uniform(0.3, 2), 1)))
        system.replicas[handler.service] = int(rng.integers(1, 4))
        queues.append(queue)
    rates, apart = system.rates(), [*(entry for entry, _ in system.entries), *(queue.handler for queue in queues)]
    targets = [t for t in rates if t not in apart and size(t) <= _LARGEST_HANDLER_CALL and _suits_handlers(t)]
    for queue in queues:
        handler = queue.handler
        callees = [targets[place] for place in rng.permutation(len(targets))[: rng.integers(0, 3)]]
        callees += [f"{handler.service}-db"] * (rng.random() < 0.4)
        handler.steps = [Say(f"took a message from {queue.topic} at offset"), *map(Call, callees)]
        each = rates[handler] / system.replicas[handler.service]
        queue.workers = math.ceil(each * _usual_seconds(system, handler) / _BUSIEST_CONSUMER)


def _add_not_found(rng: Generator, system: System) -> None:
    handlers = [queue.handler for queue in system.queues()]
    for operation in system.operations():
        if operation not in handlers:
            operation.not_found = between(rng, 0.005, 0.1) * (rng.random() < 0.2)
            operation.manners.forwards_refusals = rng.random() < 0.4


def _add_client_policies(rng: Generator, system: System) -> None:
    """Timeouts, retries and breakers, which are the same for all of a service's calls."""
    retrying, breaking = (0.4 * (rng.random() < 0.65) for _ in range(2))
    operations = system.operations()
    for service in system.replicas:
        timeout, retries = between(rng, 2, 25), int(rng.integers(1, 3)) * (rng.random() < retrying)
        breaker = rng.uniform(5, 30) * (rng.random() < breaking)
        for call in (call for each in operations if each.service == service for call in each.calls):
            if not system.is_query(call):
                call.timeout = max(timeout, 5 * _usual_seconds(system, call.target))
                call.retries, call.breaker = retries, breaker


def _add_stacks(rng: Generator, system: System) -> None:
    express, pools, volumes = rng.random() < 0.6, rng.random() < 0.7, rng.random() < 0.5
    querying = {each.service for each in system.operations() if any(map(system.is_query, each.calls))}
    for service in system.replicas:
        runtime = str(rng.choice(["node", "jvm", ""]))
        middleware = rng.permutation(_MIDDLEWARE)[: rng.integers(1, 4) * (express and runtime == "node")].tolist()
        pool_timeout = between(rng, 0.5, 8) * (pools and service in querying)
        measured = volumes and system.style.metrics != "none" and rng.random() < 0.3
        system.stacks[service] = Stack(
            runtime, tuple(middleware), pool_timeout, 2.0 ** int(rng.integers(30, 37)) * measured
        )


def _spans_per_second(system: System) -> float:
    def spans(target: Operation | str) -> int:
        middleware = () if isinstance(target, str) else system.stack(target.service).middleware
        return 2 + len(middleware) + bool(middleware)

    return sum(rate * spans(target) for target, rate in system.rates().items())


def varied_system(rng: Generator) -> System:
    system = random_system(rng)
    if rng.random() < _PLAIN_SHARE:
        return system
    style, before = system.style, _spans_per_second(system)
    # A system that is built on real frameworks mostly has their spans.
    style.traces, style.kinds = style.traces or rng.random() < 0.4, style.kinds or rng.random() < 0.8
    style.status_codes, style.error_types = rng.random() < 0.8, rng.random() < 0.6
    style.exception_events, style.lost_addresses = rng.random() < 0.5, rng.random() < 0.4
    style.probe_route = str(rng.choice(["/healthz", "/health", "/readyz", "/actuator/health"])) * (rng.random() < 0.6)
    style.runtime_metrics = rng.random() < 0.55
    style.throttling = style.metrics in ("kubelet", "cadvisor") and rng.random() < 0.6
    for add, share in (
        (_add_outside_apis, 0.55),
        (_add_queues, 0.65),
        (_add_not_found, float(style.status_codes)),
        (_add_client_policies, 0.8),
        (_add_stacks, 0.9),
    ):
        if rng.random() < share:
            add(rng, system)
    scale = _SPAN_BUDGET * before / _spans_per_second(system) if style.traces else 1
    system.entries = [(entry, rate * scale) for entry, rate in system.entries]
    return system
