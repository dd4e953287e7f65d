"""How much serial correlation adds to the variance of a unit's effect (Chapter 15).

The effect takes away the residuals' mean, and so hides much of their correlation. It cancels from a
difference, though. Let a share s of the errors' variance be a shock that halves every L periods. Half the
mean squared difference between errors h periods apart, the variogram, is then proportional to
1 - s 2^(-h / L). Fitting that curve gives s and L. A shock that outlasts the panel counts as part of the
effect, so L is at most the longest distance between two rows.

A trend in each unit raises the variogram too, in proportion to h^2, but does no harm to a mean. If that curve
fits better, it is taken out first. Only a short-lived shock can then be told from it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..numerics.network import reciprocal
from .fitted import FittedEffects

EVIDENCE = 2.33  # standard errors, which is one-sided at 1%
HALF_LIVES = 30  # how many are tried
TIE = 1e-6  # with three rows many curves fit exactly, and the shortest-lived is taken


class Series(NamedTuple):
    """n units' (T, n) rows."""

    time: Array
    residual: Array  # standardised
    root: Array  # the square root of the information
    spell: Array  # rows are compared only within one

    def in_order(self) -> "Series":
        order = np.argsort(self.time, 0)
        return Series(*(np.take_along_axis(field, order, 0) for field in self))

    def semivariances(self, lag: int) -> Array:
        """Of each row and the one `lag` rows before. Without correlation their mean is the residuals' own."""
        now, then = slice(lag, None), slice(-lag)
        contrast = self.residual[now] * self.root[then] - self.residual[then] * self.root[now]
        return contrast**2 * reciprocal(self.root[now] ** 2 + self.root[then] ** 2)


def from_serial_correlation(fitted: FittedEffects) -> Array | float:
    """Each unit's design effect: the variance of its total over what its residuals' mean square implies."""
    blocks = dated_series(fitted)
    long = [series for series in blocks if len(series.time) > 2]
    if _von_neumann(long) <= EVIDENCE:
        return 1.0
    share, half_life = _fading_part(long)
    return np.concatenate([_design_effects(series, share, half_life) for series in blocks])


def dated_series(fitted: FittedEffects) -> list[Series]:
    """One for each block, or none if the rows have no order."""
    panel = fitted.panel.everyone
    dates = [own for block in panel.blocks if (own := panel.dates(block)) is not None]
    if not dates or not (panel.timed or panel.lengths == [len(fitted.psi)]):  # or else they may be firms
        return []
    long, weight = fitted.long, fitted.working[0]
    residual = fitted.standardised * np.sqrt(reciprocal(fitted.dispersion.mean[long.unit]))
    root = weight * np.sqrt(reciprocal(fitted.noise))
    spell = long.second * (fitted.counts.weights.nnz < len(long.y))  # a period is no spell
    fields = ([own for _, own in fitted.by_block(values)] for values in (residual, root, spell))
    return [Series(*own).in_order() for own in zip(dates, *fields, strict=True)]


def _von_neumann(blocks: Sequence[Series]) -> float:
    """By how many standard errors neighbouring residuals are more alike than a unit's others."""
    total = variance = 0.0
    for series in blocks:
        rows, squares = len(series.time), (series.residual**2).sum(0)
        ratio = series.semivariances(1).sum(0)[squares > 0] / squares[squares > 0]
        total += rows * (1 - ratio).sum()
        variance += rows**2 * len(ratio) * (rows - 2) / (rows**2 - 1)
    return total / np.sqrt(variance) if variance else 0.0


def _variogram(blocks: Sequence[Series]) -> pd.DataFrame:
    """The number of pairs and their mean semivariance, by their unit's length and their distance."""
    tables = []
    for series in blocks:
        rows = len(series.time)
        for lag in np.unique(np.geomspace(1, rows - 1, 12).round().astype(int)):
            pairs = (series.spell[lag:] == series.spell[:-lag]) & (series.root[lag:] > 0)
            code, distance = pd.factorize((series.time[lag:] - series.time[:-lag])[pairs])
            count, total = np.bincount(code), np.bincount(code, series.semivariances(lag)[pairs])
            tables.append(np.column_stack([np.full(len(count), rows), distance, count, total / count]))
    return pd.DataFrame(np.vstack(tables), columns=["rows", "distance", "pairs", "semivariance"])


def _fading_part(blocks: Sequence[Series]) -> tuple[float, float]:
    """s and L, by least squares. Units of different lengths may differ in noise, so each has an intercept."""
    rows, distance, pairs, semivariance = _variogram(blocks).to_numpy().T
    if not distance.any():
        return 0.0, 1.0
    length = pd.factorize(rows)[0]

    def within(values: Array) -> Array:
        return values - (np.bincount(length, pairs * values) / np.bincount(length, pairs))[length]

    def fit(net: Callable[[Array], Array], longest: float) -> tuple[float, float, float]:
        """The fall in the sum of squares, with the shock's variance and L. `net` removes other terms."""
        best = 0.0, 0.0, 1.0
        for half_life in np.geomspace(distance[distance > 0].min() / 2, longest, HALF_LIVES):
            rising = 1 - 0.5 ** (distance / half_life)
            spread, rise = pairs @ net(rising) ** 2, pairs @ (net(rising) * semivariance)
            if spread > 1e-12 * pairs.sum() and rise > 0:
                shock = min(rise / spread, pairs @ semivariance / (pairs @ rising))  # no other noise is left
                if (gain := shock * (2 * rise - shock * spread)) > best[0] * (1 + TIE):
                    best = gain, shock, half_life
        return best

    gain, shock, half_life = fit(within, distance.max())
    bend = within(distance**2)
    bend = bend * reciprocal(np.sqrt(pairs @ bend**2))
    if pairs @ (bend * semivariance) > np.sqrt(gain) * (1 + TIE) and len(np.unique(distance)) > 2:
        _, shock, half_life = fit(
            lambda values: within(values) - bend * (pairs @ (bend * values)), distance.max() / 6
        )
    return shock * pairs.sum() / (pairs @ (semivariance + shock * 0.5 ** (distance / half_life))), half_life


def _design_effects(series: Series, share: float, half_life: float) -> Array:
    rows, units = series.time.shape
    carried, cross = np.zeros(units), np.zeros(units)
    for t in range(1, rows if share else 0):
        carried = (carried + series.root[t - 1]) * 0.5 ** ((series.time[t] - series.time[t - 1]) / half_life)
        cross += carried * series.root[t]
    of_total = 1 + 2 * share * cross * reciprocal((series.root**2).sum(0))
    return np.maximum(of_total * (rows - 1) * reciprocal(rows - of_total), 1)
