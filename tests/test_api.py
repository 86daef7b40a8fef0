"""The Python API for recordings, and GSTGPT on plain arrays."""

import json
import re
from datetime import datetime

import msgspec
import numpy as np
import pytest

from firstfault import api
from firstfault.errors import InputError
from firstfault.models import runtime
from firstfault.training.windows import Series, train_gstgpt
from running import ROOT, lines


def documented(title):
    page = (ROOT / "docs" / "python.md").read_text()
    exec(re.search(rf"## {title}\n.*?```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    return names


def test_the_documented_example_gives_what_the_commands_do(story, recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recording").symlink_to(recording)
    found = documented("Recordings, graphs and verdicts")
    verdict, at = found["verdict"], found["incidents"][0].started_at
    assert json.loads(msgspec.json.encode(found["incidents"])) == lines("replay", recording)
    assert [json.loads(msgspec.json.encode(verdict))] == lines("diagnose", recording, "--at", at)
    assert verdict.causes[0].instance == found["worst"].name == story[0].labels[0].instance
    assert api.diagnose(found["summaries"], datetime.fromisoformat(at)) == verdict
    with pytest.raises(InputError, match="no time zone"):
        api.diagnose(found["summaries"], datetime(2026, 1, 1))


def test_gstgpt_learns_later_faults_from_arrays_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = documented("GSTGPT")
    probability = found["probability"]
    assert np.isnan(probability[:9]).all()
    assert ((probability[9:] > 0.5) == found["labels"][289:]).mean() > 0.99
    (logit,) = runtime.session(tmp_path / "gstgpt-own.onnx", "cpu").run(["logit"], found["later"].window(25)._asdict())
    np.testing.assert_allclose(1 / (1 + np.exp(-logit[:, -1])), probability[25], atol=1e-4)


def test_without_labels_a_break_in_a_rhythm_has_the_largest_forecast_error():
    wave = np.sin(np.arange(120)[:, None, None] * 0.8 + np.arange(3)[:, None])
    model = train_gstgpt(Series(wave, wave, wave[:, :1], [(0, 1)]), steps=150)
    broken, tick = wave.copy(), 40 + wave[40:, 2].argmax()
    broken[tick, 2] *= -1  # Still within its usual range.
    _, error = model.predict(Series(broken, wave, wave[:, :1], [(0, 1)]))
    assert np.unravel_index(np.nanargmax(error[: tick + 1]), error.shape) == (tick, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": np.full((12, 2, 1), np.nan)}, "metrics must be finite"),
        ({"logs": np.zeros((12, 3, 1))}, "shapes do not agree"),
        ({"edges": [(0, 2)]}, "from 0 to 1"),
        ({"edges": [("a", "b")]}, "must hold numbers"),
        ({"labels": np.full((12, 2), 2)}, "labels must be -1, 0 or 1"),
    ],
)
def test_bad_arrays_are_named(change, message):
    given = {"metrics": np.zeros((12, 2, 1)), "logs": np.zeros((12, 2, 1)), "traces": np.zeros((12, 1, 1))}
    given |= {"edges": [(0, 1)], "labels": None} | change
    labels = given.pop("labels")
    with pytest.raises(InputError, match=message):
        train_gstgpt(Series(**given), labels, steps=1)
