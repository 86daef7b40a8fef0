"""Rows of request metrics, as the rows that the same requests' spans would have given."""

from dataclasses import replace

import numpy as np

from firstfault.base.columns import Array, Coded, same, zipped
from firstfault.baseline.history import TINY
from firstfault.conventions.outcomes import FAILED, REFUSED
from firstfault.graph.harm.flows import WHOLE
from firstfault.summary.keys import Keys
from firstfault.summary.summary import COUNT, TOTAL, WEIGHT, Channel, Summary


def _as(
    part: Summary, where: Array, channel: Channel, subject: Coded[str], detail: Coded[str], *columns: int
) -> Summary:
    """Some rows under other keys, with only those `columns` of their values."""
    keys = Keys(part.keys.instance, np.full(len(where), channel, np.int8), subject, detail)
    return replace(part, keys=keys, values=part.values * np.isin(np.arange(part.values.shape[1]), columns)).take(where)


def _ended(part: Summary, *outcomes: int) -> Array:
    result: Array = (part.keys.channel == Channel.METERED) & part.keys.detail.test({*map(str, outcomes)}.__contains__)
    return result


def requests(part: Summary, route: Coded[str]) -> list[Summary]:
    timed, nothing = part.keys.channel == Channel.METERED_TIME, same("", len(part.keys))
    return [
        _as(part, ~timed, Channel.REQUESTS, route, nothing, COUNT, WEIGHT),
        _as(part, _ended(part, FAILED), Channel.REQUEST_ERRORS, route, nothing, COUNT, WEIGHT),
        _as(part, _ended(part, REFUSED), Channel.REFUSALS, route, nothing, COUNT, WEIGHT),
        _as(part, timed, Channel.REQUEST_TIME, route, nothing, TOTAL),
        _as(part, timed, Channel.REQUEST_BUCKET, route, part.keys.detail, COUNT, WEIGHT),
    ]


def calls(part: Summary, targets: Coded[str], peers: Coded[str], served: Summary) -> list[Summary]:
    """Nothing tells which failed calls made requests fail. They are taken to, as far as there are failed requests."""
    timed, failed = part.keys.channel == Channel.METERED_TIME, _ended(part, FAILED, REFUSED)
    route, callee = same(WHOLE, len(timed)), zipped(targets, peers).map("\t".join)
    bad = served.take(served.keys.among([Channel.REQUEST_ERRORS, Channel.REFUSALS]))
    owner = Coded.concatenate([part.keys.instance, bad.keys.instance]).codes
    caller, hurt = owner[: len(timed)], owner[len(timed) :]
    of_calls = np.bincount(caller, part.values[:, WEIGHT] * failed, len(owner))
    share = (np.bincount(hurt, bad.values[:, WEIGHT], len(owner)) / np.maximum(of_calls, TINY)).clip(max=1)
    fatal = replace(part, values=part.values * share[caller, None])
    return [
        _as(part, ~timed, Channel.CALL_TIME, route, callee, WEIGHT),
        _as(part, timed, Channel.CALL_TIME, route, callee, TOTAL),
        _as(part, failed, Channel.CALL_ERRORS, route, callee, WEIGHT),
        *(_as(fatal, failed, each, route, callee, WEIGHT) for each in (Channel.FATAL_CALLS, Channel.FATAL_ANSWERS)),
    ]
