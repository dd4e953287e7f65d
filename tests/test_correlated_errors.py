"""Serially correlated errors in a dynamic Gaussian model: the test, the allowance, and GMM with `ma`."""

import numpy as np
import pytest
from studies.hostile_dynamic import Process, at_random, echoing

import incidental as inc
from incidental.methods import correlated_errors

MODEL = "y ~ lag(y) + x | id"


def fit(data, formula=MODEL, **options):
    return inc.fit(formula, data, time="t", **options)


def draw(*arguments, seed=0, **more):
    return Process(*arguments, **more)(np.random.default_rng(seed))


def covers(result, truth):
    lower, upper = result.conf_int().loc["lag(y)"]
    return lower < truth < upper


@pytest.mark.parametrize("method", ["mle", "lancaster", "arellano-bond", "blundell-bond", "collapsed"])
def test_a_method_that_makes_no_allowance_says_when_errors_are_serially_correlated(method):
    wrong, right = (
        fit(draw(2000, 6, **errors), "y ~ lag(y) | id", method=method) for errors in ({"errors": echoing}, {})
    )
    assert wrong.details["ar2"]["p"] < 0.01 and "look serially correlated" in str(wrong)
    assert "AR(2) test" in str(right) and "serially correlated" not in str(right)


def test_with_uncorrelated_errors_the_statistic_is_standard_normal_and_the_allowance_rare():
    fits = [fit(draw(100, 5, beta=0.5, seed=seed)) for seed in range(150)]
    statistics = [result.details["ar2"]["statistic"] for result in fits]
    assert abs(np.mean(statistics)) < 3 / np.sqrt(150)
    assert np.std(statistics) == pytest.approx(1, abs=3 / np.sqrt(300))
    assert sum("correlation" in result.details for result in fits) <= 18  # 9 expected


@pytest.mark.parametrize(
    ("design", "formula", "options", "truth"),
    [
        ({"errors": echoing}, "y ~ lag(y) | id", {}, 0.5),
        ({"errors": echoing}, "I(y - lag(y)) ~ lag(y) | id + t", {}, -0.5),
        ({"errors": echoing, "beta": 0.5, "feedback": -0.2}, MODEL, {"predetermined": "x"}, 0.5),
        ({"noise": 1, "beta": 0.5, "seen": at_random}, "y ~ lag(y) + x | id + t", {}, 0.5),
        ({"differenced": True, "beta": 0.5}, MODEL, {}, 0.5),
    ],
)
def test_the_defaults_interval_allows_for_them_and_ma_removes_the_bias(design, formula, options, truth):
    data = draw(10_000, 6, **design)
    default, plain = fit(data, formula, **options), fit(data, formula, cluster=False, **options)
    assert covers(default, truth) and not covers(plain, truth)
    assert default.params.tolist() == pytest.approx(plain.params.tolist())
    assert "ma=1" in str(default) and "no guide" not in str(default) and "no guide" in str(plain)
    robust = fit(data, formula, method="collapsed", ma=1, **options)
    assert abs(robust.params["lag(y)"] - truth) < 3 * robust.bse["lag(y)"] < 0.15
    assert default.details["correlation"]["bias"].iloc[0] == pytest.approx(
        (default.params - robust.params).iloc[0]
    )
    margins = abs(default.conf_int().loc["lag(y)"] - default.params["lag(y)"])
    assert margins.min() < margins.max() / 3
    assert robust.details["ar3"]["p"] > 0.001 and "correlation" not in robust.details


@pytest.mark.parametrize("cluster", [True, "state"])
def test_the_two_estimates_reveal_it_in_a_panel_too_short_for_the_test(cluster):
    data = draw(4000, 3, beta=0.5, errors=echoing, seen=at_random).eval("state = id % 200")
    result = fit(data, cluster=cluster)
    assert np.isnan(result.details["ar2"]["p"]) and result.details["correlation"]["p"] < 0.01
    assert covers(result, 0.5)


@pytest.mark.parametrize("span", [2, 4])
@pytest.mark.parametrize("ahead", [False, True])
def test_a_ready_made_change_over_several_periods_is_dynamic_and_its_overlap_allowed_for(span, ahead):
    data = draw(3000, 12, (0.8,))
    other = data.groupby("id")["y"].shift(-span if ahead else span)
    start, end = (data["y"], other) if ahead else (other, data["y"])
    result = fit(data.assign(start=start, change=end - start), "change ~ start | id")
    lower, upper = result.conf_int().loc["start"]
    assert result.lags == ["start"] and lower < 0.8**span - 1 < upper
    assert f"ma={span - 1}" in str(result)


@pytest.mark.parametrize(("span", "scale"), [(3, 1), (1, 100)])
def test_period_effects_are_enough_to_reveal_a_longer_or_rescaled_change(span, scale):
    data = draw(300, 10, (0.8,))
    start = data.groupby("id")["y"].shift(span)
    data = data.assign(start=start, change=scale * (data["y"] - start))
    untimed, timed = (inc.fit("change ~ start | id + t", data, time=time) for time in (None, "t"))
    assert untimed.lags == ["start"] and untimed.params.equals(timed.params)


def test_short_units_scattered_over_many_dates_are_lined_up_by_age():
    data = draw(2000, 5, beta=0.5, errors=echoing)
    aligned, scattered = fit(data), fit(data.eval("t = t + 7 * id"))
    assert "correlation" in scattered.details
    np.testing.assert_allclose(scattered.conf_int(), aligned.conf_int())


def test_clustering_by_period_too_costs_the_test_no_power():
    data = draw(300, 6, errors=echoing)
    one, two = (fit(data, "y ~ lag(y) | id", cluster=own) for own in (True, ["id", "t"]))
    assert two.details["ar2"] == pytest.approx(one.details["ar2"]) and "correlation" in two.details


def test_hausmans_p_value_is_uniform_in_an_unbalanced_panel():
    p_values = []
    for seed in range(100):
        result = fit(draw(400, 5, beta=0.5, seen=at_random, seed=seed), selection=False)
        other = correlated_errors.COLLAPSED(result._panel, ma=1)
        p_values.append(correlated_errors._agreement(result._panel, result._estimate, other))
    assert np.mean(p_values) == pytest.approx(0.5, abs=3 * np.sqrt(1 / 12 / 100))


def test_ma_matches_the_instrumental_variables_estimate_by_hand():
    data = draw(500, 3, beta=0.5, errors=echoing)
    y, x = (data[name].to_numpy().reshape(-1, 4) for name in "yx")
    dy, dx, zero = np.diff(y).T, np.diff(x).T, np.zeros(500)
    z = np.array([np.r_[zero, y[:, 0] - y[:, 0].mean()], np.r_[dx[1], dx[2]], np.r_[zero, dx[1]]])
    regressors, outcome = np.array([dy[:2].ravel(), dx[1:].ravel()]), dy[1:].ravel()
    slope = z @ regressors.T
    weighted = np.linalg.solve(z @ np.kron([[2, -1], [-1, 2]], np.eye(500)) @ z.T, slope)
    expected = np.linalg.solve(weighted.T @ slope, weighted.T @ z @ outcome)
    assert fit(data, method="collapsed", ma=1).params.tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("ma", "message"), [(-1, "ma must be"), (0.5, "ma must be"), (9, "do not determine")]
)
def test_an_impossible_ma_is_refused(ma, message):
    with pytest.raises(inc.PanelError, match=message):
        fit(draw(200, 4), "y ~ lag(y) | id", method="collapsed", ma=ma)
