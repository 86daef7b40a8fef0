"""Kubernetes events, as the receivers k8s_events and k8s_objects send them among the logs."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from msgspec import Struct, convert

from firstfault.base.columns import Array, Coded
from firstfault.base.time import MINUTE, SECOND
from firstfault.conventions.instance import Instance, identify
from firstfault.otlp import values

SUBJECT = "k8s.event\t"
"""In a summary, events are a level of this name. Its detail is what their entry says."""
_OLD = 2 * MINUTE
"""A receiver that lists events sends old ones again."""
_SHARED = ("k8s.cluster.name", "deployment.environment.name", "deployment.environment")
"""Of what a resource says, only these hold for the object too. The rest may describe the Collector."""


class Trouble(Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of events.yaml, which describes the fields."""

    reasons: tuple[str, ...]
    says: str
    has: str = ""
    of: str = "Pod"
    evidence: str = "crash_events"
    enough: int = 1
    lasting: int = 0


class _Event(NamedTuple):
    kind: Any
    name: Any
    uid: Any
    namespace: Any
    node: Any
    reason: Any
    message: Any


@cache
def troubles() -> dict[str, Trouble]:
    """By what they say."""
    table = yaml.safe_load((files(__package__) / "events.yaml").read_text("utf-8"))
    return {each.says: each for each in convert(table, list[Trouble])}


def _map(owner: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    return next((found for key in keys if isinstance(found := owner.get(key), dict)), {})


def _is_old(event: Mapping[str, Any], now: int) -> bool:
    last = _map(event, "series").get("lastObservedTime") or event.get("lastTimestamp")
    try:
        moment = datetime.fromisoformat(str(last or event.get("deprecatedLastTimestamp") or event.get("eventTime")))
        return now - moment.timestamp() * SECOND > _OLD
    except (ValueError, OverflowError):
        return False


def _in_body(body: Mapping[str, Any], now: int) -> _Event | None:
    """The API's own object, of the core group or of events.k8s.io. A watch wraps it."""
    event = _map(body, "object") or body
    if not (about := _map(event, "involvedObject", "regarding")) or "reason" not in event:
        return None
    reason = "" if body.get("type") == "DELETED" or _is_old(event, now) else event["reason"]
    named = (about.get(key, "") for key in ("kind", "name", "uid", "namespace"))
    node, message = _map(event, "source", "deprecatedSource").get("host", ""), event.get("message") or event.get("note")
    return _Event._make([*named, node, reason, message])


def _in_attributes(known: Mapping[str, Any], message: str) -> _Event:
    keys = ("object.kind", "object.name", "object.uid", "namespace.name", "node.name", "event.reason")
    return _Event._make([*(known.get(f"k8s.{key}", "") for key in keys), message])


def _told(event: _Event, resource: Mapping[str, Any]) -> tuple[Instance, str] | None:
    message = str(event.message).lower()
    fitting = (each for each in troubles().values() if event.reason in each.reasons and each.of == event.kind)
    if not event.name or not (trouble := next((each for each in fitting if each.has in message), None)):
        return None
    about = {"k8s.node.name": event.name}
    if event.kind == "Pod":
        about = {"k8s.pod.name": event.name, "k8s.pod.uid": event.uid, "k8s.namespace.name": event.namespace}
        about["k8s.node.name"] = event.node
    return identify({key: resource.get(key, "") for key in _SHARED} | about, "logs"), trouble.says


def find_events(logs: pa.StructArray, resources: Coded[bytes], times: Array) -> dict[int, tuple[Instance, str] | None]:
    """For each record that is an event, whom it is about and what it says of them, or None if that is no trouble."""
    body, found = logs.field("body"), dict[int, tuple[Instance, str] | None]()
    maps, attributed = body.field("kvlist_value"), resources.test(lambda resource: b"k8s.object.kind" in resource)
    mapped = np.zeros(len(logs), bool)
    if maps.null_count < len(maps):
        mapped = pc.match_substring_regex(maps, "involvedObject|regarding").fill_null(False).to_numpy(False)
    for row in np.flatnonzero(attributed | mapped).tolist():
        resource = values.pairs(resources.values[resources.codes[row]])
        if attributed[row]:
            attributes = dict(map(values.pair, (logs.field("attributes")[row].as_py() or [])[: values.MAX_PAIRS]))
            message = values.text((body.field("string_value")[row].as_py() or b"")[: values.MAX_READ])
            found[row] = _told(_in_attributes(resource | attributes, message), resource)
        elif event := _in_body(values.pairs(maps[row].as_py()), int(times[row])):
            found[row] = _told(event, resource)
    return found
