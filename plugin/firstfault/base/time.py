"""Times are Unix nanoseconds, and durations are nanoseconds unless their name says seconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from firstfault.errors import InputError

MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST, _LAST = (moment.replace(tzinfo=UTC) - _EPOCH for moment in (datetime.min, datetime.max))
_MICROSECOND = timedelta(microseconds=1)
# The lengths keep a year or a date, such as 20260301, from being read as a time in 1970.
_UNIX_SECONDS, _UNIX_MILLISECONDS = re.compile(r"\d{9,10}(\.\d+)?"), re.compile(r"\d{13}")


class UnreadableTimeError(InputError):
    """The text is no time at all, as against one that only lacks its zone."""


def parse_time(text: str) -> int:
    """RFC 3339, or Unix seconds or milliseconds, to Unix nanoseconds. The T may be a space, and seconds left out."""
    bare = text.strip().upper()
    if _UNIX_SECONDS.fullmatch(bare):
        return int(Decimal(bare) * SECOND)
    if _UNIX_MILLISECONDS.fullmatch(bare):
        return int(bare) * MILLISECOND
    try:
        moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "Z", bare))
    except ValueError:
        raise UnreadableTimeError(f"{text!r} is not an RFC 3339 time, such as 2026-03-01T03:02:00Z") from None
    if moment.tzinfo is None:
        shown = moment.isoformat()
        raise InputError(
            f"{text!r} has no time zone: end it with Z for UTC, as in {shown}Z, or with an offset, as in {shown}+01:00"
        )
    return (moment - _EPOCH) // _MICROSECOND * 1000


def format_time(nanoseconds: int, layout: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    """A time outside the years 1 to 9999, which an offset or a window can reach, shows as the nearest one inside."""
    since = min(max(int(nanoseconds) // 1000, _FIRST // _MICROSECOND), _LAST // _MICROSECOND)
    moment = _EPOCH + timedelta(microseconds=since)
    return moment.strftime(layout.replace("%Y", f"{moment.year:04}"))  # The C library does not pad the year.
