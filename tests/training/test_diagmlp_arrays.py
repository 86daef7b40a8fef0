"""DiagMLP on plain arrays, in both forms."""

import re
from dataclasses import fields

import numpy as np
import pytest
import torch

from firstfault.errors import InputError
from firstfault.models import runtime
from firstfault.models.diagmlp import PAPER, Size
from firstfault.training.arrays import Recipe, train_diagmlp
from running import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text()
both_forms = pytest.mark.parametrize("form", ["fixed", "set"])


def task(cases=400, instances=5, width=7, seed=0):
    """A third of the cases are healthy. In the others, the feature of the fault's kind rises on the cause."""
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 0.3, (cases, instances, width)).astype(np.float32)
    cause, kind = rng.integers(instances, size=cases), rng.integers(3, size=cases)
    cause[::3] = kind[::3] = -1
    faults = np.flatnonzero(cause >= 0)
    features[faults, cause[faults], kind[faults]] += 3
    return features, cause, kind


def accuracy(probabilities, labels):
    return np.mean((probabilities.argmax(1) == labels)[labels >= 0])


def assert_close(left, right):
    for ours, theirs in zip(left, right, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@both_forms
@pytest.mark.parametrize("shuffle", [0, 1])
def test_all_three_tasks_are_learned(form, shuffle):
    features, cause, kind = task(seed=1)
    found = train_diagmlp(*task(), recipe=Recipe(form, steps=150, shuffle=shuffle)).predict(features)
    assert np.mean((found.abnormal > 0.5) == (cause >= 0)) > 0.95
    assert accuracy(found.cause, cause) > 0.95
    assert accuracy(found.kind, kind) > 0.95


def test_only_the_fixed_form_knows_instances_by_position():
    features, _, kind = task()
    cause = np.where(kind >= 0, 4 - kind, -1)  # The instance that shows the fault is not the one to blame.
    fixed, pooled = (train_diagmlp(features, cause, recipe=Recipe(form, steps=150)) for form in ("fixed", "set"))
    assert accuracy(fixed.predict(features).cause, cause) > 0.95
    assert accuracy(pooled.predict(features).cause, cause) < 0.7


def test_the_set_form_carries_over_to_more_instances_in_any_order():
    model = train_diagmlp(*task(), recipe=Recipe(steps=150))
    features, cause, _ = task(instances=40, seed=1)
    found, backwards = model.predict(features), model.predict(features[:, ::-1])
    assert accuracy(found.cause, cause) > 0.95
    assert_close(found, backwards._replace(cause=backwards.cause[:, ::-1]))


def test_faults_without_a_known_cause_teach_detection():
    features, cause, _ = task()
    model = train_diagmlp(features, np.full_like(cause, -1), abnormal=cause >= 0, recipe=Recipe(steps=150))
    features, cause, _ = task(seed=1)
    assert np.mean((model.predict(features).abnormal > 0.5) == (cause >= 0)) > 0.95


@pytest.mark.parametrize(
    ("recipe", "width", "instances"),
    [
        (Recipe("fixed", members=2, steps=20), 7, [5]),
        (Recipe("set", members=2, steps=20), 7, [1, 5, 300]),
        (Recipe("fixed", PAPER, steps=3), 3 * PAPER.position, [5]),
        (Recipe("set", PAPER, steps=3), 3 * PAPER.position, [5]),
    ],
    ids=["fixed", "set", "fixed, paper size", "set, paper size"],
)
def test_onnx_agrees_with_torch(recipe, width, instances, tmp_path):
    model = train_diagmlp(*task(width=width), recipe=recipe)
    model.export(tmp_path / "model.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    session = runtime.session(tmp_path / "model.onnx", "cpu")
    for features in (task(cases, count, width)[0] for cases in (1, 9) for count in instances):
        found = model.predict(features)
        assert_close(session.run(found._fields, {"features": features}), found)
        assert_close([found.cause.sum(1), found.kind.sum(1)], [1, 1])


@both_forms
def test_a_seed_decides_the_model_and_touches_nothing_else(form):
    given, state = task(), torch.get_rng_state()
    first, again, other = (
        train_diagmlp(*given, recipe=Recipe(form, steps=5, shuffle=0.5), seed=seed).predict(given[0]).cause
        for seed in (1, 1, 2)
    )
    np.testing.assert_allclose(first, again, atol=1e-6)
    assert not np.allclose(first, other, atol=1e-3)
    assert torch.equal(state, torch.get_rng_state())
    np.testing.assert_array_equal(given[0], task()[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.zeros((2, 3))}, "features must be (cases, instances, features)"),
        ({"features": np.zeros((2, 0, 4))}, "each at least 1, not (2, 0, 4)"),
        ({"features": [[[1], [2]], [[3]]]}, "features has rows of different lengths"),
        ({"features": [[[0], [0]], [[np.nan], [0]]]}, "features[1, 0, 0] is not a finite float32"),
        ({"features": np.full((2, 3, 4), 1e300)}, "features[0, 0, 0] is not a finite float32"),
        ({"features": np.full((2, 3, 4), 3e38)}, "training diverged"),
        ({"cause": ["cart", "payment"]}, "cause must hold numbers"),
        ({"cause": [0]}, "cause must have one label for each of the 2 cases"),
        ({"cause": [0, 3]}, "cause[1] is 3, but must be a whole number from -1 to 2"),
        ({"cause": [-1, -1]}, "every case is healthy"),
        ({"kind": [0.5, 1]}, "kind[0] is 0.5"),
        ({"kind": [0, 10**12]}, "from -1 to 999"),
        ({"abnormal": [True, False]}, "case 1 has a cause or a kind, but is not abnormal"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train_diagmlp(**{"features": np.zeros((2, 3, 4)), "cause": [0, 1]} | change, recipe=Recipe(steps=2))


@pytest.mark.parametrize(
    "change", [{"form": "graph"}, {"steps": 0}, {"members": 1.5}, {"hide": 1}, {"shuffle": 2}, {"rate": 0}]
)
def test_a_bad_recipe_is_named(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} must be"):
        Recipe(**change)


def test_a_model_refuses_arrays_of_another_shape():
    model = train_diagmlp(*task(), recipe=Recipe("fixed", steps=1))
    with pytest.raises(InputError, match="trained on 7 features for each instance, not 8"):
        model.predict(task(width=8)[0])
    with pytest.raises(InputError, match="knows 5 instances, not 6"):
        model.predict(task(instances=6)[0])


def test_the_documented_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    exec(re.search(r"## DiagMLP\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
    assert names["top1"] > 0.95
    assert_close(names["served"], names["found"])


def test_the_documented_defaults_are_the_real_ones():
    for name in (each.name for each in fields(Recipe)):
        assert eval(re.search(rf"\| `{name}` \| `(.*?)`", PAGE)[1], {"Size": Size}) == getattr(Recipe(), name)
