"""Regressors that reveal the last outcome between them, though none is a function of it alone.

The lags of output and of population reveal the last output per head. An error-correction term reveals the
last change, once its own last value and the other regressors' are known. So regress the last outcome on the
regressors, now and a period before. Strictly exogenous ones say little about its error. These remove nearly
all of it, and yet leave the present outcome's. A sample of the rows will do.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.arrays import TINY, Array, group_means, middle
from .compounds import EXACT
from .timeline import LEAST_EVIDENCE, Timeline

GAIN = 10  # the factor by which the present regressors must divide the last outcome's residual squares
ROWS = 10  # that must share that gain, so that it is no coincidence of two outliers


def revealing(timeline: Timeline, y: Array, columns: Sequence[Array]) -> Array:
    """The columns' weights in the sum that reveals the last outcome. As a rule all are zero."""
    weights = np.zeros(len(columns))
    series = np.array([timeline.sampled(own, 1) for own in (y, *columns)])
    known = np.isfinite(series).all((0, 1))
    group, dates = pd.factorize(timeline.sample.dates[known])
    if not columns or len(group) - len(dates) - 2 * len(columns) < LEAST_EVIDENCE:
        return weights
    rows = series.reshape(-1, len(known)).compress(known, 1)  # each series now, and then a period before
    size = np.sqrt(np.vecdot(rows, rows)) + TINY
    rows = np.array([row - group_means(row, group) for row in rows]) / size[:, None]
    outcomes, regressors = rows[:2], rows[2:]
    slopes, (present, last) = _regression(outcomes, regressors)
    typical = np.square(middle(abs(np.column_stack([present, last]))) * size[:2])  # whatever the outliers
    if GAIN * typical[1] >= typical[0]:
        return weights
    misfit = max(last @ last, EXACT**2)
    unforeseen = _regression(np.vstack([outcomes[1], regressors[::2]]), regressors[1::2])[1]
    gained, news, slopes = np.square(unforeseen[0] - last), unforeseen[1:], slopes[1, ::2]
    if gained.sum() < GAIN * misfit or gained.sum() ** 2 < ROWS * gained @ gained:
        return weights
    matters = slopes**2 * np.vecdot(news, news) > max(misfit, EXACT * gained.sum())
    for j in np.flatnonzero(matters).tolist():
        if not timeline.is_baseline(columns[j], timeline.sample.rows[0]):
            weights[j] = slopes[j] / size[2 + 2 * j]
    return weights


def _regression(rows: Array, regressors: Array) -> tuple[Array, Array]:
    """The slopes and residuals. All began with a length of one, so a far shorter direction is rounding."""
    squares, directions = np.linalg.eigh(regressors @ regressors.T)
    kept = squares > EXACT**2 / 100
    slopes = rows @ regressors.T @ directions[:, kept] / squares[kept] @ directions[:, kept].T
    return slopes, rows - slopes @ regressors
