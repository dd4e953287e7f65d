"""The dynamic Gaussian defaults, where units leave because of their outcomes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from studies.hostile_dynamic import Process, at_random, by_effect
from studies.leavers import after_a_fall, below_a_cut_off, remaining, when_low

import incidental as inc

PERSISTENT = Process(40_000, 6, (0.8,), effect=0.2)
RESPONDING = Process(30_000, 6, beta=0.5, effect=0.5, feedback=0.1, leaves=when_low)
TWO_WAY = "y ~ lag(y) + x | id + t"


def very_unequal(rng, shape):
    return rng.normal(size=shape) * np.exp(1.5 * rng.normal(size=(shape[0], 1)))


def fitted(process, formula="y ~ lag(y) | id + t", seed=0, **options):
    return inc.fit(formula, process(np.random.default_rng(seed)), time="t", **options)


def ignoring_dropout(fit):
    return fit.params - fit.details["dropout"]["change"][fit.params.index]


@pytest.mark.parametrize("leaves", [below_a_cut_off, after_a_fall, lambda y: abs(y) - 2.5])
def test_the_likelihood_is_brought_back_to_the_truth(leaves):
    fit = fitted(replace(PERSISTENT, leaves=leaves))
    assert abs(ignoring_dropout(fit)["lag(y)"] - 0.8) > 0.02
    assert fit.params["lag(y)"] == pytest.approx(0.8, abs=0.015)
    assert "may be leaving" in str(fit.summary()) and fit.details["ar2"]["p"] > 1e-4


@pytest.mark.parametrize("seen", [None, at_random])
def test_so_is_gmm_with_a_regressor_that_responds(seen):
    fit = fitted(replace(RESPONDING, seen=seen), TWO_WAY, predetermined="x")
    assert (abs(ignoring_dropout(fit) - 0.5) > 0.03).all()
    assert fit.params.tolist() == pytest.approx([0.5, 0.5], abs=0.025)


def test_units_back_from_a_gap_are_compared_only_with_each_other():
    fit = fitted(replace(PERSISTENT, leaves=after_a_fall, returns=True))
    assert "dropout" in fit.details and fit.params["lag(y)"] == pytest.approx(0.8, abs=0.025)


def test_absences_after_a_low_outcome_are_corrected_too():
    fit = fitted(replace(RESPONDING, returns=True), TWO_WAY, predetermined="x")
    assert (abs(ignoring_dropout(fit) - 0.5) > 0.03).all()
    assert fit.params.tolist() == pytest.approx([0.5, 0.5], abs=0.025)


def test_the_intervals_cover_where_the_effect_and_the_outcome_both_decide():
    fit = fitted(replace(RESPONDING, seen=by_effect), TWO_WAY, predetermined="x")
    low, high = fit.conf_int().loc[["lag(y)", "x"]].to_numpy().T
    assert "dropout" in fit.details and (low < 0.5).all() and (high > 0.5).all()


def test_the_interval_reaches_back_to_the_fit_that_ignores_dropout():
    fit = fitted(replace(PERSISTENT, leaves=below_a_cut_off))
    low, high = fit.conf_int().loc["lag(y)"]
    assert low == pytest.approx(ignoring_dropout(fit)["lag(y)"], abs=0.005) and high > 0.8


def test_three_readings_are_corrected_though_they_allow_no_contrast():
    fit = fitted(Process(40_000, 2, effect=1, start=0, leaves=below_a_cut_off))
    low, high = fit.conf_int().loc["lag(y)"]
    assert "dropout" in fit.details and low < 0.5 < high


def test_three_readings_keep_their_coverage_if_leaving_follows_the_effect():
    process = replace(
        RESPONDING, t=2, leaves=None, seen=lambda rng, a, n: np.arange(n) < 2 + (a[:, None] > -0.3)
    )
    fit = fitted(process, TWO_WAY, predetermined="x")
    low, high = fit.conf_int().loc["lag(y)"]
    assert "dropout" in fit.details and low < ignoring_dropout(fit)["lag(y)"] < high and low < 0.5 < high


@pytest.mark.parametrize(
    "term", ["lag(x)", "I((id % 40 + t) ** 2)", "I(id % 7 * t)", "I((7 * id + t) % 499 == 0)"]
)
def test_a_regressor_with_zeros_or_identities_in_its_path_does_no_harm(term):
    process = Process(4000, 6, beta=0.5, effect=0.5, leaves=after_a_fall)
    fit = fitted(process, f"y ~ lag(y) + x + {term} | id + t")
    low, high = fit.conf_int().loc["lag(y)"]
    assert "dropout" in fit.details and 0.4 < low < 0.5 < high < 0.6


@pytest.mark.parametrize(
    "process",
    [
        Process(300, 50, beta=0.5, seen=at_random),
        Process(600, 6, beta=0.5, errors=very_unequal, leaves=lambda y: np.full(y.shape, -2)),
    ],
)
def test_a_needless_correction_changes_little(process, monkeypatch):
    monkeypatch.setattr("incidental.methods.dropout.LEVEL", 1)
    for fit in (fitted(process, TWO_WAY, seed) for seed in range(5)):
        assert abs(fit.details["dropout"]["change"]["lag(y)"]) < 0.8 * fit.bse["lag(y)"]


def test_leaving_by_the_effect_alone_seldom_brings_a_correction():
    process = Process(1000, 8, (0.8,), 0.5, seen=by_effect)
    corrected = ["dropout" in fitted(process, TWO_WAY, seed).details for seed in range(40)]
    assert sum(corrected) <= 9


def test_effects_far_larger_than_the_errors_do_not_leak_into_them():
    process = Process(3000, 8, (0.7,), 0.5, effect=1000, seen=at_random, leaves=after_a_fall)
    fit = fitted(process, TWO_WAY)
    assert "dropout" in fit.details and fit.sigma2 == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("declared", [{}, {"predetermined": "x"}])
def test_the_correction_ignores_order_labels_origin_and_scale(declared):
    data = replace(RESPONDING, n=3000, seen=at_random, leaves=after_a_fall)(np.random.default_rng(1))
    other = data.sample(frac=1, random_state=0).eval("y = 50 * y - 1000").eval("x = 7 - x / 10")
    other = other.assign(id="unit " + other.id.astype(str), t=other.t + 1990)
    one, two = (inc.fit(TWO_WAY, frame, time="t", **declared) for frame in (data, other))
    assert "dropout" in one.details
    pd.testing.assert_series_equal(two.params, one.params * [1, -500], rtol=1e-5)


def test_a_growth_regression_has_the_same_correction():
    data = replace(PERSISTENT, n=3000, leaves=after_a_fall)(np.random.default_rng(2))
    levels, growth = (inc.fit(f"{y} ~ lag(y) | id", data, time="t") for y in ("y", "I(y - lag(y))"))
    assert "dropout" in growth.details
    np.testing.assert_allclose(growth.conf_int().loc["lag(y)"] + 1, levels.conf_int().loc["lag(y)"], 1e-5)


@pytest.mark.parametrize(("missed", "without_gap"), [(8, 0), (3, 0), (8, 0.2)])
def test_a_gap_that_most_units_share_is_corrected_across(missed, without_gap):
    rng, t = np.random.default_rng(0), np.arange(8 + missed)
    data = Process(30_000, len(t) - 1, (0.6,), beta=0.5, effect=0.5)(rng).sort_values(["id", "t"])
    seen = (t < 4) | (t >= 4 + missed) | (rng.random((30_000, 1)) < without_gap)
    y = data["y"].to_numpy().reshape(seen.shape)
    seen = remaining(rng, seen, np.where(y < -1, -0.4, -np.inf), returns=False)
    fit = inc.fit("y ~ lag(y) + x | id", data[seen.ravel()], time="t")
    lower, upper = fit.conf_int().loc["lag(y)"]
    assert "dropout" in fit.details and 0.58 < lower < 0.6 < upper < 0.62
