import multiprocessing
import os
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from matplotlib.figure import Figure
from scipy import stats
from studies.hostile_dynamic import Process

import incidental as inc
from incidental.simulation.design import autoregress

DESIGN = inc.Design("probit", [0, 1, 2, 1])
STUDY = {"n_units": 100, "methods": ["mle", "analytical"], "replications": 600, "seed": 3}


def same(one, other):
    pd.testing.assert_frame_equal(one, other, check_exact=True)
    pd.testing.assert_frame_equal(one.draws, other.draws, check_exact=True)


def test_measures_and_their_errors_against_the_exact_law():
    row = inc.monte_carlo(inc.Design(periods=2), 50, ["mle"], 10_000).iloc[0]
    for name, exact in {"bias": -0.5, "sd": 0.1, "rmse": np.hypot(0.5, 0.1)}.items():
        assert abs(row[name] - exact) < 3 * row[f"{name}_se"]
    repeats = pd.concat(inc.monte_carlo(inc.Design(periods=2), 5, ["jeffreys"], 200, s) for s in range(150))
    for name in ("bias", "sd", "rmse", "coverage"):
        assert repeats[f"{name}_se"].mean() == pytest.approx(repeats[name].std(), rel=0.15)


@pytest.mark.parametrize(
    ("periods", "wanted"),
    [
        (4, [(1.422, 0.399), (0.754, 0.259), (1.067, 0.277)]),
        (8, [(1.185, 0.153), (0.955, 0.119), (1.020, 0.126)]),
    ],
)
def test_the_hahn_newey_design_against_an_independent_run_of_500(periods, wanted):
    def x(rng, alpha):
        shocks = rng.uniform(-0.5, 0.5, (len(alpha), periods + 1)) + np.arange(periods + 1) / 10
        return autoregress(shocks[:, 0], shocks[:, 1:], 0.5)[:, 1:]

    study = inc.monte_carlo(inc.Design("probit", x), 100, ["mle", "jackknife", "analytical"], 1000)
    mean, sd = np.transpose(wanted)
    assert (abs(1 + study["bias"] - mean) < 3 * sd * np.sqrt(1 / 500 + 1 / 1000)).all()
    np.testing.assert_allclose(study["sd"], sd, rtol=0.15)


