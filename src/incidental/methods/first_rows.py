"""Units' first rows, and whether their residuals are unusual. See `entry_bias`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import TINY, Array, dot, flat, group_means
from ..core.block import Block
from ..core.estimate import Influence
from ..numerics.covariance import LEAST_KEPT
from ..numerics.linalg import generalised_inverse

ROUNDING = 1e-7  # of the regressors' spread within units
CERTAIN = 1e-9  # the least that 1 - h is taken to be


class Units:
    """One block's `Influence` on the K slopes."""

    def __init__(self, part: Influence, start: int) -> None:
        assert part.block.time is not None
        self.block, self.late = part.block, part.block.time[0, 0] > start
        self.sensitivity, self.residual = part.sensitivity[0], part.residual[0]  # (K, T, n) and (T, n)
        self.variance = np.ones(self.residual.shape) if part.variance is None else part.variance[0]
        self.information = flat(self.sensitivity * self.variance) @ flat(self.sensitivity).T

    @property
    def rest(self) -> Array:
        """1 - h, with h for each first row's leverage on its unit's effect."""
        return (1 - self.variance[0] / (self.variance.sum(0) + TINY)).clip(CERTAIN)


def index_at_entry(blocks: Sequence[Block], slopes: Array) -> Array:
    """Each unit's first x'beta, less its mean among those that enter on that date."""
    x = np.hstack([[block.column(k, slice(1))[0, 0] for k in range(len(slopes))] for block in blocks])
    spread = np.max([abs(block.x[0, : len(slopes)]).max((1, 2)) for block in blocks], 0)
    dates = np.hstack([block.time[0, 0] for block in blocks if block.time is not None])
    index = slopes @ x - group_means(slopes @ x, pd.factorize(dates)[0])
    return index * (index.std() > ROUNDING * (abs(slopes) @ spread))


def p_value(units: Sequence[Units], information: Array, slopes: Array) -> float:
    """Of three score tests on the first residuals, each with a third of the level.

    They should have mean zero among the late units, and among all, and be unrelated to the regressors. Those
    are each slope's sensitivity, or, since in a pair of rows the slopes absorb that, the index at entry.
    """
    late = np.hstack([own.late for own in units])
    first = np.hstack([own.sensitivity[:, 0] for own in units])
    terms = np.vstack([late, np.ones(len(late)), first * late])
    if len(slopes) and 2 * sum(len(own.late) for own in units if own.block.length == 2) > len(late):
        terms = np.vstack([terms, index_at_entry([own.block for own in units], slopes)])
    overlap = terms * np.hstack([own.variance[0] for own in units]) @ first.T
    shares = np.hstack([dot(own.sensitivity, own.residual) for own in units])
    scores = terms * np.hstack([own.residual[0] for own in units])
    net = scores - overlap @ generalised_inverse(information[None])[0][0] @ shares  # of what slopes absorb
    variances = np.vecdot(net, net) + LEAST_KEPT * np.vecdot(scores, scores)
    of_late, of_all, *of_regressors = special.chdtrc(1, scores.sum(1) ** 2 / (variances + TINY))
    return 3 * float(min([of_late, of_all, *(len(of_regressors) * p for p in of_regressors)]))
