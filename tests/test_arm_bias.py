"""Two-arm trials whose units leave before their rows show the arm."""

import numpy as np
import pandas as pd
import pytest
from studies.leavers import remaining, two_arms
from studies.trial import long_frame

import incidental as inc


def trial(family="gaussian", t=4, controls=1.5, treated=0, seed=0):
    return two_arms(np.random.default_rng(seed), family, 10_000, t, controls, treated)


def fitted(data, family="gaussian", **options):
    return inc.fit("y ~ x | id + t", data, family, **options)


def covers(fit, name):
    return (fit.conf_int().loc[name] - 0.5).prod() < 0


@pytest.mark.parametrize(("family", "t"), [("gaussian", 2), ("gaussian", 4), ("logit", 4)])
def test_the_interval_reaches_the_truth_if_only_unlucky_controls_leave(family, t):
    data = trial(family, t)
    fit, plain = fitted(data, family), fitted(data, family, selection=False)
    assert covers(fit, "x") and not covers(plain, "x")
    assert "leaving one arm" in " ".join(str(fit.summary()).split())


def test_with_two_readings_the_bias_is_about_the_error():
    fits = [fitted(trial(t=2, seed=seed)) for seed in range(5)]
    found, error = np.mean([(f.details["arms"]["bias"]["x"], f.params["x"] - 0.5) for f in fits], 0)
    assert found == pytest.approx(error, rel=0.25)


@pytest.mark.parametrize("family", ["gaussian", "logit"])
def test_later_exits_reveal_arms_that_leave_at_opposite_extremes(family):
    data = trial(family, controls=1, treated=-1)
    assert covers(fitted(data, family), "x") and not covers(fitted(data, family, selection=False), "x")


def test_a_few_missing_baselines_leave_the_allowance_much_as_it_was():
    data = trial()
    fewer = data.assign(y=data.y.mask((data.t == 0) & (data.id < 100)))
    assert fitted(fewer).bse["x"] == pytest.approx(fitted(data).bse["x"], rel=0.1)


@pytest.mark.parametrize("shares", [(0.2, 0.8), (1 / 3, 1 / 3, 1 / 3)])
def test_the_controls_may_be_few_and_the_arms_several(shares):
    rng = np.random.default_rng(1)
    arm, after = rng.choice(len(shares), (20_000, 1), p=shares), np.arange(2)
    y = rng.normal(size=arm.shape) + (arm > 0) * after / 2 + rng.normal(size=(20_000, 2))
    seen = remaining(rng, np.ones(y.shape, bool), np.where(arm == 0, -1.5 - y, -np.inf), returns=False)
    data = long_frame(y=y, **{f"x{k}": (arm == k) * after for k in range(1, len(shares))})[seen.ravel()]
    formula = f"y ~ {' + '.join(data.filter(like='x'))} | id + t"
    assert covers(inc.fit(formula, data), "x1") and not covers(inc.fit(formula, data, selection=False), "x1")


@pytest.mark.parametrize("t", [2, 4])
@pytest.mark.parametrize("gap", [-2, -1, 0.35, 1])
def test_a_real_gap_between_the_arms_does_not_hide_their_exits(t, gap):
    data = two_arms(np.random.default_rng(2), "gaussian", 40_000, t, controls=1.5, treated=0, gap=gap)
    assert covers(fitted(data), "x") and not covers(fitted(data, selection=False), "x")


def test_later_exits_that_show_the_arms_leaving_alike_narrow_the_allowance():
    data = trial(treated=1.5)
    all_exits, first_exits = (fitted(rows).bse["x"] for rows in (data, data[data.t < 2]))
    assert all_exits < first_exits / 2


def test_arms_that_differ_in_their_effects_cost_nothing_if_exits_are_random():
    rng, is_treated = np.random.default_rng(0), np.arange(10_000)[:, None] % 2
    x = is_treated * (np.arange(4) > 0)
    seen = remaining(rng, np.ones(x.shape, bool), np.full(x.shape, -2), returns=False)
    data = long_frame(x=x, y=3 * is_treated + x / 2 + rng.normal(size=x.shape))[seen.ravel()]
    assert "arms" not in fitted(data).details


