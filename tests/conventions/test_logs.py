"""Logs in, templates and rows out."""

import json

import numpy as np
import pytest

from firstfault.base.packing import pack, unpack
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Channel
from telemetry import CLIENT, Seen, at, line, logs, span, traces

LINES = INFO, WARNING, ERROR = Channel.UNTRACED_LINE, Channel.WARNING_LINE, Channel.ERROR_LINE


def templates(*bodies):
    seen = Seen(logs("web", *map(line, bodies)))
    return {key[-1]: (channel, count) for channel in LINES for key, count in seen.count(channel).items()}


@pytest.mark.parametrize("body", [
    "ERROR lost order 17",
    b"ERROR lost order 17",
    json.dumps({"log": "ERROR lost order 17\n", "stream": "stderr"}),
    "2026-01-01T03:00:01.5Z stderr F ERROR lost order 17",
    "\x1b[31mERROR\x1b[0m lost order 17\n\tat com.shop.Orders.save(Orders.java:3)",
    {"message": "ERROR lost order 17", "thread": "main"},
    json.dumps({"log": json.dumps({"msg": "ERROR lost order 17", "level": "error"})}),
])  # fmt: skip
def test_the_message_is_templated_and_not_its_wrapper(body):
    assert templates(body) == {"ERROR lost order <*>": (Channel.ERROR_LINE, 1)}


def test_variable_parts_share_a_template():
    found = templates(
        *(f"the report for customer {name} was sent in {i} ms" for i, name in enumerate(["ann", "bo", "cy"]))
    )
    assert list(found.values()) == [(Channel.UNTRACED_LINE, 3)]


@pytest.mark.parametrize("bodies", [
    ("the nightly export of all accounts succeeded", "the nightly export of all accounts failed"),
    ('"GET /cart HTTP/1.1" 200 512', '"GET /cart HTTP/1.1" 500 512'),
    ("request to the cart was handled with status=200", "request to the cart was handled with status=500"),
])  # fmt: skip
def test_outcomes_get_different_templates(bodies):
    assert sorted(templates(*bodies).values()) == [(Channel.UNTRACED_LINE, 1), (Channel.WARNING_LINE, 1)]


@pytest.mark.parametrize(("body", "channel"), [
    *((json.dumps({"level": level, "msg": "done"}), channel) for level, channel in {
        10: INFO, 30: INFO, 40: WARNING, 50: ERROR, 60: ERROR, "50": ERROR, 7: INFO, 6: INFO, 5: INFO, 4: WARNING,
        3: ERROR, 2: ERROR, 200: INFO, 300: WARNING, 400: ERROR, "FINE": INFO, "FINEST": INFO, "SEVERE": ERROR,
    }.items()),
    ({"level": 50, "msg": "done"}, ERROR), ({"level": "30", "msg": "done"}, INFO),
    ({"level": "50", "msg": "done"}, ERROR),
    ("level=30 done", INFO), ("level=50 done", ERROR), ("<134>done", INFO), ("<131>done", ERROR), ("FINE done", INFO),
    (json.dumps({"request": "x" * 900, "level": 30, "msg": "done"}), INFO),
    (json.dumps({"request": "x" * 900, "level": 50, "msg": "done"}), ERROR),
    (json.dumps({"request": "x" * 900, "level": "warn", "msg": "done"}), WARNING),
    ("ValueError: no such row", ERROR), ("java.io.IOException: broken pipe", ERROR),
    ("Traceback (most recent call last):", ERROR), ("INFO retrying after IOException", WARNING),
], ids=lambda value: str(value)[-40:])  # fmt: skip
def test_levels(body, channel):
    """The cases share one cache, so those that differ only in a number would be taken for each other."""
    assert [found for found, _ in templates(body).values()] == [channel]


def test_lines_that_differ_only_in_their_level_or_error_code_are_counted_apart():
    bodies = [json.dumps({"level": 50 if number else 30, "msg": "request completed"}) for number in range(100)]
    seen = Seen(logs("web", *map(line, bodies), *(line(f"answered status={code}") for code in (401, 404, 404))))
    assert list(seen.count(ERROR).values()) == [99]
    assert {key[-1]: count for key, count in seen.count(INFO).items()} == {
        "request completed": 1,
        "answered status=401": 1,
        "answered status=404": 2,
    }


def test_lines_join_a_span_that_ends_in_a_later_tick():
    written = [line("order accepted", 2, 1), line("order accepted", 3, 1), line("tick", 14)]
    seen = Seen(traces("web", span(1, 1, 15), span(2, 13, 15)), logs("web", *written))
    assert seen.count(Channel.WROTE) == {("web", "work", "order accepted"): 1}
    assert seen.count(Channel.LOGGABLE) == {("web", "work"): 2}


def test_an_error_line_about_a_failed_callee_is_not_the_callers_own():
    seen = Seen(
        traces("web", span(1, 1, 2), span(2, 1, 2, 1, kind=CLIENT, error=True)),
        logs("web", line("upstream broke", 1.9, 1, severity_number=17), line("disk broke", severity_text="ERROR")),
    )
    assert [key[-1] for key in seen.count(Channel.ERROR_LINE)] == ["disk broke"]


def test_a_log_without_a_time_takes_its_observed_time_or_its_neighbours():
    lines = [line("a", time_unix_nano=0, observed_time_unix_nano=at(25)), line("", time_unix_nano=0)]
    seen = Seen(logs("web", *lines))
    assert [tick.end for tick in seen.ticks] == [at(30)]
    assert sum(seen.count(Channel.UNTRACED_LINE).values()) == 2


def test_all_different_and_very_long_lines_stay_bounded():
    words = np.random.default_rng(0).choice(list("ghijklmnopqrstuvwxyz"), (4000, 6, 5))
    storm = [line(" ".join(map("".join, each)), number / 40) for number, each in enumerate(words)]
    seen = Seen(logs("noisy", *storm, line("x" * 2_000_000)), logs("quiet", line("ERROR disk broke")))
    assert sorted(seen.summarizer.templates.counts.values()) == [1, 1000]
    assert max(len(key.detail) for key in seen.total.keys) < 300
    assert seen.count(Channel.ERROR_LINE) == {("quiet", "quiet", "ERROR disk broke"): 1}


def test_a_line_keeps_its_template_after_a_restart_although_a_closer_one_has_come_since():
    first, second, closer = (
        f"the night train left from {end}" for end in ("york on time", "york too late", "hull too late")
    )
    seen, restored = Seen(logs("web", line(first, 1), line(second, 11), line(closer, 21))), Summarizer(10)
    restored.restore(unpack(pack(seen.summarizer.state())))
    assert [key[-1] for key in Seen(logs("web", line(second)), summarizer=restored).count(INFO)] == [first]


def test_a_line_is_not_taken_for_another_workloads_that_differs_in_a_digit():
    seen = Seen(logs("travel2", line("Travel2Controller answered")), logs("travel", line("TravelController answered")))
    assert {key[0]: key[-1] for key in seen.count(INFO)}["travel"] == "TravelController answered"


def test_restored_templates_keep_their_names():
    seen, restored = Seen(logs("web", line("the report for customer ann was sent"))), Summarizer(10)
    restored.restore(unpack(pack(seen.summarizer.state())))
    later = Seen(logs("web", line("the report for customer bo was sent")), summarizer=restored)
    assert later.count(Channel.UNTRACED_LINE) == seen.count(Channel.UNTRACED_LINE)
