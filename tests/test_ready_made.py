"""Lags that the user made, and then centred, rescaled, rounded or recoded."""

import numpy as np
import pandas as pd
import pytest
from studies.trial import long_frame

import incidental as inc
from incidental.core.families import FAMILIES


def panel(family="gaussian", simultaneity=0.0):
    rng, (x, y) = np.random.default_rng(0), np.zeros((2, 600, 7))
    alpha = 0.6 * rng.normal(size=600)
    for t in range(7):
        shock = rng.normal(size=600)
        x[:, t] = x[:, t - 1] / 2 + rng.normal(size=600) + simultaneity * shock
        index = alpha + 0.4 * x[:, t] + (np.log1p(y[:, t - 1]) if family == "poisson" else y[:, t - 1]) / 2
        y[:, t] = index + shock if family == "gaussian" else FAMILIES[family].draw(rng, index)
    data = long_frame(x=x, y=y)
    return data.join(data.groupby("id")[["x", "y"]].shift().add_suffix("_lag"))


def fit(terms, data, family="gaussian", **options):
    return inc.fit(f"y ~ {terms} | id", data, family, time="t", **options)


@pytest.mark.parametrize(
    ("family", "made", "written"),
    [
        ("gaussian", lambda y: y - y.mean(), "lag(y)"),
        ("gaussian", lambda y: y / 1000, "I(lag(y) / 1000)"),
        ("gaussian", lambda y: y.round(1), "I(lag(y).round(1))"),
        ("gaussian", lambda y: y.clip(-2, 2), "I(lag(y).clip(-2, 2))"),
        ("logit", lambda y: y.map({1: "employed", 0: "unemployed"}), "I(1 - lag(y))"),
        ("probit", lambda y: y - 0.5, "lag(y)"),
        ("poisson", np.log1p, "log(1 + lag(y))"),
        ("poisson", lambda y: y.clip(0, 1), "I(lag(y).clip(0, 1))"),
    ],
)
def test_a_function_of_the_lag_is_fitted_and_simulated_as_if_the_formula_had_it(family, made, written):
    data = panel(family)
    ours, theirs = (fit(f"{term} + x", data.assign(w=made(data.y_lag)), family) for term in ("w", written))
    assert ours.method == theirs.method and np.allclose(ours.params, theirs.params, rtol=1e-4)
    study = inc.monte_carlo(ours, methods=["mle"], replications=4).iloc[0]
    mle = fit("w + x", data.assign(w=made(data.y_lag)), family, method="mle").params.iloc[0]
    assert study["bias"] == pytest.approx(mle - study["truth"], rel=0.5)


def test_it_is_found_by_the_period_effect_or_else_refused():
    data = panel().eval("w = 3 + y_lag / 10")
    found = inc.fit("y ~ w + x | id + t", data.sample(frac=1, random_state=0))
    assert found.method == "quasi-likelihood"
    with pytest.raises(inc.PanelError, match="Name the column that orders"):
        inc.fit("y ~ w + x | id", data)
    with pytest.raises(inc.PanelError, match="offset must be strictly exogenous"):
        fit("x + offset(w)", data)


def test_the_lag_of_a_rescaled_outcome_is_a_lag():
    data = panel().eval("z = (y - 1) / 2")
    assert fit("lag(z) + x", data).params.iloc[0] == pytest.approx(2 * fit("lag(y) + x", data).params.iloc[0])


@pytest.mark.parametrize(
    ("outcome", "terms"),
    [
        ("x + 20 * d", "d + lag(d)"),
        ("x + 100 * t", "t + d"),
        ("x + 100 * (id % 20)", "I(id % 20):d"),
        ("(t > 0) * (1 + d)", "post + x"),
    ],
)
def test_a_regressor_that_all_but_determines_the_outcome_is_no_lag(outcome, terms):
    data = panel().query("t < 3")
    data = data.assign(d=np.random.default_rng(1).integers(0, 2, len(data)), post=1 * (data.t > 1))
    assert fit(terms, data.eval(f"y = {outcome}")).method == "recast"


def test_a_declaration_reaches_the_columns_ready_made_lag():
    data = panel(simultaneity=1).eval("x_lag = x_lag - 3")
    ours, theirs = (fit(f"lag(y) + x + {term}", data, endogenous="x") for term in ("x_lag", "lag(x)"))
    assert abs(ours.params["x"] - theirs.params["x"]) < theirs.bse["x"] / 2
    assert ours.bse["x"] > theirs.bse["x"] / 2


@pytest.mark.parametrize("terms", ["x + x_lag", "dx + lag(x)", "I(x - lag(x)) + x", "x_lag + x"])
def test_the_long_run_effect_does_not_depend_on_how_the_lag_is_written(terms):
    data = panel().eval("dx = x - x_lag")
    ours, theirs = (fit(f"lag(y) + {own}", data).long_run_effects() for own in (terms, "x + lag(x)"))
    pd.testing.assert_series_equal(ours["estimate"], theirs["estimate"], rtol=1e-4)


def test_a_change_without_its_level_keeps_its_name():
    assert list(fit("lag(y) + I(x - lag(x))", panel()).long_run_effects().index) == ["I(x - lag(x))"]
