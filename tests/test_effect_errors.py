"""The errors of fitted effects, where rows share shocks."""

import numpy as np
import pandas as pd
import pytest

import incidental as inc
from incidental.core.families import FAMILIES
from incidental.effects.fading_shocks import Series, _design_effects


def panel(shocks, rng, family="gaussian"):
    """With (N, T) shocks to the index. Every period's true effect is zero."""
    units, periods = shocks.shape
    unit, t = np.indices(shocks.shape).reshape(2, -1)
    alpha, x = 0.7 * rng.normal(size=units), rng.normal(size=unit.size)
    y = alpha[unit] + x / 2 + shocks.ravel()
    y = y if family is None else FAMILIES[family].draw(rng, y)
    columns = {"id": unit, "t": t, "x": x, "y": y, "state": unit % 10, "room": 3 * unit + t % 3}
    return pd.DataFrame(columns), alpha


def autoregression(shape, rho, rng):
    errors = rng.normal(size=shape)
    for t in range(1, shape[1]):
        errors[:, t] = rho * errors[:, t - 1] + np.sqrt(1 - rho**2) * errors[:, t]
    return errors


def spread(effects, truth):
    """The root mean square of the errors, each over its standard error."""
    z = (effects["estimate"] - truth) / effects["se"]
    return np.sqrt(np.mean(z[np.isfinite(z)] ** 2))


@pytest.mark.parametrize("family", ["gaussian", "logit", "poisson"])
def test_period_effects_allow_for_shocks_to_a_state(family):
    rng = np.random.default_rng(0)
    data, _ = panel(np.tile(0.6 * rng.normal(size=(10, 40)), (40, 1)), rng, family)
    by_state, by_unit = (inc.fit("y ~ x | id + t", data, family, cluster=c) for c in ("state", True))
    assert 0.7 < spread(by_state.fixed_effects("t"), 0) < 1.3
    assert spread(by_unit.fixed_effects("t"), 0) > 1.5


def test_a_noisy_period_has_its_own_error():
    rng = np.random.default_rng(0)
    data, _ = panel(rng.normal(size=(2_000, 8)) * [1, 1, 1, 4, 1, 1, 1, 1], rng, None)
    se = inc.fit("y ~ x | id + t", data).fixed_effects("t")["se"]
    assert se[3] == pytest.approx(np.sqrt((16 * 49 + 7) / 64 / 2_000), rel=0.1)


def test_teachers_effects_allow_for_shocks_to_a_classroom():
    rng = np.random.default_rng(0)
    data, alpha = panel(np.tile(0.6 * rng.normal(size=(400, 3)), 20), rng)
    effects = inc.fit("y ~ x | id", data, cluster="room").fixed_effects()
    assert effects["se"].mean() == pytest.approx(np.sqrt(0.36 / 3 + 1 / 60), rel=0.08)
    assert 0.88 < spread(effects, alpha) < 1.12


@pytest.mark.parametrize(
    ("shape", "rho", "family"),
    [
        ((1_500, 6), 0.7, None),
        ((1_500, 3), 0.5, None),
        ((1_500, 12), 0.7, "gaussian"),
        ((600, 100), 0.7, None),
    ],
)
def test_unit_effects_allow_for_errors_that_fade(shape, rho, family):
    rng = np.random.default_rng(0)
    data, alpha = panel(autoregression(shape, rho, rng), rng, family)
    assert 0.85 < spread(inc.fit("y ~ x | id + t", data).fixed_effects(), alpha) < 1.15
    assert spread(inc.fit("y ~ x | id + t", data, cluster=False).fixed_effects(), alpha) > 1.5


def test_a_trend_in_each_unit_is_not_taken_for_a_lasting_shock():
    rng = np.random.default_rng(0)
    data, alpha = panel(rng.normal(size=(2_000, 1)) * np.linspace(-1, 1, 8), rng)
    effects = inc.fit("y ~ x | id", data, time="t").fixed_effects()
    assert spread(effects, alpha) > 0.6


def test_numbered_items_that_fall_in_two_halves_do_not_change_the_shrinkage():
    rng = np.random.default_rng(0)
    data, _ = panel(rng.normal(size=(300, 1)) * np.repeat([-1, 1], 10), rng)
    numbered, named = (
        inc.fit("y ~ x | id + t", d) for d in (data, data.assign(t="q" + data["t"].astype(str)))
    )
    np.testing.assert_allclose(numbered.fixed_effects()["shrunk"], named.fixed_effects()["shrunk"], atol=1e-6)


def test_the_design_effect_is_that_of_the_correlation_matrix():
    time, root = np.array([0, 1, 4, 5, 9]), np.array([1, 2, 0.5, 1, 3])
    correlation = 0.6 * 0.5 ** (abs(time[:, None] - time) / 2.5) + 0.4 * np.eye(5)
    within = np.eye(5) - np.outer(root, root) / (root @ root)
    expected = root @ correlation @ root / (root @ root) / (np.trace(within @ correlation) / 4)
    series = Series(*(values[:, None] for values in (time, 0 * root, root, 0 * time)))
    assert _design_effects(series, 0.6, 2.5) == pytest.approx([expected])


def test_the_errors_depend_on_neither_the_order_of_rows_nor_the_ids():
    rng = np.random.default_rng(0)
    data, _ = panel(
        autoregression((200, 7), 0.6, rng) + np.tile(rng.normal(size=(10, 7)), (20, 1)), rng, None
    )
    data = data.sample(frac=0.8, random_state=0)
    other = data.sort_index().assign(state=lambda d: (9 - d["state"]).astype(str))
    for name in "id", "t":
        first, second = (inc.fit("y ~ x | id + t", d, cluster="state") for d in (data, other))
        np.testing.assert_allclose(first.fixed_effects(name)["se"], second.fixed_effects(name)["se"], 1e-6)


@pytest.mark.parametrize("effects", ["id", "id + t"])
def test_units_seen_only_in_a_crisis_have_errors_to_match(effects):
    """Two rows say little of a unit's own noise. By those alone, these are covered 77% of the time."""
    rng, units = np.random.default_rng(0), np.arange(6000)
    alpha, first = rng.normal(size=len(units)), rng.integers(0, 11, len(units))
    data = pd.DataFrame({"id": np.tile(units, 2), "t": np.r_[first, first + 1]})
    data["y"] = alpha[data["id"]] + np.where(data["t"] >= 10, 4, 1) * rng.normal(size=len(data))
    table = inc.fit(f"y ~ 1 | {effects}", data, time="t").fixed_effects()
    covered = abs(table["estimate"] - alpha) < 1.96 * table["se"]
    assert covered[first == 10].mean() > 0.9 and 0.93 < covered[first < 9].mean() < 0.97
