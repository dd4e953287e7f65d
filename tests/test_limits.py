from itertools import product

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import incidental as inc


def step(family, periods, **more):
    return inc.Design(family, [0] * (periods // 2) + [1] * (periods // 2), **more)


@pytest.mark.parametrize(
    ("periods", "logit", "probit"),
    [(2, 2, 2.05952), (4, 1.34162, 1.37787), (8, 1.14639, 1.16042), (64, 1.01626, 1.01729)],
)
def test_known_limits(periods, logit, probit):
    assert inc.limit(step("logit", periods), "mle") == pytest.approx(logit, abs=5e-6)
    assert inc.limit(step("probit", periods), "mle") == pytest.approx(probit, abs=5e-6)
    assert inc.limit(step("logit", periods)) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("periods", "mle", "analytical"), [(2, 109, 78), (3, 67, 11), (4, 43, 5.3), (8, 19, 2.5)]
)
def test_mean_bias_over_36_designs(periods, mle, analytical):
    paths = [np.arange(periods) >= periods // 2, np.linspace(-1, 1, periods)]
    grid = product(paths, [0.5, 1], [stats.norm(*p) for p in product([-1.5, -0.5, 1], [0.5, 1, 2])])
    designs = [inc.Design("probit", *g) for g in grid]
    for method, wanted in ("mle", mle), ("analytical", analytical):
        bias = 100 * np.mean([abs(inc.limit(d, method) / d.beta - 1) for d in designs])
        assert float(f"{bias:.{2 + (bias > 100)}g}") == wanted


@pytest.mark.parametrize(
    "effects",
    [
        stats.norm(1, 0.01),
        stats.norm(0, 30),
        stats.cauchy(),
        stats.expon(-1),
        stats.beta(0.5, 0.5),
        stats.poisson(1, -1),
    ]
    + [
        stats.rv_discrete(values=([-1.5, 0.25], [0.3, 0.7])),
        stats.Mixture([stats.Normal(mu=m, sigma=0.2) for m in (-2, 1)]),
    ],
)
def test_any_distribution_against_the_two_period_probits_closed_form(effects):
    def chance(a):
        return special.ndtr(np.array([-a, a])) * special.ndtr(np.array([a + 1, -a - 1]))

    if hasattr(effects, "pdf"):
        low, high = np.clip(effects.support(), -12, 12)
        points = [p for p in (-2, 0.95, 1.05) if low < p < high]
        up, down = (
            integrate.quad(lambda a, k=k: chance(a)[k] * effects.pdf(a), low, high, points=points or None)[0]
            for k in (0, 1)
        )
    else:
        atoms = getattr(effects, "xk", np.arange(-1, 30))
        up, down = chance(atoms) @ effects.pmf(atoms)
    limit = inc.limit(inc.Design("probit", [0, 1], 1.0, effects), "mle")
    assert limit == pytest.approx(2 * special.ndtri(up / (up + down)), abs=2e-6)


def test_three_period_probit_by_brute_force():
    x, paths = np.array([-1, 0.3, 1]), np.array(list(product([-1, 1], repeat=3)))[1:-1]
    weights = [
        stats.norm(0.5, 1.5).expect(lambda a, s=s: special.ndtr(s * (0.7 * x + a)).prod()) for s in paths
    ]

    def loss(p):
        return -special.log_ndtr(paths * (p[0] * x + p[1:, None])).sum(1) @ weights

    brute = optimize.minimize(loss, np.zeros(7), tol=1e-10, jac="3-point").x[0]
    assert inc.limit(inc.Design("probit", x, 0.7, stats.norm(0.5, 1.5)), "mle") == pytest.approx(
        brute, abs=1e-6
    )


@pytest.mark.parametrize("periods", [3, 4, 7])
def test_gaussian_limits(periods):
    short = 1 - 1 / periods
    wanted = {"mle": short, "jeffreys": short, "recast": 1, "reference": 1, "jackknife": 1, "split-panel": 1}
    wanted |= {"analytical": 1 - periods**-2, "bootstrap": 1}
    design = inc.Design(x=np.arange(periods) ** 2, beta=0.3, sigma2=2.0)
    for method, ratio in wanted.items():
        if (method, periods) != ("split-panel", 3):
            assert inc.limit(design, method, "sigma2") == pytest.approx(2 * ratio, 1e-9), method
            assert inc.limit(design, method) == pytest.approx(0.3)


@pytest.mark.parametrize("method", ["mle", "analytical", "jackknife", "split-panel", "bootstrap"])
def test_poisson_escapes(method):
    for effects in stats.norm(), stats.cauchy():
        assert inc.limit(inc.Design("poisson", [0, 1, 3, 2], 0.4, effects), method) == pytest.approx(
            0.4, abs=1e-9
        )


@pytest.mark.parametrize("family", ["logit", "probit"])
@pytest.mark.parametrize("method", ["analytical", "jackknife", "split-panel", "bootstrap"])
def test_corrections_leave_a_bias_of_order_one_over_t_squared(family, method):
    short, long = (
        inc.limit(inc.Design(family, [0, 1] * n, effects=stats.uniform()), method) - 1 for n in (16, 32)
    )
    assert abs(long) < abs(short) / 3


@pytest.mark.parametrize(
    ("design", "methods"),
    [
        (
            inc.Design("probit", [0, 1, 2, 0, 2], 0.5),
            ["mle", "analytical", "jackknife", "split-panel", "bootstrap"],
        ),
        ([inc.Design("logit", [0, s, 2 * s], 0.5, stats.norm(s)) for s in (-1, 2)], ["mle", "conditional"]),
        (inc.Design(x=[0, 1, 0, 2], rho=0.5), ["mle", "split-panel", "bootstrap"]),
    ],
)
def test_limits_agree_with_simulation(design, methods):
    study = inc.monte_carlo(design, 4000, {m: {"draws": 39} if m == "bootstrap" else {} for m in methods}, 12)
    for row in study.itertuples():
        assert abs(row.truth + row.bias - inc.limit(design, row.method, row.parameter)) < 4 * row.bias_se, row


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: inc.limit(inc.Design("probit", np.arange(17))), "up to T = 16"),
        (lambda: inc.limit(inc.Design("probit", np.arange(13)), "bootstrap"), "up to T = 12"),
        (lambda: inc.limit(inc.Design(periods=129)), "T = 128"),
        (lambda: inc.limit(inc.Design("logit", lambda rng, a: rng.random((len(a), 3)))), "fixed path"),
        (lambda: inc.limit(step("probit", 4), "split-panel"), "no variation"),
        (lambda: inc.limit(step("probit", 2), "jackknife"), "Too few periods"),
        (lambda: inc.limit(step("probit", 2), "conditional"), "Valid here"),
        (lambda: inc.limit(step("probit", 2), parameter="rho"), "no parameter"),
        (lambda: inc.limit([step("probit", 2), step("logit", 2)]), "share their family"),
        (lambda: inc.Design("logit"), "needs x"),
        (lambda: inc.Design("logit", [0, 1], [1, 2]), "beta must be"),
        (lambda: inc.Design("logit", [0, 1], effects=1.0), "SciPy distribution"),
        (lambda: inc.Design(periods=3, rho=1), "stationary"),
        (lambda: inc.Design(), "two periods or more"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(inc.PanelError, match=message):
        call()


def test_an_infinite_mean_count_has_no_average_effect():
    with pytest.raises(inc.PanelError, match="tail is so heavy"):
        inc.limit(inc.Design("poisson", [0, 1], 1.0, stats.expon()), parameter="effect")
    lighter = inc.Design("poisson", [0, 1], 1.0, stats.expon(scale=0.5))
    assert inc.limit(lighter, parameter="effect") == pytest.approx(2 * np.expm1(1), rel=1e-4)


@pytest.mark.parametrize("parameter", ["x", "effect"])
def test_a_counts_limit_does_not_depend_on_the_regressors_origin(parameter):
    near, far = (
        inc.limit(
            inc.Design("poisson", np.arange(3) + year, 0.1, stats.norm(-year / 10)), parameter=parameter
        )
        for year in (0, 2000)
    )
    assert far == pytest.approx(near)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sigma2": 4}, "no sigma2"),
        ({"rho": [0.5, 0.2]}, "one number"),
        ({"effects": stats.norm([0, 1])}, "SciPy"),
    ],
)
def test_a_design_refuses_what_it_cannot_use(given, message):
    with pytest.raises(inc.PanelError, match=message):
        inc.Design("probit", [0, 1], **given)
