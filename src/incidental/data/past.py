"""Whether a column is a function of another's past, as a lag is once centred, rounded, logged or recoded."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..core.arrays import Array
from .timeline import DEPTH, LEAST_EVIDENCE, Timeline

LAGS = range(1, DEPTH + 1)  # that are looked for
UNUSUAL = 6  # rows that must differ from the column's median, and units in which it must change
REPEATS = 10  # of each value, on average, for a series to count as discrete
TURNS = 2  # the most that a function of a continuous series may have, as a cubic does
WIDE = 0.25  # standard deviations. A series that jumps so far wherever the column steps is its effect.
ROUNDING = 1e-6  # of the column's range


class Past:
    """Of one series, which has a value for every row of the data."""

    def __init__(self, timeline: Timeline, series: Array) -> None:
        self.timeline, self.series = timeline, series
        self._samples: dict[int, tuple[Array, Array]] = {}

    def suspected(self, column: Array, lags: Iterable[int] = LAGS) -> list[int]:
        """The lags that a sample of the rows bears out, or cannot test, as when events are rare."""
        samples = {lag: (column[self._sample(lag)[0]], self._sample(lag)[1]) for lag in lags}
        return [lag for lag, (w, y) in samples.items() if _is_function(w, y, 1) or _are_constant(w, y)]

    def lag_of(self, column: Array, lags: Iterable[int] = LAGS) -> int | None:
        """k if the column is a function of the series k periods before."""
        return next((lag for lag in self.suspected(column, lags) if self._holds(column, lag)), None)

    def _holds(self, column: Array, lag: int) -> bool:
        rows, earlier = self.pairs(lag)
        known = np.isfinite(column[rows])
        rows, earlier = rows[known], earlier[known]
        return (
            len(rows) >= LEAST_EVIDENCE
            and _is_function(column[rows], earlier, UNUSUAL)
            and self._moves(column, rows)
            and not self.timeline.follows_date(column, rows)
        )

    def _moves(self, column: Array, rows: Array) -> bool:
        """Within several units. A column that only tells them apart can follow their outcomes by accident."""
        before = self.timeline.earlier(1)[rows]
        if not (follows := np.isin(before, rows)).any():
            return len(np.unique(column[rows])) > UNUSUAL and not self.timeline.is_baseline(column, rows)
        moved = rows[follows][column[rows[follows]] != column[before[follows]]]
        unit, has_moved = self.timeline.unit, np.isin(self.timeline.order, moved)
        return len(moved) >= UNUSUAL and len(pd.unique(unit[has_moved])) >= min(UNUSUAL, len(pd.unique(unit)))

    def pairs(self, lag: int) -> tuple[Array, Array]:
        """The rows for which the series is known this many periods before, in the order of those values."""
        source = self.timeline.earlier(lag) if lag else np.arange(self.timeline.rows)
        return self._sorted(np.flatnonzero(source >= 0), source[source >= 0])

    def _sample(self, lag: int) -> tuple[Array, Array]:
        if lag not in self._samples:
            rows = self.timeline.sample.rows
            self._samples[lag] = self._sorted(*rows[[0, lag]].compress(rows[lag] >= 0, 1))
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


def _are_constant(column: Array, ordered: Array) -> bool:
    return len(ordered) > 0 and ordered[0] == ordered[-1] and pd.Series(column).nunique() == 1


def _is_function(column: Array, ordered: Array, unusual: int) -> bool:
    """Equal values must give equal ones. Unless the series is discrete, the function must seldom turn."""
    known = np.isfinite(column)
    column, ordered = column[known], ordered[known]
    rise, gaps = column[1:] - column[:-1], ordered[1:] - ordered[:-1]
    if not len(gaps):
        return False
    rounding = ROUNDING * np.ptp(column)
    steps = abs(rise) > rounding
    if not gaps[steps].all():
        return False
    is_discrete = REPEATS * np.count_nonzero(gaps) <= len(gaps)
    turns = np.count_nonzero(np.diff(rise[steps] > 0))
    if not (is_discrete or turns <= min(TURNS, steps.sum() / REPEATS)):
        return False
    if np.count_nonzero(abs(column - np.median(column)) > rounding) < unusual:
        return False
    return bool(
        np.median(gaps[steps]) <= max(WIDE * ordered.std(), 2 * np.median(gaps[gaps > 0]) * is_discrete)
    )
