"""What a verdict says has changed, and how it quotes a log."""

import json

import numpy as np
import pytest

from firstfault.base.time import format_time
from firstfault.conventions.lines import parse
from firstfault.conventions.quoting import cut, message_of
from firstfault.graph.builder import graphs_of
from firstfault.graph.case import Frame, gather
from firstfault.incidents.ranking import Ranking
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.scenarios import summaries
from firstfault.simulation.world import Effect
from running import post
from stories import Sidecar, broken, trio
from telemetry import at


def test_a_posted_change_outlasts_a_restart_and_is_told_only_near_the_onset(tmp_path):
    exports, sidecar = broken(trio(seconds=1000), during=slice(900, 1000))[1], Sidecar(state_dir=tmp_path)
    sidecar.play(exports, until=850)
    changes = [("Payment", "raised the pool to 50", 840), ("web", "deployed 3.1", 800), ("payment", "long ago", 100)]
    with sidecar.listening() as address:
        for service, text, second in changes:
            body = json.dumps({"service": service, "text": text, "time": format_time(at(second))}).encode()
            assert post(address, "/api/v1/changes", body, Content_Type="application/json")[0] == 200
    sidecar.play(exports, 850, 880)
    sidecar.live.close()
    (verdict,) = Sidecar(880, state_dir=tmp_path).play(exports, 860).incidents
    assert (verdict.changed, verdict.other_changes) == (
        "03:14:00 raised the pool to 50",
        ["03:13:20 web: deployed 3.1"],
    )


def test_a_posted_change_settles_a_near_tie_and_no_more():
    graph = list(graphs_of(summaries(emit(trio(seconds=100))), Settings()))[-1]
    case = gather([Frame(graph, np.zeros(len(graph.instances)))], 0, (0, graph.end))
    services = [each.service for each in graph.instances]

    def first(web):
        class Judge:
            def causes(self, _):
                scores = np.array([{"web": web, "checkout": 1 - web}.get(each, 0) for each in services])
                return scores, np.ones((len(scores), 1))

        ranking = Ranking.of(case, Judge(), {"web"})
        assert ranking.scores.sum() == pytest.approx(1)
        return services[ranking.rows[0]]

    assert (first(0.4), first(0.1)) == ("web", "checkout")


def test_instances_that_came_and_went_are_told_of():
    world = trio(seconds=460)
    for pod, during in (
        (world.running("payment", 0)[2], slice(300, None)),
        (world.running("payment", 0)[1], slice(0, 250)),
    ):
        world.pods.remove(pod)
        world.pods.append(pod)
        pod.effects[Effect.ROUTED, during] = 0
    (verdict,) = Sidecar().play(broken(world, during=slice(380, 460))[1]).incidents
    assert verdict.changed == "03:05:00 1 other instance stopped; 03:04:20 1 other instance started"


@pytest.mark.parametrize("line", [
    "03:00:00.000 [main] ERROR com.shop.Orders - the cart is gone",
    "2026-01-01 03:00:01,123 - shop.cart - ERROR - the cart is gone",
    "2026-01-01 03:00:01.123 ERROR 1 --- [orders] [nio-8080-exec-3] c.s.CartController : the cart is gone",
    "2026-01-01 03:00:01,123 ERROR [shop.cart] [cart.py:12] [trace_id=4bf92f35 span_id=00f067aa] - the cart is gone",
    "16:42:50.382 ERROR t.s.CartImpl#529 TraceID: 8c7b SpanID: 12ab the cart is gone",
    "[2026-01-01 03:00:01] production.ERROR: the cart is gone",
    "E0101 03:00:01.123456       1 reflector.go:123] the cart is gone",
    "ERROR:root:the cart is gone",
    "the cart is gone",
])  # fmt: skip
def test_a_quote_begins_at_the_message(line):
    assert message_of(parse(line, "", "").message) == "the cart is gone"


@pytest.mark.parametrize("line", ["cart is in ERROR state", "db.Pool is empty", "Error: no cart", "ERROR"])
def test_a_line_without_a_prefix_is_quoted_whole(line):
    assert message_of(line) == line


@pytest.mark.parametrize("length", [3, 8, 15])
def test_a_quote_keeps_the_name_of_its_exception(length):
    line = f"03:00:00 ERROR {'the servlet threw up and ' * length}org.db.PoolTimeoutException after a while"
    quote = cut(message_of(parse(line, "", "").message), 140)
    assert (quote[:11], "PoolTimeoutException" in quote, len(quote) <= 140) == ("the servlet", True, True)
