"""Find the time of a model that was given none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..errors import PanelError
from .columns import column, index_levels
from .compounds import compounds
from .growth import growth_multiple
from .past import Past
from .rows import Clock, Rows
from .spans import revealing
from .terms import Column, in_sets
from .timeline import HEAD, Timeline

NEARLY_ALL = 0.9  # of the units, since a missing value may have taken the chosen row


def possible_times(data: Any, effects: tuple[str, ...]) -> list[str]:
    """With no `time` given: the second effect, and the other levels of an index that has the unit."""
    levels = index_levels(data) if effects[0] in index_levels(data) else []
    return [*effects[1:], *(level for level in levels if level and level not in effects)]


def take_a_time(
    data: Any, effects: tuple[str, ...], rows: Rows, y: Array, categories: Mapping[str, pd.Series]
) -> None:
    """For a static model, where it shows when units come and go, or lines up the clusters' rows.

    Failing a second effect, the period effects may be those of a category, such as C(year).
    """
    for name in possible_times(data, effects):
        if rows.clock is None:
            rows.take_for_time(column(data, name))
    if categories and rows.clock is None and rows.period is None and not _is_a_choice(rows, y):
        for values in sorted(categories.values(), key=pd.Series.nunique):  # so a year before an age
            if rows.clock is None:
                rows.take_for_time(values, even_if_balanced=True)


def _is_a_choice(rows: Rows, y: Array) -> bool:
    """Whether each unit has one success, as when its rows are alternatives and it picks one."""
    return bool((pd.Series(rows.kept(y)).groupby(rows.kept(rows.unit)).sum() == 1).mean() > NEARLY_ALL)


def implied_time(
    data: Any,
    effects: tuple[str, ...],
    rows: Rows,
    y: Array,
    regressors: Sequence[Column],
    inside: Mapping[str, Array],
) -> str | None:
    """With no `time` given: the period effect or index level by which some column is a lag of the outcome."""
    if not (columns := {name: values for _, name, values in regressors} | dict(inside)):
        return None
    single = [own.values for own, in_set in zip(regressors, in_sets(regressors), strict=True) if not in_set]
    order = rows.in_order(rows.placed)
    head = np.arange(min(HEAD, len(y))) if order is None else order[:HEAD]
    tried: list[Array] = []
    for name in [*possible_times(data, effects), None]:
        values = None if name is None else column(data, name)
        first_rows = _timeline(rows, head, values)
        if any(np.array_equal(first_rows.sample.rows, own) for own in tried):
            continue  # as the rows' own order often is that of the period effects
        tried.append(first_rows.sample.rows)
        if name and _hold_outcomes(first_rows, y, single):
            every_row = _timeline(rows, np.arange(len(y)) if order is None else order, values)
            if _hold_outcomes(every_row, y, single):
                return name
        past = Past(first_rows, y)
        suspects = [
            suspect
            for suspect, x in columns.items()
            if first_rows.bears_out(x, y) or past.suspected(x) or first_rows.growth_span(x, y)
        ]
        if not suspects:
            continue
        every_row = _timeline(rows, np.arange(len(y)) if order is None else order, values)
        for suspect in suspects:
            x = columns[suspect]
            grows = (span := first_rows.growth_span(x, y)) and growth_multiple(every_row, y, x, span)
            if not (grows or every_row.copied_lag(x, y) or Past(every_row, y).lag_of(x)):
                continue
            if name is None:
                raise PanelError(
                    f"{suspect!r} repeats the outcome of an earlier row, so the model is dynamic. Name the "
                    "column that orders a unit's rows, as in time='year'."
                )
            return name
    return None


def _hold_outcomes(timeline: Timeline, y: Array, columns: Sequence[Array]) -> bool:
    return bool(compounds(timeline, y, columns, []).any() or revealing(timeline, y, columns).any())


def _timeline(rows: Rows, which: Array, time: pd.Series | None) -> Timeline:
    """Of some rows, which come unit by unit. Without a time column, their order stands for it."""
    unit = rows.unit[which]
    if time is None or time.iloc[which].isna().all():
        place = np.arange(len(which))
        first = np.maximum.accumulate(place * (np.diff(unit, prepend=-1) != 0))
        return Timeline(unit, place - first, which, len(rows.unit))
    when = Clock(time.iloc[which], must_be_ordered=False).time
    by_time = np.lexsort((when, unit))
    return Timeline(unit[by_time], when[by_time], which[by_time], len(rows.unit))
