"""A treatment that units adopt at different dates."""

import numpy as np
import pandas as pd
import pytest

import incidental as inc
from incidental.core.families import FAMILIES
from incidental.data import rows


def rollout(growth=0.2, by_date=0.0, family="gaussian", units=400, seed=0):
    rng = np.random.default_rng(seed)
    unit, t = np.indices((units, 8)).reshape(2, -1)
    adoption = rng.integers(0, 11, units)[unit]
    policy = t >= adoption
    effect, x = 0.2 + growth * (t - adoption) - by_date * adoption, rng.normal(size=len(t)) + policy
    y = FAMILIES[family].draw(rng, rng.normal(size=units)[unit] / 2 + t / 10 + x / 4 + effect * policy)
    columns = {"id": unit, "t": t, "x": x, "policy": 1.0 * policy, "y": y, "w": rng.lognormal(size=len(t))}
    return pd.DataFrame(columns | {"since": (t - adoption) * policy}), effect[policy & (adoption > 0)].mean()


def covers(fit, value):
    return (fit.conf_int().loc["policy"] - value).prod() < 0


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"growth": 0, "by_date": 0.3, "units": 2_000},
        {"family": "poisson", "growth": 0.15},
        {"family": "logit", "units": 3_000},
        {"family": "probit", "units": 1_500},
    ],
)
def test_the_interval_reaches_the_average_effect(design):
    (data, truth), family = rollout(**design), design.get("family", "gaussian")
    fit, plain = (inc.fit("y ~ policy + x | id + t", data, family, cluster=c) for c in (True, False))
    assert covers(fit, truth) and not covers(plain, truth)
    assert fit.params["policy"] == plain.params["policy"]
    assert "switch policy at different dates" in " ".join(str(fit.summary()).split())


def test_the_average_is_that_of_the_longer_model_over_the_units_seen_to_adopt():
    data = rollout(0.6, 0.2, units=120)[0].sample(frac=0.8, random_state=0)
    found = inc.fit("y ~ policy + x | id + t", data, weights="w").details["staggered"]["policy"]
    first = data["t"].where(data["policy"] == 1).groupby(data["id"]).transform("min")
    terms = np.nan_to_num([data["policy"] * each for each in (1, data["t"] - first, first)]).T
    columns = np.column_stack([terms, pd.get_dummies(data["id"]), pd.get_dummies(data["t"]), data["x"]])
    root = np.sqrt(data["w"].to_numpy())
    slopes = np.linalg.lstsq(columns * root[:, None], data["y"] * root)[0]
    averaged = data["policy"].eq(1) & data.groupby("id")["policy"].transform("min").eq(0)
    expected = np.average((terms @ slopes[:3])[averaged], weights=data["w"][averaged])
    assert found["effect"] == pytest.approx(expected)


def test_trends_that_could_hide_a_growing_effect_widen_the_interval_untested():
    data = rollout(0, units=60)[0]
    data = data[data.groupby("id")["policy"].transform("min") == 0]
    fit = inc.fit("y ~ policy + C(id):t | id + t", data)
    assert fit.details["staggered"]["policy"]["p"] > 0.05
    assert "can hardly tell" in " ".join(str(fit.summary()).split())


def test_the_average_has_an_honest_error():
    ratios = []
    for seed in range(60):
        data, truth = rollout(0.2, seed=seed)
        found = inc.fit("y ~ policy + x | id + t", data).details["staggered"]["policy"]
        ratios.append((found["effect"] - truth) / found["se"])
    assert abs(np.mean(ratios)) < 0.4 and 0.7 < np.std(ratios) < 1.2


def test_dates_after_the_last_adoption_do_not_count_as_a_reason_for_doubt():
    def widened(seed):
        unit, t = np.indices((100, 20)).reshape(2, -1)
        y = np.random.default_rng(seed).normal(size=len(t))
        data = pd.DataFrame({"id": unit, "t": t, "policy": 1.0 * (t > 1 + unit % 4), "y": y})
        return "staggered" in inc.fit("y ~ policy | id + t", data).details

    assert sum(map(widened, range(20))) <= 4


def test_a_constant_effect_is_seldom_doubted():
    fits = (inc.fit("y ~ policy + x | id + t", rollout(0, seed=seed)[0]) for seed in range(60))
    assert sum("staggered" in fit.details for fit in fits) <= 7


