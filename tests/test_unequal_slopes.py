"""A lag beside slopes that differ between units."""

import numpy as np
import pandas as pd
import pytest

import incidental as inc

MODEL = "y ~ lag(y) + x | id"


def panel(units=60, periods=40, rho=0.5, slope=1.0, noise=1.0, seed=0):
    """The last three may have a value for each of the first few units, which the others repeat."""
    rng, (x, y) = np.random.default_rng(seed), np.zeros((2, periods + 50, units))
    rho, slope, noise = (np.resize(values, units) for values in (rho, slope, noise))
    alpha = rng.normal(size=units)
    for t in range(1, len(y)):
        x[t] = 0.9 * x[t - 1] + rng.normal(size=units)
        y[t] = alpha + rho * y[t - 1] + slope * x[t] + noise * rng.normal(size=units)
    t, unit = np.indices((periods, units)).reshape(2, -1)
    return pd.DataFrame({"id": unit, "t": t, "x": x[50:].ravel(), "y": y[50:].ravel()})


@pytest.mark.parametrize("formula", [MODEL, f"{MODEL} + t", "y ~ lag(y) + x + C(t) | id"])
@pytest.mark.parametrize("design", [{"slope": (0.4, 1.6)}, {"rho": (0.3, 0.7)}])
def test_the_intervals_reach_the_mean_slopes(design, formula):
    fit, plain = (inc.fit(formula, panel(**design), time="t", cluster=c) for c in (True, False))
    assert (fit.conf_int().iloc[:2].sub([0.5, 1], axis=0).prod(axis=1) < 0).all()
    assert plain.conf_int().iloc[0, 0] > 0.5
    assert "slopes seem to differ" in " ".join(str(fit.summary()).split())


def test_the_mean_is_the_jackknifed_mean_of_the_units_own_regressions():
    data = panel(slope=(0.4, 1.6))
    rows = data.assign(lag=data.groupby("id")["y"].shift(), one=1.0).dropna()

    def mean_group(rows):
        return np.mean([np.linalg.lstsq(u[["lag", "x", "one"]], u["y"])[0] for _, u in rows.groupby("id")], 0)

    expected = (
        2 * mean_group(rows) - (mean_group(rows.query("t < 20")) + mean_group(rows.query("t >= 20"))) / 2
    )
    assert inc.fit(MODEL, data, time="t").details["slopes"]["mean"].to_numpy() == pytest.approx(expected[:2])


@pytest.mark.parametrize("design", [{}, {"units": 2_000, "periods": 20, "noise": (0.4, 2.5)}])
def test_common_slopes_are_seldom_doubted(design):
    fits = (inc.fit(MODEL, panel(**design, seed=seed), time="t") for seed in range(15))
    assert sum("slopes" in fit.details for fit in fits) <= 1


def test_order_and_scale_make_no_difference():
    data = panel(slope=(0.4, 1.6))
    other = data.sample(frac=1, random_state=0).assign(x=lambda d: 1e4 * d["x"] + 50, id=lambda d: -d["id"])
    first, second = (inc.fit(MODEL, own, time="t").conf_int().iloc[0] for own in (data, other))
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_very_long_units_get_the_quick_correction_unless_they_are_near_a_unit_root():
    fits = [inc.fit(MODEL, panel(12, 520, seed=seed), time="t") for seed in range(30)]
    assert {fit.method for fit in fits} == {"analytical"}
    assert sum((fit.conf_int().iloc[0] - 0.5).prod() < 0 for fit in fits) >= 26
    assert inc.fit(MODEL, panel(12, 520, rho=0.99), time="t").method == "quasi-likelihood"


def flagged(frames, **options):
    return sum("slopes" in inc.fit(MODEL, data, time="t", **options).details for data in frames)


def test_a_rare_binary_outcome_is_not_taken_for_unequal_slopes():
    rng, y = np.random.default_rng(0), np.zeros((30, 2_000))
    rate = rng.exponential(0.03, 2_000)
    for t in range(1, 30):
        y[t] = rng.random(2_000) < rate + 0.4 * y[t - 1]
    assert not flagged([panel(2_000, 30).assign(y=y.ravel())])


def test_shocks_that_states_share_are_not_taken_for_unequal_slopes():
    def with_states(seed):
        own, shared = panel(300, 20, seed=seed), panel(10, 20, seed=100 + seed).set_index(["t", "id"])
        shared = shared.loc[zip(own["t"], own["id"] % 10, strict=True)].reset_index(drop=True)
        return own.assign(x=own["x"] + 2 * shared["x"], y=own["y"] + 2 * shared["y"], state=own["id"] % 10)

    assert flagged(map(with_states, range(30)), cluster="state") <= 2
