"""Recognise a column as a treatment that units adopt at different dates. See `staggered`.

It is a dummy, in either direction; or a dose, which is zero until a unit adopts a value of its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.block import Block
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
    def of(cls, panel: Panel, block: Block, dose: Array) -> "Adoption":
        dates, on = panel.dates(block), dose != 0
        assert dates is not None
        return cls(dates, dose, np.where(on, dates, np.inf).min(0), np.where(on, -np.inf, dates).max(0))

    def terms(self) -> Array:
        """(2, T, n): the dose, times the time since adoption and times its date."""
        date = self.dose * np.nan_to_num(self.date, posinf=0)
        return np.stack([self.dose * self.dates - date, date])


def adoptions(panel: Panel, k: int) -> list[Adoption] | None:
    """For each block, if units adopt column k at several dates, and seldom drop it."""
    first = panel.blocks[0]
    if not any(_as_doses([first.x[0, k, :, :GLANCE] + first.means[0, k, :GLANCE]])):
        return None
    if panel.n_units[0] > MANY_UNITS and _comes_and_goes(panel, k):
        return None
    for doses in _as_doses([block.column(k)[0] for block in panel.blocks]):
        found = [Adoption.of(panel, block, dose) for block, dose in zip(panel.blocks, doses, strict=True)]
        date, last_without = (
            np.hstack([own.date for own in found]),
            np.hstack([own.last_without for own in found]),
        )
        switches = np.isfinite(date - last_without)
        if (drops := last_without > date).sum() <= FEW_DROP * switches.sum():
            return found if date.min() <= last_without[switches & ~drops].max(initial=-np.inf) else None
    return None


def _as_doses(columns: Sequence[Array]) -> Iterator[list[Array]]:
    """Each way in which these blocks' values may be a treatment's."""
    low, high = min(values.min() for values in columns), max(values.max() for values in columns)
    rounding = 1e-9 * (high - low) + 1e-14 * max(abs(low), abs(high))

    def has_only(values: Array, one: Array | float, other: Array | float) -> bool:
        return bool(np.minimum(abs(values - one), abs(values - other)).max() <= rounding)

    if all(has_only(values, low, high) for values in columns):
        yield [values > (low + high) / 2 for values in columns]
        yield [values < (low + high) / 2 for values in columns]
    elif all(has_only(abs(values), 0, abs(values).max(0)) for values in columns):
        yield [values * (abs(values) > rounding) for values in columns]


def _comes_and_goes(panel: Panel, k: int) -> bool:
    """Whether most units that switch do so both ways, to judge from a few in each block."""
    switches = both_ways = 0.0
    for block in panel.blocks:
        x, dates = block.x[0, k, :, :GLANCE], panel.dates(block)
        assert dates is not None
        steps = np.diff(np.take_along_axis(x, np.argsort(dates[:, :GLANCE], 0), 0), axis=0)
        rises, falls = (steps > 0).any(0), (steps < 0).any(0)
        switches += block.weight.size * (rises | falls).mean()
        both_ways += block.weight.size * (rises & falls).mean()
    return bool(both_ways > switches / 2)