def test_it_makes_no_difference_how_the_model_is_written():
    data = rollout()[0]
    expected = inc.fit("y ~ policy + x | id + t", data).conf_int().loc["policy"].to_numpy()
    shuffled = data.sample(frac=1, random_state=0).assign(
        t=lambda d: d["t"] + np.where(d["t"] < 4, 201909, 201997)
    )
    for fit in (
        inc.fit("y ~ x + policy | id + t", shuffled),
        inc.fit("y ~ policy + x + C(t) | id", data, time="t"),
    ):
        assert fit.conf_int().loc["policy"].to_numpy() == pytest.approx(expected, rel=0.01)
    repeal = inc.fit("y ~ policy + x | id + t", data.assign(policy=1 - data["policy"]))
    assert -repeal.conf_int().loc["policy"].to_numpy()[::-1] == pytest.approx(expected)


def test_a_dose_is_treated_alike_and_its_average_is_the_total_effect_over_the_total_dose():
    data = rollout(0, units=1_000)[0]
    dose = data["policy"] * (1 + data["id"] % 7) / 4
    data = data.assign(y=data["y"] - 0.2 * data["policy"] + dose * data["since"] / 4, policy=dose)
    seen = data[data.groupby("id")["policy"].transform("min") == 0]
    truth = np.average(seen["since"] / 4, weights=seen["policy"])
    fit, plain = (inc.fit("y ~ policy + x | id + t", data, cluster=c) for c in (True, False))
    found = fit.details["staggered"]["policy"]
    assert abs(found["effect"] - truth) < 3 * found["se"] and not covers(plain, truth)


def test_a_few_repeals_do_not_hide_the_growth():
    data, truth = rollout(units=25_000)
    data.loc[(data["id"] < 1_000) & (data["t"] == 7), "policy"] = 0
    data = data.query("id >= 1_000 or t > 0")  # which puts them in a block of their own
    assert covers(inc.fit("y ~ policy + x | id + t", data), truth)


def test_a_model_that_has_the_growth_is_left_alone():
    assert "staggered" not in inc.fit("y ~ policy + since + x | id + t", rollout(0.2, 0.3)[0]).details


def test_one_date_of_adoption_is_left_alone():
    data = rollout()[0].assign(policy=lambda d: 1.0 * (d["t"] > 3) * (d["id"] % 2))
    data["y"] += data["policy"] * data["t"]
    assert "staggered" not in inc.fit("y ~ policy + x | id + t", data).details


def interval(*arguments, **options):
    return inc.fit(*arguments, **options).conf_int().loc["policy"].to_numpy()


@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize(
    "labels",
    [
        [f"w{t}" for t in range(6, 14)],
        [201909, 201910, 201911, 201912, 202001, 202002, 202003, 202004],
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"],
    ],
)
def test_the_periods_labels_change_nothing(labels, time):
    data, model = rollout()[0].sample(frac=0.9, random_state=0), "y ~ policy + x | id + t"
    named = data.assign(t=np.array(labels)[data["t"]])
    assert interval(model, named, time=time) == pytest.approx(interval(model, data))


@pytest.mark.parametrize(
    "model", ["y ~ policy + C(t) | id", "y ~ policy + C(month) | id", "y ~ policy | id + cell"]
)
def test_periods_may_be_a_category_or_lie_inside_the_second_effect(model):
    data = rollout()[0].assign(month=lambda d: np.array(list("jfmAMJla"))[d["t"]])
    data["cell"] = data["month"] + np.where(data["id"] % 2, " north", " south")
    assert interval(model, data) == pytest.approx(interval("y ~ policy | id + t", data), abs=0.08)


