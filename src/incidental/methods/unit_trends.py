"""Regressors that belong to one unit each, as the trends of `C(id):t` do.

They are further incidental parameters, and a linear trend about doubles Nickell's bias in a lag. Projecting
them out ties a row to an earlier one by P_ts, their hat matrix, just as demeaning does by 1 / T.
"""

import numpy as np

from ..core.arrays import Array, total
from ..core.panel import Panel
from ..errors import PanelError

MATTER = 0.25  # the trends, over the root of the rows: about the bias that they cause, in standard errors
SHORTEST = 10  # rows a unit, below which the correction leaves more bias than its errors allow for
ROUNDING = 1e-12
FEWEST = 3  # in a smaller number they matter too little to look for


def trend_columns(panel: Panel) -> Array:
    """Those that vary in one unit alone, and smoothly, if they are enough to bias a lag. Of the first panel.

    The squared changes of a trend or a step add to no more than its squares. An outlier's dummy has more.
    """
    if "trends" not in panel.memo:
        panel.memo["trends"] = _smooth_columns(panel)
    return panel.memo["trends"]


def _smooth_columns(panel: Panel) -> Array:
    named, least = len(panel.names), max(FEWEST, MATTER * np.sqrt(panel.n_rows[0]))
    if named < least or not panel.lags:
        return np.zeros(0, int)
    squares, blocks = panel.gram[0].diagonal()[:named], panel.blocks
    units = total(
        (np.square(b.x[0, :named]).max(1) > ROUNDING * squares[:, None]) @ b.weight[0] for b in blocks
    )
    changes = total(np.square(np.diff(b.x[0, :named], axis=1)).sum(1) @ b.weight[0] for b in blocks)
    columns = np.flatnonzero((units == 1) & (changes < (1 + ROUNDING) * squares))
    return columns if len(columns) >= least else columns[:0]


def trend_pairs(panel: Panel, distances: int) -> Array:
    """Entry d is the total of P_ts over the pairs of rows that are d periods apart."""
    columns, pairs = trend_columns(panel), np.zeros(distances)
    if columns.size:
        bread = np.linalg.inv(panel.gram[0][np.ix_(columns, columns)])
        for block in panel.blocks:
            assert block.time is not None
            x, time = block.x[0, columns], block.time[0]
            hat = np.einsum("ktn,ksn->tsn", np.tensordot(bread, x, 1), x)
            apart = (time[:, None] - time).clip(0, distances - 1)
            pairs += np.bincount(apart.ravel(), (hat * (apart > 0)).ravel(), distances)
    return pairs


def require_long_units(panel: Panel, corrects: bool) -> None:
    """For a default, which `corrects` for the trends or does not."""
    count, rows = len(trend_columns(panel)), panel.n_rows[0]
    if count and not (corrects and rows >= SHORTEST * panel.n_units[0]):
        raise PanelError(
            f"{count} regressors, such as unit trends, each belong to one unit. They bias a lag as the "
            "effects do, and here no method removes that bias. Use trends for groups of units, or none."
        )
