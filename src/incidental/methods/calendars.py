"""What may serve as the rows' dates, for a treatment that units adopt at different ones. See `adoption`.

Without `time`, the periods are the second effect or a category among the regressors. Their labels may not
give their order, but the share of the rows that are treated then does.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..core.arrays import Array, is_shared
from ..core.block import Block
from ..core.panel import Panel

Categories = Sequence[Sequence[int]]  # for each, the columns of its dummies


def calendars(panel: Panel, categories: Categories, doses: Sequence[Array]) -> Iterator[list[Array]]:
    """Whole numbers for each block's (T, n) rows, with the likeliest first."""
    if dates := [own for block in panel.blocks if (own := panel.dates(block)) is not None]:
        yield dates
    if panel.timed or (dates and not panel.is_network):
        return
    periods = [block.period[0] for block in panel.blocks if block.period is not None]
    if periods and not (panel.is_network and any(map(repeats, periods))):  # as workers do their firms
        yield _by_share_treated(periods, doses)
    for dummies in categories:
        yield (levels := [_levels(block, dummies) for block in panel.blocks])
        yield _by_share_treated(levels, doses)


def repeats(dates: Array) -> bool:
    """Whether some unit has two of its (T, n) rows on one date."""
    return not np.diff(np.sort(dates[:, :1] if is_shared(dates) else dates, 0), axis=0).all()


def _levels(block: Block, dummies: Sequence[int]) -> Array:
    return np.rint(sum((j + 1) * block.column(k)[0] for j, k in enumerate(dummies))).astype(int)


def _by_share_treated(periods: Sequence[Array], doses: Sequence[Array]) -> list[Array]:
    """Twice their ranks, which ties make halves."""
    period, dose = (np.hstack([own.ravel() for own in field]) for field in (periods, doses))
    share = np.bincount(period, dose != 0) / np.bincount(period).clip(1)
    rank = (2 * pd.Series(share).rank()).to_numpy(int)
    return [rank[own] for own in periods]
