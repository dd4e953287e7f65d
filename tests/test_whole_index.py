"""Where firms fall into several connected sets, nothing may depend on which of them have no dummy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies.leavers import remaining
from studies.trial import long_frame

import incidental as inc
from incidental.core.families import FAMILIES
from incidental.numerics.whole_index import WholeIndex

LAGS = {"gaussian": "lag(y)", "poisson": "log(1 + lag(y))", "logit": "lag(y)", "probit": "lag(y)"}


def three_regions(family, n=600, t=6):
    """Workers move among the four firms of their region, and tend to leave after a low outcome."""
    rng, scale = np.random.default_rng(0), np.log1p if family == "poisson" else np.asarray
    firm = rng.integers(4, size=(n, t)) + 4 * rng.integers(3, size=(n, 1))
    x, y = rng.normal(size=(n, t)), np.zeros((n, t))
    index = 0.6 * (rng.normal(size=(n, 1)) + rng.normal(size=12)[firm]) + 0.4 * x
    for s in range(t):
        y[:, s] = FAMILIES[family].draw(rng, index[:, s] + 0.3 * scale(y[:, s - 1]))
    seen = remaining(rng, np.ones((n, t), bool), -2.5 - stats.zscore(scale(y), axis=None), returns=False)
    return long_frame(x=x, y=y, firm=firm)[seen.ravel()]


@pytest.mark.parametrize("lagged", [False, True])
@pytest.mark.parametrize("family", LAGS)
def test_a_default_and_its_average_effects_ignore_the_firms_labels(family, lagged):
    data, formula = three_regions(family), f"y ~ {f'{LAGS[family]} + ' * lagged}x | id + firm"
    one, two = (
        inc.fit(formula, d, family, time="t") for d in (data, data.eval("firm = (5 * firm + 7) % 12"))
    )
    pd.testing.assert_frame_equal(two.table(), one.table(), rtol=1e-4)
    pd.testing.assert_frame_equal(two.average_effects(), one.average_effects(), rtol=1e-4)


def test_a_firm_that_no_switching_worker_links_has_an_effect_free_of_the_labels():
    idle = pd.DataFrame({"id": [-1, -1, -2], "x": 0.0, "y": [0.0, 0.0, 2.0], "firm": [1, 12, 12]})
    data = pd.concat([three_regions("poisson").query("firm < 4"), idle])
    one, two = (
        inc.fit("y ~ x | id + firm", d, "poisson")
        for d in (data, data.eval("firm = (firm + 2) % 4 + firm // 4 * 4"))
    )
    pd.testing.assert_frame_equal(two.fixed_effects(), one.fixed_effects(), rtol=1e-4)


def test_the_firms_effects_average_zero_in_each_region():
    fit = inc.fit("y ~ x | id + firm", three_regions("gaussian"))
    panel, of_firms = fit._panel, fit._estimate.beta * (np.arange(fit._panel.width) > 0)
    index = WholeIndex(panel, of_firms[:, None])
    effect, firm = (np.hstack([f(b).ravel() for b in panel.blocks]) for f in (index, lambda b: b.period))
    assert np.ptp(effect) > 0.5 and np.bincount(firm // 4, effect) == pytest.approx(0, abs=1e-9)
