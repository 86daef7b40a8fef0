"""Each table's rows, rewritten. A row may be of format 4, or already of this one."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyzstd

from firstfault.base.columns import Coded, same
from firstfault.base.packing import State, pack, unpack
from firstfault.conventions.exchanges import Exchange
from firstfault.conventions.lines import Line
from firstfault.conventions.logs import Logs
from firstfault.conventions.masking.hiding import WILDCARD
from firstfault.conventions.outcomes import FAILED
from firstfault.conventions.records import Records, restored, state_of
from firstfault.conventions.spans import Peer, Spans
from firstfault.incidents import states
from firstfault.incidents.feedback import Feedback
from firstfault.incidents.states import Course
from firstfault.incidents.verdict import Verdict
from firstfault.models.layout import Layout
from firstfault.report.dossier import Chart, Dossier
from firstfault.store.migration import baselines, texts
from firstfault.store.migration.texts import Rewrite
from firstfault.summary.keys import Key, Keys
from firstfault.summary.summary import Channel, Summary, by_id
from firstfault.summary.templates import words_of

Row = tuple[Any, ...]

log = logging.getLogger(__name__)


def _summary(state: State, rewrite: Rewrite) -> State:
    old = Summary.restore({"held": False} | state)
    old = old.take(np.isin(old.keys.channel, list(filter(rewrite.keeps, Channel))))
    kinds = old.keys.kinds()
    keys = Keys.of([rewrite.key(Key("", *kind)) for kind in kinds.values]).take(kinds.codes)
    new = replace(
        old,
        instances=by_id(map(texts.instance, old.instances.values())),
        keys=replace(keys, instance=old.keys.instance.map(texts.identifier)),
        examples={texts.identifier(key): example for key, example in old.examples.items()},
    )
    return new.summed().state()


def _with_new_columns(state: State) -> State:
    """Format 4 knew of a span only whether it had failed, and nothing of a log's exception or a point's requests."""
    if state["signal"] == "logs":
        return {"thrown": vars(same("", len(state["time"])))} | state
    if state["signal"] == "metrics":
        size = len(state["time"])
        return {"exchange": vars(same(Exchange(), size)), "histogram": vars(same(b"", size))} | state
    if "error" not in state:
        return state
    zeros = np.zeros(len(state["error"]), np.int8)
    state = state | {"traits": vars(same((), len(zeros)))}
    return state | {"purpose": zeros, "outcome": zeros + FAILED * state["error"], "failure": vars(same("", len(zeros)))}


def _waiting(records: Records, rewrite: Rewrite) -> Records | None:
    records = replace(records, instance=records.instance.map(texts.instance))
    if isinstance(records, Spans):
        peer = records.peer.map(lambda each: Peer(texts.address(each.address), texts.name(each.name), each.queue))
        return replace(
            records,
            operation=records.operation.map(texts.operation),
            peer=peer,
            failure=records.failure.map(rewrite.failure),
        )
    if isinstance(records, Logs):
        line: Coded[Line] = records.line.map(lambda each: each._replace(message=texts.template(each.message)))
        return replace(records, line=line) if rewrite.keep_logs else None
    metric = records.metric.map(lambda each: each._replace(name=texts.name(each.name), unit=texts.name(each.unit)))
    return replace(records, metric=metric, labels=records.labels.map(texts.labels))


def _summarizer(state: State, rewrite: Rewrite) -> State:
    templates = []
    for workload, level, outcome, old, _ in state["templates"]["templates"] if rewrite.keep_logs else ():
        words = words_of(Line.named(new := texts.template(old), level).message)
        templates.append([texts.identifier(workload), level, outcome, new, words])
    ordinary = {texts.identifier(workload): count for workload, count in state["templates"]["ordinary"].items()}
    routes = {}
    for route, (answer, seen) in state["routes"].items():
        caller, _, way = route.partition(" ")
        way = texts.operation(way) if " " in way or way.startswith("/") else texts.address(way)
        routes[f"{texts.identifier(caller)} {way}"] = texts.identifier(answer), seen
    return {"templates": {"templates": templates, "ordinary": ordinary}, "routes": routes}


def _verdict(verdict: Verdict, rewrite: Rewrite) -> Verdict:
    names = {*verdict.path, *(name for each in verdict.causes for name in (each.service, each.instance, each.node))}
    for cause in verdict.causes:
        cause.service, cause.instance, cause.node = map(texts.name, (cause.service, cause.instance, cause.node))
        for reason in cause.evidence:
            reason.text = rewrite.sentence(reason.text, names)
    for field in ("summary", "suspect", "changed"):
        setattr(verdict, field, rewrite.sentence(getattr(verdict, field), names))
    for field in ("impact", "path", "blind"):
        setattr(verdict, field, [rewrite.sentence(text, names) for text in getattr(verdict, field)])
    verdict.errors = list(map(rewrite.error, verdict.errors))
    return verdict


def _tracker(state: State, rewrite: Rewrite) -> State:
    for incident in state["open"]:
        if "course" not in incident:  # Format 4 numbered the kinds of evidence, in the order of its networks' columns.
            incident["course"] = Course(
                states.State.UNSEEN, incident["detected"], incident["active"], incident["calm_ticks"]
            )
            incident["lead"], incident["muted"] = (
                Layout.unstated().names[incident["lead"]],
                "muted" * incident.get("muted", False),
            )
        incident |= {"evidence": {}, "errors": [], "failures": []}  # They quote logs, and are gathered anew.
        incident["suspect"] = texts.identifier(incident["suspect"])
        incident["members"] = list(map(texts.identifier, incident["members"]))
        incident["verdict"] = incident["verdict"] and _verdict(msgspec.convert(incident["verdict"], Verdict), rewrite)
    return state


def _chart(chart: Chart, rewrite: Rewrite, names: set[str]) -> None:
    old, new = chart.lines[0].key, rewrite.key(chart.lines[0].key)
    for before, after in sorted(zip(old[2:], new[2:], strict=True), key=lambda pair: -len(pair[0])):
        before, after = (text.partition("\t")[0].removeprefix(WILDCARD).strip() for text in (before, after))
        chart.title = chart.title.replace(before, after or WILDCARD) if before else chart.title
    for name in names:
        chart.title = chart.title.replace(name, texts.name(name))
    chart.unit = texts.name(chart.unit)
    for line in chart.lines:
        line.instance, line.key = texts.name(line.instance), rewrite.key(line.key)


def _dossier(dossier: Dossier, rewrite: Rewrite) -> Dossier:
    names = {name for name in (*dossier.names, *dossier.names.values()) if texts.name(name) != name}
    dossier.names = {texts.name(instance): texts.name(service) for instance, service in dossier.names.items()}
    for box in dossier.map.boxes:
        box.name = texts.name(box.name)
    for row in dossier.timeline:
        row.instance, row.service, *row.others = map(texts.name, (row.instance, row.service, *row.others))
        row.text, row.tally = rewrite.sentence(row.text, names), None
    for chart in dossier.charts:
        _chart(chart, rewrite, names)
    for each in dossier.siblings:
        each.instance, each.node, each.version = map(texts.name, (each.instance, each.node, each.version))
    for new in dossier.new_logs:
        new.instance, new.template = texts.name(new.instance), rewrite.quote(new.template)
    return dossier


def _feedback(text: str) -> str:
    feedback = msgspec.json.decode(text, type=Feedback)
    feedback.service, feedback.instance = texts.name(feedback.service), texts.name(feedback.instance)
    return msgspec.json.encode(feedback).decode()


def _told(gist: str) -> str:
    suspect, space, kind = gist.rpartition(" ")
    return texts.name(suspect) + space + kind


_STATES: dict[str, Callable[[State, Rewrite], State]] = {"summarizer": _summarizer, "tracker": _tracker}


def _last_column(table: str, key: Any, value: Any, rewrite: Rewrite) -> Any:
    match table:
        case "summaries":
            return pack(_summary(unpack(value), rewrite))
        case "baselines":
            return pack(baselines.rewritten(unpack(value), rewrite))
        case "waiting":
            return (records := _waiting(restored(_with_new_columns(unpack(value))), rewrite)) and pack(
                state_of(records)
            )
        case "state":
            return pack(_STATES[key](unpack(value), rewrite)) if key in _STATES else value
        case "incidents":
            return msgspec.json.encode(_verdict(msgspec.json.decode(value, type=Verdict), rewrite)).decode()
        case "dossiers":
            return pack(msgspec.structs.asdict(_dossier(msgspec.convert(unpack(value), Dossier), rewrite)))
    return _feedback(value) if table == "feedback" else _told(value)


def rewritten(rewrite: Rewrite, table: str, row: Row) -> Row | None:
    """Only a row's last column holds text from telemetry. None means that nothing of the row is left."""
    try:
        value = _last_column(table, row[0], row[-1], rewrite)
    except pyzstd.ZstdError as error:
        if table not in ("summaries", "dossiers"):
            raise
        log.warning("Passing over %s in the store's %s: %s", row[0], table, error)
        return None
    return None if value is None else (*row[:-1], value)
