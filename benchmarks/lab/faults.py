"""How each fault is started and cleared. Most are switches inside a service; the rest act on it from outside."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

from examples.shop.database import TableLocks

from .instance import SPOOL_MEGABYTES, Instance
from .kinds import KINDS, REPLICAS
from .periodic import every
from .plan import Step
from .system import System

# A mechanism yields once the fault is on, with the instance that it struck, if it struck just one.
Struck = Iterator[Instance | None]

_releases = itertools.count()


@contextlib.contextmanager
def inject(system: System, step: Step) -> Iterator[str]:
    """The fault is on inside the block, which is given the instance to label, or "" for the whole service."""
    with contextlib.contextmanager(MECHANISMS.get(step.kind, _switch))(system, step) as struck:
        yield struck.name if struck and REPLICAS[step.service] > 1 else ""


def _switch(system: System, step: Step) -> Struck:
    instances = system.instances(step.service)
    if KINDS[step.kind].one_replica:
        instances = [instances[step.replica]]
    for instance in instances:
        instance.switch(step.kind, step.size)
    yield instances[0] if len(instances) == 1 else None
    for instance in instances:
        instance.switch(step.kind, 0)


def _kill(system: System, step: Step) -> Struck:
    instance = system.instances(step.service)[step.replica]
    instance.kill()
    yield instance
    instance.start()
    instance.wait()


def _poison(system: System, step: Step) -> Struck:
    [consumer] = system.instances(step.service)
    consumer.switch(step.kind, 1)
    for number in range(round(step.size)):
        system.broker.publish(f"<order>{number}</order>")
    yield None
    consumer.switch(step.kind, 0)


def _lock(system: System, step: Step) -> Struck:
    locks = TableLocks(system.dsn, step.size, "orders, products")
    try:
        yield None
    finally:
        locks.stop()


def _refuse_payments(system: System, step: Step) -> Struck:
    system.payments.tell(f"{429 if step.kind == 'outside_429' else 503} {step.size}")
    yield None
    system.payments.tell("200 0")


def _kill_cache(system: System, _: Step) -> Struck:
    system.cache.kill()
    yield None
    system.cache.start()


def _release(system: System, step: Step) -> Struck:
    old = system.instances(step.service)[step.replica]
    new = system.successor(old, f"2.0.{next(_releases)}")
    new.switch(step.kind, step.size)
    system.route(old, new)
    # The old instance drains while the fault runs, so that the label starts with the first bad request.
    with every(2, old.stop):
        yield new
    system.route(new, system.successor(new))
    system.retire(new)


def _fill_disk(system: System, step: Step) -> Struck:
    path = system.spool / "debug.log"
    chunk = bytes(round(SPOOL_MEGABYTES * 2**20 / step.size))

    def grow() -> None:
        with contextlib.suppress(OSError), path.open("ab") as file:
            file.write(chunk)

    with every(1, grow):
        yield None
    path.unlink()


MECHANISMS: dict[str, Callable[[System, Step], Struck]] = {
    "gateway_dead": _kill,
    "replica_crash": _kill,
    "poison_message": _poison,
    "table_lock": _lock,
    "outside_429": _refuse_payments,
    "outside_5xx": _refuse_payments,
    "cache_outage": _kill_cache,
    "bad_release": _release,
    "disk_full": _fill_disk,
}
