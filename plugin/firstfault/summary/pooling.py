"""Several workers' summaries of one tick, as the summary that one process would have made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from firstfault.base.columns import Array, Coded, same, zipped
from firstfault.conventions.lines import Line
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, LINE_LEVELS, Channel, Summary, concatenate
from firstfault.summary.templates import CHATTY, Templates


def _overwritten(column: Coded[str], rows: Array, new: Coded[str]) -> Coded[str]:
    codes = column.codes.copy()
    codes[rows] = new.codes + len(column.values)
    return Coded(codes, [*column.values, *new.values]).compacted()


def _vouched(whole: Summary) -> Summary:
    """Counts the spans that wrote nothing while any of the workers saw their instance's lines arrive."""
    keys, size = whole.keys, len(whole.keys.instance.values)

    def slots(rows: Array) -> Array:
        details = keys.detail.take(rows).compacted()
        return details.map(lambda text: tuple(map(int, text.split()))).array(int).reshape(-1, 2).T

    writing, silent = (np.flatnonzero(keys.channel == each) for each in (Channel.WRITING, Channel.SILENT))
    first, last = np.full(size, np.inf), np.full(size, -np.inf)
    for extreme, result, times in zip((np.minimum, np.maximum), (first, last), slots(writing), strict=True):
        extreme.at(result, keys.instance.codes[writing], times)
    (start, end), owner = slots(silent), keys.instance.codes[silent]
    rows, channel = silent[(end >= first[owner]) & (start <= last[owner])], keys.channel.copy()
    channel[rows] = Channel.LOGGABLE
    keys = replace(keys, channel=channel, detail=_overwritten(keys.detail, rows, same("", len(rows))))
    return replace(whole, keys=keys).take(~np.isin(channel, [Channel.WRITING, Channel.SILENT]))


def pool(parts: Sequence[Summary], templates: Templates) -> Summary:
    """A worker names templates, and calls a workload chatty, by the lines that it saw. `templates` speaks for all."""
    whole = _vouched(concatenate(parts))
    keys, workload = whole.keys, whole.workloads()
    templates.lifetimes.note(whole.instances.values(), whole.end)
    owned = workload.test(bool)
    counted = np.flatnonzero(owned & (keys.channel >= Channel.LINES) & (keys.channel < Channel.LEVEL))
    habits = zipped(workload.take(counted), keys.subject.take(counted))
    for name, habit in habits.values:
        if habit == "chatty":
            templates.ordinary[name] = CHATTY
    written = np.flatnonzero(owned & keys.among(LINE_LEVELS) & keys.detail.test(OTHER.__ne__))
    level = keys.channels.take(written).map(LINE_LEVELS.get)
    lines = zipped(workload.take(written), keys.detail.take(written), level)
    lines = lines.map(lambda line: (line[0], Line.named(*line[1:])))
    counts = np.bincount(lines.codes, whole.values[written, COUNT]).astype(int).tolist()
    names = templates.name(list(lines.values), counts, whole.end)
    subject = _overwritten(keys.subject, counted, habits.map(lambda pair: templates.habit(pair[0])))
    keys = replace(keys, subject=subject, detail=_overwritten(keys.detail, written, lines.map(names.__getitem__)))
    # No lines from a chatty workload is a gap, and no sign of health.
    return replace(whole, keys=keys).take(subject.test("chatty".__ne__) | (whole.values[:, COUNT] > 0)).summed()
