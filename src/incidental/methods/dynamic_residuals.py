"""A unit's moments f(y) - g(s) in a logit or probit with lags, and their expected slope (Chapter 13).

`dynamic_projection` defines f and g. Their difference has mean zero at every coefficient theta, so

    minus the mean of its derivative  =  the derivative of its mean, with f and g fixed and the law moving.

The right side is a function of the effect, which the projection's weights c estimate as they do any other.
It needs no new regression, only the chain's laws once more for each coefficient. Shapes are as in
`numerics.chain`.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import TINY, Array
from ..core.families import Family
from ..numerics.chain import states
from ..numerics.chain_projection import Paths, Projection, distinct, laws, projections, runs
from ..numerics.equations import STEP


class ChainResiduals(NamedTuple):
    values: Array  # (T, S, n), each row's part in f(y) - g(s), which multiplies its regressors in each state
    variance: Array  # (T, n), each row's, roughly
    slope: Array  # (K, K, n), minus the moments' derivative in the coefficients


class WorkingScore(NamedTuple):
    """For each row and state, (T, S, n)."""

    typical: Array  # F*
    expected: Array  # the projection of the mean of y - F*
    share: Array  # in the typical row


def residuals(
    family: Family, y: Array, index: Array, known: Array, ridge: Array, regressors: Array
) -> ChainResiduals:
    """The slope is for the (K, T, S, n) `regressors`, and K may be zero.

    A run with under two free rows before its last p contributes nothing.
    """
    size, width = index.shape[1], len(regressors)
    order = size.bit_length() - 1
    state, values, variance = states(y, order), np.zeros(index.shape), np.zeros(y.shape)
    slope = np.zeros((width, width, y.shape[1]))
    for rows in runs(len(y)):
        paths = Paths.of(y, state, index, known, rows)
        score, run_slope = _project_run(family, paths, ridge, regressors[:, rows])
        seen = state[rows, None] == np.arange(size)[:, None]
        own = seen * (y[rows, None] - score.typical) - score.expected
        used = informative(paths.known, order)
        values[rows] = used * (own - score.share * own.sum((0, 1)))  # which is to centre the regressors
        variance[rows] = used * row_variance(y[rows], score.share)
        slope += used * run_slope
    # In the units of a score, so that the likelihood's information is a fair guess at the slope.
    scale = family.score_scale
    return ChainResiduals(scale * values, variance, scale * slope)


def informative(known: Array, order: int) -> Array:
    """Whether two paths can share a summary, for (..., T, n) known outcomes."""
    return (known[..., :-order, :] < 0).sum(-2) >= 2


def row_variance(y: Array, share: Array) -> Array:
    """Roughly: the variance of a unit's total, split among its (T, n) rows by their (T, S, n) shares."""
    rate = y.mean(0)
    return share.sum(1) * len(y) * rate * (1 - rate)


def _project_run(family: Family, paths: Paths, ridge: Array, regressors: Array) -> tuple[WorkingScore, Array]:
    """Each unit's working score and slope, computed once for units that are alike."""
    kinds, kind = distinct(paths, ridge, regressors)
    order, scores, slopes = [], [], []
    for units, fit in projections(family, paths.take(kinds), ridge[kinds], of_score=True):
        order.append(units)
        scores.append(score := working_score(fit))
        slopes.append(expected_slope(fit, score, regressors.take(kinds[units], axis=-1)))
    place = np.empty(len(kinds), np.intp)
    place[np.concatenate(order)] = np.arange(len(kinds))
    place = place[kind]
    parts = [np.concatenate(part, -1).take(place, axis=-1) for part in (*zip(*scores, strict=True), slopes)]
    return WorkingScore(*parts[:-1]), parts[-1]


def working_score(fit: Projection) -> WorkingScore:
    """The typical effect is an average over those at which two rows are uncertain together."""
    variance = fit.laws.ones * (1 - fit.laws.success)
    by_row = variance.sum(1)
    in_all = by_row.sum(0)
    pairs = np.maximum(in_all**2 - np.einsum("tgn,tgn->gn", by_row, by_row), 0) + 1e-12 * in_all
    pairs /= pairs.sum(0) + TINY
    typical, share = _over_points(fit.laws.success, pairs), _over_points(variance, pairs)
    expected = _over_points(fit.laws.ones, fit.c) - typical * _over_points(fit.laws.visits, fit.c)
    return WorkingScore(typical, expected, share / (share.sum((0, 1)) + TINY))


def expected_slope(fit: Projection, score: WorkingScore, regressors: Array) -> Array:
    """The (K, K, n) derivative of the mean of f(y) - g(s) as the law moves, summed with the weights c."""
    slope = np.empty((len(regressors), len(regressors), fit.c.shape[1]))
    if not slope.size:
        return slope
    centred = regressors - np.einsum("ktsn,tsn->kn", regressors, score.share)[:, None, None]
    surprise = fit.laws.ones - score.typical[:, :, None] * fit.laws.visits
    g = fit.regression.coefficients(np.einsum("ktsn,tsgn->kgn", centred, surprise))

    def mean_moments(rows: Array, summaries: Array) -> Array:
        return np.einsum("ktsn,tsn->kn", centred, rows) - np.einsum("rkn,rn->kn", g, summaries)

    # No step moves a chance by more than STEP, whatever a regressor's scale and its outliers.
    steps = STEP / ((abs(centred) * fit.curve.density.max(2)).max((1, 2)) + 1e-100)
    before = mean_moments(score.expected, np.einsum("rgn,gn->rn", fit.laws.summaries, fit.c))
    for k, step in enumerate(steps):
        success = fit.curve.density * (step * centred[k])[:, :, None]
        success += fit.curve.cdf
        moved = laws(success, fit.paths, fit.c)
        rows = moved.ones.sum(2) - score.typical * moved.visits.sum(2)
        slope[:, k] = (mean_moments(rows, moved.summaries.sum(1)) - before) / step
    return slope


def _over_points(values: Array, weights: Array) -> Array:
    return np.einsum("tsgn,gn->tsn", values, weights)
