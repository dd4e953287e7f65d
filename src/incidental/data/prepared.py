"""Ways of preparing a file that would silently bias a fit: filled-in lags, demeaning, and repeated rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.arrays import Array
from ..core.panel import Panel
from ..errors import PanelError
from .formula import Model
from .rows import Rows
from .terms import Column
from .timeline import LEAST_EVIDENCE

FEWEST = 5  # rows or units that must show a pattern
TRUE_START = "add a row for each unit's start and use lag() in the formula"
ROUNDING = 1e-5  # of a column's size


def drop_filled_lags(
    model: Model, rows: Rows, y: Array, regressors: Sequence[Column], lags: Mapping[int, int]
) -> None:
    """A ready-made lag may have values where the data have no earlier row.

    Those are not outcomes if they are all one number, or if they were taken from another row.
    """
    for k, order in lags.items():
        term, name, values = regressors[k]
        if not order or term in model.lags:
            continue
        timeline = rows.timeline
        unseen = ~np.isfinite(timeline.lagged(y, order)) & np.isfinite(values)
        if unseen.sum() < FEWEST:
            continue
        in_order = np.full(len(y), np.nan)
        in_order[timeline.order[order:]] = y[timeline.order[:-order]]
        above = np.r_[np.full(order, np.nan), y[:-order]]
        sources = values[unseen][0], above[unseen], in_order[unseen]
        if any(_are_equal(values[unseen], source) for source in sources) or _are_among(values[unseen], y):
            rows.drop(unseen, f"{name} was filled in, having no earlier outcome")
            rows.sample.notes.append(f"If the first values of {name} are real, {TRUE_START}.")


def _are_among(values: Array, y: Array) -> bool:
    """Whether they are the outcomes of other rows. That is no evidence if outcomes often repeat."""
    seen = y[np.isfinite(y)]
    return bool(
        np.isin(values[:FEWEST], seen).all()
        and np.isin(values, seen).all()
        and 1.1 * len(np.unique(seen)) > len(seen)
    )


def refuse_first_outcome(model: Model, rows: Rows, y: Array, regressors: Sequence[Column]) -> None:
    """With two rows a unit, a lag that starts at zero is also the first outcome times a dummy."""
    if rows.timeline.span != 1:
        return
    earlier = rows.timeline.earlier(1)
    second, first = np.flatnonzero(earlier >= 0), earlier[earlier >= 0]
    for term, name, values in regressors:
        starts_at_zero = term in model.bare and len(first) >= LEAST_EVIDENCE and not values[first].any()
        if starts_at_zero and _are_equal(values[second], y[first]) and np.nanstd(y[first]):
            raise PanelError(
                f"{name!r} is zero in a unit's first row, and that row's outcome in its second. If it is a "
                f"lag, {TRUE_START}. If it adjusts for the baseline, write it as baseline:post."
            )


def _are_equal(values: Array, source: Array) -> bool:
    compared = np.isfinite(values + source)
    return bool(compared.sum() >= FEWEST and np.isclose(values, source, ROUNDING, 0)[compared].all())


def demeaned(rows: Rows, columns: Mapping[str, Array]) -> str | None:
    """The first of these columns that has a mean of zero in every unit."""
    order, unit = rows.timeline.order, rows.timeline.unit
    for name, values in columns.items():
        if all(_has_zero_means(unit[part], values[order[part]]) for part in (slice(1000), slice(None))):
            return name
    return None


def _has_zero_means(unit: Array, values: Array) -> bool:
    """But for the last unit, which may be cut short."""
    starts, values = np.flatnonzero(np.diff(unit, prepend=-1)), np.nan_to_num(values)
    totals, sizes = (np.add.reduceat(own, starts)[:-1] for own in (values, abs(values)))
    return bool(
        (abs(totals) <= ROUNDING * sizes).all() and np.count_nonzero(sizes) >= min(FEWEST, len(sizes)) > 0
    )


def refuse_repeated_rows(panel: Panel) -> None:
    """For a binary model, whose slopes then grow. Repeats give all lengths and successes a common factor."""
    counts = np.hstack([np.append(block.y[0].sum(0), block.length) for block in panel.blocks])
    if (times := int(np.gcd.reduce(counts.astype(int)))) == 1 or panel.n_units[0] < LEAST_EVIDENCE:
        return
    for block in panel.blocks:
        index = np.sort(block.y[0] + np.tensordot(np.cos(np.arange(len(panel.names))), block.x[0], 1), 0)
        if not np.allclose(index[::times], index[times - 1 :: times]):
            return
    raise PanelError(f"Every row appears {times} times, which would bias the slopes. Remove the repeats.")
