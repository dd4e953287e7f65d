"""Ready-made regressors that cannot move alone, though the formula does not say so."""

import numpy as np

from ..core.arrays import TINY, Array
from ..core.panel import Panel
from ..numerics.exclusive import exclusive_sets

EXACT = 1e-9  # how far a squared correlation may fall short of one
SAMPLE = 300  # units that are looked at before all of them are


def categories(panel: Panel, dummies: list[int]) -> list[list[int]]:
    """The `exclusive_sets`. A policy is never one in the early years, but is no fellow of their dummies.

    So those stay apart: they are the ones that have the same mean in all the longest units.
    """
    everyone = panel.everyone
    means = np.hstack([b.means[0, dummies] for b in everyone.blocks if b.length == max(everyone.lengths)])
    return exclusive_sets(panel, dummies, kind=np.ptp(means, axis=1) < EXACT)


def products(panel: Panel, columns: list[int], ready_made: list[int]) -> list[tuple[int, int, int]]:
    """Each ready-made column that is a multiple of the product of two others, and those two."""
    if len(columns) < 2 or not ready_made:
        return []
    blocks = panel.everyone.blocks
    spread = [b.take(np.arange(0, b.weight.size, 1 + int(panel.n_units[0]) // SAMPLE)) for b in blocks]
    some = np.array([np.hstack([block.column(k).ravel() for block in spread]) for k in columns])
    made, found = some[np.isin(columns, ready_made)], []
    for first, i in enumerate(columns):
        for row, second in np.argwhere(_are_multiples(made, some[first] * some[first:])):
            if (k := ready_made[row]) not in (i, j := columns[first + second]):
                w, a, b = (
                    np.hstack([block.column(own).reshape(1, -1) for block in blocks]) for own in (k, i, j)
                )
                found += [(k, i, j)] * _are_multiples(w, a * b).item()
    return found


def _are_multiples(rows: Array, of: Array) -> Array:
    return np.square(rows @ of.T) > (1 - EXACT) * np.outer(np.vecdot(rows, rows), np.vecdot(of, of)) + TINY
