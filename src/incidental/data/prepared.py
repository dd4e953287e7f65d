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
ROUNDING = 1e-5  # of a column's size


def drop_filled_lags(
    model: Model, rows: Rows, y: Array, regressors: Sequence[Column], lags: Mapping[int, int]
) -> None:
    """A ready-made lag may have values where the data have no earlier row.

    Those are not outcomes if they are all one number, or if they were taken from the row above.
    """
    for k, order in lags.items():
        term, name, values = regressors[k]
        if not order or term in model.lags:
            continue
        timeline = rows.timeline
        unseen = ~np.isfinite(np.append(y, np.nan)[timeline.earlier(order)]) & np.isfinite(values)
        in_order = np.full(len(y), np.nan)
        in_order[timeline.order[order:]] = y[timeline.order[:-order]]
        above = np.r_[np.full(order, np.nan), y[:-order]]
        if unseen.sum() >= FEWEST and any(
            _are_equal(values[unseen], source)
            for source in (values[unseen][0], above[unseen], in_order[unseen])
        ):
            rows.drop(unseen, f"{name} was filled in, having no earlier outcome")


def _are_equal(values: Array, source: Array) -> bool:
    compared = np.isfinite(values + source)
    return bool(compared.sum() >= FEWEST and np.isclose(values, source, ROUNDING, 0)[compared].all())


def refuse_demeaned(rows: Rows, columns: Mapping[str, Array]) -> None:
    """For a dynamic model's outcome and lags. A unit's mean holds its future errors."""
    order, unit = rows.timeline.order, rows.timeline.unit
    for name, values in columns.items():
        if all(_has_zero_means(unit[part], values[order[part]]) for part in (slice(1000), slice(None))):
            raise PanelError(
                f"{name!r} has a mean of zero in every unit. Demeaning ties a lag to future errors, and no "
                "method can undo that. Give the original values, since the effects remove the means."
            )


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
