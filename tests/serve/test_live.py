"""The live shell, with its clock injected."""

import zlib

import msgspec
import numpy as np
import pytest

from firstfault.otlp.request import decode
from firstfault.simulation.emit import emit
from firstfault.simulation.system import shop
from firstfault.simulation.world import Effect, World
from firstfault.summary.summary import COUNT, Channel
from stories import Sidecar
from telemetry import Unscored, at, line, logs, metrics, point, span, traces

YEAR = 365 * 86400


def one_span(time, who="web"):
    return traces(who, span(1, time - 0.1, time, trace=zlib.crc32(f"{who} {time}".encode())))


def test_ticks_wait_for_late_data_and_later_data_joins_the_next_or_is_counted():
    sidecar = Sidecar()
    assert sidecar.at(5, one_span(5)).frame is None
    assert sidecar.at(15, one_span(15)).frame is None
    assert sidecar.at(17, one_span(17)).frame.graph.end == at(10)
    late_point = metrics("web", "load", "gauge", [point(7, as_int=1)])
    assert sidecar.at(22, one_span(7, "slow"), late_point, one_span(-111, "slower")).dropped == {"late": 1}
    assert "slow" in [each.name for each in sidecar.at(27).frame.graph.instances]
    assert str(sidecar.live.examine()).startswith("Dropped 1 span from slower as late")


def test_a_span_that_is_sent_again_after_its_tick_has_closed_counts_once():
    now = 5
    live = Unscored(lambda: at(now))
    for now, times in ((5, [5]), (17, [17]), (18, [5, 6]), (40, [])):  # noqa: B007
        live.work([decode(*one_span(time)) for time in times])
    assert [tick.values[tick.keys.channel == Channel.REQUESTS, COUNT].sum() for tick in live.ticks] == [1, 2]


@pytest.mark.parametrize(("delay", "slow", "scored"), [
    (22, ["a"], 390), (22, ["a", "b"], 370), (90, ["a"], 390), (90, ["a", "b"], 390), (90, ["a", "b", "c"], 290),
    (170, ["a", "b", "c"], 210),
])  # fmt: skip
def test_the_wait_stretches_for_slow_senders_but_never_for_one(delay, slow, scored):
    sidecar = Sidecar()
    for second in range(200, 400):
        status = sidecar.at(second, *(one_span(second - delay * (who in slow), who) for who in "abcde"))
    assert (status.frame.graph.end, status.dropped) == (at(scored), {})
    assert len(status.frame.graph.instances) == 5


@pytest.mark.parametrize("behind", [25, 100, 300, 86400, None], ids=str)
def test_one_bad_clock_or_stale_gauge_delays_nobody(behind):
    """It is there from the start, and is heard before anybody else."""
    sidecar = Sidecar()
    for second in range(1000, 1100):
        stale = metrics("web", "built", "gauge", [point(700, as_int=1)])
        sidecar.at(second, stale if behind is None else one_span(second - behind, "confused"))
        status = sidecar.at(second, one_span(second), one_span(second, "cart"))
        assert second < 1020 or status.frame.graph.end >= at(second - 16)


@pytest.mark.parametrize("lag", [0, 2 * YEAR], ids=["live", "old data"])
def test_a_few_records_from_the_future_do_not_move_the_clock(lag):
    sidecar = Sidecar()
    for second in range(5, 200, 5):
        strays = [one_span(second + YEAR, "confused")] * (second in (5, 50))
        strays += [one_span(second + 300, "ahead")] * (not lag)
        sidecar.at(lag + second, one_span(second), *strays)
    status = sidecar.at(lag + 230)
    assert status.frame.graph.end == at(200)
    assert "late" not in status.dropped


def test_a_backlog_is_placed_by_its_own_times_in_any_order():
    sidecar = Sidecar()
    sidecar.at(5, one_span(5))
    for number, second in enumerate([*range(295, 150, -10), *range(15, 150, 10)]):
        sidecar.at(400 + number / 10, one_span(second))
    status = sidecar.at(430)
    assert (status.frame.graph.end, status.dropped) == (at(300), {})


def test_a_pipeline_that_is_always_minutes_behind_is_followed_closely():
    sidecar = Sidecar()
    for second in range(1, 200):
        status = sidecar.at(second + 300, one_span(second))
    assert (status.frame.graph.end, status.dropped) == (at(190), {})


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_an_empty_request_is_nothing(signal):
    status = Sidecar().at(1, (signal, b""), (signal, b"\x0a\x00"))
    assert (sum(status.received.values()), status.dropped) == (0, {})


def test_silence_is_blindness_and_neither_health_nor_an_incident(story):
    sidecar = Sidecar()
    assert sidecar.play(each for each in story[1] if each.second < 300).state == "learning"
    status = sidecar.at(900)
    assert (status.state, status.incidents) == ("blind", [])


def test_a_restart_needs_no_warm_up_and_changes_no_verdict(tmp_path):
    world = World(shop(), 1800, np.random.default_rng(0))
    world.running("cart", 0)[0].effects[Effect.STALL, 270:400] += 0.3
    world.running("payment", 0)[0].effects[Effect.THROW, 1000:1400] += 0.8
    exports = emit(world)
    expected = Sidecar().play(exports).incidents
    assert len(expected) == 2
    resume = 0
    for stop in (250, 700, 1150, 1500, 1800):
        sidecar = Sidecar(resume, state_dir=tmp_path)
        assert bool(sidecar.live.status.frame) == bool(resume)
        status = sidecar.play(each for each in exports if resume - 10 < each.second <= stop)
        resume = (status.frame.graph.end - at(0)) // 10**9
        sidecar.live.close()

    def gist(verdicts):
        return [(each.id, each.started_at, each.ended_at, each.causes[0].instance) for each in verdicts]

    assert gist(status.incidents) == gist(expected)
    assert msgspec.to_builtins(Sidecar(state_dir=tmp_path).live.status.incidents) == msgspec.to_builtins(
        status.incidents
    )


def test_a_log_without_a_time_is_dated_by_its_arrival():
    sidecar = Sidecar()
    sidecar.at(5, one_span(5))
    sidecar.at(505, logs("web", line("still here", time_unix_nano=0)))
    assert sidecar.at(530).frame.graph.end == at(510)
