"""The error from a cluster that alone determines a parameter, as one treated state does (Chapter 11).

Its residuals are fitted away in just the direction that matters. So apply its pattern over time to each other
cluster's residuals, as if that one had been treated, and take the variance of these placebo estimates. That
is then scaled up if the cluster is larger than the others, as if every shock were common to a whole cluster,
or if it is noisier in the directions that can be seen.

Without periods to line the clusters up by, allow for the worst correlation among the cluster's rows. So too
if the others have slopes of their own, such as trends, which have fitted most of the pattern away.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from ..core.arrays import Array
from ..core.estimate import Influence

LEFT = 0.5  # of a typical pattern's variance. The further below, the more was fitted away.
MOST_DATES = 1_000  # past which neighbours are joined, since the work grows with their square


class FlatRows(NamedTuple):
    """One panel's rows, end to end."""

    cluster: Array
    period: Array  # all zero if there are no periods
    is_date: Array  # whether that has an order
    weight: Array
    residual: Array
    variance: Array
    sensitivity: Array  # (J, rows)


class Cells(NamedTuple):
    """(clusters, periods) tables over the lone cluster's periods. A cell is a cluster's rows in one."""

    variance: Array  # zero where a cluster has no rows
    residual: Array  # the cell's total, standardised
    weight: Array  # (clusters,), zero for those that cannot serve as placebos


def borrowed_covariance(
    influence: Iterable[Influence], b: int, way: int, cluster: int, usable: Array, crowded: bool
) -> tuple[Array, float]:
    """The (J, J) covariance of this cluster's shares in panel b, and its df: NaN if it has none.

    `usable` marks the clusters whose own residuals have not been fitted away. `crowded` says that the
    slopes are enough for most clusters to have one.
    """
    rows = _flatten(influence, b, way)
    own, others = rows.cluster == cluster, usable[rows.cluster]
    loadings = rows.sensitivity[:, own] * np.sqrt(rows.variance[own])  # on residuals of unit variance
    information = loadings @ loadings.T
    factor, dispersion, df = np.zeros(len(information)), _dispersion(rows, own), np.nan
    typical = np.nan
    if others.any():
        factor, typical = _placebo_factor(rows, cluster, usable, np.diag(information))
        dispersion, df = max(dispersion, _dispersion(rows, others)), len(pd.unique(rows.cluster[others]))
    worst = dispersion * abs(loadings).sum(1) ** 2 / np.diag(information)
    if crowded:
        typical = np.fmax(typical, dispersion)
        lost = (1 - factor / (LEFT * typical)).clip(0, 1)
        factor = np.maximum(factor, typical) + lost**2 * (worst - typical).clip(0)
    factor = np.where(factor > 0, factor, worst)
    return information * np.sqrt(np.outer(factor, factor)), df


def _placebo_factor(rows: FlatRows, cluster: int, usable: Array, information: Array) -> tuple[Array, float]:
    """For each estimate, its placebos' variance over what the model gives them. NaN if there are none.

    Also the same on average over all patterns, which shows the shocks that a cell's rows share.
    """
    own = rows.cluster == cluster
    place = pd.Index(np.unique(rows.period[own])).get_indexer(pd.Index(rows.period))  # or -1
    if rows.is_date[0]:
        place //= place.max() // MOST_DATES + 1
    cells, periods = _cells(rows, place, usable), place.max() + 1
    pattern = np.array([np.bincount(place[own], s * rows.variance[own]) for s in rows.sensitivity[:, own]])
    pattern = pattern / np.sqrt(cells.variance[cluster])
    pattern -= pattern.mean(1, keepdims=True)
    length = (pattern**2).sum(1)

    # For a pattern that adds to zero, the variance depends only on the mean squared changes between periods.
    # Each of those can be measured on whichever clusters have both periods.
    changes = _mean_squared_changes(cells, cells.residual[cluster] if rows.is_date[0] else None)
    factor = -np.vecdot(pattern @ changes, pattern) / 2 / length
    size = cells.variance[cluster].mean() / (
        cells.weight @ cells.variance.sum(1) / (cells.weight @ (cells.variance > 0).sum(1))
    )
    is_pattern = length > 0.01 * information
    noise = _relative_noise(cells.residual[cluster], pattern[is_pattern], changes)
    scale = np.fmax(max(1, size), noise)
    typical = changes.sum() / 2 / max(periods * (periods - 1), 1)
    return np.where(is_pattern, factor * scale, np.nan), typical * scale


