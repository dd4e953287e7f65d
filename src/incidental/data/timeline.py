"""Rows in order of unit and time: which row comes k periods before which, and whether a column is a lag."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from .columns import look_up
from .roles import determines

HEAD = 100  # rows that are looked at before all of them are
LONGEST_LAG = 12  # that is looked for
LEAST_EVIDENCE = 30  # pairs of rows that must agree before a column counts as a lag
SAMPLE, DEPTH = 600, 4  # rows from all over the data, and how many periods before each go with it
GOLDEN = (np.sqrt(5) - 1) / 2  # whose multiples spread evenly, and fall into step with no length of unit


class Stretches(NamedTuple):
    rows: Array  # (1 + DEPTH, n): some rows, and then their units' rows one period before, and so on; or -1
    dates: Array  # of the first


class Timeline:
    def __init__(self, unit: Array, time: Array, order: Array, rows: int) -> None:
        """`order` lists some of the data's `rows` by unit and time. `unit` and `time` are in that order."""
        self.unit, self.time, self.order, self.rows = unit, time, order, rows
        self._earlier: dict[int, Array] = {}

    def earlier(self, lag: int) -> Array:
        """For each row of the data, its unit's row this many periods before, or -1."""
        if lag not in self._earlier:
            self._earlier[lag] = source = np.full(self.rows, -1)
            for back in range(1, lag + 1):  # with gaps, that period is fewer rows back
                if not (same_unit := self.unit[back:] == self.unit[:-back]).any():
                    break
                found = same_unit & (self.time[back:] - self.time[:-back] == lag)
                source[self.order[back:][found]] = self.order[:-back][found]
        return self._earlier[lag]

    def lagged(self, values: Array, lag: int = 1) -> Array:
        """Each row's value this many periods before, or NaN."""
        return look_up(values, self.earlier(lag), np.nan)

    @cached_property
    def sample(self) -> Stretches:
        now, back = np.arange(min(len(self.order), 2 * SAMPLE)), np.arange(1 + DEPTH)[:, None]
        if len(now) < len(self.order):
            now = (now[:SAMPLE] * GOLDEN % 1 * len(self.order)).astype(int)
        then = (now - back).clip(0)
        found = (self.unit[then] == self.unit[now]) & (self.time[now] - self.time[then] == back)
        return Stretches(np.where(found, self.order[then], -1), self.time[now])

    def sampled(self, values: Array, depth: int = DEPTH) -> Array:
        """A column in the rows of `sample` back to that depth, with NaN where it is missing or infinite."""
        rows = self.sample.rows[: 1 + depth]
        found = values[rows]
        return np.where((rows >= 0) & np.isfinite(found), found, np.nan)

    def follows_date(self, values: Array, rows: Array | slice = slice(None)) -> bool:
        """Whether a column has one value for each date, in these rows of the data."""
        date = np.full(self.rows, -1)
        date[self.order] = self.time - self.time.min()
        return determines(date[rows], pd.factorize(values[rows])[0])

    def copied_lag(self, values: Array, y: Array) -> int:
        """k if the column repeats the outcome of k periods before, and else 0. A constant proves nothing."""
        tested, refuted = self._first_evidence(values, y)
        for lag in range(1, LONGEST_LAG + 1):
            if refuted[lag] or not (tested[lag] or (lag <= 3 and lag <= self.span)):
                continue
            now = np.flatnonzero(self.earlier(lag) >= 0)
            earlier_y = y[self.earlier(lag)[now]]
            compared, differs = _compare(values[now], y[now], earlier_y)
            if compared.sum() >= LEAST_EVIDENCE and not differs.any() and np.ptp(earlier_y[compared]):
                return 0 if self.is_baseline(values, now[compared]) else lag
        return 0

    def is_baseline(self, values: Array, rows: Array) -> bool:
        """A unit's first outcome, or that times a dummy, is a lag in some rows. But it is no newer there."""
        source = self.earlier(1)[rows]
        now, before = values[rows[source >= 0]], values[source[source >= 0]]
        is_known = len(before) > 0 and np.isfinite(before).all()
        return bool(is_known and ((now == before).all() or not before.any()))

    def bears_out(self, values: Array, y: Array) -> bool:
        """Whether the first rows show the column to be some lag of the outcome."""
        tested, refuted = self._first_evidence(values, y)
        return bool((tested & ~refuted).any())

    def growth_span(self, values: Array, y: Array) -> int:
        """Over how many periods the column rises in proportion to the outcome, in the first rows; else 0."""
        now, then, distance = self._head_pairs
        with np.errstate(invalid="ignore"):
            rise, outcome = values[now] - values[then], y[then]
            known = np.isfinite(rise + outcome) & (outcome != 0)
        rise, outcome, total = rise[known], outcome[known], partial(np.bincount, distance[known])
        fits = total(rise * outcome) ** 2 > (1 - 1e-6) * total(rise * rise) * total(outcome * outcome)
        return int(next(iter(np.flatnonzero(fits & (total() > 2))), 0))

    def _first_evidence(self, values: Array, y: Array) -> tuple[Array, Array]:
        """By lag: whether the first rows can test it, and whether they refute it."""
        now, then, distance = self._head_pairs
        compared, differs = _compare(values[now], y[now], y[then])
        return np.bincount(distance, compared, LONGEST_LAG + 1) > 0, np.bincount(
            distance, differs, LONGEST_LAG + 1
        ) > 0

    @cached_property
    def span(self) -> int:
        return int(np.ptp(self.time))

    @cached_property
    def _head_pairs(self) -> tuple[Array, Array, Array]:
        unit, time = self.unit[:HEAD], self.time[:HEAD]
        distance = time[:, None] - time
        now, then = ((unit[:, None] == unit) & (distance > 0) & (distance <= LONGEST_LAG)).nonzero()
        return self.order[now], self.order[then], distance[now, then]


def _compare(values: Array, y: Array, earlier_y: Array) -> tuple[Array, Array]:
    """Which pairs of rows can be compared, and in which the column differs from the earlier outcome."""
    with np.errstate(invalid="ignore"):
        compared = np.isfinite(values + y + earlier_y)
        rounding = 1e-4 * abs(y - earlier_y).max(initial=0, where=compared)  # as the copy may have had
        return compared, compared & (abs(values - earlier_y) > rounding)
