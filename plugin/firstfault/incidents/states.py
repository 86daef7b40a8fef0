"""The life of an incident, as a state machine. docs/architecture.md has its diagram."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from firstfault.base.time import MINUTE, SECOND

SETTLES_AFTER = 3 * MINUTE
"""For this long after it is detected, an incident can still turn out to have another cause, and gains members."""
LONGEST_PAUSE = 30 * SECOND
"""A fault that lets up for no longer than this has not let up."""
RECOVERS_AFTER, CALM_TICKS_TO_RECOVER = 2 * MINUTE, 2
"""An incident has recovered when it has not shown for this long, and could have shown in this many of those ticks."""
RESUMES_WITHIN = 5 * MINUTE
"""A fault that shows again in the same way within this time, in an incident that is still open, is the same fault."""
LOST_AFTER = 15 * MINUTE
"""An incident whose evidence cannot be seen is closed after this long."""


class State(StrEnum):
    SETTLING = "settling"
    """The fault shows, and its cause may still change."""
    ONGOING = "ongoing"
    UNSEEN = "unseen"
    """It does not show, but the signal that showed it is missing. So that proves nothing."""
    CALM = "calm"
    """It could have shown, and did not."""
    RECOVERED = "recovered"
    LOST_SIGHT = "lost_sight"

    @property
    def is_showing(self) -> bool:
        return self in (State.SETTLING, State.ONGOING)

    @property
    def is_closed(self) -> bool:
        return self in (State.RECOVERED, State.LOST_SIGHT)


class Sight(NamedTuple):
    """What one tick shows of an incident."""

    suspect_abnormal: bool = False
    in_the_same_way: bool = False
    victim_abnormal: bool = False
    visible: bool = False
    """Whether the evidence that showed the fault could show it now."""


class Course(Struct, frozen=True):
    state: State
    detected: int
    active: int
    """When the fault last showed."""
    calm_ticks: int = 0

    def is_young(self, now: int) -> bool:
        return now - self.detected <= SETTLES_AFTER

    def is_fresh(self, now: int) -> bool:
        """Whether it showed so lately that it still explains what turns abnormal."""
        return now - self.active <= LONGEST_PAUSE


def opened(now: int) -> Course:
    return Course(State.SETTLING, now, now)


def _shows(course: Course, sight: Sight, now: int) -> bool:
    quiet = now - course.active
    unbroken = course.is_fresh(now) or (not course.calm_ticks and quiet <= RECOVERS_AFTER)
    if sight.suspect_abnormal:
        return unbroken or (quiet <= RESUMES_WITHIN and sight.in_the_same_way)
    # Once it has let up, trouble in a former victim is a new incident.
    return unbroken and sight.victim_abnormal


def advanced(course: Course, sight: Sight, now: int) -> Course:
    """The one transition: where a tick takes an open incident."""
    if _shows(course, sight, now):
        return Course(State.SETTLING if course.is_young(now) else State.ONGOING, course.detected, now)
    quiet, calm_ticks = now - course.active, course.calm_ticks + sight.visible
    if quiet >= RECOVERS_AFTER and calm_ticks >= CALM_TICKS_TO_RECOVER:
        state = State.RECOVERED
    elif quiet >= LOST_AFTER:
        state = State.LOST_SIGHT
    else:
        state = State.CALM if sight.visible else State.UNSEEN
    return Course(state, course.detected, course.active, calm_ticks)
