"""Tells the spans of users' work from probes, from waiting for a message, and from setting up a connection."""

import re
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.base.columns import Array, Coded
from firstfault.otlp import values
from firstfault.otlp.arrow import Attributes, captured, coded

WORK, PROBE, POLL, CONNECTING = range(4)

AGENT = (b"user_agent.original", b"http.user_agent")
PATH = (b"url.path", b"http.target")
MESSAGING = (b"messaging.operation.type", b"messaging.operation")
KEYS = AGENT + PATH + MESSAGING

_PROBERS = r"^..(?P<agent>kube-probe/|ELB-HealthChecker/|GoogleHC/|Envoy/HC|Consul Health Check|Prometheus/)"
_PROBED = (
    r"(?:(?:/[\w-]+)*/_?(?:healthz?|health[-_]?check|readyz|livez|readiness|liveness)(?:/(?:live|ready|started)\w*)?"
    r"|(?:/(?:-|_|actuator|internal|management))?/(?:ready|live|healthy|ping|metrics|prometheus))/?"
)
"""A word such as `live` or `metrics` is a probe only at the top of a path, since further down it may be users' data."""
_PROBE = re.compile(rf"(?:(?:HTTP )?(?:GET|HEAD) )?{_PROBED}|.*grpc\.health\.v1\.Health[/ ]\w+")
_POLL = re.compile(r"(?i)(?:BLPOP|BRPOP|BRPOPLPUSH|BLMOVE|BZPOPMIN|BZPOPMAX|XREAD|XREADGROUP)\b.*|.*\bReceiveMessage")
_CONNECTING = ("tcp.connect", "tls.connect", "ipc.connect", "dns.lookup")


def is_probe(operation: str) -> bool:
    return _PROBE.fullmatch(operation) is not None


def _probed_paths(paths: pa.Array) -> Coded[bytes]:
    """An encoded value begins with its tag and length."""
    return Coded(
        pc.match_substring_regex(paths, f"(?s)^..{_PROBED}$").to_numpy(False).astype(np.int32), [b"", b"probe"]
    )


def purposes(operation: Coded[str], attributes: Attributes, served: Array, unrouted: Array, called: Array) -> Array:
    """`served` are the spans that answer somebody, `unrouted` those of them with no route, and `called` the calls."""
    agent = attributes.first(AGENT, served, partial(coded, convert=partial(captured, pattern=f"(?s){_PROBERS}")))
    probe = operation.test(is_probe) | agent.test(bool) | attributes.first(PATH, unrouted, _probed_paths).test(bool)
    receives = attributes.first(MESSAGING, called).test(lambda name: values.scalar(name) == "receive")
    found = [
        served & probe,
        called & (receives | operation.test(_POLL.fullmatch)),
        operation.test(_CONNECTING.__contains__),
    ]
    return np.select(found, [PROBE, POLL, CONNECTING], WORK).astype(np.int8)
