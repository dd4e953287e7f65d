"""The stored studies are what their code computes today, and the book's advice is what the library does."""

import json
import re
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from chapter_code import CHAPTERS  # which also puts the studies on the path
from studies import league, rivals
from studies.__main__ import studies
from studies.effect_intervals import POPULATIONS, effect_intervals

import incidental as inc

ROOT = CHAPTERS.parent
SAMPLES = {
    "correction_limits": [("probit", 1.5, 2), ("logit", 0.5, 1)],
    "hahn_newey_draws": [(50, 4)],
    "prior_limits": [("probit", "tied to x")],
    "differencing_limits": [("skewed", 3)],
    "league": [
        ("probit", 100, 2),
        ("ρ = 0.9", 100, 4),
        ("variance", 1000, 3),
        ("Poisson", 100, 4),
    ],
}
HOSTILE = {
    path.stem: import_module(f"studies.{path.stem}").TRIALS for path in CHAPTERS.glob("studies/hostile_*.py")
}
TRIALS = sorted((study, name) for study, trials in HOSTILE.items() for name in trials)


def leaves(value, path=""):
    if isinstance(value, str):
        return {f"{path}={value}": 0}
    if not isinstance(value, dict | list):
        return {} if path.endswith("seconds") else {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}


def test_every_study_is_complete_and_sampled():
    assert studies().keys() == SAMPLES.keys() | HOSTILE.keys() | {"effect_intervals"}
    for study in studies().values():
        assert list(study.answers) == study.keys


@pytest.mark.parametrize(
    ("name", "key"), [(name, key) for name, keys in SAMPLES.items() for key in keys], ids=str
)
def test_a_sample_is_recomputed(name, key):
    study = studies()[name]  # stored to five figures
    assert leaves(study.compute(*key)) == pytest.approx(leaves(study(*key)), rel=2e-4, abs=1e-5, nan_ok=True)


def test_the_limits_of_the_leagues_average_effects_are_recomputed(monkeypatch):
    """Its samples take a minute. Those of `effect_intervals` check the same code."""
    monkeypatch.setattr(league, "DRAWS", 3)
    key = "probit effect", 10_000, 2
    found, stored = (
        {name: row["limit"] for name, row in study(*key)["rows"].items()}
        for study in (league.league.compute, league.league)
    )
    assert found == pytest.approx(stored, rel=2e-4, abs=1e-5)


@pytest.mark.parametrize(("study", "name"), TRIALS)
def test_a_hostile_designs_first_samples_are_recomputed_and_its_default_meets_the_standard(study, name):
    stored = studies()[study](name)
    first = HOSTILE[study][name].run(0, 2)
    assert leaves(first) == pytest.approx(leaves(stored["first"]), rel=2e-4, abs=1e-5, nan_ok=True)
    error = (0.92 * 0.08 / stored["draws"]) ** 0.5
    assert stored["default"]["answered"] >= 0.99
    assert stored["default"]["coverage"] >= 0.92 - 2 * error


@pytest.mark.parametrize("name", POPULATIONS)
def test_an_average_effects_first_samples_are_recomputed_and_its_interval_meets_the_standard(name):
    stored = effect_intervals(name)
    assert POPULATIONS[name].run(2, stored["truth"]) == pytest.approx(stored["first"], rel=2e-4, abs=1e-5)
    assert stored["coverage"] >= 0.92 - 2 * (0.92 * 0.08 / stored["draws"]) ** 0.5


def test_the_command_remakes_a_named_study_and_refuses_others(tmp_path):
    shutil.copytree(CHAPTERS / "studies", tmp_path / "studies")
    (tmp_path / "studies/thirds.py").write_text(
        "from studies.stored import stored\n\n@stored((1, 2))\ndef thirds(n):\n    return n / 3\n"
    )

    def run(name):
        command = [sys.executable, "-m", "studies", name]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("thirds").stdout == "thirds\n"
    assert json.loads((tmp_path / "studies/thirds.json").read_text()) == [[[1], 0.33333], [[2], 0.66667]]
    refused = run("fourths")
    assert refused.returncode == 2 and "no study 'fourths'" in refused.stderr


def test_a_value_that_is_not_stored_is_computed():
    study = studies()["differencing_limits"]
    assert ("normal", 5) not in study.answers
    design = inc.Design("probit", [0, 0, 1, 1, 1], 1.0)
    assert study("normal", 5)[-2] == pytest.approx(100 * (inc.limit(design, "differencing") - 1))


def test_random_effects_are_exact_when_their_model_is_true():
    from scipy import stats

    paths = [0, 0, 0], [0, 1, 0], [1, 0, 1]
    strata = [inc.Design("probit", x, 0.7, stats.norm(sum(x) / 2 - 1, 1.2)) for x in paths]
    (slope, _), (effect, _) = rivals.random_effects(league.counted(strata, None, None, 1))
    truth = sum(d.effects.expect(lambda a: stats.norm.cdf(a + 0.7) - stats.norm.cdf(a)) for d in strata) / 3
    assert (slope, effect) == pytest.approx((0.7, truth), abs=1e-4)


GUIDE = {  # the family, the formula, the panel's shape, and any further arguments
    "Continuous": ("gaussian", "y ~ a | id", {}, {}),
    "Count": ("poisson", "y ~ a | id + t", {}, {}),
    "Logit": ("logit", "y ~ a | id + t", {}, {}),
    "Logit, with thin periods": ("logit", "y ~ a | id + t", {"units": 40, "periods": 12}, {}),
    "Probit": ("probit", "y ~ a | id", {"periods": 9}, {}),
    "Continuous, with plain lags": ("gaussian", "y ~ lag(y) + lag(y, 2) + a | id", {}, {}),
    "Continuous, with a lag inside another term": ("gaussian", "y ~ lag(y) * a | id", {"periods": 9}, {}),
    "Continuous, with regressors that respond": (
        "gaussian",
        "y ~ lag(y) + a | id",
        {},
        {"predetermined": "a"},
    ),
    "Binary, with a lag": ("probit", "y ~ lag(y) + a | id", {}, {}),
    "Count, with a lag or feedback": ("poisson", "y ~ log(1 + lag(y)) + a | id", {}, {}),
}


def test_the_decision_guide_gives_the_defaults(simulate):
    cells = json.loads((ROOT / "chapters/11-which-method.ipynb").read_text("utf-8"))["cells"]
    guide = dict(
        re.findall(r"^\| ([^|]+) \| `([\w-]+)` \|", "\n".join("".join(c["source"]) for c in cells), re.M)
    )
    defaults = {
        row: inc.fit(formula, simulate(family, **shape), family, time="t", **arguments).method
        for row, (family, formula, shape, arguments) in GUIDE.items()
    }
    assert guide == defaults


def test_the_readmes_example_gives_the_numbers_in_its_comments():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    names, claims = {}, re.findall(r"^(.*)  # (\d+\.\d\d)", code, re.M)
    exec(code, names)
    assert len(claims) == 4
    assert [f"{eval(line, names):.2f}" for line, _ in claims] == [number for _, number in claims]
