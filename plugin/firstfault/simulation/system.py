"""What a simulated system is made of, and the small one that the demo runs."""

from dataclasses import dataclass, field


@dataclass
class Style:
    """How a system is instrumented."""

    traces: bool = True
    kinds: bool = True
    """Whether spans have a kind, a status and attributes."""
    one_route: bool = False
    """Whether all of a service's operations share one span name."""
    sampling: float = 1
    logs: str = "plain"
    """'plain', 'json', 'container' or 'none'."""
    traced_logs: bool = True
    verbose: bool = True
    """Whether lines below a warning are written."""
    metrics: str = "kubelet"
    """'kubelet', 'cadvisor', 'process' or 'none'."""
    cadence: int = 15
    lag: int = 0
    """How many seconds old a metric's value is when it is stamped."""
    request_metrics: bool = False
    """Whether pods also report their requests' latency and failures as metrics."""
    skew: float = 0.003
    """The spread of the nodes' clocks, in seconds."""
    node_names: bool = True
    noise: float = 0.5
    """From 0 to 1: how much latency wanders, pauses and spikes when nothing is wrong."""


@dataclass
class Call:
    target: "Operation | str"
    """Another service's operation, or the name of a database."""
    chance: float = 1
    repeat: int = 1
    needed: bool = True
    """Whether the caller gives up when this call fails or returns nothing."""
    entries: tuple[bool, ...] = ()
    """If given, it is not chance that decides, but which of the system's entries the request came in by."""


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


@dataclass(eq=False)
class Operation:
    service: str
    name: str
    median: float
    spread: float = 0.4
    steps: list[Call | Say] = field(default_factory=list)
    parallel: bool = False
    routine_errors: float = 0
    manners: Manners = field(default_factory=Manners)


@dataclass
class System:
    replicas: dict[str, int]
    entries: list[tuple[Operation, float]]
    """Where requests come in, and how many a second."""
    nodes: int = 3
    style: Style = field(default_factory=Style)

    def callers(self, name: str) -> list[str]:
        """The services that call a service or a database."""
        operations = [each for each in self.rates() if isinstance(each, Operation)]
        calls = [(each.service, step.target) for each in operations for step in each.steps if isinstance(step, Call)]
        return sorted({caller for caller, target in calls if getattr(target, "service", target) == name})

    def rates(self) -> dict[Operation | str, float]:
        """Requests a second to each operation and database."""
        rates: dict[Operation | str, float] = {}
        for entry, start in enumerate(self.entries):
            pending: list[tuple[Operation | str, float]] = [start]
            while pending:
                target, rate = pending.pop()
                rates[target] = rates.get(target, 0) + rate
                for step in target.steps if isinstance(target, Operation) else ():
                    if isinstance(step, Call) and (not step.entries or step.entries[entry]):
                        pending.append((step.target, rate * step.chance * step.repeat))
        return rates


def shop() -> System:
    """The small system of the demo."""
    payment = Operation(
        "payment", "/charge", 0.035, steps=[Say("charging card"), Call("postgres"), Say("payment accepted for order")]
    )
    catalog = Operation("catalog", "/products", 0.008, steps=[Say("listing products of page"), Call("postgres")])
    cart = Operation("cart", "/cart", 0.003, steps=[Call("redis"), Say("loaded cart")])
    steps: list[Call | Say] = [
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
