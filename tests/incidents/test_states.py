"""Each transition of an incident, with no telemetry and no model."""

import pytest

from firstfault.base.time import SECOND
from firstfault.incidents.states import Sight, State, advanced, opened

SIGHTS = {
    "F": Sight(suspect_abnormal=True, in_the_same_way=True, visible=True),
    "o": Sight(suspect_abnormal=True, visible=True),
    "v": Sight(victim_abnormal=True, visible=True),
    ".": Sight(visible=True),
    "?": Sight(),
    "H": Sight(harm=True, visible=True),
    "R": Sight(harm=True, returned=True, visible=True),
    "s": Sight(superseded=True, visible=True),
    "l": Sight(learned=True, visible=True),
}


def states(ticks):
    """A letter for each tick of 10 s: the Fault, some other fault of the suspect, only a victim, calm, or unseen.

    Also Harm, harm that has Returned, a suspect that is superseded, and calm because the fault was learned.
    """
    course, seen = opened(0), []
    for number, letter in enumerate(ticks, 1):
        assert not course.state.is_closed
        seen.append((course := advanced(course, SIGHTS[letter], 10 * number * SECOND)).state)
    return seen


@pytest.mark.parametrize(("ticks", "before", "after"), [
    ("FF", State.SETTLING, State.SETTLING),
    ("F" * 19, State.SETTLING, State.ONGOING),
    ("F" * 20, State.ONGOING, State.ONGOING),
    ("F.", State.SETTLING, State.CALM),
    ("F?", State.SETTLING, State.UNSEEN),
    ("F" * 19 + ".", State.ONGOING, State.CALM),
    ("F" * 19 + "?", State.ONGOING, State.UNSEEN),
    ("F.?", State.CALM, State.UNSEEN),
    ("F?.", State.UNSEEN, State.CALM),
    ("F......F", State.CALM, State.SETTLING),
    ("F" * 19 + "......F", State.CALM, State.ONGOING),
    ("F???F", State.UNSEEN, State.SETTLING),
    ("F" + "?" * 29 + "F", State.UNSEEN, State.ONGOING),
    ("F" + "." * 12, State.CALM, State.RECOVERED),
    ("F.." + "?" * 10, State.UNSEEN, State.RECOVERED),
    ("F" + "?" * 90, State.UNSEEN, State.LOST_SIGHT),
    ("F" + "?" * 89 + ".", State.UNSEEN, State.LOST_SIGHT),
    ("F" + "?" * 60 + "..", State.CALM, State.RECOVERED),
    ("F" + "l" * 12, State.CALM, State.ACCEPTED),
    ("H" + "." * 20, State.CALM, State.RECOVERED),
    ("H" * 7 + "." * 12, State.CALM, State.RECOVERED),
    ("H" + "." * 15 + "R" + "." * 40, State.CALM, State.RECOVERED),
    ("H....s", State.CALM, State.RECOVERED),
])  # fmt: skip
def test_transition(ticks, before, after):
    assert states(ticks)[-2:] == [before, after]


@pytest.mark.parametrize(("ticks", "goes_on"), [
    ("Fv", True),
    ("F..v", True),
    ("F...v", False),
    ("F...o", False),
    ("F" + "?" * 11 + "o", True),
    ("F" + "?" * 12 + "o", False),
    ("F" + "?" * 30 + "F", False),
])  # fmt: skip
def test_what_counts_as_the_same_fault_after_a_pause(ticks, goes_on):
    assert states(ticks)[-1].is_showing == goes_on
