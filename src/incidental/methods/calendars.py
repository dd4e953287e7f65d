"""What may serve as the rows' dates, for a treatment that units adopt at different ones. See `adoption`.

Without `time`, the periods are the second effect or a category among the regressors. Their labels may not
give their order, but the share of the rows that are treated then does.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array, is_shared, total
from ..core.panel import Category, Panel
from ..numerics.exclusive import exclusive_sets

Categories = Sequence[Category]
ROUNDING = 1e-9
SPANNED, ENOUGH = 0.8, 5  # a unit has about all of the periods, or of so many, or a new one in each row


class Calendar(NamedTuple):
    levels: list[Array]  # whole numbers for each block's (T, n) rows
    is_ordered: bool

    def dates(self, doses: Sequence[Array]) -> list[Array]:
        return self.levels if self.is_ordered else _by_share_treated(self.levels, doses)


def calendars(panel: Panel, categories: Categories) -> list[Calendar]:
    """With the likeliest first."""
    dates = [own for block in panel.blocks if (own := panel.dates(block)) is not None]
    periods = [block.period[0] for block in panel.blocks if block.period is not None]
    if panel.timed:
        return [Calendar(dates, True)]
    found = [Calendar(dates or periods, bool(dates))] if periods and _are_spanned(periods) else []
    if periods and not panel.is_network:
        return found
    for category in sorted(categories, key=lambda own: len(own.dummies)):  # so a year before an age
        if _are_spanned(levels := [category.levels(block) for block in panel.blocks]):
            found.append(Calendar(levels, category.is_ordered))
    return found or [Calendar(own, False) for own in _from_dummies(panel, categories) if _are_spanned(own)]


def _from_dummies(panel: Panel, categories: Categories) -> Iterator[list[Array]]:
    """The levels of any other categories, such as dummies made by hand, or those of `C(year):C(region)`."""
    others = set(range(len(panel.names))).difference(panel.lags, *(own.dummies for own in categories))
    dummies = [k for k in sorted(others) if all(_is_dummy(block.column(k)) for block in panel.blocks)]
    for columns in exclusive_sets(panel, dummies):
        if len(columns) > 1:
            yield [
                total(level * (block.column(k)[0] > 0.5) for level, k in enumerate(columns, 1))
                for block in panel.blocks
            ]


def _is_dummy(values: Array) -> bool:
    return bool(abs(values * (1 - values)).max() < ROUNDING)


def distinct_dates(dates: Array) -> float:
    """The mean number that a unit has, of these (T, n)."""
    steps = np.diff(np.sort(dates[:, :1] if is_shared(dates) else dates, 0), axis=0)
    return 1 + np.count_nonzero(steps) / steps.shape[1]


def _are_spanned(levels: Sequence[Array]) -> bool:
    """Units pass through the periods, but seldom change their firm or their schooling."""
    most = min(max(own.max() for own in levels) + 1, ENOUGH)
    seen = sum(own.shape[1] * distinct_dates(own) for own in levels)
    return bool(seen >= SPANNED * sum(own.shape[1] * min(len(own), most) for own in levels))


def _by_share_treated(periods: Sequence[Array], doses: Sequence[Array]) -> list[Array]:
    """Twice their ranks, which ties make halves."""
    period, dose = (np.hstack([own.ravel() for own in field]) for field in (periods, doses))
    share = np.bincount(period, dose != 0) / np.bincount(period).clip(1)
    rank = (2 * pd.Series(share).rank()).to_numpy(int)
    return [rank[own] for own in periods]
