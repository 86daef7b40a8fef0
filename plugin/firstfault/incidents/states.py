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
BRIEF_HARM, BRIEF_HARM_RECOVERS_AFTER = MINUTE, 200 * SECOND
"""A harm that is over within that time often comes back, so its incident waits longer."""
PATIENCE_AFTER_A_RETURN = 2.5
"""Once a harm has come back, its incident waits this many times as long as that pause."""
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
    ACCEPTED = "accepted"
    """It no longer shows, only because it has lasted long enough to be learned as usual."""
    LOST_SIGHT = "lost_sight"

    @property
    def is_showing(self) -> bool:
        return self in (State.SETTLING, State.ONGOING)

    @property
    def is_closed(self) -> bool:
        return self in (State.RECOVERED, State.ACCEPTED, State.LOST_SIGHT)


class Sight(NamedTuple):
    """What one tick shows of an incident."""

    suspect_abnormal: bool = False
    in_the_same_way: bool = False
    victim_abnormal: bool = False
    visible: bool = False
    """Whether the evidence that showed the fault could show it now."""
    harm: bool = False
    """Whether a harm that belongs to the incident shows."""
    returned: bool = False
    """Whether that harm has just come back, after it was seen to end."""
    superseded: bool = False
    """Whether its harm is over, and another incident has taken up its suspect."""
    learned: bool = False
    """Whether it had lasted long enough to be learned as usual, when it last showed."""


class Course(Struct, frozen=True):
    state: State
    detected: int
    active: int
    """When the fault last showed."""
    calm_ticks: int = 0
    patience: int = RECOVERS_AFTER
    """How long it must be calm to have recovered."""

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
    if sight.harm or sight.superseded:
        return sight.harm
    if sight.suspect_abnormal:
        return unbroken or (quiet <= RESUMES_WITHIN and sight.in_the_same_way)
    # Once it has let up, trouble in a former victim is a new incident.
    return unbroken and sight.victim_abnormal


def _patience(course: Course, sight: Sight, now: int) -> int:
    if sight.returned:
        return min(
            max(course.patience, round(PATIENCE_AFTER_A_RETURN * (now - course.active)), RECOVERS_AFTER), LOST_AFTER
        )
    if now - course.detected < BRIEF_HARM:
        return max(course.patience, BRIEF_HARM_RECOVERS_AFTER)
    return RECOVERS_AFTER if course.patience == BRIEF_HARM_RECOVERS_AFTER else course.patience


def advanced(course: Course, sight: Sight, now: int) -> Course:
    """The one transition: where a tick takes an open incident."""
    if _shows(course, sight, now):
        state = State.SETTLING if course.is_young(now) else State.ONGOING
        return Course(state, course.detected, now, 0, _patience(course, sight, now) if sight.harm else course.patience)
    quiet, calm_ticks = now - course.active, course.calm_ticks + sight.visible
    if sight.superseded or (quiet >= course.patience and calm_ticks >= CALM_TICKS_TO_RECOVER):
        state = State.ACCEPTED if sight.learned else State.RECOVERED
    elif quiet >= LOST_AFTER:
        state = State.LOST_SIGHT
    else:
        state = State.CALM if sight.visible else State.UNSEEN
    return Course(state, course.detected, course.active, calm_ticks, course.patience)
