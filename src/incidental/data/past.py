"""Whether a column is a function of another's past, as a lag is once centred, rounded, logged or recoded."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..core.arrays import Array
from .roles import determines
from .timeline import LEAST_EVIDENCE, Timeline

LAGS = range(1, 5)  # that are looked for
SAMPLE = 500  # rows that are looked at before all of them are
GOLDEN = (np.sqrt(5) - 1) / 2  # whose multiples spread evenly, and fall into step with no length of unit
UNUSUAL = 6  # rows that must differ from the column's median
REPEATS = 10  # of each value, on average, for a series to count as discrete
WIDE = 0.25  # standard deviations. A series that jumps so far wherever the column steps is its effect.
ROUNDING = 1e-6  # of the column's range


class Past:
    """Of one series, which has a value for every row of the data."""

    def __init__(self, timeline: Timeline, series: Array) -> None:
        self.timeline, self.series = timeline, series
        self._samples: dict[int, tuple[Array, Array]] = {}

    def suspected(self, column: Array, lags: Iterable[int] = LAGS) -> list[int]:
        """The lags that a sample of the rows bears out."""
        return [k for k in lags if _is_function(column[self._sample(k)[0]], self._sample(k)[1], 1)]

    def lag_of(self, column: Array, lags: Iterable[int] = LAGS) -> int | None:
        """k if the column is a function of the series k periods before.

        A column that differs only between units can be one by accident, but is then one of the present too.
        """
        for lag in self.suspected(column, lags):
            if self._holds(column, lag) and not (lag and self._holds(column, 0)):
                return lag
        return None

    def _holds(self, column: Array, lag: int) -> bool:
        rows, earlier = self.pairs(lag)
        date = np.full(len(column), -1)
        date[self.timeline.order] = self.timeline.time - self.timeline.time.min()
        level = pd.factorize(column[rows])[0]
        if np.count_nonzero(level >= 0) < LEAST_EVIDENCE or determines(date[rows], level):
            return False
        return _is_function(column[rows], earlier, UNUSUAL)

    def pairs(self, lag: int) -> tuple[Array, Array]:
        """The rows for which the series is known this many periods before, in the order of those values."""
        source = self.timeline.earlier(lag) if lag else np.arange(self.timeline.rows)
        return self._sorted(np.flatnonzero(source >= 0), source[source >= 0])

    def _sample(self, lag: int) -> tuple[Array, Array]:
        if lag not in self._samples:
            unit, time, order = self.timeline.unit, self.timeline.time, self.timeline.order
            count = max(len(order) - lag, 0)
            then = (
                np.arange(count)
                if count <= 3 * SAMPLE
                else (np.arange(SAMPLE) * GOLDEN % 1 * count).astype(int)
            )
            then = then[(unit[then + lag] == unit[then]) & (time[then + lag] - time[then] == lag)]
            self._samples[lag] = self._sorted(order[then + lag], order[then])
        return self._samples[lag]

    def _sorted(self, now: Array, then: Array) -> tuple[Array, Array]:
        earlier = self.series[then]
        order = np.argsort(earlier)
        order = order[np.isfinite(earlier[order])]
        return now[order], earlier[order]


def as_numbers(variable: pd.Series) -> Array:
    """With a category's code in its place."""
    if variable.dtype == "category":
        return variable.cat.codes.where(variable.notna()).to_numpy(float)
    return variable.to_numpy(float)


def _is_function(column: Array, ordered: Array, unusual: int) -> bool:
    """Equal values must give equal ones. Unless the series is discrete, the function must be monotone too."""
    known = np.isfinite(column)
    column, gaps = column[known], np.diff(ordered[known])
    if not len(gaps):
        return False
    rise, rounding = np.diff(column), ROUNDING * (column.max() - column.min())
    steps = abs(rise) > rounding
    is_discrete = REPEATS * np.count_nonzero(gaps) <= len(gaps)
    if not (is_discrete or rise.min() >= -rounding or rise.max() <= rounding) or not gaps[steps].all():
        return False
    if np.count_nonzero(abs(column - np.median(column)) > rounding) < unusual:
        return False
    return bool(is_discrete or np.median(gaps[steps]) < WIDE * ordered.std())
