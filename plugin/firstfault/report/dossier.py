"""What backs a verdict up: the objects that the page draws and the store keeps."""

from msgspec import Struct, field

from firstfault.incidents.tally import Tally
from firstfault.summary.keys import Key


class Line(Struct):
    instance: str
    key: Key
    values: list[float | None]


class Chart(Struct):
    """One series against its usual level. The first line is the deviant one, and the rest are its siblings'."""

    title: str
    role: str
    """'cause' or 'impact'."""
    unit: str
    """'seconds', 'share', 'bytes', 'bytes/s', 'cores', or the metric's own."""
    usual: float
    times: list[float]
    """Unix seconds."""
    lines: list[Line]


class Sibling(Struct):
    instance: str
    node: str
    version: str
    abnormal: bool
    values: list[float | None]
    """For each chart of the cause, the mean since the incident began."""


class Deviation(Struct):
    """A row of the timeline. Times are Unix seconds."""

    instance: str
    service: str
    since: float
    until: float
    text: str
    others: list[str]
    """Instances of the same service that deviated later."""
    tally: Tally | None = None


class Box(Struct):
    """A workload on the map."""

    name: str
    role: str
    state: str
    """'suspect', 'path', 'abnormal' or 'normal'."""
    instances: int
    abnormal: int


class Map(Struct):
    boxes: list[Box]
    arrows: list[tuple[int, int, bool]]
    """From a caller to what it calls or runs on, and whether that is on the path."""
    hidden: int
    """Workloads that are too far from the trouble to be drawn."""


class NewLog(Struct):
    instance: str
    level: str
    template: str
    count: int
    first_seen: float
    counted: int = 0
    """The end of the last tick that is in its count."""


class Dossier(Struct):
    map: Map
    muted: str = ""
    """The reason, while nobody is told of the incident."""
    timeline: list[Deviation] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    siblings: list[Sibling] = field(default_factory=list)
    more_siblings: int = 0
    new_logs: list[NewLog] = field(default_factory=list)
    has_logs: bool = True
    """Whether the suspect, or anything that it affects, sends logs."""
    names: dict[str, str] = field(default_factory=dict)
    """The service of every instance that there was, so that feedback can name one that has since left."""
