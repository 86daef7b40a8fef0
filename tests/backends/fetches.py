"""Small data for the backends, and what a recording of it holds."""

from collections import Counter
from pathlib import Path

from firstfault.backends.recorder import Recorder
from firstfault.backends.slicing import Period
from firstfault.base.limits import Limits
from firstfault.offline.playback import Playback
from firstfault.otlp import recording
from firstfault.settings import Settings
from telemetry import MESSAGES, T0, at

PODS, SECONDS = 6, 900
GAUGE = "container_memory_working_set_bytes"
KUBELET = {"job": "kubelet", "instance": "10.0.0.1:10250", "node": "node-a"}


def every(step, value, until=SECONDS):
    """Samples from `step` to `until` seconds after T0."""
    return [(T0 + time, value(time) if callable(value) else value) for time in range(step, until + 1, step)]


def memory_of_pods():
    for number in range(PODS):
        labels = KUBELET | {"namespace": "shop" if number else "other", "pod": f"cart-{number}"}
        yield GAUGE, labels, every(15, lambda time: 1e8 + time)


ALL_SAMPLES = Counter({(GAUGE, at(time)): PODS for time in range(15, SECONDS + 1, 15)})


def fetch(folder, until=SECONDS, since=0, **settings):
    """Records into the folder, and gives the notes."""
    notes = []
    Recorder(Settings(**settings), notes.append).record(Path(folder), [Period(at(since), at(until))])
    return "\n".join(notes)


def requests_in(folder):
    def fail(problem):
        raise AssertionError(problem)

    for path in recording.files([folder]):
        with path.open("rb") as file:
            yield from recording.requests(path, file, fail, Limits().recorded)


def metrics_in(folder):
    """Each metric, with its resource."""
    for request in requests_in(folder):
        for group in MESSAGES["metrics"].FromString(request.data).resource_metrics:
            yield from ((group.resource, metric) for metric in group.scope_metrics[0].metrics)


def samples_in(folder):
    points = ((m.name, getattr(m, m.WhichOneof("data")).data_points) for _, m in metrics_in(folder))
    return Counter((name, point.time_unix_nano) for name, own in points for point in own)


def ticks_in(folder, **settings):
    return list(Playback([folder], Settings(**settings)))
