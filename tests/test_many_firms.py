"""A second set of effects that is too large for dummies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy
from networks import careers, disguised

import incidental as inc
from incidental.core.families import FAMILIES
from incidental.data import rows
from incidental.methods.registry import choose
from incidental.numerics import network
from incidental.numerics.bridges import bridges, graph

FORMULA = "y ~ x + I(x**2) | id + firm"


@pytest.fixture
def absorbing(monkeypatch):
    """Call it, and later fits treat a dozen firms as too many for dummies."""
    return lambda: monkeypatch.setattr(rows, "MAX_PERIODS", 12)


@pytest.mark.parametrize("method", ["recast", "mle", "jeffreys", "reference", "analytical"])
def test_absorbing_gives_what_dummies_do(absorbing, method):
    data = careers(150, 90, mobility=0.15).sample(frac=0.9, random_state=0)  # in several connected sets
    dense = inc.fit(FORMULA, data, method=method, cluster=False)
    absorbing()
    absorbed = inc.fit(FORMULA, disguised(data), method=method, cluster=False)
    assert absorbed._panel.absorbed.rank < data["firm"].nunique() - 1
    pd.testing.assert_frame_equal(absorbed.table(), dense.table(), rtol=1e-7)


@pytest.mark.parametrize("cluster", [True, "team", "firm"])
def test_clustered_errors_count_the_leverage_of_absorbed_effects(absorbing, cluster):
    """With a regressor that changes only at a move, the firms' effects take up a fifth of each share."""
    data = careers(600, 100).eval("team = id // 10")
    data["x"] = np.random.default_rng(1).normal(size=(600, 100))[data["id"], data["firm"]]
    dense = inc.fit("y ~ x | id + firm", data, cluster=cluster)
    absorbing()
    absorbed = inc.fit("y ~ x | id + firm", data, cluster=cluster)
    assert absorbed.bse["x"] == pytest.approx(dense.bse["x"], rel=0.03)


@pytest.mark.parametrize("cluster", [True, "firm", ["id", "firm"]])
@pytest.mark.parametrize(("workers", "firms", "mobility"), [(6000, 3300, 0.15), (4000, 180, 0.03)])
def test_clustered_errors_are_the_right_size_in_a_thin_network(workers, firms, mobility, cluster):
    """The errors are independent, so the textbook's are exact. The first is absorbed, and the second not."""
    data = careers(workers, firms, mobility=mobility)
    spell = data.groupby(["id", "firm"]).ngroup()
    data["x"] = np.random.default_rng(1).normal(size=spell.max() + 1)[spell]
    robust, exact = (inc.fit("y ~ x | id + firm", data, cluster=c).bse["x"] for c in (cluster, False))
    assert 0.87 < robust / exact < 1.25
    if cluster is True:
        assert inc.fit("y ~ x | id + firm", disguised(data)).bse["x"] == pytest.approx(robust, rel=1e-3)


def test_a_dummy_keeps_its_discrete_average_effect(absorbing):
    data = careers(200, 20)
    dense = inc.fit("y ~ x + C(t) | id + firm", data, cluster=False).average_effects()
    absorbing()
    absorbed = inc.fit("y ~ x + C(t) | id + firm", data, cluster=False).average_effects()
    pd.testing.assert_frame_equal(absorbed, dense, rtol=1e-7)


def test_regressors_that_the_effects_explain_are_omitted(absorbing):
    absorbing()
    data = careers(200, 20)
    with pytest.warns(inc.PanelWarning):
        fit = inc.fit("y ~ psi + x + alpha + I(x + psi) | id + firm", data)
    collinear = "collinear with other terms or the effects"
    assert fit.omitted == {"psi": collinear, "alpha": "constant within units", "I(x + psi)": collinear}
    clean = inc.fit("y ~ x | id + firm", data)
    pd.testing.assert_frame_equal(fit.fixed_effects("firm"), clean.fixed_effects("firm"), rtol=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        {"formula": "I(y > 0) ~ x | id + firm", "family": "logit"},
        {"formula": "y ~ lag(y) | id + firm"},
        {"formula": "y ~ last | id + firm"},
        {"formula": FORMULA, "predetermined": "x"},
    ],
)
def test_other_models_say_what_they_cannot_do(arguments):
    data = careers(2000, 1500)
    data["last"] = data.groupby("id")["y"].shift()
    with pytest.raises(inc.PanelError, match="'firm' has 1,.* Only a Gaussian model with no lag"):
        inc.fit(data=data, time="t", **arguments)


