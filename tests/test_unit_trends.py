"""A lag of the outcome beside a trend for each unit."""

import numpy as np
import pytest
from scipy import linalg, signal
from studies.trial import long_frame

import incidental as inc
from incidental.methods.unit_trends import trend_pairs

MODEL = "y ~ lag(y) + C(id):t | id"


def panel(units, periods, rho=0.5, seed=0):
    rng = np.random.default_rng(seed)
    shocks = (
        rng.normal(size=(units, periods + 30)) + rng.normal(size=(units, 1)) * np.arange(periods + 30) / 50
    )
    return long_frame(y=signal.lfilter([1], [1, -rho], shocks)[:, 29:])


def test_the_pairs_are_those_of_the_dense_hat_matrix():
    data = panel(6, 12).drop([5, 20, 21])
    kept = data[(data.t.diff() == 1)]
    expected = np.zeros(13)
    for _, t in kept.groupby("id")["t"]:
        basis, t = linalg.orth((t - t.mean()).to_numpy()[:, None]), t.to_numpy()
        later, earlier = np.tril_indices(len(t), -1)
        np.add.at(expected, t[later] - t[earlier], (basis @ basis.T)[later, earlier])
    assert np.allclose(trend_pairs(inc.fit(MODEL, data, time="t")._panel, 13), expected)


@pytest.mark.parametrize("rho", [0.5, 0.85])
def test_the_default_removes_most_of_their_bias_and_covers(rho):
    samples = [panel(40, 25, rho, seed) for seed in range(20)]
    fits = [inc.fit(MODEL, data, time="t") for data in samples]
    within = np.mean([inc.fit(MODEL, data, method="mle", time="t").params.iloc[0] for data in samples])
    assert abs(np.mean([fit.params.iloc[0] for fit in fits]) - rho) < abs(within - rho) / 2
    assert np.mean([(fit.conf_int().iloc[0] - rho).prod() < 0 for fit in fits]) >= 0.85


def test_it_covers_near_a_unit_root_in_the_shortest_panel_that_it_takes():
    ends = [inc.fit(MODEL, panel(50, 10, 0.95, seed), time="t").conf_int().iloc[0] for seed in range(30)]
    assert np.mean([(own - 0.95).prod() < 0 for own in ends]) >= 0.85


def test_short_units_and_counts_are_refused():
    with pytest.raises(inc.PanelError, match="each belong to one unit"):
        inc.fit(MODEL, panel(100, 6), time="t")
    counts = panel(20, 30).assign(y=lambda d: np.round(abs(d.y)))
    with pytest.raises(inc.PanelError, match="each belong to one unit"):
        inc.fit(MODEL, counts, "poisson", time="t")


def test_dummies_for_outliers_and_one_units_events_are_no_trends():
    data = (
        panel(50, 10)
        .eval("outlier = (id < 12) * (t == 1 + id % 10) * (id + 1)")
        .eval("event = (id == 0) * t * (t > 3)")
    )
    for term in "C(outlier)", "C(event)":
        assert inc.fit(f"y ~ lag(y) + {term} | id", data, time="t").method == "quasi-likelihood"
