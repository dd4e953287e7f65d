"""The probit's default against its definition, the conditional logit, and exact limits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import incidental as inc
from incidental.core.families import FAMILIES, PROBIT
from incidental.methods import projection
from incidental.numerics import ridge
from incidental.numerics.counts import count_chances, count_slopes
from incidental.numerics.linalg import Factored

FORMULA = "y ~ a + d | id"


def listed_chances(success):
    """(counts, points), by adding up every path."""
    paths = np.array(list(product((0, 1), repeat=len(success))))
    chance = np.where(paths[:, :, None], success, 1 - success).prod(1)
    return np.array([chance[paths.sum(1) == s].sum(0) for s in range(len(success) + 1)])


@pytest.mark.parametrize("periods", [2, 3, 5])
def test_residuals_are_those_of_a_weighted_regression_on_the_counts_chances(periods):
    rng, scale = np.random.default_rng(periods), np.sqrt(np.pi / 2)
    index, y = rng.normal(size=(periods, 5)), rng.integers(0, 2, (periods, 5)).astype(float)
    found = projection.residuals(PROBIT, y, index).values
    for unit in range(5):
        eta = (index[:, unit] - index[:, unit].mean())[:, None] + np.arange(-15, 16) * scale * 2 / 3
        root_weight = np.sqrt((np.maximum(1 - (eta / (4 * scale)) ** 2, 0) ** 3).sum(0))
        if periods > 3:
            root_weight /= np.sqrt(1 - special.ndtr(eta).prod(0) - special.ndtr(-eta).prod(0) + 1e-9)
        design, target = listed_chances(special.ndtr(eta)) * root_weight, special.ndtr(eta) * root_weight
        residual = y[:, unit] - np.linalg.lstsq(design.T, target.T)[0][int(y[:, unit].sum())]
        np.testing.assert_allclose(found[:, unit], np.sqrt(8 / np.pi) * residual, atol=2e-5)


def test_the_counts_derivatives_and_the_small_solver():
    rng = np.random.default_rng(0)
    success, weight = special.ndtr(3 * rng.normal(size=(7, 4, 1))), rng.normal(size=(7, 4, 1))
    found = count_slopes(success, count_chances(success), weight)[..., 0]
    for t in range(7):
        one, zero = (listed_chances(np.where(np.arange(7)[:, None] == t, p, success[..., 0])) for p in (1, 0))
        np.testing.assert_allclose(found[:, t], (one - zero) @ weight[t, :, 0], atol=1e-13)
    roots, right = rng.normal(size=(3, 6, 9)), rng.normal(size=(3, 6, 2))
    solved = Factored(np.moveaxis(roots @ roots.mT, 0, -1)).solve(np.moveaxis(right, 0, -1))
    np.testing.assert_allclose(np.moveaxis(solved, -1, 0), np.linalg.solve(roots @ roots.mT, right))


@pytest.mark.parametrize("route", [ridge.OverSummaries, ridge.OverPoints])
def test_the_ridge_regression_is_least_squares_with_a_row_added_for_each_penalty(route):
    rng, penalty, summary = np.random.default_rng(0), np.array([0.1, 1e-4]), np.array([4, 0])
    chances, prior, h = rng.random((5, 7, 2)), rng.random((7, 2)), rng.normal(size=(3, 7, 2))
    chances[2] = 0  # a summary that no path has
    fit = route(chances, prior, penalty)
    for unit, root in enumerate(np.sqrt(prior.T)):
        own = chances[..., unit]
        design = np.vstack([(own * root).T, np.diag(np.sqrt(penalty[unit] * own @ root**2))])
        g = np.linalg.lstsq(design, np.vstack([(h[..., unit] * root).T, np.zeros((5, 3))]))[0]
        np.testing.assert_allclose(fit.coefficients(h)[..., unit], g, atol=1e-9)
        np.testing.assert_allclose(h[..., unit] @ fit.weights(summary)[:, unit], g[summary[unit]], atol=1e-9)


@pytest.mark.parametrize(("periods", "spread"), [(2, 1), (4, 3), (9, 3), (20, 1)])
def test_the_slope_is_the_residuals_derivative_on_average(periods, spread):
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, periods, 40_000 // periods))
    y = PROBIT.draw(rng, spread * x + rng.normal(size=x.shape[1]))
    values, slope = projection.residuals(PROBIT, y, spread * x, with_slope=True)
    for direction in x, other:
        fall = values - projection.residuals(PROBIT, y, spread * x + 1e-4 * direction).values
        expected = np.einsum("tn,tun,un", direction, slope, direction)
        assert expected == pytest.approx((direction * fall).sum() / 1e-4, rel=0.03)


def test_in_the_logit_it_is_the_conditional_logit(simulate):
    data = simulate(periods=9, ragged=True)
    projected, conditional = (inc.fit(FORMULA, data, "logit", m) for m in ("projection", "conditional"))
    np.testing.assert_allclose(projected.params, conditional.params, 1e-3)
    np.testing.assert_allclose(projected.bse, conditional.bse, 0.02)


def exact_bias(x, beta, mean, sd):
    """Of the estimator's limit, from P(s) and E[y_t, s]. No path is listed, so any T will do."""
    normal, periods = np.linspace(-6, 6, 121), len(x)
    success, mass = special.ndtr(beta * x[:, None] + mean + sd * normal), special.softmax(-(normal**2) / 2)
    counts, outcomes = count_chances(success) @ mass, success @ mass
    y = np.tril(np.ones((periods + 1, periods)), -1).T  # one path with each count

    def moment(slope):
        residuals = projection.residuals(PROBIT, y, np.outer(slope * x, np.ones(periods + 1))).values
        fitted = y - residuals / np.sqrt(8 / np.pi)
        return (x - x.mean()) @ (outcomes - fitted @ counts)

    return abs(optimize.brentq(moment, 0.8 * beta, 1.2 * beta, xtol=1e-5) / beta - 1)


