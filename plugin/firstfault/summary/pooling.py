"""Several workers' summaries of one tick, as the summary that one process would have made."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from firstfault.otlp.lines import ERROR, INFO, WARNING, Line
from firstfault.summary.quota import OTHER
from firstfault.summary.summary import COUNT, Channel, Key, Summary, merge
from firstfault.summary.templates import CHATTY, Templates

_LEVELS: dict[int, int] = {
    Channel.WROTE: INFO,
    Channel.UNTRACED_LINE: INFO,
    Channel.WARNING_LINE: WARNING,
    Channel.ERROR_LINE: ERROR,
}


def _vouched(whole: Summary) -> Summary:
    """Counts the spans that wrote nothing while any of the workers saw their instance's lines arrive."""
    writing: dict[str, list[int]] = defaultdict(list)
    for key in whole.keys:
        if key.channel == Channel.WRITING:
            writing[key.instance] += map(int, key.detail.split())
    keys, kept = [], []
    for row, key in enumerate(whole.keys):
        if key.channel == Channel.SILENT and (slots := writing.get(key.instance)):
            start, end = map(int, key.detail.split())
            if end >= min(slots) and start <= max(slots):
                key = Key(key.instance, Channel.LOGGABLE.value, key.subject)
        if key.channel < Channel.WRITING:
            keys.append(key)
            kept.append(row)
    return replace(whole, keys=keys, values=whole.values[kept])


def pool(parts: Sequence[Summary], templates: Templates) -> Summary:
    """A worker names templates, and calls a workload chatty, by the lines that it saw. `templates` speaks for all."""
    whole = _vouched(merge(parts))
    counts, lines, habits = Counter[tuple[str, Line]](), {}, {}
    for row, key in enumerate(whole.keys):
        if Channel.WROTE <= key.channel < Channel.LEVEL and (owner := whole.instances.get(key.instance)):
            if key.channel in _LEVELS and key.detail != OTHER:
                lines[row] = owner.workload, Line.named(key.detail, _LEVELS[key.channel])
                counts[lines[row]] += int(whole.values[row, COUNT])
            if key.channel >= Channel.LINES:
                habits[row] = owner.workload
                if key.subject == "chatty":
                    templates.ordinary[owner.workload] = CHATTY
    names, keys = templates.name(list(counts), list(counts.values()), whole.end), list(whole.keys)
    for row, line in lines.items():
        keys[row] = keys[row]._replace(detail=names[line])
    for row, workload in habits.items():
        keys[row] = keys[row]._replace(subject=templates.habit(workload))
    # No lines from a chatty workload is a gap, and no sign of health.
    kept = [row for row, key in enumerate(keys) if key.subject != "chatty" or whole.values[row, COUNT]]
    return merge([replace(whole, keys=[keys[row] for row in kept], values=whole.values[kept])])
