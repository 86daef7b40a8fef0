"""What a simulated system is made of, and the small one that the demo runs."""

from dataclasses import dataclass, field

from firstfault.simulation.style import Stack as Stack
from firstfault.simulation.style import Style as Style


@dataclass(eq=False)
class Call:
    target: "Operation | str"
    """Another service's operation, or the name of a database or of an outside API."""
    chance: float = 1
    repeat: int = 1
    needed: bool = True
    """Whether the caller gives up when this call fails or returns nothing."""
    entries: tuple[bool, ...] = ()
    """If given, it is not chance that decides, but which of the system's entries the request came in by."""
    timeout: float = 9
    """The seconds for which the caller waits for another service."""
    retries: int = 0
    breaker: float = 0
    """The seconds between an open circuit breaker's trial calls, or 0 if there is no breaker."""

    @property
    def peer(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.service


@dataclass(eq=False)
class Queue:
    topic: str
    handler: "Operation"
    broker: str = "rabbitmq"
    """The value of `messaging.system`."""
    workers: int = 1
    """How many messages each of the consumer's pods handles at a time."""
    linked: bool = False
    """Whether a consumer's span starts a new trace with a link to the producer's span, or is its child."""
    long_poll: float = 0
    """The most seconds that a `receive` span waits for a message, or 0 if there are no such spans."""
    lag_gauge: bool = False

    @property
    def partitioned(self) -> bool:
        """Whether each pod has messages of its own, which its siblings do not take."""
        return self.broker == "kafka"


@dataclass
class Publish:
    queue: Queue
    chance: float = 1
    entries: tuple[bool, ...] = ()


@dataclass
class Say:
    """A log line, which may be on a branch as a call may."""

    text: str
    chance: float = 1
    entries: tuple[bool, ...] = ()


@dataclass
class Manners:
    """How an operation behaves when it, or something that it calls, is broken."""

    reach: float = 0.3
    """The share of its steps that it gets through."""
    logs_throws: bool = True
    logs_returns: bool = False
    hides_failures: bool = False
    complains_at: str = "ERROR"
    """The level at which it logs a failed call, or ''."""
    complains_of_empty: bool = False
    complaint: str = "no usable reply from upstream"
    forwards_refusals: bool = False
    """Whether it answers a callee's 401, 403 or 429 with the same status, or with 500."""


@dataclass(eq=False)
class Operation:
    service: str
    name: str
    median: float
    spread: float = 0.4
    steps: list[Call | Say | Publish] = field(default_factory=list)
    parallel: bool = False
    routine_errors: float = 0
    manners: Manners = field(default_factory=Manners)
    not_found: float = 0
    """The share of requests that it answers with 404 when nothing is wrong."""
    grpc: bool = False

    @property
    def calls(self) -> list[Call]:
        return [step for step in self.steps if isinstance(step, Call)]


@dataclass
class System:
    replicas: dict[str, int]
    entries: list[tuple[Operation, float]]
    """Where requests come in, and how many a second."""
    nodes: int = 3
    style: Style = field(default_factory=Style)
    stacks: dict[str, Stack] = field(default_factory=dict)
    outside: set[str] = field(default_factory=set)
    """The hosts of outside APIs. Any other name that is called is a database."""

    def stack(self, service: str) -> Stack:
        return self.stacks.get(service, Stack())

    def is_query(self, call: Call) -> bool:
        return isinstance(call.target, str) and call.target not in self.outside

    def operations(self) -> list[Operation]:
        return [each for each in self.rates() if isinstance(each, Operation)]

    def queues(self) -> list[Queue]:
        steps = [step for each in self.operations() for step in each.steps]
        return list(dict.fromkeys(step.queue for step in steps if isinstance(step, Publish)))

    def callers(self, name: str) -> list[str]:
        """The services that call a service or a database."""
        return sorted({each.service for each in self.operations() for call in each.calls if call.peer == name})

    def rates(self) -> dict[Operation | str, float]:
        """Requests a second to each operation and database."""
        rates: dict[Operation | str, float] = {}
        for entry, start in enumerate(self.entries):
            pending: list[tuple[Operation | str, float]] = [start]
            while pending:
                target, rate = pending.pop()
                rates[target] = rates.get(target, 0) + rate
                for step in target.steps if isinstance(target, Operation) else ():
                    if step.entries and not step.entries[entry]:
                        continue
                    if isinstance(step, Call):
                        pending.append((step.target, rate * step.chance * step.repeat))
                    elif isinstance(step, Publish):
                        pending.append((step.queue.handler, rate * step.chance))
        return rates


def shop() -> System:
    """The small system of the demo."""
    payment = Operation(
        "payment", "/charge", 0.035, steps=[Say("charging card"), Call("postgres"), Say("payment accepted for order")]
    )
    catalog = Operation("catalog", "/products", 0.008, steps=[Say("listing products of page"), Call("postgres")])
    cart = Operation("cart", "/cart", 0.003, steps=[Call("redis"), Say("loaded cart")])
    steps: list[Call | Say | Publish] = [
        Say("checkout started for cart"),
        Call(cart),
        Call(catalog),
        Call(payment),
        Say("placed order"),
    ]
    checkout = Operation("checkout", "/orders", 0.02, steps=steps)
    browse = Operation("frontend", "/browse", 0.012, steps=[Call(catalog), Call(cart, 0.5)], routine_errors=0.002)
    buy = Operation("frontend", "/checkout", 0.015, steps=[Call(checkout)])
    replicas = {"frontend": 2, "checkout": 2, "payment": 4, "cart": 1, "catalog": 2}
    return System(replicas, [(browse, 4), (buy, 4)], style=Style(noise=0.2))
