"""The kinds of fault: where each can strike, how hard, for how long, and the fact that explains it."""

from dataclasses import dataclass

PAYMENTS = "api.payments.example"
# Callees come before their callers.
REPLICAS = {"accounts": 2, "inventory": 2, "recommendations": 1, "catalog": 2, "fulfilment": 1, "orders": 1}
REPLICAS |= {"gateway": 1}


@dataclass(frozen=True)
class Kind:
    """`sizes` is the range from which a size is drawn. `fact` is a regular expression that a good verdict matches."""

    targets: tuple[str, ...]
    sizes: tuple[float, float]
    fact: str
    seconds: int = 60
    one_replica: bool = False


GONE = r"crash|not answering|no answer|stopped|silent|refused|is down"
WAITING = r"shipments|backlog|queue"

KINDS = {
    "gateway_dead": Kind(("gateway",), (1, 1), GONE),
    "replica_crash": Kind(("catalog", "inventory", "accounts"), (1, 1), GONE, one_replica=True),
    "stalled_consumer": Kind(("fulfilment",), (1, 1), WAITING),
    # Seconds added to each message.
    "slow_consumer": Kind(("fulfilment",), (1.4, 2.5), WAITING),
    # Malformed messages.
    "poison_message": Kind(("fulfilment",), (1, 3), r"JSONDecodeError|redeliver"),
    # Queries in each request.
    "n_plus_one": Kind(("orders", "catalog"), (30, 80), r"order_lines|FROM prices|N\+1"),
    # Seconds for which each search holds the loop.
    "blocked_loop": Kind(("gateway",), (0.3, 0.5), r"event.?loop"),
    # Seconds for which the lock is held each time.
    "table_lock": Kind(("postgresql",), (1, 3), r"\block|SELECT|INSERT"),
    "misspelt_host": Kind(("orders", "catalog"), (1, 1), r"paymnets|inventroy"),
    # Megabytes kept by each request. The heap takes about 40 s to fill.
    "heap": Kind(("orders",), (1.2, 1.8), r"OutOfMemoryError", seconds=90),
    # The share of requests that never return a connection.
    "pool_exhausted": Kind(("orders",), (0.4, 0.9), r"Connection is not available|\bpool"),
    # From here to `exception`, the share of requests that are struck, unless it says otherwise.
    "breaker": Kind(("recommendations",), (0.8, 1), r"ranking model|no such file|breaker|circuit"),
    "retry_storm": Kind(("inventory",), (0.85, 0.95), r"\b503\b|\bretr(y|ie)"),
    # Seconds added to one request in twenty.
    "slow_tail": Kind(("catalog", "inventory", "accounts"), (1.5, 3), r"\bp9\d|\btail|percentile|slowest"),
    # A request hangs for 75 s, so the fault must last longer than that.
    "hang": Kind(("catalog", "accounts"), (0.1, 0.3), r"\bh[au]ng|\b7\d(\.\d+)? s|\b1\.[23] min", seconds=120),
    "outside_429": Kind((PAYMENTS,), (0.4, 0.9), r"\b429\b"),
    "outside_5xx": Kind((PAYMENTS,), (0.4, 0.9), r"\b503\b"),
    "unauthorized": Kind(("accounts",), (0.3, 0.8), r"\b401\b"),
    "exception": Kind(("catalog",), (0.3, 1), r"KeyError", one_replica=True),
    # Seconds added to each round trip.
    "network_delay": Kind(
        ("catalog", "inventory", "accounts", "orders"), (0.15, 0.5), r"network|transit", one_replica=True
    ),
    # The share of a core. Metrics come once a minute, so two minutes hold one whole interval.
    "cpu_hog": Kind(("catalog", "orders"), (0.35, 0.5), r"\bCPU\b", seconds=120, one_replica=True),
    "cache_outage": Kind(("redis",), (1, 1), r"ConnectionError|refused|not answering|no answer"),
    # The share of requests that meet the new version's bug.
    "bad_release": Kind(("catalog", "inventory", "orders"), (0.3, 0.8), r"\b2\.0\.\d", one_replica=True),
    # Seconds until the disk is full.
    "disk_full": Kind(("fulfilment",), (65, 80), r"No space left|\bdisk|file.?system", seconds=120),
}
