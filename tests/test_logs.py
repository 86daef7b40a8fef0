"""Logs in, templates and rows out."""

import json

import numpy as np
import pytest

from firstfault.packing import pack, unpack
from firstfault.summary.summarizer import Summarizer
from firstfault.summary.summary import Channel
from telemetry import CLIENT, Seen, at, line, logs, span, traces

LINES = (Channel.UNTRACED_LINE, Channel.WARNING_LINE, Channel.ERROR_LINE)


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


@pytest.mark.parametrize(("body", "secret"), [
    ("login with password=hunter failed", "hunter"),
    ('config {"api_key": "open sesame"}', "sesame"),
    ("header Authorization: Bearer letmein", "letmein"),
    ("mail sent to ann.lee@example.com", "ann.lee"),
    ("charged card 4111 1111 1111 1111", "4111"),
    ("connecting to postgres://app:swordfish@db/shop", "swordfish"),
    ("got eyJhbGciOi.eyJzdWIiOi.SflKxwRJ", "SflKxwRJ"),
    ("id " + "1234567890" * 46 + " for ann.lee@example.com", "ann.lee"),
    ({"msg": "session token: letmein"}, "letmein"),
])  # fmt: skip
def test_secrets_are_masked_in_everything_kept(body, secret):
    seen = Seen(logs("web", line(body)))
    kept = repr([seen.total.state(), seen.summarizer.state()])
    assert "<*>" in kept
    assert secret not in kept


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


def test_restored_templates_keep_their_names():
    seen, restored = Seen(logs("web", line("the report for customer ann was sent"))), Summarizer(10)
    restored.restore(unpack(pack(seen.summarizer.state())))
    later = Seen(logs("web", line("the report for customer bo was sent")), summarizer=restored)
    assert later.count(Channel.UNTRACED_LINE) == seen.count(Channel.UNTRACED_LINE)
