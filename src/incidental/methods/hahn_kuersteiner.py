"""Hahn and Kuersteiner's correction: subtract Nickell's bias, evaluated at the within estimate.

With one lag and nothing else, the within estimate r becomes

    r + (1 + r) / T.

With regressors, further lags or gaps, it is the within estimate less (X'X)^-1 times the mean of the normal
equations that `nickell` and `unit_trends` give. A bias of order 1/T^2 remains.
Shapes are as in `core.arrays`.

Source: Hahn and Kuersteiner (2002). Chapter 8.
"""

import numpy as np

from ..core.arrays import Array, times, total
from ..core.estimate import Estimate
from ..core.method import Method, least_squares
from ..core.panel import Panel
from ..numerics.within import Within, within
from .allowance import is_slight
from .correction import corrected
from .mle import mle
from .nickell import lag_bias, lag_loadings, pairs_apart, require_plain_lags, total_pairs
from .spells import fewest_spells
from .unit_trends import trend_columns, trend_pairs

VERY_LONG = 500  # rows a unit, past which a variance for each date costs far more than it is worth
ROUNDS = 30
MARGIN = 1.5  # since near a unit root the rounds often settle too low
TRENDS = "The correction covers the units' own trends, and the errors allow for the bias that it leaves."
FEW = "The errors allow for the bias that the correction leaves."


def hahn_kuersteiner(panel: Panel, cluster: bool = True) -> Estimate:
    require_plain_lags(panel, "analytical")
    fit, pairs = within(panel), [pairs_apart(block) for block in panel.blocks]
    has_gaps = any(len(counts) > block.length for block, counts in zip(panel.blocks, pairs, strict=True))
    # The one-lag formula overcorrects units that start far from their means, which a default must allow.
    may_be_default = _has_few_units(panel) or _is_very_long(panel)
    if len(panel.names) == 1 and panel.lags == {0: 1} and not has_gaps and not may_be_default:
        score_bias = _one_lag_bias(panel, fit)
    else:
        ties = total_pairs(panel, pairs)
        ties += trend_pairs(panel, ties.shape[1])
        score_bias = lag_bias(panel, fit.beta, fit.squares / fit.df, ties, panel.lags)
    step = -times(fit.bread, score_bias)
    squares = fit.squares - np.vecdot(step, score_bias)  # of the residuals at the corrected slopes
    estimate = corrected(panel, mle(panel, cluster), np.column_stack([fit.beta + step, squares / fit.df]))
    if not cluster:
        estimate.cov[:, : panel.width, : panel.width] *= (squares / fit.squares)[:, None, None]
    elif (trends := trend_columns(panel).size) or (may_be_default and not _is_very_long(panel)):
        further = _settled(panel, fit, ties) - estimate.beta
        bias = np.pad(MARGIN * further, [(0, 0), (0, 1)])
        wider = estimate.allowing(bias, "the limited number of periods", TRENDS if trends else FEW)
        return wider if trends or not is_slight(estimate, wider) else estimate
    return estimate


def is_ample(panel: Panel) -> bool:
    """Whether units are very long, and so long beside their memory that this leaves no bias to speak of.

    What it leaves is of order sqrt(N) / (T (1 - rho))^1.5 standard errors, and that is held to a thirtieth.
    """
    if not (_is_very_long(panel) and all(panel.lags.values())):
        return False
    room = 1 - within(panel).beta[:, : len(panel.names)] @ lag_loadings(panel).sum(1)
    return bool((room * panel.n_rows / panel.n_units > np.cbrt(900 * panel.n_units)).all())


def _is_very_long(panel: Panel) -> bool:
    return bool(panel.n_rows[0] > VERY_LONG * panel.n_units[0])


def _has_few_units(panel: Panel) -> bool:
    return bool(panel.population is None and panel.n_units[0] < fewest_spells(panel))


def _one_lag_bias(panel: Panel, fit: Within) -> Array:
    """The normal equations' bias that makes the estimate's -(1 + r) / T, where T is the mean length."""
    informative = total(block.weight.sum(1) for block in panel.blocks if block.length > 1)
    length = (panel.n_rows - panel.n_units + informative) / informative
    bias = np.zeros(fit.beta.shape)
    bias[:, 0] = -(1 + fit.beta[:, 0]) / length / fit.bread[:, 0, 0]
    return bias


def _settled(panel: Panel, fit: Within, pairs: Array) -> Array:
    """Where the correction leads, short of a unit root, if it is evaluated again at each result."""
    beta, squares, loadings = fit.beta, fit.squares, lag_loadings(panel).sum(1)
    for _ in range(ROUNDS):
        score_bias = lag_bias(panel, beta, squares / fit.df, pairs, panel.lags)
        step = -times(fit.bread, score_bias)
        room, rise = 1 - fit.beta[:, : len(loadings)] @ loadings, step[:, : len(loadings)] @ loadings
        share = np.where(rise > room.clip(0), room.clip(0) / rise, 1)
        beta, squares = fit.beta + share[:, None] * step, fit.squares - share**2 * np.vecdot(step, score_bias)
    return beta


HAHN_KUERSTEINER = Method(
    "analytical", "Hahn and Kuersteiner's bias correction", hahn_kuersteiner, dynamic=least_squares
)
