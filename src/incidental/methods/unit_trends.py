"""Regressors that belong to one unit each, as the trends of `C(id):t` do.

They are further incidental parameters, and a linear trend about doubles Nickell's bias in a lag. Projecting
them out ties a row to an earlier one by P_ts, their hat matrix, just as demeaning does by 1 / T.
"""

import numpy as np

from ..core.arrays import Array, total
from ..core.panel import Panel
from ..errors import PanelError

MATTER = 0.25  # the trends, over the root of the rows: about the bias that they cause, in standard errors
LEFT = 4  # times that, over T, is about what a correction of order 1 / T leaves
FEWEST = 3  # in a smaller number they matter too little to look for


def trend_columns(panel: Panel) -> Array:
    """Those that vary in one unit alone, in the first panel, if they are enough to bias a lag."""
    named, least = len(panel.names), max(FEWEST, MATTER * np.sqrt(panel.n_rows[0]))
    if named < least or not panel.lags:
        return np.zeros(0, int)
    size = np.sqrt(panel.gram[0].diagonal()[:named, None])
    units = total((abs(b.x[0, :named]).max(1) > 1e-9 * size) @ b.weight[0] for b in panel.blocks)
    return np.flatnonzero((units == 1) & (np.count_nonzero(units == 1) >= least))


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
    if count and not (corrects and LEFT * count / np.sqrt(rows) < rows / panel.n_units[0] / 2):
        raise PanelError(
            f"{count} regressors, such as unit trends, each belong to one unit. They bias a lag as the "
            "effects do, and here no method removes that bias. Use trends for groups of units, or none."
        )
