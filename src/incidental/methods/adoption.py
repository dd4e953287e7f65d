"""Recognise a column as a treatment that units adopt at different dates. See `staggered`.

It is a dummy, in either direction; or a dose, which has a common baseline until a unit adopts its own value.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.panel import Panel

FEW_DROP = 0.2  # of the units that switch: as many may drop the treatment again
GLANCE, MANY_UNITS = 50, 20_000  # units that are looked at before all of them are, if those are so many


class Adoption(NamedTuple):
    """Of a treatment, by a block's units."""

    dates: Array  # (T, n)
    dose: Array  # (T, n), zero in the untreated rows
    date: Array  # (n,), of the first treated row; or infinity
    last_without: Array  # (n,), the date of the last other row; or minus infinity

    @classmethod
    def of(cls, dates: Array, dose: Array) -> "Adoption":
        on = dose != 0
        return cls(dates, dose, np.where(on, dates, np.inf).min(0), np.where(on, -np.inf, dates).max(0))


def adoptions(panel: Panel, k: int) -> list[Adoption] | None:
    """For each block, if units adopt column k at several dates, and seldom drop it."""
    longest = max(panel.blocks, key=lambda block: block.length)
    if not _has_two_values(longest.head(GLANCE).column(k)[0]):
        return None
    if panel.n_units[0] > MANY_UNITS and _comes_and_goes(panel, k):
        return None
    for doses in _as_doses([block.column(k)[0] for block in panel.blocks]):
        if not (found := list(map(Adoption.of, _dates(panel, doses), doses))):
            return None
        date, last_without = (
            np.hstack([own.date for own in found]),
            np.hstack([own.last_without for own in found]),
        )
        switches = np.isfinite(date - last_without)
        if (drops := last_without >= date).sum() <= FEW_DROP * switches.sum():
            seen = switches & ~drops  # to adopt. One of them must be a control, and one must have one.
            is_staggered = date.min() <= last_without[seen].max(initial=-np.inf)
            return found if is_staggered and date[seen].min() <= last_without.max() else None
    return None


def _dates(panel: Panel, doses: Sequence[Array]) -> list[Array]:
    """Of each block's rows, if known. Periods whose labels have no order are ranked by the share treated."""
    dates = [own for block in panel.blocks if (own := panel.dates(block)) is not None]
    if dates or not panel.two_way or panel.is_network:
        return dates
    periods = [block.period[0] for block in panel.blocks if block.period is not None]
    period, dose = (np.hstack([own.ravel() for own in field]) for field in (periods, doses))
    rank = pd.Series(np.bincount(period, dose != 0) / np.bincount(period).clip(1)).rank().to_numpy()
    return [rank[own] for own in periods]


def _as_doses(columns: Sequence[Array]) -> Iterator[list[Array]]:
    """These blocks' values, less each baseline that all the units which switch have in common.

    They are scaled so that a typical dose is one.
    """
    if not all(map(_has_two_values, columns)):
        return
    ends = np.hstack([[values.min(0), values.max(0)] for values in columns])
    rounding = _rounding(ends)
    ends = ends[:, ends[1] - ends[0] > rounding]
    for baseline in ends[:, :1].ravel():
        if (abs(ends - baseline).min(0) <= rounding).all():
            typical = np.copysign(abs(np.diff(ends, axis=0)).mean(), (ends - baseline).sum())
            doses = (values - baseline for values in columns)
            yield [own * ((abs(own) > rounding) / typical) for own in doses]


def _has_two_values(values: Array) -> bool:
    """At most, in each unit."""
    low, high = values.min(0), values.max(0)
    return bool(np.minimum(values - low, high - values).max() <= _rounding(np.array([low, high])))


def _rounding(values: Array) -> float:
    return float(1e-9 * np.ptp(values) + 1e-14 * abs(values).max())


def _comes_and_goes(panel: Panel, k: int) -> bool:
    """Whether most units that switch do so both ways, to judge from a few in each block."""
    switches = both_ways = 0.0
    for block in panel.blocks:
        if (dates := panel.dates(few := block.head(GLANCE))) is None:
            return False
        x = np.take_along_axis(few.column(k)[0], np.argsort(dates, 0), 0)
        rises, falls = ((sign * np.diff(x, axis=0) > _rounding(x)).any(0) for sign in (1, -1))
        switches += block.weight.size * (rises | falls).mean()
        both_ways += block.weight.size * (rises & falls).mean()
    return bool(both_ways > switches / 2)