def test_what_needs_the_dummies_refuses():
    data = careers(2000, 1500)
    for method in "jackknife", "split-panel", "bootstrap":
        with pytest.raises(inc.PanelError, match="writes out a dummy"):
            inc.fit(FORMULA, data, method=method, time="t")
    with pytest.raises(inc.PanelError, match="writes out a dummy"):
        inc.monte_carlo(inc.fit(FORMULA, data), replications=2)
    with pytest.raises(inc.PanelError, match="if it is an id, put it after the bar"):
        inc.fit("y ~ x + C(firm) | id", data)


@pytest.mark.parametrize(
    "design",
    [
        {"workers": 300, "firms": 60},
        {"workers": 6000, "firms": 1000, "reach": 1},  # a ring, too long for conjugate gradients
        {"workers": 40, "firms": 60, "periods": 50, "mobility": 1},  # whose Laplacian is not written out
    ],
)
def test_each_solver_leaves_residuals_orthogonal_to_both_sets(design):
    data = careers(**design)
    worker, firm, y = data["id"].to_numpy(), data["firm"].to_numpy(), data["y"].to_numpy()
    links = network.Network.of_rows(worker, firm, np.ones(len(y)), (design["workers"], design["firms"]))
    alpha, psi = links.effects(worker, firm, y[None])
    residuals = y - alpha[worker, 0] - psi[firm, 0]
    assert max(abs(np.bincount(ids, residuals)).max() for ids in (worker, firm)) < 1e-6
    assert (links._factor is not None) == ("reach" in design)


def test_a_solve_that_does_not_converge_is_refused(monkeypatch):
    for name in "QUICK_STEPS", "MOST_STEPS", "MOST_BANDED_WORK":
        monkeypatch.setattr(network, name, 2)
    with pytest.raises(inc.PanelError, match="could not be solved"):
        inc.fit(FORMULA, careers(2000, 1500))


def test_bridges_are_the_edges_whose_removal_disconnects():
    rng = np.random.default_rng(0)
    tree = [(int(rng.integers(max(node - 4, 0), node)), node) for node in range(1, 80)]
    extra = [(node, node + int(rng.integers(2, 7))) for node in rng.integers(70, size=12).tolist()]
    tails, heads = np.array(sorted({*tree, *extra})).T
    expected = [
        scipy.sparse.csgraph.connected_components(graph(np.delete(tails, k), np.delete(heads, k), 80))[0] > 1
        for k in range(len(tails))
    ]
    assert 10 < sum(expected) < 70
    assert bridges(tails, heads, 80).tolist() == expected


@pytest.mark.parametrize("firms", [12, 150])
@pytest.mark.parametrize("cluster", [True, "firm"])
@pytest.mark.parametrize(
    ("family", "method"), [("gaussian", "mle"), ("poisson", "mle"), ("probit", "analytical")]
)
def test_unwritten_dummies_give_what_written_ones_do(family, method, cluster, firms):
    data = careers(500, firms, mobility=0.15).sample(frac=0.9, random_state=0)
    data["y"] = FAMILIES[family].draw(np.random.default_rng(0), data["y"].to_numpy() / 4)
    fit = inc.fit("y ~ x | id + firm", data, family, method=method, cluster=cluster)
    assert fit._panel.blocks[0].x.shape[1] == 1
    written = choose(fit._panel, method)(fit._panel.dense())
    np.testing.assert_allclose(fit._estimate.params, written.params, atol=1e-7)
    np.testing.assert_allclose(fit._estimate.cov, written.cov, atol=1e-7)


def test_a_network_in_many_parts_needs_no_cell_for_each_worker_and_firm():
    data = careers(40_000, 700, periods=4, mobility=0.01)
    data["y"] = np.random.default_rng(0).poisson(np.exp(data["x"] / 2))
    tracemalloc.start()
    fit = inc.fit("y ~ x | id + firm", data, "poisson")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 600 < fit._panel.dummies < 699
    assert peak < 40_000 * 700 * 8 / 2
    assert abs(fit.params["x"] - 0.5) < 4 * fit.bse["x"]
