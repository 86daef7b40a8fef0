"""How a simulated system is instrumented, and what its services are built on."""

from dataclasses import dataclass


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
    status_codes: bool = False
    """Whether HTTP spans have `http.response.status_code`."""
    error_types: bool = False
    """Whether failing spans have `error.type`."""
    exception_events: bool = False
    lost_addresses: bool = False
    """Whether a call that cannot connect leaves out the address."""
    probe_route: str = ""
    """The route on which each pod's health is probed, or ''."""
    runtime_metrics: bool = False
    """Whether pods report the event loop, the heap and the connection pool that their `Stack` has."""
    throttling: bool = False
    """Whether CPU throttling is reported."""


@dataclass(frozen=True)
class Stack:
    """What one service is built on."""

    runtime: str = ""
    """'node', 'jvm' or ''."""
    middleware: tuple[str, ...] = ()
    """If there are any, each has an INTERNAL span, and so has the handler that makes the calls."""
    pool_timeout: float = 0
    """The most seconds that it waits for a database connection, or 0 if it has no pool."""
    volume: float = 0
    """The bytes that each pod's volume holds, or 0 if it has none."""