def _relative_noise(residuals: Array, patterns: Array, changes: Array) -> float:
    """The cluster's variance over the others', in the directions that its effect and the patterns leave."""
    fitted = [np.ones(len(residuals)), *(own / np.linalg.norm(own) for own in patterns)]
    basis = scipy.linalg.orth(np.column_stack(fitted), 1e-6)
    if not (df := len(basis) - basis.shape[1]):
        return 0
    margin = (df + 2) / df  # as few periods measure it poorly
    # The changes' trace is zero, so their part in those directions is minus that in the rest.
    return margin * len(residuals) * residuals.var() / (np.trace(basis.T @ changes @ basis) / 2)


def _cells(rows: FlatRows, place: Array, usable: Array) -> Cells:
    shape, inside = (len(usable), place.max() + 1), place >= 0
    cell = rows.cluster[inside] * shape[1] + place[inside]
    variance, residual = (
        np.bincount(cell, v[inside], shape[0] * shape[1]).reshape(shape)
        for v in (rows.variance, rows.residual)
    )
    weight = np.zeros(len(usable))
    weight[rows.cluster] = rows.weight
    return Cells(variance, residual / np.sqrt(np.where(variance > 0, variance, 1)), weight * usable)


def _mean_squared_changes(cells: Cells, in_order: Array | None) -> Array:
    """(periods, periods). A pair of periods that no cluster has gets the largest of the others.

    If it is further apart than they are, that grows as the lone cluster's residuals do, given `in_order`.
    """
    present, weight = 1.0 * (cells.variance > 0), cells.weight[:, None]
    squares = (weight * cells.residual**2).T @ present
    products, count = (weight * cells.residual).T @ cells.residual, (weight * present).T @ present
    changes = (squares + squares.T - 2 * products) / np.where(count > 0, count, np.nan)
    unseen = np.max(changes, initial=0, where=count > 0)
    if in_order is not None and not count.all():
        distance = scipy.linalg.toeplitz(np.arange(len(count)))
        own = _variogram(in_order)
        unseen *= np.fmax(own[distance] / own[distance[count > 0].max(initial=0)], 1)
    changes = np.where(count > 0, changes, unseen)
    np.fill_diagonal(changes, 0)
    return changes


def _variogram(series: Array) -> Array:
    """The mean squared change over each distance. It never falls, and is level past half of the length."""
    changes = np.zeros(len(series))
    for distance in range(1, len(series) // 2 + 1):
        changes[distance] = np.mean((series[distance:] - series[:-distance]) ** 2)
    return np.maximum.accumulate(changes)


def _dispersion(rows: FlatRows, which: Array) -> float:
    """The squared residuals over their model variances, allowing for each cluster's fitted effect."""
    weight = rows.weight[which]
    fitted_share = len(pd.unique(rows.cluster[which])) / which.sum()
    return weight @ rows.residual[which] ** 2 / (weight @ rows.variance[which]) / max(1 - fitted_share, 0.5)


def _flatten(influence: Iterable[Influence], b: int, way: int) -> FlatRows:
    parts, first = [], 0
    for part in influence:
        block, shape = part.block, part.residual.shape[1:]
        cluster = first + np.arange(shape[1]) if block.cluster is None else block.cluster[b, way]
        first += shape[1]
        period = next((labels[b] for labels in (block.time, block.period) if labels is not None), 0)
        variance = np.ones(shape) if part.variance is None else part.variance[b]
        real = (block.weight[b] > 0) & (variance > 1e-100) & (block.length > 1)
        fields = cluster, period, block.time is not None, block.weight[b], part.residual[b], variance
        parts.append(
            [*(np.broadcast_to(field, shape)[real] for field in fields), part.sensitivity[b][:, real]]
        )
    return FlatRows(*(np.concatenate(field, -1) for field in zip(*parts, strict=True)))
