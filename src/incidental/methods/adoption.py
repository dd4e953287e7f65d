"""Recognise a column as a treatment that units adopt at different dates. See `staggered`.

It is a dummy, in either direction; or a dose, which has a common baseline until a unit adopts its own value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.panel import Panel
from .calendars import Calendar, Categories, calendars, distinct_dates

FEW_DROP = 0.2  # of the units that switch: as many may drop the treatment again
GLANCE, SAMPLE = 50, 1_000  # units that are looked at before all of them are


class Adoption(NamedTuple):
    """Of a treatment, by a block's units. A unit has it on a date if any of its rows then does."""

    dates: Array  # (T, n)
    dose: Array  # (T, n), zero in the untreated rows
    date: Array  # (n,), the first with it; or infinity
    last_without: Array  # (n,), or minus infinity

    @classmethod
    def of(cls, dates: Array, dose: Array, timed: bool) -> "Adoption":
        on = dose != 0
        if not timed and distinct_dates(dates) < len(dates):
            cell = dates + (np.ptp(dates) + 1) * np.arange(dates.shape[1])
            on = np.isin(cell, cell[on])
        return cls(dates, dose, np.where(on, dates, np.inf).min(0), np.where(on, -np.inf, dates).max(0))


class Switches(NamedTuple):
    """The units' adoptions under one reading of a column."""

    by_block: list[Adoption]

    @property
    def dates(self) -> Array:
        """(2, n): each unit's `date` and `last_without`."""
        return np.hstack([[own.date, own.last_without] for own in self.by_block])

    @property
    def share_dropping(self) -> float:
        """Of the units that switch. It is NaN if none does."""
        date, last_without = self.dates
        return np.sum(last_without > date) / np.isfinite(date - last_without).sum()

    @property
    def are_staggered(self) -> bool:
        """Of the units seen to adopt, one must be a control for a treated unit, and one must have one."""
        date, last_without = self.dates
        seen = np.isfinite(date - last_without) & (last_without < date)
        return (
            seen.any() and date.min() <= last_without[seen].max() and date[seen].min() <= last_without.max()
        )


@dataclass(frozen=True)
class Reader:
    """Of a panel's columns, as treatments."""

    panel: Panel
    categories: Categories

    @cached_property
    def calendars(self) -> list[Calendar]:
        return calendars(self.panel, self.categories)

    def readings(self, k: int) -> Iterator[Switches]:
        """One for each baseline and calendar that column k could have."""
        if not self.calendars:
            return
        for doses in _as_doses([block.column(k)[0] for block in self.panel.blocks]):
            for calendar in self.calendars:
                by_block = zip(calendar.dates(doses), doses, strict=True)
                yield Switches([Adoption.of(*own, self.panel.timed) for own in by_block])


def staggered_treatments(panel: Panel, categories: Categories) -> dict[int, list[Adoption]]:
    """The columns that units adopt at several dates and seldom drop, with each block's adoptions."""
    reader, found = Reader(panel, categories), {}
    for k in _candidates(panel, categories):
        lasting = next((own for own in reader.readings(k) if own.share_dropping <= FEW_DROP), None)
        if lasting is not None and lasting.are_staggered:
            found[k] = lasting.by_block
    return found


def _candidates(panel: Panel, categories: Categories) -> list[int]:
    """Those that a few units cannot rule out. A lag is none, and nor is a level of a large category."""
    levels = [k for category in categories if len(category.dummies) > 2 for k in category.dummies]
    columns = [k for k in range(len(panel.names)) if k not in panel.lags and k not in levels]
    first_units = max(panel.blocks, key=lambda block: block.length).part(slice(GLANCE))
    columns = [k for k in columns if _has_few_values(first_units.column(k)[0])]
    if not columns or (step := int(panel.n_units[0]) // SAMPLE) <= 5:
        return columns
    blocks = [block.part(slice(None, None, step)) for block in panel.blocks]
    sample = Reader(replace(panel, blocks=blocks, boundary=()), categories)
    dropping = {k: np.min([own.share_dropping for own in sample.readings(k)] or [0]) for k in columns}
    return [k for k in columns if not dropping[k] > 2 * FEW_DROP]


def _as_doses(columns: Sequence[Array]) -> Iterator[list[Array]]:
    """These blocks' values, less each baseline that all the units which switch have in common.

    They are scaled so that a typical dose is one.
    """
    if not all(map(_has_few_values, columns)):
        return
    ends = np.hstack([[values.min(0), values.max(0)] for values in columns])
    rounding = _rounding(ends)
    ends = ends[:, ends[1] - ends[0] > rounding]
    for baseline in ends[:, :1].ravel():
        if (abs(ends - baseline).min(0) <= rounding).all():
            typical = np.copysign(abs(np.diff(ends, axis=0)).mean(), (ends - baseline).sum())
            doses = (values - baseline for values in columns)
            yield [own * ((abs(own) > rounding) / typical) for own in doses]


def _has_few_values(values: Array) -> bool:
    """Two in each unit, and at most one between them, as for a year that is partly treated."""
    low, high = values.min(0), values.max(0)
    rounding = _rounding(np.array([low, high]))
    if not (between := np.minimum(values - low, high - values) > rounding).any():
        return True
    return bool(
        (values.max(0, initial=-np.inf, where=between) - values).max(initial=0, where=between) <= rounding
    )


def _rounding(values: Array) -> float:
    return float(1e-9 * np.ptp(values) + 1e-14 * abs(values).max())
