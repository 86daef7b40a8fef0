"""What only a few pods ever meet. A world lists each case, where an `Effect` has a row in every pod."""

from enum import Enum, auto
from typing import NamedTuple


class Condition(Enum):
    """Each comment gives the level, and then the subject if there is one."""

    WAITS = auto()  # A share of requests; a Wait.
    REFUSES = auto()  # A share of requests; a Refusal.
    OUTAGE = auto()  # A share of calls; an Outage.
    EXTRA_CALLS = auto()  # The mean number of further calls in each run; the Call.
    HEDGES = auto()  # 1; the Call.
    POOL_WAIT = auto()  # The mean seconds until a database connection is free.
    LOOP_DELAY = auto()  # The seconds for which the event loop is blocked.
    VOLUME_FILL = auto()  # The share of a volume's usual free space that is gone.
    STUCK = auto()  # 1 while it takes no messages; the Queue.
    REDELIVERS = auto()  # Deliveries of one message a second; a Poison.
    PAUSED = auto()  # 1 while it publishes nothing; the Queue.
    STARTING = auto()  # 1 while it runs but is not ready.
    SCANNED = auto()  # Requests a second to paths that have no route; the reply.


class Wait(NamedTuple):
    """Time that is added before a request's first step."""

    seconds: float
    released: float
    """The second at which every wait is over."""


class Refusal(NamedTuple):
    """The end of a request before its first step."""

    reply: int
    level: str = ""
    """The level of the line that says so, or '' if there is none."""
    text: str = ""


class Outage(NamedTuple):
    """What becomes of calls to a service, a database or an outside API."""

    peer: str
    reply: int
    seconds: float = 0
    dialled: str = ""
    """The host that is called in place of `peer`."""


class Poison(NamedTuple):
    """A message that its consumer can never handle."""

    topic: str
    sent_after: int
