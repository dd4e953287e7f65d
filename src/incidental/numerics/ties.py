"""A floor under a clustered variance, where the clusters that inform an estimate may agree by chance.

Two units with discrete outcomes often change by just the same amount. So do fifty, if an outcome seldom
changes at all. Their residuals then show no error, or next to none. In such designs a 95% interval is made at
least as long as it would be if all the panel's rows were independent and equally noisy.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import TINY, Array, diagonal, total
from ..core.block import Block
from ..core.estimate import InfluenceFunction
from ..core.panel import Panel
from .clusters import Totals

HANDFUL = 3.5  # degrees of freedom
CHANGES = 10  # that those clusters should be expected to show
ROUNDING = 1e-12  # of the outcome's range
MANY = 20  # units on one date
PLENTY = 10_000  # degrees of freedom, past which the outcomes are not looked at


def may_agree(panel: Panel, df: Array) -> Array:
    """A mask of the (B, J) estimates. A binary model's degrees of freedom count only units that change."""
    if panel.family.binary or not (df < PLENTY).any():
        return df < HANDFUL
    count = total(np.vecdot(changes(block), block.weight) for block in panel.blocks)
    changing = (count / (panel.n_rows - panel.n_units + TINY))[:, None]
    return df < np.minimum(HANDFUL + CHANGES * (1 - changing) / (changing + TINY), PLENTY)


def changes(block: Block) -> Array:
    """(B, n): the rows that are not at a unit's least outcome, or its greatest. With no ties, all but one."""
    y = block.outcome()
    least, greatest = y.min(1, keepdims=True), y.max(1, keepdims=True)
    rounding = ROUNDING * (greatest.max(2, keepdims=True) - least.min(2, keepdims=True))
    return np.minimum((y > least + rounding).sum(1), (y < greatest - rounding).sum(1))


def has_quiet_period(panel: Panel) -> bool:
    """Whether on some date all of many units, or all but one, have the least outcome or the greatest."""
    y = np.concatenate([block.outcome()[0].ravel() for block in panel.blocks])
    for usual in y == y.min(), y == y.max():
        if np.count_nonzero(usual) >= MANY - 1:
            dates = np.concatenate([b.time[0].ravel() for b in panel.blocks if b.time is not None])
            dates = pd.factorize(dates)[0]
            if ((np.bincount(dates) >= MANY) & (np.bincount(dates, ~usual) <= 1)).any():
                return True
    return False


def shortfall(panel: Panel, cov: Array, df: Array, textbook: Callable[[], Array]) -> Array:
    """What to add to a (B, J, J) covariance. `textbook` gives the (B, J) variances for independent rows."""
    if not (few := may_agree(panel, df)).any():
        return np.zeros(cov.shape)
    least = textbook() * (special.ndtri(0.975) / special.stdtrit(df, 0.975)) ** 2
    return (few * np.fmax(least - diagonal(cov), 0))[..., None] * np.eye(df.shape[1])


def pooled_variance(influence: InfluenceFunction, contrasts: Array, information: Totals) -> Array:
    """(B, J). `information` is the variance that the model gives each cluster's share, up to a factor."""
    squares, expected = np.zeros((2, len(contrasts)))
    for part in influence(contrasts):
        variance = np.ones(part.residual.shape) if part.variance is None else part.variance
        squares += np.vecdot(np.square(part.residual).sum(1), part.block.weight)
        expected += np.vecdot(variance.sum(1), part.block.weight) * (1 - 1 / part.block.length)
    return information.over_clusters(information.values) * (squares / (expected + TINY))[:, None]