def test_the_allowance_ignores_order_labels_origin_and_scale():
    data = trial().eval("t = t + id % 3")
    other = data.sample(frac=1, random_state=0).eval("y = 1000 - 50 * y").eval("x = 7.3 + x / 10")
    one, two = fitted(data), fitted(other.assign(id="unit " + other.id.astype(str)))
    assert "arms" in one.details
    pd.testing.assert_series_equal(two.bse, 500 * one.bse, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_written_period_dummies_get_the_allowance_of_period_effects(family):
    data = trial(family, t=2)
    assert inc.fit("y ~ x + t | id", data, family, time="t").bse["x"] == pytest.approx(
        fitted(data, family).bse["x"], rel=0.05
    )


def with_rare_dummy(data):
    return data.assign(k=1 * (np.random.default_rng(0).random(len(data)) < 0.05))


def test_an_unrelated_rare_dummy_leaves_the_allowance_as_it_was():
    data = with_rare_dummy(trial(t=2, treated=1.5))
    assert inc.fit("y ~ x + k | id + t", data).bse["x"] == pytest.approx(fitted(data).bse["x"], rel=0.2)


def test_a_rare_dummy_is_not_taken_for_an_arm_that_is_never_shown():
    data = with_rare_dummy(trial(t=6, treated=1.5))
    fit, plain = (inc.fit("y ~ k | id + t", data, selection=own) for own in (True, False))
    assert fit.bse["k"] < 2.5 * plain.bse["k"]


def test_exits_that_follow_a_regressor_cost_nothing():
    rng, x = np.random.default_rng(0), np.arange(20_000)[:, None] % 2 * np.arange(2)
    z = rng.normal(size=x.shape)
    seen = remaining(rng, np.ones(x.shape, bool), -1.5 - z, returns=False)
    data = long_frame(x=x, z=z, y=x / 2 + z + rng.normal(size=x.shape))[seen.ravel()]
    assert "arms" not in inc.fit("y ~ x + z | id + t", data).details


def test_the_interval_reaches_the_truth_if_only_a_small_arm_leaves():
    rng, is_treated = np.random.default_rng(0), np.arange(40_000)[:, None] % 20 == 0
    x = 1 * is_treated * (np.arange(4) > 0)
    y = rng.normal(size=is_treated.shape) + x / 2 + rng.normal(size=x.shape)
    seen = remaining(rng, np.ones(x.shape, bool), np.where(is_treated, -1.5 - y, -np.inf), returns=False)
    data = long_frame(x=x, y=y)[seen.ravel()]
    assert covers(fitted(data), "x") and not covers(fitted(data, selection=False), "x")


def with_arms(t=2, controls=1.5, treated=1.5, gap=0, seed=0, staggered=False):
    """With the columns that give a leaver's arm."""
    rng, dates = np.random.default_rng(seed), np.arange(t)
    arm = rng.integers(0, 2, (10_000, 1))
    start = np.where(arm, rng.integers(1, t, arm.shape) if staggered else 1, t)
    y = rng.normal(size=arm.shape) + gap * arm + (dates >= start) / 2 + rng.normal(size=(10_000, t))
    seen = remaining(rng, np.ones(y.shape, bool), -1.5 - np.where(arm, treated, controls) * y / 1.5, False)
    data = long_frame(y=y, arm=arm + 0 * dates, start=start + 0 * dates)[seen.ravel()]
    return data.assign(post=1 * (data.t > 0), x=1 * (data.t >= data.start))


def test_known_arms_that_leave_alike_cost_little():
    data = with_arms()
    known, plain = (
        inc.fit("y ~ arm:post | id + t", data, selection=own).bse.iloc[0] for own in (True, False)
    )
    assert known < 1.7 * plain and fitted(data).bse["x"] > 5 * known


@pytest.mark.parametrize(
    ("term", "design"),
    [
        ("arm:post", {"treated": 0}),
        ("arm:post", {"treated": -1.5}),
        ("arm:post", {"gap": 2}),
        ("arm:post", {"treated": 0, "t": 5}),
        ("I(1 * (t >= start))", {"treated": 0, "t": 5, "staggered": True}),
    ],
)
def test_with_known_arms_the_bias_is_measured(term, design):
    fits = [inc.fit(f"y ~ {term} | id + t", with_arms(seed=seed, **design)) for seed in range(5)]
    found, error = np.mean([(f.details["known arms"]["bias"][term], f.params[term] - 0.5) for f in fits], 0)
    assert found == pytest.approx(error, rel=0.25) and all(covers(fit, term) for fit in fits)


def test_known_arms_may_be_words_in_any_order_or_doses():
    data = with_arms(treated=0)
    words = data.assign(arm=data.arm.map({0: "control", 1: "drug"}), id="u" + data.id.astype(str))
    words = inc.fit("y ~ I(1 * (arm == 'drug')):post | id + t", words.sample(frac=1, random_state=0))
    doses = inc.fit("y ~ arm:post | id + t", data.eval("arm = arm * (1 + id / 1e7)"))
    numbers = inc.fit("y ~ arm:post | id + t", data).bse.iloc[0]
    assert words.bse.iloc[0] == pytest.approx(numbers) and doses.bse.iloc[0] == pytest.approx(
        numbers, rel=0.05
    )


def test_two_readings_reveal_unknown_arms_that_leave_at_opposite_extremes():
    data = with_arms(treated=-1.5)
    assert covers(fitted(data), "x") and not covers(fitted(data, selection=False), "x")


@pytest.mark.parametrize("t", [2, 6])
def test_an_arm_that_was_computed_from_the_treatment_is_not_trusted(t):
    data = with_arms(t, controls=0)
    derived = inc.fit("y ~ arm:post | id + t", data.assign(arm=data.groupby("id")["x"].transform("max")))
    assert derived.bse.iloc[0] == pytest.approx(fitted(data).bse["x"]) and covers(derived, "arm:post")