@pytest.mark.parametrize("family", ["logit", "probit", "poisson"])
def test_a_batch_gives_each_panels_own_fit_or_failure(family):
    design = inc.Design(
        family, lambda rng, a: rng.normal(size=(len(a), 3)), 1.5 if family != "poisson" else 3
    )
    methods = ["mle", "analytical", *["conditional"] * (family == "logit")]
    draws = inc.monte_carlo(design, 6, methods, 40).draws
    ((y, x, _),) = design.draw(np.random.default_rng([0, 0]), 40, 6)
    for row in draws.itertuples():
        data = pd.DataFrame(
            {"y": y[row.replication].ravel(), "x": x[row.replication].ravel(), "id": np.arange(18) % 6}
        ).assign(t=np.arange(18) // 6)
        if row.failure:
            with pytest.raises(inc.PanelError):
                inc.fit("y ~ x | id", data, family, row.method, "t")
        else:
            fit = inc.fit("y ~ x | id", data, family, row.method, "t").table().iloc[0]
            np.testing.assert_allclose([row.estimate, row.se, row.lower, row.upper], fit, 1e-4, 1e-7)


def test_failures_are_counted_and_shown():
    study = inc.monte_carlo(inc.Design("logit", [0, 1]), 10, ["mle"], 2000)
    assert (
        study["failed"][0]
        == study.draws["estimate"].isna().sum()
        == (study.draws["failure"] != "").sum()
        > 500
    )
    assert (
        f"{study['failed'][0]:,} failed" in study.plot(ax=Figure().subplots()).get_yticklabels()[0].get_text()
    )


def test_threads_and_processes_give_the_same_table():
    alone = inc.monte_carlo(DESIGN, **STUDY)
    for pool in ThreadPoolExecutor(3), ProcessPoolExecutor(2, multiprocessing.get_context("spawn")):
        with pool:
            same(inc.monte_carlo(DESIGN, **STUDY, executor=pool), alone)
    assert not inc.monte_carlo(DESIGN, **{**STUDY, "seed": 4}).equals(alone)


def test_dask_gives_the_same_table_even_when_a_worker_dies(tmp_path):
    parent, flag = os.getpid(), tmp_path / "doomed"

    def x(rng, alpha):
        if os.getpid() != parent:
            try:
                flag.unlink()
                os._exit(1)
            except FileNotFoundError:
                pass
        return rng.normal(size=(len(alpha), 4))

    design = inc.Design("probit", x)
    alone = inc.monte_carlo(design, **STUDY)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        same(inc.monte_carlo(design, **STUDY, executor=client), alone)
        flag.touch()
        same(inc.monte_carlo(design, **STUDY, executor=client.get_executor(pure=False)), alone)
    assert not flag.exists()


def test_memory_grows_only_with_the_draws_kept():
    peaks = []
    for replications in (500, 5000):
        tracemalloc.start()
        inc.monte_carlo(DESIGN, 100, ["mle"], replications)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4500 * 300


def test_a_long_run_shows_progress(monkeypatch, capsys):
    inc.monte_carlo(DESIGN, **STUDY)
    assert not capsys.readouterr().err
    monkeypatch.setattr("incidental.progress.PATIENCE", 0)
    inc.monte_carlo(DESIGN, **STUDY)
    assert "/600" in capsys.readouterr().err


def test_simulating_from_a_fit():
    study = inc.monte_carlo(inc.fit("mini ~ 1 | subject", inc.datasets.peak_flow()), replications=4000)
    assert (abs(study["bias"] - [-198.22, 0]) < 3 * study["bias_se"]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_units": 0}, "n_units"),
        ({"replications": 1}, "replications"),
        ({"methods": ["recast"]}, "Valid here"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(inc.PanelError, match=message):
        inc.monte_carlo(DESIGN, **{**STUDY, **arguments})


def test_the_bootstrap_survives_a_length_with_no_switcher():
    designs = [inc.Design("logit", [0, 1, 0, 1])] * 30 + [inc.Design("logit", [0, 1])]
    assert inc.monte_carlo(designs, 31, {"bootstrap": {"draws": 39}}, 10)["failed"][0] < 5


def test_a_fit_is_simulated_with_its_own_variance_in_each_period():
    process = Process(20_000, 4, start=2.0, spread=np.array([1.5, 1.2, 1.0, 0.8]))
    data = process(np.random.default_rng(0))
    default, lancaster = (
        inc.fit("y ~ lag(y) | id", data, method=own, time="t") for own in (None, "lancaster")
    )
    bias = inc.monte_carlo(default, methods=["lancaster"], replications=20)["bias"].iloc[0]
    assert bias < -0.1 and bias == pytest.approx(lancaster.params.iloc[0] - 0.5, abs=0.05)


def test_discrete_effects_need_not_be_whole_numbers():
    design = inc.Design(periods=3, rho=0.5, start=(0, 1), effects=stats.bernoulli(0.3, loc=-1.5))
    row = inc.monte_carlo(design, 5000, ["mle"], 20).iloc[0]
    assert row["truth"] + row["bias"] == pytest.approx(inc.limit(design, "mle"), abs=0.01)


def test_a_fit_with_the_textbooks_errors_is_studied_with_them(simulate):
    def errors(clustered, **options):
        fit = inc.fit("y ~ a | id", simulate("gaussian"), cluster=clustered)
        return inc.monte_carlo(fit, methods={"recast": options}, replications=3).draws["se"].tolist()

    assert errors(False) == errors(True, cluster=False) != errors(True)
