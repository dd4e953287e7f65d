"""The solver and the conditional logit against brute force, and on data that strains them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sandwiches import plain_sandwich
from scipy import optimize, special, stats

import incidental as inc
from incidental.core.families import FAMILIES, PROBIT
from incidental.core.special import normal_cdf, poisson_quantile

GLMS = {
    "logit": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
    "poisson": sm.families.Poisson(),
}


def informative(data, family):
    y = data.groupby("id")["y"]
    return data[(y.transform("max") > 0) & (y.transform("min") < FAMILIES[family].bounds[1])]


@pytest.mark.parametrize("family", GLMS)
def test_mle_is_the_glm_with_dummies(simulate, family):
    data = simulate(family, 60, 9, ragged=True)  # long enough for lengths to be merged
    glm = smf.glm("y ~ a + d + C(id)", kept := informative(data, family), family=GLMS[family])
    fit, plain = inc.fit("y ~ a + d | id", data, family, "mle", cluster=False), glm.fit(tol=1e-13)
    np.testing.assert_allclose(
        [*fit.params, *fit.bse, fit.llf], [*plain.params[-2:], *plain.bse[-2:], plain.llf], 1e-6
    )
    options = {"groups": kept["id"], "use_correction": False}
    robust = glm.fit(plain.params, method="newton", cov_type="cluster", cov_kwds=options)
    clustered = inc.fit("y ~ a + d | id", data, family, "mle")
    np.testing.assert_allclose(plain_sandwich(clustered), np.array(robust.cov_params())[-2:, -2:], 1e-5)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_each_familys_derivatives(family):
    eta, h = np.linspace(-4, 4, 37), 1e-3

    def slope(f):
        return (8 * (f(eta + h) - f(eta - h)) - f(eta + 2 * h) + f(eta - 2 * h)) / (12 * h)

    for y in np.zeros(37), np.ones(37):
        score, curvature = family.derivatives(y, eta)
        np.testing.assert_allclose(score, slope(lambda e, y=y: family.log_density(y, e)), atol=1e-8)
        np.testing.assert_allclose(-curvature, slope(lambda e, y=y: family.derivatives(y, e)[0]), atol=1e-6)
    mean = family.mean(eta)
    for k in range(3):
        np.testing.assert_allclose(mean[k + 1], slope(lambda e, k=k: family.mean(e)[k]), atol=1e-8)
    np.testing.assert_allclose(family.link_curvature(eta) * mean[1], mean[2], atol=1e-12)
    one, zero = (family.derivatives(np.full(37, y), eta)[1] for y in (1.0, 0.0))
    np.testing.assert_allclose(family.information(eta), zero + mean[0] * (one - zero), 1e-8)


@pytest.mark.parametrize("low", [-24, -300])
def test_probit_score_in_the_tails(low):
    eta = np.linspace(low, 20, 5001)
    exact = np.exp(-(eta**2) / 2 - special.log_ndtr(eta)) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(PROBIT.derivatives(np.ones(5001), eta)[0], exact, 1e-8)


def test_conditional_logit_against_enumeration(simulate):
    data = simulate(units=40, periods=8, ragged=True)
    units = [(g[["a", "d"]].to_numpy(), g["y"].to_numpy()) for _, g in data.groupby("id")]
    sets = [
        (y @ x, np.array([x[list(c)].sum(0) for c in combinations(range(len(y)), int(y.sum()))]))
        for x, y in units
    ]

    def scores(beta):
        return np.array([seen - special.softmax(rivals @ beta) @ rivals for seen, rivals in sets])

    beta = optimize.fsolve(lambda b: scores(b).sum(0), [0, 0], xtol=1e-12)
    cov = np.linalg.inv(sum(np.cov(r.T, aweights=special.softmax(r @ beta), ddof=0) for _, r in sets))
    fit, robust = (inc.fit("y ~ a + d | id", data, "logit", cluster=c) for c in (False, True))
    assert fit.method == "conditional"
    np.testing.assert_allclose(fit.params, beta, 1e-8)
    np.testing.assert_allclose(fit.cov_params(), cov, 1e-5)
    np.testing.assert_allclose(plain_sandwich(robust), cov @ scores(beta).T @ scores(beta) @ cov, 1e-5)


def test_two_period_logit_mle_is_twice_the_conditional(simulate):
    mle, conditional = (
        inc.fit("y ~ a + d | id", simulate(periods=2), "logit", m).params for m in ("mle", None)
    )
    np.testing.assert_allclose(mle, 2 * conditional, 1e-8)


def test_conditional_logit_with_long_units(simulate):
    data = simulate(units=4, periods=2000)
    conditional, corrected = (
        inc.fit("y ~ a + d | id", data, "logit", m, cluster=False) for m in ("conditional", "analytical")
    )
    np.testing.assert_allclose(conditional.params, corrected.params, 1e-5)
    np.testing.assert_allclose(conditional.bse, corrected.bse, 1e-3)
    with pytest.raises(inc.PanelError, match="at most 5,000"):
        inc.fit("y ~ a | id", simulate(units=2, periods=5001), "logit", "conditional")


@pytest.mark.parametrize("family", GLMS)
def test_a_large_panel_is_its_pieces(simulate, family):
    """Enough copies to need many blocks and a head start."""
    data = simulate(family, ragged=True)
    copies = pd.concat([data.assign(id=data["id"] + 1000 * j) for j in range(400)])
    small, large = (inc.fit("y ~ a + d | id", d, family, "mle", cluster=False) for d in (data, copies))
    np.testing.assert_allclose([*large.params, *large.bse * 20], [*small.params, *small.bse], 1e-6)


@pytest.mark.parametrize(("family", "method"), [("logit", "mle"), ("probit", "mle"), ("logit", None)])
@pytest.mark.parametrize("outlier", [50, 1e4, 1e6])
def test_a_wild_value_that_fits_is_not_separation(simulate, family, method, outlier):
    data = simulate(family, periods=9, ragged=True)
    row = data[(data["y"] == 1) & data.groupby("id")["y"].transform("sum").between(2, 3)].index[0]
    wild = inc.fit(
        "y ~ a + d | id", data.assign(a=data["a"].mask(data.index == row, outlier)), family, method
    )
    np.testing.assert_allclose(
        wild.params, inc.fit("y ~ a + d | id", data.drop(row), family, method).params, 1e-5
    )


def test_poisson_with_huge_counts_and_steep_slopes(simulate):
    data = simulate("poisson")
    data["y"] = np.round(np.exp(20 + 4 * data["a"] - data["d"]))
    np.testing.assert_allclose(inc.fit("y ~ a + d | id", data, "poisson").params, [4, -1], 1e-6)


@pytest.mark.parametrize(
    ("family", "method"),
    [("logit", "mle"), ("logit", None), ("probit", "analytical"), ("probit", None), ("poisson", None)],
)
@pytest.mark.parametrize("kind", ["complete", "partial", "one row", "jointly"])
def test_separation_names_its_cause(simulate, family, method, kind):
    data, rng = simulate(family), np.random.default_rng(1)
    zero, noise = data["y"] == 0, rng.normal(size=len(data))
    rare = zero & (noise > 1)
    data["b"] = noise
    data["s"] = {
        "complete": zero * (1 + (family != "poisson") * abs(noise)),
        "partial": rare,
        "one row": data.index == informative(data, family).query("y == 0").index[0],
        "jointly": noise + (zero & (data["a"] > 0)),
    }[kind]
    with pytest.raises(inc.PanelError, match="by 'b' with 's'," if kind == "jointly" else "by 's',"):
        inc.fit("y ~ a + d + b + s | id", data, family, method)


def test_failure_to_converge_is_an_error(simulate, monkeypatch):
    monkeypatch.setattr("incidental.numerics.newton.MAX_STEPS", 2)
    with pytest.raises(inc.PanelError, match="No convergence"):
        inc.fit("y ~ a | id", simulate(), "logit", "mle")


def test_a_period_without_successes_is_dropped(simulate):
    data = simulate()
    data.loc[data["t"] == 2, "y"] = 0
    fit, without = (inc.fit("y ~ a | id + t", d, "logit", "mle") for d in (data, data[data["t"] != 2]))
    np.testing.assert_allclose(fit.params, without.params)
    assert fit.dropped.loc["the outcome does not vary in the period", "rows"] == 120


def test_a_few_enormous_values_are_not_separation(simulate):
    data = simulate("probit")
    far = data.index % 35 == 0
    wild = data.assign(a=data["a"].mask(far, 1e8 * (2 * data["y"] - 1)))
    with pytest.raises(inc.PanelError, match="No convergence.*outliers"):
        inc.fit("y ~ a + d | id", wild, "probit", "mle")


@pytest.mark.parametrize("mean", [1e-3, 0.7, 10, 24.9, 25, 400, 1e6])
def test_poisson_draws_invert_the_distribution_function(mean):
    uniform = np.random.default_rng(0).random(3000)
    np.testing.assert_array_equal(
        poisson_quantile(uniform, np.full(3000, mean)), stats.poisson.ppf(uniform, mean)
    )


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_the_last_bit_of_a_mean_does_not_change_the_draws(family):
    """NumPy's own Poisson sampler changes its algorithm, and so its use of the stream, at a mean of 10."""
    eta = np.log(np.tile([10.0, 25.0, 1.0], 500))
    below, above = (family.draw(np.random.default_rng(0), eta + nudge) for nudge in (-1e-15, 1e-15))
    np.testing.assert_allclose(below, above, atol=1e-12)


def test_the_tabulated_normal_distribution_function():
    u = np.linspace(-12, 12, 10_001)
    np.testing.assert_allclose(normal_cdf(u), special.ndtr(u), rtol=0, atol=2e-9)


def test_a_slope_measured_along_the_regressors_gives_the_same_errors(simulate, monkeypatch):
    data = simulate("probit", 1500, 12)
    quick = inc.fit("y ~ a | id + t", data, "probit", "jeffreys")
    monkeypatch.setattr("incidental.methods.unit_moments.FEW_DUMMIES", 100)
    full = inc.fit("y ~ a | id + t", data, "probit", "jeffreys")
    assert quick.params["a"] == pytest.approx(full.params["a"], abs=0.001 * full.bse["a"])
    assert quick.bse["a"] == pytest.approx(full.bse["a"], rel=0.005) and quick.bse["a"] != full.bse["a"]
