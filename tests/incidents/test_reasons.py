"""A verdict quotes the fact that explains the fault."""

import pytest

from stories import Sidecar
from telemetry import line, logs, metrics, pairs, point, span, traces


@pytest.mark.parametrize("severity", ["WARN", "ERROR"])
def test_a_logged_exception_and_a_short_pool_are_quoted_among_louder_symptoms(severity):
    sidecar = Sidecar()
    thrown = pairs({"exception.type": "PoolTimeout", "exception.message": "no connection is free"})
    for second in range(5, 330, 10):
        broken, numbers = second > 240, range(100 * second, 100 * second + 30)
        spans = [span(n, second - 2, second - 1.99 + broken, error=broken, trace=n) for n in numbers]
        spans += [
            span(n + 50, second - 2, second - 1.995, n, "SELECT", 3, False, {"db.system": "mysql"}, n)
            for n in numbers
            if not broken
        ]
        said = (
            line("Uncaught", second - 1, severity_text=severity, attributes=thrown)
            if broken
            else line("sold", second - 1)
        )
        waiting = metrics("cart", "db.client.connections.pending_requests", "gauge", [point(second, as_int=8 * broken)])
        status = sidecar.at(second, traces("cart", *spans), logs("cart", *[said] * 30), waiting)
    (incident,) = status.incidents
    assert incident.errors[0].startswith("PoolTimeout: no connection is free")
    assert any("connection pool is short" in each.text for each in incident.causes[0].evidence)
