"""How much shared shocks add to the variance of an effect (Chapter 15).

An effect's error is the total of its rows' scores over their information. Divide those rows into cells, one
for each cluster. A shock of variance tau^2 to the index of a cell whose information is W adds tau^2 W^2 to
the variance of that total. One effect has too few cells to show tau, so all the effects share it. The ratio
of the variance with these shocks to that without is the design effect.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..numerics.network import reciprocal
from .dispersion import moderated

NEARLY_ALL = 1 - 1e-6  # a cell with this share of its effect's information has no residual


class Cells(NamedTuple):
    """Groups of rows that share an effect. Each field has a value for each group."""

    effect: Array
    score: Array  # its total at the fit
    information: Array
    variance: Array  # of that total, before the effect is fitted

    def merged(self, cluster: Array) -> tuple["Cells", Array]:
        """One cell for each effect and cluster; and the cells' clusters."""
        cell, pairs = pd.factorize(self.effect * (int(cluster.max()) + 1) + cluster)
        effect, of_cell = np.divmod(pairs, int(cluster.max()) + 1)
        return Cells(effect, *(np.bincount(cell, values) for values in self[1:])), of_cell

    def of_effect(self, values: Array) -> Array:
        """For each cell, the total over its effect's."""
        return np.bincount(self.effect, values)[self.effect]

    @property
    def share(self) -> Array:
        return self.information * reciprocal(self.of_effect(self.information))

    @property
    def is_free(self) -> Array:
        return (self.information > 0) & (self.share < NEARLY_ALL)

    def left(self, variance: Array) -> Array:
        """What remains of these variances once each cell has lost its share of its effect's total."""
        share = self.share
        return variance * (1 - 2 * share) + share**2 * self.of_effect(variance)

    def pooled(self, squares: Array) -> float:
        return float(squares @ (self.is_free * reciprocal(self.information)))

    @property
    def excess(self) -> float:
        """The scores' mean square over what the variances imply."""
        expected = self.pooled(self.left(self.variance))
        return self.pooled(self.score**2) / expected if expected > 0 else 0.0


def from_clusters(parts: Cells, cluster: Array, effects: int) -> Array:
    """Each effect's design effect, if `parts` are independent but for their clusters' shocks."""
    if not (scale := parts.excess) > 0:
        return np.ones(effects)
    # Only the cells' excess over the parts' counts. In a short binary panel both have one.
    cells, _ = parts._replace(score=parts.score / np.sqrt(scale)).merged(cluster)
    shared = cells._replace(variance=cells.variance + _shock(cells) * cells.information**2)
    before, after = (np.bincount(cells.effect, each.variance, effects) for each in (cells, shared))
    return np.maximum(after * reciprocal(before) * _own_noise(shared, effects), 1)


def _shock(cells: Cells) -> float:
    """tau^2, by the method of moments. It is raised as t's variance is, if few cells show it."""
    free = cells.is_free
    if not free.any():
        return 0.0
    df = max(free.sum() - len(np.unique(cells.effect[free])), 4)
    unexplained = max(cells.excess - 1, 0) * cells.pooled(cells.left(cells.variance))
    return unexplained / cells.pooled(cells.left(cells.information**2)) * df / (df - 2)


def _own_noise(cells: Cells, effects: int) -> Array | float:
    """A further factor for each effect, where some have noisier cells than others, as a crisis year does."""
    expected = cells.is_free * cells.left(cells.variance)
    squares, mean, spread = (
        np.bincount(cells.effect, values, effects)
        for values in (cells.is_free * cells.score**2, expected, expected**2)
    )
    df = (mean**2 * reciprocal(spread) - 1).round(2).clip(0)  # Satterthwaite's, less one for the effect
    noise = moderated(squares * reciprocal(mean) * df, df, np.ones(effects))
    return noise.mean if np.isfinite(noise.df).all() else 1.0
