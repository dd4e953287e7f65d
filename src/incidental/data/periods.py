"""Turn a time column into whole numbers that differ by one between adjacent periods."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..errors import PanelError

YEARS = 1800, 2200  # within which the leading digits of a number may be a year
NUMBERED = re.compile(r"(?P<word>[^\W\d]*)[ .]?(?P<number>\d{1,9})(?:[-/](?P<next>\d\d|\d{4}))?")
DECLARE = (
    "Give dates (pandas.to_datetime with format=) or periods (pandas.PeriodIndex). If each value follows "
    "straight on the last, number them: data[{name!r}].rank(method='dense')."
)


def positions(labels: pd.Index, name: str) -> Array:
    """Where each of these distinct labels falls in time. The step is the largest that they all fit."""
    if isinstance(labels, pd.CategoricalIndex):
        if labels.ordered and labels.categories.inferred_type in ("string", "interval"):
            return _of_ordered_labels(labels, name)
        labels = pd.Index(labels.tolist())
    if isinstance(labels, pd.PeriodIndex):
        return _steps(labels.asi8, name)  # type: ignore[attr-defined]
    if isinstance(labels, pd.TimedeltaIndex):
        return _steps(labels.to_numpy().view(np.int64), name)
    if (numbers := _as_numbers(labels)) is None:
        if (calendar := _of_calendar(labels, name)) is not None:
            return calendar
        numbers = _of_numbered_labels(labels)
    if numbers is not None and _may_cross_a_century(numbers):
        raise PanelError(f"{name!r} looks like years on both sides of 2000. Write them with four digits.")
    if numbers is not None:
        return _steps(numbers, name)
    raise PanelError(
        f"The order of the periods in {name!r}, such as {labels[0]!r}, is ambiguous. "
        "Give numbers, dates (pandas.to_datetime), periods or an ordered categorical."
    )


def _as_numbers(labels: pd.Index) -> Array | None:
    if labels.dtype.kind in "if":
        return np.asarray(labels, np.int64 if labels.dtype.kind == "i" else float)
    if not isinstance(labels[0], date):
        with suppress(ValueError, TypeError):
            numbers = np.asarray(pd.to_numeric(labels.to_series()).tolist())
            return numbers if float(abs(numbers[numbers != np.inf]).max(initial=0)) < 2**63 else None
    return None


def as_dates(labels: pd.Index) -> pd.DatetimeIndex | None:
    with suppress(ValueError, TypeError):
        return pd.DatetimeIndex(pd.to_datetime(labels, format="ISO8601"))
    return None


def _of_calendar(labels: pd.Index, name: str) -> Array | None:
    """For dates, and for months or quarters with their year in full, such as "Jan 2020" or "2019Q4"."""
    if (dates := as_dates(labels)) is not None:
        return _of_dates(dates, name)
    if not all(isinstance(label, str) and re.search(r"\d{4}", label) for label in labels):
        return None
    try:
        periods = pd.PeriodIndex([pd.Period(label) for label in labels])
    except (ValueError, TypeError):
        return None
    return _steps(periods.asi8, name) if periods.freqstr[0] in "MQ" else None  # type: ignore[attr-defined]


def _of_numbered_labels(labels: pd.Index) -> Array | None:
    """For one word and a number, as in "wave 3"; and for years that straddle two, as in "2019/20"."""
    found = [match for label in labels if (match := NUMBERED.fullmatch(str(label).strip().lower()))]
    if len(found) < len(labels) or len({match["word"] for match in found}) > 1:
        return None
    if any(match["next"] and not str(int(match["number"]) + 1).endswith(match["next"]) for match in found):
        return None
    return np.array([int(match["number"]) for match in found])


def _may_cross_a_century(numbers: Array) -> bool:
    """As 97, 98, 99, 0, 1 do: going round through 100 is a usual step, and the way between is a long one."""
    if len(numbers) < 4 or not 0 <= numbers.min() < numbers.max() < 100:
        return False
    *steps, longest = np.sort(np.diff(np.sort(1.0 * numbers)))
    return bool(100 - np.ptp(1.0 * numbers) <= max(steps) < longest / 10)


def _of_dates(dates: pd.DatetimeIndex, name: str) -> Array:
    local = dates.tz_localize(None)
    same_time_of_day = (local - local.normalize()).nunique() == 1  # so a change of the clocks is no gap
    ticks = (local if same_time_of_day else dates).to_numpy("datetime64[ns]").view(np.int64)
    months, gaps = np.asarray(dates.year * 12 + dates.month, dtype=np.int64), np.diff(np.sort(ticks))
    monthly = len(set(months)) == len(months) > 1 and (gaps % gaps.min()).any()
    return _steps(months if monthly else ticks, name)


def _of_ordered_labels(labels: pd.CategoricalIndex, name: str) -> Array:
    """The categories' own order, unless their text says something else."""
    text, declared = pd.Index(list(map(str, labels))), labels.codes.astype(np.int64)
    if (calendar := _of_calendar(text, name)) is not None:
        return calendar
    found = [re.search(r"-?\d+" if label.startswith("-") else r"\d+", label) for label in text]
    numbers = np.array([int(match[0]) for match in found if match])
    if len(set(numbers)) == len(text) and (_steps(numbers, name) != declared - declared.min()).any():
        in_order = ", ".join(map(repr, text[declared.argsort()][:6]))
        raise PanelError(
            f"The categories of {name!r} ({in_order}, ...) skip a number, or are not in the order of their "
            f"numbers. Give the numbers themselves; or, if each category follows straight on the last, "
            f"data[{name!r}].cat.codes."
        )
    return declared


