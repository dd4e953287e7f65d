"""The second opinion on serial correlation in a long panel."""

import numpy as np
import pandas as pd
import pytest
import scipy

import incidental as inc
from incidental.methods.correlated_errors import _second_opinion
from incidental.methods.older_rows import from_older_rows


def long_panel(units, periods, echo, seed=0):
    """The lag's coefficient is a half, and this share of each shock returns."""
    rng = np.random.default_rng(seed)
    x, shocks = rng.normal(size=(2, units, periods + 20))
    drive = x + scipy.signal.lfilter([1, echo], 1, shocks) + rng.normal(size=(units, 1))
    y = scipy.signal.lfilter([1], [1, -0.5], drive)
    unit, t = np.indices((units, periods)).reshape(2, -1)
    return pd.DataFrame({"id": unit, "t": t, "x": x[:, 20:].ravel(), "y": y[:, 20:].ravel()})


@pytest.mark.parametrize("echo", [0.4, -0.4])
@pytest.mark.parametrize(
    ("terms", "shape"), [("+ C(id):t | id", (40, 30)), ("| id + t", (12, 100)), ("| id", (6, 1_100))]
)
def test_the_default_allows_for_a_moving_average(terms, shape, echo):
    data = long_panel(*shape, echo)
    fit, plain = (inc.fit(f"y ~ lag(y) + x {terms}", data, time="t", cluster=c) for c in (True, False))
    assert (fit.conf_int().loc["lag(y)"] - 0.5).prod() < 0 < (plain.conf_int().loc["lag(y)"] - 0.5).prod()
    assert "older rows as instruments" in " ".join(str(fit.summary()).split())


def second_opinion(data, terms="| id"):
    fit = inc.fit(f"y ~ lag(y) + x {terms}", data, time="t", method="analytical")
    return from_older_rows(fit._panel, fit._estimate, 1)


def test_in_a_very_long_panel_it_is_two_stage_least_squares():
    data = long_panel(2, 5_000, 0.4)
    older = [data.groupby("id")[name].shift(k) for name, k in (("y", 1), ("y", 2), ("x", 1))]
    columns = pd.concat([data[["y", "x"]], *older], axis=1).dropna()
    y, x, lag, *instruments = (columns - columns.groupby(data["id"]).transform("mean")).to_numpy().T
    z, regressors = np.column_stack([x, *instruments]), np.column_stack([lag, x])
    expected = np.linalg.lstsq(z @ np.linalg.lstsq(z, regressors)[0], y)[0]
    assert second_opinion(data).beta[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("terms", ["| id + t", "+ C(id):t | id"])
def test_with_uncorrelated_errors_it_is_centred_and_its_p_value_uniform(terms):
    fits = [second_opinion(long_panel(20, 20, 0, seed), terms) for seed in range(80)]
    assert np.mean([fit.beta[0, 0] for fit in fits]) == pytest.approx(0.5, abs=0.03)
    assert scipy.stats.kstest([fit.details["hausman"] for fit in fits], "uniform").pvalue > 0.01


def test_a_growth_regression_gets_the_same_second_opinion():
    data = long_panel(30, 30, 0.4)
    level, growth = (
        inc.fit(f"{y} ~ lag(y) + x + C(id):t | id", data, time="t") for y in ("y", "I(y - lag(y))")
    )
    np.testing.assert_allclose(level.conf_int().iloc[0] - 1, growth.conf_int().iloc[0])


def test_where_the_older_row_says_nothing_gmm_serves_in_its_place():
    shocks = np.random.default_rng(0).normal(size=(30, 80))
    y = scipy.signal.lfilter([1], [1, 0, 0, 0, -0.6], shocks)[:, 40:]
    unit, t = np.indices(y.shape).reshape(2, -1)
    fit = inc.fit("y ~ lag(y, 4) | id", pd.DataFrame({"id": unit, "t": t, "y": y.ravel()}), time="t")
    assert _second_opinion(fit._panel, fit._estimate, True)[0].se[0, 0] < 0.15


def test_the_chapters_mean_of_the_demeaned_instrument_times_the_errors():
    rho, periods, apart = 0.6, 7, np.arange(2, 7)
    errors = np.random.default_rng(0).normal(size=(200_000, periods + 2))
    older = scipy.signal.lfilter([1], [1, -rho], errors)[:, :-2]
    moments = np.vecdot(older - older.mean(1, keepdims=True), errors[:, 2:])
    formula = -(periods - apart) @ rho ** (apart - 2) / periods
    assert moments.mean() == pytest.approx(formula, abs=4 * scipy.stats.sem(moments))