@pytest.mark.parametrize(
    ("periods", "most"), [(2, 1.85), (3, 1.65), (4, 0.4), (8, 0.08), (9, 0.1), (15, 0.1), (40, 0.1)]
)
def test_mean_bias_over_the_36_designs(periods, most):
    paths = 1.0 * (np.arange(periods) >= periods // 2), np.linspace(-1, 1, periods)
    biases = [exact_bias(*design) for design in product(paths, (0.5, 1), (-1.5, -0.5, 1), (0.5, 1, 2))]
    assert 100 * np.mean(biases) < most


@pytest.mark.parametrize("periods", [9, 11, 20, 40])
def test_no_cliff_with_a_strong_regressor(periods):
    x = stats.zscore(special.ndtri((np.arange(periods) + 0.5) / periods))
    assert (
        max(exact_bias(x, spread, *effects) for spread in (1, 2, 3) for effects in [(0, 1), (-1.5, 2)])
        < 0.002
    )


def test_the_librarys_limit_is_that_one_and_long_units_follow_on():
    x = np.linspace(-1, 1, 7)
    limit = inc.limit(inc.Design("probit", x, 1.0, stats.norm(-1.5, 2)))
    assert abs(limit - 1) == pytest.approx(exact_bias(x, 1.0, -1.5, 2), abs=1e-5)
    for spread in 0.5, 3:
        long = inc.Design("probit", [-1] * 14 + [0] * 14 + [1] * 14, spread * 1.22, stats.norm(-0.5, 1))
        assert inc.limit(long) == pytest.approx(long.beta, rel=0.02)


@pytest.mark.parametrize("size", [1e2, 1e7])
def test_an_outlier_that_the_outcome_follows_is_nearly_as_good_as_absent(simulate, size):
    data = simulate("probit")
    far = data.index % 35 == 0
    data.loc[far, "a"] = size * (2 * data.y[far] - 1)
    fit, without = (inc.fit(FORMULA, d, "probit") for d in (data, data[~far]))
    np.testing.assert_allclose(fit.params, without.params, atol=0.02 * without.bse.min())
    # The outlier's own uncertain stretch of effects shares a count with the other rows', so g moves a little.
    np.testing.assert_allclose(fit.bse, without.bse, rtol=0.05)


@pytest.mark.parametrize("periods", [4, 45])
def test_unwritten_period_dummies_give_what_written_ones_do(simulate, periods):
    data = simulate("probit", units=50, periods=periods, ragged=True)
    fit = inc.fit(FORMULA + " + t", data, "probit", time="t")
    dense = projection.projection(fit._panel.dense())
    np.testing.assert_allclose([fit.params, fit.bse], [dense.beta[0, :2], dense.se[0, :2]], 1e-6)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_the_bias_from_many_period_effects_is_removed(family):
    """Two rows a unit and forty a period. `differencing` takes no account of their number."""
    rng, unit = np.random.default_rng(0), np.arange(1200) // 2
    time = (unit + np.arange(1200) % 2 * (1 + unit // 30 % 5)) % 30
    slopes = []
    for _ in range(25):
        x = rng.normal(size=1200)
        y = FAMILIES[family].draw(rng, 0.6 * x + 0.5 * rng.normal(size=600)[unit])
        data = pd.DataFrame({"id": unit, "t": time, "x": x, "y": y})
        fits = ("y ~ x | id + t", None), ("y ~ x + C(t) | id", None), ("y ~ x | id + t", "differencing")
        slopes.append([inc.fit(formula, data, family, method=m).params["x"] / 0.6 for formula, m in fits])
    as_effects, as_regressors, plain = np.mean(slopes, 0)
    assert max(abs(as_effects - 1), abs(as_regressors - 1)) < 0.06 < 0.1 < plain - 1
