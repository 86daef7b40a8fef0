"""Lets `serve` learn what is usual from the backends, so that a first start has no learning period."""

import logging
import threading
import time
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from firstfault.backends.client import StoppedError
from firstfault.backends.recorder import Recorder
from firstfault.backends.slicing import Period
from firstfault.base.time import SECOND
from firstfault.errors import InputError
from firstfault.offline.playback import Playback
from firstfault.otlp.recording import files
from firstfault.serve.live import Live

LONGEST_FETCH = 120
"""Seconds. Live telemetry waits meanwhile, so after this the newest part, which has been fetched, must do."""
STILL_ARRIVING = 30 * SECOND
"""Of this latest time the backends have only a part, which would be learned as a fall in traffic."""

log = logging.getLogger(__name__)


def _fetch(live: Live, period: Period, folder: Path, stop: threading.Event) -> None:
    deadline = time.monotonic() + LONGEST_FETCH
    recorder = Recorder(live.settings, log.warning, give_up=lambda: stop.is_set() or time.monotonic() > deadline)
    try:
        recorder.record(folder, [period])
    except StoppedError:
        if not stop.is_set():
            log.warning("The warm-up stopped fetching after %g s", LONGEST_FETCH)
    except InputError as error:
        log.warning("The warm-up could not fetch everything: %s", error)


def warm_up(live: Live, stop: threading.Event) -> None:
    """No trouble with a backend stops the sidecar. It then learns from live telemetry, as it otherwise would."""
    tick = round(live.settings.tick * SECOND)
    end = (live.clock() - STILL_ARRIVING) // tick * tick
    period = Period(end - round(live.settings.fetch_history * SECOND) // tick * tick, end)
    log.info("Warming up on the data %s", period)
    try:
        with TemporaryDirectory(prefix="firstfault-", ignore_cleanup_errors=True) as name:
            _fetch(live, period, Path(name), stop)
            if fetched := [file for file in files([Path(name)]) if file.stat().st_size]:
                playback = Playback(fetched, live.settings, log.warning)
                live.learn(takewhile(lambda each: each.end <= end and not stop.is_set(), playback), playback.summarizer)
    except (InputError, OSError) as error:
        log.warning("The warm-up failed: %s", error)
    except Exception:
        log.exception("The warm-up failed")
    learning = not live.status.frame or live.status.frame.graph.learning
    log.info("The warm-up is over" + (", and live telemetry must teach the rest" if learning else ""))
