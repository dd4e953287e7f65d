"""Estimate any function of a dynamic binary unit's effect from a summary s of its path (Chapter 13).

The summary is the number of ones and the last p outcomes. For a function h of the effect, the estimate is the
sum of c(alpha) h(alpha), with the weights c of `ridge` on the grid of `working_prior`. Shapes are as in
`chain`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, middle, pieces
from ..core.curve import Curve
from ..core.families import Family
from .chain import given_outcomes, state_chances, summary_chances
from .distinct import distinct_columns
from .ridge import Regression, regression
from .working_prior import for_moments, grid, grid_size, prior_weights

LONGEST = 100  # rows projected together, since the time for each grows with their number
FEW_ROWS = 5  # too few to fit the far effects too. With rare outcomes `weak_moments` serves such units.
POWER = 0.5  # see `for_moments`. With one, the moments can lose their root where the effects are alike.
# Lengths on the index, in units of the family's `index_scale`.
SPACING = 1.7  # between the grid's points, over the root of T; but at most 2/3
SHORT, FINE_RIDGE = 10, 5e-5  # the rows and the ridge beyond which that spacing grows
FAR = 6.0  # from the unit's median row: the grid does not follow an outlier further
CELLS = 200_000  # summaries times points times units handled at once


class Paths(NamedTuple):
    """All that the projection needs of n units."""

    x_beta: Array  # (T, S, n), in each state
    known: Array  # (T, n), as in `chain.given_outcomes`
    start: Array  # (n,), the first state
    summary: Array  # (n,), the final state times T + 1, plus the number of ones

    @classmethod
    def of(cls, y: Array, state: Array, index: Array, known: Array, rows: slice) -> "Paths":
        """Of a run of rows. `state` is as from `chain.states`."""
        count = y[rows].sum(0).astype(np.intp)
        summary = state[rows.stop] * (len(y[rows]) + 1) + count
        return cls(index[rows], known[rows], state[rows.start], summary)

    def take(self, units: Array) -> "Paths":
        return Paths(*(field.take(units, axis=-1) for field in self))


class Laws(NamedTuple):
    """Of a path, given its known outcomes, at each point of a grid."""

    success: Array  # (T, S, points, n), the chance of a one, given the state
    visits: Array  # (T, S, points, n), the chance of each state
    ones: Array  # (T, S, points, n), the chance of each state and a one
    summaries: Array  # (S (T + 1), points, n), the chance of each summary


class Projection(NamedTuple):
    paths: Paths
    curve: Curve  # (T, S, points, n), on the grid
    laws: Laws
    regression: Regression
    c: Array  # (points, n), for each unit's own summary


def runs(periods: int) -> list[slice]:
    """A long unit is cut, into an odd number of runs so that a change half way through lies inside one."""
    count = -(-periods // LONGEST) | 1
    return [slice(j * periods // count, (j + 1) * periods // count) for j in range(count)]


def projections(
    family: Family, paths: Paths, ridge: Array, of_score: bool
) -> Iterator[tuple[Array, Projection]]:
    """The units' positions and projections, a few at a time, for a score or an effect. `ridge` is (n,)."""
    periods, size = paths.x_beta.shape[:2]
    points = grid_size(_centres(paths.x_beta / family.index_scale), _spacing(family, periods, ridge))
    order = points.argsort()  # so that neighbours need about as many
    for units in pieces(order, size * (periods + 1) * points.sum(), CELLS):
        yield units, project(family, paths.take(units), ridge[units], of_score)


def project(family: Family, paths: Paths, ridge: Array, of_score: bool) -> Projection:
    scale = family.index_scale
    rows = _centres(paths.x_beta / scale)
    level = rows.mean(0)
    alpha = grid(rows - level, _spacing(family, len(rows), ridge)) - level
    curve = Curve(family, paths.x_beta[:, :, None], scale * alpha)
    on_grid = laws(curve.cdf, paths)
    weights = prior_weights(rows[:, None] + alpha)
    if of_score and not family.canonical and (long := (paths.known < 0).sum(0) > FEW_ROWS).any():
        weights = np.where(
            long, for_moments(weights, _switches(on_grid.summaries, paths.known), POWER), weights
        )
    fit = regression(on_grid.summaries, weights, ridge)
    return Projection(paths, curve, on_grid, fit, fit.weights(paths.summary))


def _switches(summaries: Array, known: Array) -> Array:
    """The (points, n) chance that the outcomes which are not known in advance are not all alike."""
    counts = np.arange(len(known) + 1)[:, None]
    between = (counts > (known == 1).sum(0)) & (counts < (known != 0).sum(0))
    return np.einsum("rsgn,sn->gn", summaries.reshape(-1, len(counts), *summaries.shape[1:]), between)


def laws(success: Array, paths: Paths, mass: Array | float = 1.0) -> Laws:
    """From the (T, S, points, n) chances of a one, before any outcome is known. `mass` is as in `chain`."""
    if paths.known.max() >= 0:
        success = given_outcomes(success.clip(1e-12, 1 - 1e-12), paths.known)
    summaries = summary_chances(success, paths.start, mass).reshape(-1, *success.shape[2:])
    return Laws(success, *state_chances(success, paths.start, mass), summaries)


def distinct(paths: Paths, *others: Array) -> tuple[Array, Array]:
    """The position of one unit of each kind, and each unit's kind. The (..., n) `others` count too."""
    rows = np.vstack([field.reshape(-1, len(paths.start)) for field in (*paths, *others)])
    return distinct_columns(rows, np.einsum("r,rn->n", np.log(np.arange(len(rows)) + np.pi), rows))


def _spacing(family: Family, periods: int, ridge: Array) -> Array:
    """The smoother g is, the fewer points it needs. It is so in a long unit, and under a large ridge."""
    for_length = np.clip((periods / SHORT) ** 0.25, 1, 1.35)
    for_ridge = np.cbrt(ridge / FINE_RIDGE).clip(1, 1.5 if family.canonical else 1)
    return np.maximum(for_length, for_ridge) * min(SPACING / np.sqrt(periods), 2 / 3)


def _centres(index: Array) -> Array:
    """Each row's (T, n) index, averaged over the states."""
    rows = index.mean(1)
    if (spread := np.flatnonzero(np.ptp(rows, axis=0) > FAR)).size:
        median = middle(rows[:, spread])
        rows[:, spread] = rows[:, spread].clip(median - FAR, median + FAR)
    return rows
