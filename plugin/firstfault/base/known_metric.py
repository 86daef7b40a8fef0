"""One entry of a conventions file, or of the setting `metrics`: what a metric means."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

IGNORED = "none"
"""The evidence of a metric that says nothing about health."""

_Texts = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]


class KnownMetric(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    name: _Texts
    """One name, or several. A last * stands for any text. A histogram has a second series, ending in `.count`."""
    evidence: Annotated[str, BeforeValidator(lambda value: str(value).lower())]
    unit: str | None = None
    """Of its level or, for a counter, of its rate. Without one, it is the unit that comes with the metric."""
    labels: dict[str, _Texts] = {}
    """The entry holds only for series that have one of these values in each of these labels. ? and * are wildcards."""
    least_change: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """A change much smaller than this weighs nothing. It is in the metric's own unit."""
    noise: float | None = Field(default=None, gt=0, le=10)
    """The least that one standard deviation can be, as a share of the level."""
    about: Literal["sender", "node"] = "sender"
    """What a service reports about its machine is no measure of that service's own use."""

    def covers(self, labels: dict[str, str]) -> bool:
        return all(
            key in labels and any(fnmatchcase(labels[key], value) for value in values)
            for key, values in self.labels.items()
        )
