"""What may serve as the rows' dates, for a treatment that units adopt at different ones. See `adoption`.

Without `time`, the periods are the second effect or a category among the regressors. Their labels may not
give their order, but the share of the rows that are treated then does.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..core.arrays import Array, is_shared
from ..core.panel import Category, Panel

Categories = Sequence[Category]
SPANNED, ENOUGH = 0.8, 5  # a unit has about all of the periods, or of so many, or a new one in each row


def calendars(panel: Panel, categories: Categories, doses: Sequence[Array]) -> Iterator[list[Array]]:
    """Whole numbers for each block's (T, n) rows, with the likeliest first."""
    dates = [own for block in panel.blocks if (own := panel.dates(block)) is not None]
    periods = [block.period[0] for block in panel.blocks if block.period is not None]
    if panel.timed or (periods and _are_spanned(periods)):
        yield dates or _by_share_treated(periods, doses)
    if panel.timed or (periods and not panel.is_network):
        return
    for category in sorted(categories, key=lambda own: len(own.dummies)):  # so a year before an age
        if _are_spanned(levels := [category.levels(block) for block in panel.blocks]):
            yield levels if category.is_ordered else _by_share_treated(levels, doses)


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
