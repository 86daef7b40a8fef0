"""Times are Unix nanoseconds, and durations are nanoseconds unless their name says seconds."""

import re
from datetime import UTC, datetime, timedelta

from firstfault.errors import InputError

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = (moment.replace(tzinfo=UTC) - _EPOCH for moment in (datetime.min, datetime.max))
_MICROSECOND = timedelta(microseconds=1)


def parse_time(text: str) -> int:
    """RFC 3339 to Unix nanoseconds."""
    try:
        moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "Z", text.strip().upper()))
    except ValueError:
        raise InputError(f"{text!r} is not an RFC 3339 time, such as 2026-03-01T03:02:00Z") from None
    if moment.tzinfo is None:
        raise InputError(f"{text!r} has no time zone: end it with Z for UTC, or with an offset such as +01:00")
    return (moment - _EPOCH) // _MICROSECOND * 1000


def format_time(nanoseconds: int, layout: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    """A time outside the years 1 to 9999, which an offset or a window can reach, shows as the nearest one inside."""
    since = min(max(int(nanoseconds) // 1000, _FIRST // _MICROSECOND), _LAST // _MICROSECOND)
    moment = _EPOCH + timedelta(microseconds=since)
    return moment.strftime(layout.replace("%Y", f"{moment.year:04}"))  # The C library does not pad the year.
