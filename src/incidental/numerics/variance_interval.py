"""An interval for the mean error variance that allows heavy tails and unequal variances (Chapter 11).

The estimate is a mean of clusters' sums of squares. Write r for the ratio of its standard error, from their
scatter, to the one that normal errors would give. The ends of the chi-squared interval are moved outwards by
that ratio, and then further. For the squares are skewed: a sample that misses the large ones gives a low
estimate and a low r together. In a small sample any excess of r over one may be all that shows of a long
tail, so the upper end responds to it sharply. And a handful of units may include none of the noisy ones, so
with under 30 the upper end allows for those too. The constants were chosen by simulation, to cover with t(3)
errors while leaving the median interval for normal errors under a fifth longer from 30 units on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from .. import normal
from ..core.arrays import Array, diagonal
from ..core.block import Block
from ..core.panel import Panel
from .clusters import Tally, Totals, covariance

POWER = 1.4  # of r, in the upper end
SMALL_SAMPLE = 0.3  # r's own standard error under normality, below which the further stretches fade
UPWARDS, DOWNWARDS = 2.0, 0.7  # those stretches, once r is half a standard error above one
UNSEEN = 0.5  # the further relative error for units that the sample missed
FEW_UNITS = 20, 30  # between which that fades out


class SquaresMoments(NamedTuple):
    """Of the residual sum of squares, as a sum over clusters. Each field is (B,)."""

    variance: Array
    clusters: Array
    units: Array  # with two rows or more


class SquaresTally:
    """Each cluster's sum of squares and degrees of freedom, gathered one block at a time."""

    def __init__(self, panel: Panel) -> None:
        self.contrasts, self.by_id = panel.n_rows - panel.n_units, Tally(panel)
        # With units for clusters, sums of powers are enough: entry (j, k) is the sum of S^j (T - 1)^k.
        self.powers, self.units = np.zeros((3, 3, panel.batch)), np.zeros(panel.batch)

    def add(self, block: Block, errors: Array, unit_squares: Array) -> None:
        self.units += block.weight.sum(1) * (block.length > 1)
        if block.cluster is not None:
            self.by_id.add(block, np.stack([errors**2, np.full(errors.shape, 1 - 1 / block.length)], 1))
        elif block.length > 1:
            weighted = unit_squares * block.weight
            sums = np.array([block.weight.sum(1), weighted.sum(1), np.vecdot(weighted, unit_squares)])
            self.powers += sums[:, None] * (block.length - 1.0) ** np.arange(3)[:, None]

    @np.errstate(all="ignore")
    def moments(self, squares: Array) -> SquaresMoments:
        """From each cluster's excess: its sum of squares, less the mean square times its df."""
        mean = squares / self.contrasts
        if self.by_id.by_id:
            ways = self.by_id.ways()
            excess = [Totals(w.values[:, :1] - mean[:, None, None] * w.values[:, 1:], w.weight) for w in ways]
            second = diagonal(covariance(excess))[:, 0]
            clusters = np.min([(way.values[:, 1] > 0).sum(1) for way in ways], axis=0)
        else:
            p, clusters = self.powers, self.powers[0, 0]
            second = abs(p[2, 0] - 2 * mean * p[1, 1] + mean**2 * p[0, 2])
        variance = second * clusters / np.where(clusters > 1, clusters - 1, np.nan)
        return SquaresMoments(variance, clusters, self.units)


@dataclass(frozen=True)
class VarianceInterval:
    """Each field is (B,)."""

    squares: Array
    df: Array
    relative_error: Array  # the estimate's standard error over the estimate
    clusters: Array
    units: Array

    @classmethod
    def of(cls, squares: Array, df: Array, moments: SquaresMoments) -> "VarianceInterval":
        relative_error = np.maximum(np.sqrt(moments.variance) / squares, normal.wald_error(1.0, df))
        return cls(squares, df, relative_error, moments.clusters, moments.units)

    def end(self, probability: float) -> Array:
        estimate, exact = self.squares / self.df, normal.interval_end(self.squares, self.df, probability)
        ratio = self.relative_error / normal.wald_error(1.0, self.df)
        noise = np.sqrt(0.5 / self.clusters + 3 / self.df)  # from the kurtosis of a chi-squared variable
        further = np.minimum(noise / SMALL_SAMPLE, 1) * np.minimum(2 * (ratio - 1) / noise, 1)
        student = special.stdtrit(self.clusters - 1, 0.975) / special.ndtri(0.975)  # for few clusters
        if probability < 0.5:
            stretch = ratio * np.maximum(1 + further * DOWNWARDS, student)
            return np.minimum(estimate * (exact / estimate) ** stretch, exact)
        stretch = ratio**POWER * np.maximum(1 + further * UPWARDS, student)
        unseen = UNSEEN * special.ndtri(probability) * np.sqrt(np.interp(self.units, FEW_UNITS, (1, 0)))
        return np.maximum(estimate + np.hypot((exact - estimate) * stretch, estimate * unseen), exact)