def survey(eligible=1.0, states=40):
    """New people in each month, and policies that begin in any month."""
    rng = np.random.default_rng(0)
    state, month, _ = np.indices((states, 96, 5)).reshape(3, -1)
    since, kind = (month - rng.integers(12, 130, states)[state]) / 12, rng.random(len(state)) < eligible
    policy = kind & (since >= 0)
    effect = (0.2 + 0.3 * since) * policy
    columns = {"state": state, "year": month // 12, "kind": 1.0 * kind, "policy": 1.0 * policy}
    return pd.DataFrame(columns | {"y": effect + rng.normal(size=len(state))}), effect[policy].mean()


@pytest.mark.parametrize(
    ("model", "eligible"),
    [("| state + year", 1), ("+ C(year) | state", 1), ("+ C(state):kind + C(year):kind | state + year", 0.5)],
)
@pytest.mark.filterwarnings("ignore:.*is omitted")
def test_a_state_and_year_may_hold_treated_and_untreated_people(model, eligible):
    data, truth = survey(eligible)
    assert covers(inc.fit(f"y ~ policy {model}", data), truth)
    assert not covers(inc.fit(f"y ~ policy {model}", data, cluster=False), truth)


def test_the_first_year_may_be_partly_treated():
    data, truth = survey()
    assert covers(inc.fit("y ~ policy | state + year", data.groupby(["state", "year"]).mean()), truth)


@pytest.mark.parametrize("family", ["gaussian", "logit"])
def test_memory_is_linear_in_the_people_of_a_state(family, peak_memory):
    data = pd.concat([survey(states=12)[0]] * 8).assign(y=lambda d: 1.0 * (d["y"] > 0))
    peak = peak_memory(lambda: inc.fit("y ~ policy | state + year", data, family))
    assert peak < 20 * data.memory_usage().sum()


@pytest.mark.parametrize("growth", [0.04, 0.2])
def test_growth_does_not_pass_for_feedback(growth):
    data, truth = rollout(growth)
    assert covers(inc.fit("y ~ policy + x | id + t", data, time="t", predetermined="policy"), truth)


def test_a_fit_for_a_moving_average_is_checked_too():
    fit = inc.fit("y ~ lag(y) + policy | id + t", rollout(0.4)[0], time="t", method="collapsed", ma=1)
    assert "policy" in fit.details["staggered"]


def test_an_absorbed_second_set_gives_the_average_that_dummies_do(monkeypatch):
    data = rollout()[0].assign(cell=lambda d: d["id"] % 3 * 8 + d["t"])

    def average():
        return inc.fit("y ~ policy + x | id + cell", data, time="t").details["staggered"]["policy"]["effect"]

    with_dummies = average()
    monkeypatch.setattr(rows, "MAX_PERIODS", 10)
    assert average() == pytest.approx(with_dummies, rel=1e-5)


@pytest.mark.parametrize(("family", "lag"), [("gaussian", "lag(y)"), ("poisson", "log(1 + lag(y))")])
def test_a_lag_does_not_take_the_credit_for_growth(family, lag):
    rng = np.random.default_rng(0)
    unit, t = np.indices((1_500, 8))
    since, y = t - rng.integers(2, 11, (1_500, 1)), np.zeros(t.shape)
    effect = (0.2 + since / 4) * (since >= 0)
    for now in range(8):
        last = y[:, now - 1] if family == "gaussian" else np.log1p(y[:, now - 1])
        y[:, now] = FAMILIES[family].draw(rng, last / 2 + effect[:, now])
    data = pd.DataFrame({"id": unit.ravel(), "t": t.ravel(), "y": y.ravel(), "policy": since.ravel() >= 0})
    fit = inc.fit(f"y ~ {lag} + I(1 * policy) | id + t", data, family, time="t")
    truth, second = [0.5, effect[since >= 0].mean()], pd.DataFrame(fit.details["staggered"]).T
    assert fit.params.iloc[0] > 0.5 + 2 * second["se"].iloc[0]
    assert (fit.conf_int().sub(truth, axis=0).prod(axis=1) < 0).all()
    assert (abs(second["effect"] - truth) < 3 * second["se"]).all()


@pytest.mark.parametrize("null", ["I(1 * (since > id % 4))", "lead", "drift"])
def test_a_regressor_with_no_effect_does_not_take_the_credit_either(null):
    data = rollout(0.3, units=1_500)[0]
    data["lead"] = data.groupby("id")["policy"].shift(-1).fillna(data["policy"])
    data["drift"] = data["t"] * data.groupby("id")["policy"].transform("mean")
    fit, swapped, plain = (
        inc.fit(f"y ~ {terms} + x | id + t", data, cluster=cluster)
        for terms, cluster in [
            (f"{null} + policy", True),
            (f"policy + {null}", True),
            (f"{null} + policy", False),
        ]
    )
    assert plain.pvalues.iloc[0] < 0.01 < fit.pvalues.iloc[0]
    np.testing.assert_allclose(fit.conf_int(), swapped.conf_int().loc[fit.params.index])


def test_the_origin_and_scale_of_the_dose_and_the_outcome_change_nothing():
    data, model = rollout()[0].eval("policy = policy * (1 + id % 3)"), "y ~ policy + x | id + t"
    moved = data.eval("policy = 3 - policy / 10").eval("y = y + 1e6")
    assert -interval(model, moved)[::-1] / 10 == pytest.approx(interval(model, data))


def test_tests_see_a_clear_effect_of_either_sign():
    data = rollout(units=2_000)[0]
    up, down = (inc.fit("y ~ policy + x | id + t", data.assign(y=sign * data["y"])) for sign in (1, -1))
    for fit in up, down:
        assert abs(fit.params["policy"]) < fit.bse["policy"] and fit.pvalues["policy"] < 0.001
        assert fit.wald_test("policy = 0").statistic > 10
        assert fit.linear_combination("policy + x / 100")["pvalue"].item() < 0.001
        assert fit.wald_test(["policy = 0", f"x = {fit.params['x']}"]).pvalue < 0.001
        average = fit.details["staggered"]["policy"]["effect"]
        assert fit.wald_test([f"policy = {average}", f"x = {fit.params['x']}"]).pvalue > 0.2
        assert fit.linear_combination(f"policy + x / 100 = {average}")["pvalue"].item() > 0.2


def test_a_study_of_such_a_fit_says_that_its_intervals_are_shorter():
    with pytest.warns(inc.PanelWarning, match="possible bias.*shorter than the fit's"):
        inc.monte_carlo(inc.fit("y ~ policy | id + t", rollout()[0]), replications=2)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("family", ["poisson", "logit"])
def test_an_average_effect_grows_only_towards_the_second_estimate(family, sign):
    data = rollout(0.1, family=family, units=6_000)[0]
    data["policy"] = data["policy"] if sign > 0 else 1 - data["policy"]
    fit = inc.fit("y ~ policy + x | id + t", data, family)
    row, scale = fit.average_effects().loc["policy"], fit.details["staggered"]["policy"]["effect"]
    near, far = sorted(sign * row[["lower", "upper"]])
    assert abs(row["effect"]) < 1.96 * row["se"] and 0 < near < sign * row["effect"]
    assert far > sign * row["effect"] * scale / fit.params["policy"]


def test_a_combination_of_collinear_terms_does_not_depend_on_their_origin():
    data = rollout(0.3)[0].eval("age = 40 + t * (1 + id % 3 / 4) + id % 11")
    far, near = (
        inc.fit(f"y ~ policy + {age} + I({age}**2) | id + t", data.eval("near = age - 50"))
        for age in ("age", "near")
    )
    slope = far.linear_combination("age + 100 * I(age ** 2)").iloc[0]
    assert "staggered" in far.details and slope["se"] == pytest.approx(near.bse["near"], rel=0.01)


@pytest.mark.parametrize("terms", ["C(size) + C(t)", "C(t) + C(size)"])
def test_a_category_that_seldom_changes_is_no_calendar(terms):
    data = rollout()[0].eval("size = id % 5 + (id % 3 == 0) * (t > id % 7)")
    expected = interval("y ~ policy + C(size) | id + t", data)
    assert interval(f"y ~ policy + {terms} | id", data) == pytest.approx(expected, abs=0.01)
    assert not inc.fit("y ~ policy + C(size) | id", data).details


@pytest.mark.parametrize(
    "terms", ["age + C(t)", "C(t, contr.sum)", "C(two_digits)", "C(t, contr.treatment(4))"]
)
@pytest.mark.filterwarnings("ignore:.*is omitted")
def test_the_coding_of_the_periods_dummies_changes_nothing(terms):
    data = rollout()[0].eval("age = t + id % 30").eval("two_digits = (t + 96) % 100")
    expected = interval("y ~ policy | id + t", data)
    assert interval(f"y ~ policy + {terms} | id", data) == pytest.approx(expected, abs=0.01)


def test_three_periods_are_enough():
    data = rollout(1)[0].query("3 < t < 7")
    assert "staggered" in inc.fit("y ~ policy + C(t) | id", data).details


@pytest.mark.parametrize(
    "terms", ["C(t):C(half)", "C(date.dt.year)", " + ".join(f"t{t}" for t in range(1, 8))]
)
@pytest.mark.parametrize("units", [400, 7_000])
def test_any_dummies_can_be_the_periods(terms, units):
    data = rollout(units=units)[0].eval("half = id % 2").sample(frac=0.5, random_state=0)
    data = data.assign(date=pd.to_datetime("200" + data["t"].astype(str)))
    data = data.join(pd.get_dummies(data["t"]).add_prefix("t"))
    expected = interval("y ~ policy | id + t", data)
    assert interval(f"y ~ policy + {terms} | id", data) == pytest.approx(expected, abs=0.05)


def test_a_dose_in_a_units_last_row_has_no_growth_to_check():
    data = rollout(0, units=5_000)[0].query("since == 0")
    assert not inc.fit("y ~ policy + x | id + t", data.eval("policy = policy * w")).details
