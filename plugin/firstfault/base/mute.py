"""One entry of the setting `mutes`: what it covers, and when."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _moment(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        return value
    if isinstance(value, date):
        raise ValueError(f"{value} has no time zone; write it like 2026-03-01T03:00:00Z")
    text = re.sub(r" ?UTC$", "Z", str(value).strip().upper())
    if not re.match(r"\d{4}-\d\d-\d\d[T ]", text):
        raise ValueError(f"{value!r} is not an RFC 3339 time, such as 2026-03-01T03:00:00Z")
    return text


def _hours(value: object) -> tuple[time, time]:
    clock = r"([01]?\d|2[0-3]):([0-5]\d)"
    if not (match := re.fullmatch(rf"{clock} ?[-\u2013] ?{clock}", str(value).strip().replace("24:00", "00:00"))):
        raise ValueError("write the hours like 02:00-03:30")
    return time(int(match[1]), int(match[2])), time(int(match[3]), int(match[4]))


def _days(value: object) -> set[int]:
    found = set()
    for word in value if isinstance(value, list) else str(value).split(","):
        text = str(word).strip().lower()
        if not (days := {number for number, day in enumerate(_DAYS) if text in (day, day[:3])}):
            raise ValueError(f"{word!r} is not a day; write them like [sat, sun]")
        found |= days
    return found


Moment = Annotated[AwareDatetime, BeforeValidator(_moment)]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(lambda text: " ".join(text.split()))]


class Mute(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    service: Pattern | None = None
    operation: Pattern | None = None
    log: Pattern | None = None
    metric: Pattern | None = None
    start: Moment | None = None
    end: Moment | None = None
    hours: Annotated[tuple[time, time], BeforeValidator(_hours)] | None = None
    days: Annotated[frozenset[int], BeforeValidator(_days), Field(min_length=1)] | None = None
    timezone: ZoneInfo | None = None
    reason: str = ""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        # A key left empty would otherwise widen the mute, perhaps to everything.
        if empty := sorted(key for key in self.model_fields_set if getattr(self, key) is None):
            raise ValueError(f"{empty[0]} has no value")
        if sum(map(bool, (self.operation, self.log, self.metric))) > 1:
            raise ValueError("give only one of operation, log and metric, and another mute for the next")
        if not (self.service or self.narrow or self.end or self.hours or self.days):
            raise ValueError("it would mute everything for good; give a service, operation, log, metric or end")
        if self.start and self.end and self.end <= self.start:
            raise ValueError("it ends before it starts")
        return self

    @property
    def narrow(self) -> bool:
        """Whether it covers only some of what a service sends."""
        return bool(self.operation or self.log or self.metric)

    @property
    def timed(self) -> bool:
        return bool(self.start or self.end or self.hours or self.days)

    def holds(self, moment: datetime) -> bool:
        if (self.start and moment < self.start) or (self.end and moment >= self.end):
            return False
        local = moment.astimezone(self.timezone or UTC)
        begins, ends = self.hours or (time(), time())
        # Hours that run past midnight belong to the day on which they begin.
        if begins >= ends and local.time() < ends:
            local -= timedelta(days=1)
        elif local.time() < begins or begins < ends <= local.time():
            return False
        return not self.days or local.weekday() in self.days

    def __str__(self) -> str:
        parts = [f"{key} {value}" for key in ("service", "operation", "log", "metric") if (value := getattr(self, key))]
        return self.reason or ", ".join(parts) or "maintenance window"
