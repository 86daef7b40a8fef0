"""What the page is drawn from."""

import numpy as np
import pytest

from firstfault.incidents import rows
from firstfault.incidents.engine import Engine
from firstfault.offline.analysis import analyse
from firstfault.report import charts
from firstfault.settings import Settings
from firstfault.simulation.emit import emit
from firstfault.simulation.scenarios import summaries
from firstfault.simulation.system import shop
from firstfault.simulation.world import EPOCH, Effect, World
from firstfault.web import figures
from stories import Sidecar, broken, trio


def dossier_of(exports, models):
    return next(iter(analyse(summaries(exports), Engine(Settings(), models), report=True).dossiers.values()))


def mean(chart, line, start, stop):
    points = zip(chart.times, chart.lines[line].values, strict=True)
    return np.mean([value for time, value in points if start < time - EPOCH <= stop and value is not None])


def test_charts_show_what_was_injected_in_real_units_and_the_recovery(fault, models):
    dossier = dossier_of(fault[1], models)
    by_title = {chart.title: chart for chart in dossier.charts}
    failures, memory = (
        by_title["Requests to POST /charge that fail by themselves"],
        by_title["k8s.pod.memory.working_set"],
    )
    assert [mean(failures, 0, *times) for times in ((0, 240), (250, 360), (370, 600))] == pytest.approx(
        [0, 0.6, 0], abs=0.08
    )
    assert (failures.unit, failures.usual, mean(failures, 1, 250, 360)) == ("share", 0, 0)
    assert memory.unit == "bytes"
    assert [mean(memory, 0, *times) / memory.usual for times in ((0, 240), (270, 350))] == pytest.approx(
        [1, 5], rel=0.1
    )
    cpu = by_title["k8s.pod.cpu.usage"]
    assert (cpu.unit, mean(cpu, 0, 0, 240)) == ("cores", pytest.approx(cpu.usual, rel=0.1))
    assert mean(by_title["Failed requests to POST /buy"], 0, 250, 360) == pytest.approx(0.2, abs=0.05)
    assert [(each.instance == fault[0], each.abnormal) for each in dossier.siblings] == [
        (True, True),
        *[(False, False)] * 2,
    ]


def test_the_timeline_is_in_the_order_of_first_deviation(models):
    world = trio(seconds=420)
    pod = world.running("payment", 0)[0]
    pod.effects[Effect.MEMORY, 240:] += 4
    pod.effects[Effect.THROW, 320:] += 1
    first, *later = dossier_of(emit(world, 10), models).timeline
    assert (first.instance, sorted(row.service for row in later)) == (pod.name, ["checkout", "web"])
    assert first.since - EPOCH <= 270 < min(row.since for row in later) - EPOCH <= 330


def test_a_long_incident_keeps_its_onset_in_a_chart_of_bounded_size(models, monkeypatch):
    monkeypatch.setattr(charts, "KEPT_TICKS", 30)
    monkeypatch.setattr(rows, "KEPT_TICKS", 30)
    monkeypatch.setattr(charts, "MAX_POINTS", 70)
    world = trio(seconds=1300)
    world.running("payment", 0)[0].effects[Effect.STALL, 240:] += 0.5
    chart = dossier_of(emit(world, 10), models).charts[0]
    assert len(chart.times) <= 70
    assert (chart.times[-1] - EPOCH, {len(line.values) for line in chart.lines}) == (1300, {len(chart.times)})
    assert mean(chart, 0, 0, 240) < 0.05 < 0.2 < mean(chart, 0, 250, 400)


def test_a_line_is_broken_where_data_is_missing(fault, models):
    chart = dossier_of([each for each in fault[1] if not 370 < each.second < 560], models).charts[0]
    plot = figures.plot(chart, 0, None)
    assert [370 < plot["times"][place] - EPOCH < 570 for place in plot["lines"][0]["breaks"]].count(True) >= 1
    assert figures.plot(dossier_of(fault[1], models).charts[0], 0, None)["lines"][0]["breaks"] == []


def test_a_database_can_be_the_suspect(models):
    world = World(shop(), 400, np.random.default_rng(0))
    world.databases["postgres"][240:] += 0.4
    dossier = dossier_of(emit(world, 10), models)
    assert [(box.name, box.role) for box in dossier.map.boxes if box.state == "suspect"] == [("postgres", "dependency")]
    assert mean(dossier.charts[0], 0, 260, 400) > 0.2


def test_a_node_is_shown_by_what_runs_on_it(models):
    system = shop()
    system.replicas = dict.fromkeys(system.replicas, 4)
    world = World(system, 400, np.random.default_rng(0))
    tenants = [pod for pod in world.pods if pod.node == 0]
    for pod in tenants:
        pod.effects[Effect.SLOWDOWN, 240:] += 3
    dossier = dossier_of(emit(world, 10), models)
    assert [(box.name, box.role) for box in dossier.map.boxes if box.state == "suspect"] == [("node-a1", "node")]
    assert len({chart.lines[0].instance for chart in dossier.charts} & {pod.name for pod in tenants}) >= 3
    assert len({chart.title for chart in dossier.charts}) == len(dossier.charts)
    assert "node-a1" in [row.instance for row in dossier.timeline]


@pytest.mark.parametrize("seen_before", [False, True])
def test_a_log_line_is_new_only_if_it_was_never_written_even_before_a_restart(seen_before, tmp_path):
    world = trio(seconds=1400)
    world.running("payment", 0)[0].effects[Effect.COMPLAINTS, 20:22] += 3 * seen_before
    _, exports = broken(world, during=slice(1300, 1400))
    sidecar = Sidecar(state_dir=tmp_path)
    sidecar.play(exports, until=1200)
    sidecar.live.close()
    sidecar = Sidecar(1200, state_dir=tmp_path)
    (verdict,) = sidecar.play(exports, 1180).incidents
    new = [log.template for log in sidecar.live.history.dossier(verdict.id).new_logs]
    assert ("the ledger is locked <*>" in new) == ("new error log" in str(verdict)) != seen_before
