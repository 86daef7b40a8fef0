"""A verdict quotes only its own fault."""

from ledger import Ledger

from firstfault.graph.harm.record import Harm, Hurt
from firstfault.simulation.emit import emit
from firstfault.simulation.world import Effect
from stories import Sidecar, trio
from telemetry import at


def test_a_crashed_pods_example_is_a_callers_failed_request():
    world = trio(seconds=520)
    (pod := world.running("payment", 0)[0]).effects[Effect.DOWN, 300:380] = 1
    (verdict,) = Sidecar().play(exports := emit(world, 10)).incidents
    spans = Ledger(exports).spans
    assert verdict.causes[0].instance == pod.name
    assert {(300 <= spans[each][0] <= 385, spans[each][2]) for each in verdict.examples} == {(True, True)}


def test_the_failures_of_the_incident_before_are_not_quoted():
    world = trio(seconds=620)
    (pod := world.running("payment", 0)[0]).effects[Effect.THROW, 300:400] += 0.9
    pod.effects[Effect.STALL, 480:] += 1
    first, second = Sidecar().play(emit(world, 10)).incidents
    assert ("fail" in str(first), "fail" in str(second), "error" in str(second)) == (True, False, False)
    assert second.started_at[11:19] == "03:08:00"


def test_failures_that_come_late_in_a_slow_incident_lead_its_verdict():
    world = trio(seconds=1100)
    (pod := world.running("payment", 0)[0]).effects[Effect.STALL, 300:] += 1
    pod.effects[Effect.THROW, 900:] += 0.9
    (verdict,) = Sidecar().play(emit(world, 10)).incidents
    times = {reason.text.split()[2]: reason.since[11:19] for reason in verdict.causes[0].evidence}
    assert (verdict.summary[:11], verdict.started_at[11:19]) == ("web failing", "03:05:00")
    assert (times["fails"], times["spends"]) == ("03:15:00", "03:05:00")


def test_a_quiet_routes_harm_that_began_in_the_incident_before_opens_no_other():
    world, sidecar = trio(seconds=500), Sidecar()
    world.running("payment", 0)[0].effects[Effect.STALL, 300:400] += 1
    sidecar.play(emit(world, 10))
    tracker = sidecar.live._engine.tracker
    path = next(iter(tracker.open[0].harms.values())).path

    def is_aftermath(since, bad):
        return tracker.reviser.is_aftermath(
            Harm("web", "web", "/rare", Hurt.SLOW, at(since), 5, *[True] * 3, 11, bad, path=path)
        )

    assert [is_aftermath(350, bad) for bad in (4, 5, 6)] == [True, True, False]
    assert not is_aftermath(450, 4)
