"""The rows of a data frame: their units, periods and clusters, and which of them are still in the sample."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.panel import MAX_CELLS
from ..errors import PanelError
from . import periods
from .columns import coded, codes, column, distinct, labelled, row_index
from .layout import sort_order
from .sample import Count, Sample
from .timeline import Timeline

MAX_PERIODS = 1_000  # values of a second effect that has dummies
MAX_PERIOD_CELLS = 500_000_000  # those values times the rows
MANY_PERIODS = 200  # past which, in a large panel, it is quicker to do without dummies


class Clock:
    """A time column: each row's code into its labels, and each label's position."""

    def __init__(self, values: pd.Series, must_be_ordered: bool) -> None:
        self.name, self.ordered = str(values.name), True
        self.code, self.labels = labelled(values)
        if not len(self.labels):
            raise PanelError(f"No rows are left: {self.name} is missing in all of them.")
        try:
            self.positions = periods.positions(self.labels, self.name)
        except PanelError:
            if must_be_ordered:
                raise
            self.positions, self.ordered = np.argsort(np.argsort(self.labels.astype(str))), False
        self.rank = np.argsort(np.argsort(self.positions))

    @cached_property
    def time(self) -> Array:
        return periods.without_false_gaps(self.labels, self.positions)[self.code]


class Rows:
    """Codes are whole numbers, and -1 where the label is missing.

    Attributes:
        keep: A mask of the rows still in the sample; None for all.
        order: The rows by unit and time; None if they stand so.
    """

    def __init__(self, data: Any, effects: tuple[str, ...], time: str | None, needs_time: bool) -> None:
        self.unit_name, self.unit_labels = effects[0], column(data, effects[0])
        self.unit, labels = coded(self.unit_labels)
        if not len(self.unit):
            raise PanelError("The data has no rows.")
        self.sample = Sample(len(self.unit), labels={self.unit_name: labels}, index=row_index(data))
        self.keep: Array | None = None
        self.drop(self.unit < 0, f"missing {self.unit_name}")
        self.period = self._second_effect(column(data, effects[1])) if len(effects) == 2 else None
        self.clock = None if time is None else Clock(column(data, time), needs_time)
        if self.clock is not None:
            self.drop(self.clock.code < 0, f"missing {time}")
        self.placed = self.keep  # the rows with a unit and a time, which can serve as lags
        if self.clock is None:
            self.order = sort_order(self.unit if self.keep is None else self.unit + np.int64(1))
        else:
            self.order = self._sort_by_time(self.clock)

    def _second_effect(self, values: pd.Series) -> Array:
        """Numbered in the labels' own order, so that the rows' order cannot decide which has no dummy."""
        self.period_labels = values  # kept, since the codes may share its memory
        period, self.sample.labels[str(values.name)] = coded(values, in_order=True)
        self.drop(period < 0, f"missing {values.name}")
        return period

    @cached_property
    def periods(self) -> int:
        """How many values the second effect has."""
        return 0 if self.period is None else len(distinct(self.period))

    def absorbs(self, is_static_gaussian: bool) -> bool:
        """Whether the second effect is absorbed, not given dummies. Only a static Gaussian model can."""
        levels, rows = self.periods, self.sample.rows
        too_many = levels > MAX_PERIODS or levels * rows > MAX_PERIOD_CELLS
        if too_many and not is_static_gaussian:
            raise PanelError(
                f"{list(self.sample.labels)[1]!r} has {levels:,} distinct values in {rows:,} rows. Only a "
                "Gaussian model with no lag of the outcome, and no predetermined or endogenous regressor, "
                f"takes so many. In any other the second effect is limited to {MAX_PERIODS:,} values, and to "
                f"{MAX_PERIOD_CELLS:,} values times rows. Group them. For a static model of counts, or the "
                "uncorrected MLE of a binary one, pyfixest has no such limit."
            )
        return too_many or (is_static_gaussian and levels > MANY_PERIODS and levels * rows > MAX_CELLS)

    def take_for_time(self, values: pd.Series, even_if_balanced: bool = False) -> None:
        """If this column is a time, for which as a rule some units must lack a usable row.

        It is one if its labels have an order, no unit repeats one, and units seldom skip one.
        """
        if self.period is not None and values.name in self.sample.labels:
            code, dates = self.period, self.periods
        else:
            dates = len(distinct(code := codes(values)))
        unit = self.kept(self.unit)
        most_rows = len(distinct(unit)) * dates - (not even_if_balanced)
        if dates > MAX_PERIODS or len(unit) > most_rows or (self.kept(code) < 0).any():
            return
        try:
            clock = Clock(values, must_be_ordered=True)
            order = self._sort_by_time(clock)
        except PanelError:
            return
        rows = _in_order(order, self.placed)
        unit, time = (own if rows is None else own[rows] for own in (self.unit, clock.rank[clock.code]))
        steps = np.diff(time)[unit[1:] == unit[:-1]]
        if 2 * np.count_nonzero(steps == 1) > len(steps):
            self.clock, self.order = clock, order

    def _sort_by_time(self, clock: Clock) -> Array | None:
        key = self.unit * np.int64(len(clock.rank)) + clock.rank[clock.code] + 1
        if self.placed is not None:
            key[~self.placed] = 0
        order = sort_order(key)
        in_order = key if order is None else key[order]
        if (repeats := np.flatnonzero((in_order[1:] == in_order[:-1]) & (in_order[1:] > 0))).size:
            row = int(np.argmax(key == in_order[repeats[0]]))
            raise PanelError(
                f"{self.unit_name} {self.unit_labels[row]} has more than one row for {clock.name} "
                f"{clock.labels[clock.code[row]]} ({len(repeats):,} repeated in all). Remove or combine the "
                "repeats. If they are different people, leave out time= and put the period after the bar."
            )
        return order

    def drop(self, mask: Array, reason: str) -> None:
        if self.keep is not None:
            mask = mask & self.keep
        if not (count := int(np.count_nonzero(mask))):
            return
        self.keep = ~mask if self.keep is None else self.keep & ~mask
        touched = pd.unique(self.unit[mask & (self.unit >= 0)])
        lost = int((~np.isin(touched, self.unit[self.keep])).sum())
        before = self.sample.dropped.get(reason, Count())
        self.sample.dropped[reason] = Count(before.rows + count, before.units + lost)
        if not self.keep.any():
            raise PanelError(f"No rows are left. The last {count:,} were dropped for: {reason}.")

    def kept(self, values: Array) -> Array:
        return values if self.keep is None else values[self.keep]

    def in_order(self, mask: Array | None) -> Array | None:
        """The rows of a mask by unit and time, or None if that is every row as it stands."""
        return _in_order(self.order, mask)

    @cached_property
    def timeline(self) -> Timeline:
        assert self.clock is not None
        if (order := self.in_order(self.placed)) is None:
            return Timeline(self.unit, self.clock.time, np.arange(len(self.unit)), len(self.unit))
        return Timeline(self.unit[order], self.clock.time[order], order, len(self.unit))

    def lag(self, values: Any, k: int = 1) -> pd.Series:
        """Each row's value k periods earlier in its unit, or NaN."""
        values, source = pd.Series(values), self.timeline.earlier(k)
        if (source < 0).all():
            raise PanelError(
                f"No unit has two rows {k} period(s) apart, so the lag is always missing. Is time regular?"
            )
        if values.dtype == bool:
            values = values.astype(float)
        return pd.Series(values.array.take(source, allow_fill=True))

    def note_gaps(self) -> None:
        """Once the model is known to have lags, say where none can reach."""
        assert self.clock is not None
        if note := periods.describe_gaps(self.clock.labels, self.clock.positions, self.clock.name):
            self.sample.notes.append(note)


def _in_order(order: Array | None, mask: Array | None) -> Array | None:
    if mask is None:
        return order
    return np.flatnonzero(mask) if order is None else order[mask[order]]
