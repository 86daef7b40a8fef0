"""The INTERNAL spans that a framework like Express puts under a SERVER span. They never fail."""

import numpy as np

from firstfault.base.columns import Array
from firstfault.conventions.spans import INTERNAL
from firstfault.simulation.playback import Playback
from firstfault.simulation.records import Context, SpanShape

_LONGEST_MIDDLEWARE = 0.00005


def framework_spans(
    play: Playback, names: tuple[str, ...], route: str, server: Context, handler: Context, start: Array, end: Array
) -> None:
    """A brief span for each middleware in `names`, and then the handler's span."""
    each = np.minimum(_LONGEST_MIDDLEWARE, (end - start) / 100)
    for place, name in enumerate(names):
        shape = SpanShape(f"middleware - {name}", INTERNAL, name, "middleware")
        play.span(shape, play.child(server), server.span, start + place * each, start + (place + 1) * each)
    shape = SpanShape(f"request handler - {route}", INTERNAL, route, "handler")
    play.span(shape, handler, server.span, start + len(names) * each, end)
