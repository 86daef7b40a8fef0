"""Times, selectors and mistakes on the command line."""

import re

import pytest

from firstfault.base.notation import moment
from firstfault.base.time import HOUR, MINUTE, SECOND
from firstfault.cli.config import load
from firstfault.errors import InputError
from running import ROOT, lines, run
from standins import Receiver

NOW = 1_772_330_520 * SECOND  # 2026-03-01T02:02:00Z


@pytest.mark.parametrize(("text", "since"), [
    ("2026-03-01 03:02+01:00", 0), ("2026-03-01 03:02:00 +0100", 0), ("2026-03-01 02:02 utc", 0), ("now", 0),
    ("1772330520", 0), ("1772330519.5", SECOND // 2), ("1772330519000", SECOND),
    ("2h ago", 2 * HOUR), ("1h30m ago", 90 * MINUTE), ("2 Hours 5 mins ago", 125 * MINUTE), ("now-15m", 15 * MINUTE),
    ("9" * 400 + "d ago", NOW),
])  # fmt: skip
def test_times_are_taken_as_people_type_them(text, since):
    assert moment(text, NOW) == NOW - since


@pytest.mark.parametrize(("text", "message"), [
    ("2026-03-01 03:02", "no time zone: end it with Z for UTC, as in 2026-03-01T03:02:00Z, or with an offset"),
    ("20260301", "no time zone"),
    ("2h", "you can also write '2026-03-01 03:02\\+01:00', Unix seconds or '2h ago'"),
    ("2026-03-01 03:02 CET", "is not an RFC 3339 time"),
])  # fmt: skip
def test_a_time_that_cannot_be_read_says_how_to_write_it(text, message):
    with pytest.raises(InputError, match=message):
        moment(text, NOW)


@pytest.mark.parametrize(("flags", "message"), [
    ({"prometheus_selector": "up{job=a}"}, "--selector: 'up{job=a}' is not a selector"),
    ({"prometheus_selector": 'job="a"} or {job="b"'}, "is not a selector"),
    ({"prometheus_url": "localhost:9090"}, "--prometheus: it is not a URL"),
    ({"jaeger_url": "http://reader:123/hidden@jaeger"}, "--jaeger: .* write / as %2F"),
    ({"jaeger_url": "http://jaeger:hidden"}, "its host or port cannot be read"),
    ({"jaeger_login": "hidden"}, "write it as USER:PASSWORD"),
    ({"jaeger_login": "a:hidden", "jaeger_token": "hidden"}, "set either jaeger_token or jaeger_login"),
])  # fmt: skip
def test_bad_settings_are_named_and_not_repeated(flags, message):
    with pytest.raises(InputError, match=message) as error:
        load(None, {}, flags)
    assert "hidden" not in str(error.value)


@pytest.mark.parametrize(("arguments", "message"), [
    ("record --from now-1h --out {folder}/new", "give --prometheus URL or --jaeger URL"),
    ("record --jaeger {url} --out {folder}/new", "give --from TIME"),
    ("record --jaeger {url} --from now-1h --to now-2h --out {folder}/new", "does not end after it starts"),
    ("record --jaeger {url} --from now-400d --out {folder}/new", "is over 31 days"),
    ("record --jaeger {url} --from now-1h --out {folder}", "is not empty"),
    ("diagnose --jaeger {url} --at 2199-01-01T00:00Z", "is in the future"),
    ("diagnose --at now", "give a recording, or --prometheus URL"),
    ("replay {folder} --from now-1h", "go with --prometheus URL"),
])  # fmt: skip
def test_mistakes_are_told_before_anything_is_asked(arguments, message, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with Receiver() as server:
        assert message in run(*arguments.format(url=server.url, folder=tmp_path).split(), status=2).stderr
    assert server.taken == []


def test_beside_a_recording_a_backend_in_the_settings_is_left_alone(story, recording, tmp_path):
    (label,) = story[0].labels
    with Receiver() as server:
        (config := tmp_path / "settings.yaml").write_text(f"prometheus_url: {server.url}")
        (answer,) = lines("diagnose", recording, "--at", label.start // SECOND, "--config", config)
    assert (answer["causes"][0]["instance"], server.taken) == (label.instance, [])


def test_the_documented_settings_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "token").write_text("abc")
    examples = re.findall("```yaml\n(.*?)```", (ROOT / "docs/record.md").read_text(), re.DOTALL)
    assert examples
    for text in examples:
        (tmp_path / "example").write_text(text)
        assert len(load(tmp_path / "example", {}, {}).model_fields_set) == len(re.findall(r"(?m)^\w+:", text))
