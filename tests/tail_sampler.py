"""What the Collector's tail_sampling processor does to simulated requests, for stories that are too long to play."""

from collections import defaultdict

from firstfault.simulation.emit import Export
from telemetry import MESSAGES


def tail_sampled(exports, since, wait=45, share=0.1, slow=0.5, errors=True):
    """From `since` on, a trace is held for `wait`, and kept if it failed, if it was `slow`, or by chance."""
    requests = [(each, MESSAGES["traces"].FromString(each.data)) for each in exports if each.signal == "traces"]
    requests = [pair for pair in requests if pair[0].second > since]
    kept, decided = set(), defaultdict(lambda: 10**9)
    for each, request in requests:
        for span in (span for group in request.resource_spans for span in group.scope_spans[0].spans):
            decided[span.trace_id] = min(decided[span.trace_id], each.second + wait)
            lasted = (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9
            if (errors and span.status.code == 2) or lasted > slow or span.trace_id[-1] < 256 * share:
                kept.add(span.trace_id)
    later = defaultdict(MESSAGES["traces"])
    for each, request in requests:
        for group in request.resource_spans:
            by_second = defaultdict(list)
            for span in group.scope_spans[0].spans:
                if span.trace_id in kept:
                    by_second[max(decided[span.trace_id], each.second)].append(span)
            for second, spans in by_second.items():
                later[second].resource_spans.add(resource=group.resource, scope_spans=[{"spans": spans}])
    others = [each for each in exports if each.signal != "traces" or each.second <= since]
    return sorted([*others, *(Export(second, "traces", each.SerializeToString()) for second, each in later.items())])
