"""Mutes and maintenance windows."""

from datetime import datetime

import pytest
import yaml

from firstfault.base.mute import Mute
from firstfault.base.time import format_time
from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect
from running import get, run
from stories import Sidecar, trio
from telemetry import at, record


class Listener(list):
    def export(self, status, changed):
        self += [(status.frame.graph.end, bool(verdict.ended_at)) for verdict in changed]


def played(exports, *mutes, until=10**9, **settings):
    """The sidecar, and when its exporters heard of an incident."""
    sidecar, heard = Sidecar(mutes=mutes, **settings), Listener()
    sidecar.live.exporters.append(heard)
    sidecar.play(exports, until=until)
    return sidecar, heard


def window(start, end):
    return {"start": format_time(at(start)), "end": format_time(at(end))}


def ailing(effect, size):
    world = trio(seconds=420)
    pod = world.running("payment", 0)[0]
    pod.effects[effect, 240:] += size
    pod.complaint = "retry 3 of [cache] failed"
    return emit(world, 10)


@pytest.mark.parametrize(("effect", "size", "mute", "miss"), [
    (Effect.COMPLAINTS, 20, {"log": "Retry 7 of [CACHE]"}, {"log": "retry 7 of [c]"}),
    (Effect.MEMORY, 4, {"metric": "K8s.Pod.Memory*"}, {"metric": "k8s.pod.memory*", "service": "web"}),
    (Effect.STALL, 0.5, {"operation": "post\u00a0/charge", "service": "Pay*"}, {"operation": "POST /refund"}),
], ids=["log", "metric", "operation"])  # fmt: skip
def test_a_narrow_mute_silences_what_it_names_and_nothing_else(effect, size, mute, miss):
    exports = ailing(effect, size)
    assert played(exports, miss)[1]
    assert played(exports, mute)[1] == []
    sidecar, heard = played(exports, mute | window(200, 500))
    assert (heard, sidecar.live.status.muted) == ([], 1)


@pytest.mark.parametrize("when", [{}, window(0, 600)], ids=["always", "window"])
def test_a_muted_log_line_does_not_hide_a_real_fault_beside_it(fault, when):
    sidecar, heard = played(fault[1], {"log": "the ledger is locked"} | when, until=350)
    assert heard
    assert sidecar.live.status.open[0].verdict.causes[0].instance == fault[0]


def test_a_muted_service_is_on_the_page_and_nowhere_else_even_after_a_restart(fault, tmp_path):
    mute = {"service": "payment", "reason": "ledger migration"}
    sidecar, heard = played(fault[1], mute, until=350, state_dir=tmp_path)
    sidecar.live.close()
    sidecar = Sidecar(350, mutes=[mute], state_dir=tmp_path)
    sidecar.live.exporters.append(heard)
    assert (sidecar.live.status.open, sidecar.live.status.muted) == ([], 1)
    assert (sidecar.play(fault[1], 330).incidents, heard) == ([], [])
    (incident,) = sidecar.live.history.verdicts
    with sidecar.listening() as address:
        assert "Muted: ledger migration" in get(address, f"/?incident={incident}")
        assert incident not in get(address, "/metrics")


def test_a_fault_that_outlasts_its_window_is_told_then(fault):
    _, heard = played(fault[1], window(200, 330))
    assert (heard[0], heard[-1][1]) == ((at(330), False), True)


def test_a_window_that_opens_after_people_were_told_does_not_withhold_the_end(fault):
    _, heard = played(fault[1], window(330, 900))
    assert heard[0][0] < at(330)
    assert heard[-1][1]


def test_replay_leaves_a_muted_incident_out_and_says_so(fault, tmp_path):
    (config := tmp_path / "settings.yaml").write_text(
        "mutes: [{hours: 03:00-04:00, reason: nightly job}, {service: pay}]"
    )
    done = run("replay", record(tmp_path / "recording", fault[1]), "--config", config, "--json")
    assert done.stdout == ""
    assert "Muted (nightly job): " in done.stderr
    assert "The mute for the service 'pay' matches nothing in the data; did you mean payment?" in done.stderr


@pytest.mark.parametrize(("mute", "inside", "outside"), [
    ("{hours: 02:00-03:30}", ["01-03T02:00Z", "01-04T03:29Z"], ["01-03T01:59Z", "01-03T03:30Z"]),
    ("{hours: 23:00-01:00, days: sat}", ["01-03T23:00Z", "01-04T00:59Z"], ["01-03T00:30Z", "01-04T23:30Z"]),
    ("{hours: 22:00-24:00, days: Saturday}", ["01-03T23:59Z"], ["01-04T00:00Z", "01-03T21:59Z"]),
    ("{days: [sat, sun]}", ["01-03T00:00Z", "01-04T23:59Z"], ["01-02T23:59Z", "01-05T00:00Z"]),
    ("{hours: 2:00-3:00, timezone: Europe/Berlin}", ["01-03T01:30Z", "07-03T00:30Z"], ["01-03T02:30Z", "07-03T01:30Z"]),
    ("{hours: 02:00-03:00, end: 2026-01-04T00:00:00+01:00}", ["01-03T02:00Z"], ["01-04T02:00Z"]),
])  # fmt: skip
def test_recurring_windows(mute, inside, outside):
    holds = Mute(**yaml.safe_load(mute)).holds
    assert [time for time in inside + outside if holds(datetime.fromisoformat(f"2026-{time}"))] == inside


def test_a_later_fault_in_a_muted_services_caller_is_told():
    world = trio()
    world.running("payment", 0)[0].effects[Effect.STALL, 150:] += 0.5
    (caller := world.running("checkout", 0)[0]).effects[Effect.THROW, 450:] += 0.6
    sidecar, heard = played(emit(world, 10), {"service": "payment"})
    assert [each.verdict.causes[0].instance for each in sidecar.live.status.open] == [caller.name]
    assert at(450) < heard[0][0] <= at(490)
    assert sidecar.live.status.muted == 1