def _steps(values: Array, name: str) -> Array:
    if not np.isfinite(values).all() or len(np.unique(values)) < len(values):
        raise PanelError(f"{name!r} has an infinite period, or writes one period in two ways.")
    values = values.astype(np.int64) if values.dtype.kind == "b" else values - values.min()
    if len(values) == 1 or (values == np.rint(values)).all():
        whole = values.astype(np.int64)
        return whole // max(np.gcd.reduce(whole), 1)
    # Fractions, such as months written as twelfths of a year, have been rounded.
    order = np.argsort(values)
    gaps = np.diff(values[order])
    ratios = gaps / gaps.min()
    steps = np.where(abs(ratios - np.rint(ratios)) < 0.2, np.rint(ratios), np.maximum(np.ceil(ratios), 2))
    return np.r_[0, np.cumsum(steps)].astype(np.int64)[np.argsort(order)]


def without_false_gaps(labels: pd.Index, clock: Array) -> Array:
    """With ranks in place of positions, where a label such as 201912 makes a step look like a gap."""
    has_gaps = np.ptp(clock) >= len(clock)
    return np.argsort(np.argsort(clock)) if has_gaps and _spelling_with_false_gaps(labels) else clock


def describe_gaps(labels: pd.Index, clock: Array, name: str) -> str:
    """A note on the periods that no unit has. Gaps that come only from how time is written are refused."""
    order = np.argsort(clock)
    if not (jumps := np.flatnonzero(np.diff(clock[order]) > 1)).size:
        return ""
    before, after = labels[order[jumps[0] : jumps[0] + 2]]
    if spelling := _spelling_with_false_gaps(labels):
        raise PanelError(
            f"{name!r} looks like {spelling}, so it is unclear whether a lag should cross from {before} to "
            f"{after}. {DECLARE.format(name=name)}"
        )
    return f"No lag crosses the {len(jumps)} gap(s) in {name}, as from {before} to {after}."


def _spelling_with_false_gaps(labels: pd.Index) -> str:
    labels = pd.Index(labels.tolist())
    if (numbers := _as_numbers(labels)) is not None:
        # (what to multiply by to get whole numbers, the place value of the year, the greatest remainder)
        for scale, place, most in (1, 10, 4), (10, 10, 4), (1, 100, 53), (100, 100, 12), (1, 10_000, 1231):
            year, rest = np.divmod(np.round(numbers * float(scale), 3), place)
            is_code = (YEARS[0] <= year) & (year <= YEARS[1]) & (rest % 1 == 0) & (rest >= 1) & (rest <= most)
            if is_code.all() and (np.ptp(year) or np.ptp(rest // 100)):
                return "a year followed by a quarter, month, week or day"
    elif (dates := as_dates(labels)) is not None and dates.day_of_week.max() < 5:
        days = np.diff(dates.sort_values().tz_localize(None)) / np.timedelta64(1, "D")
        if days.min() == 1 and days.max() >= 3:
            return "business days"
    return ""
