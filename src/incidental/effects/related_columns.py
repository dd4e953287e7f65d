"""Ready-made regressors that cannot move alone, though the formula does not say so."""

import numpy as np

from ..core.arrays import TINY, Array, total
from ..core.panel import Panel

EXACT = 1e-9  # how far a squared correlation may fall short of one
SAMPLE = 300  # units that are looked at before all of them are


def categories(panel: Panel, dummies: list[int]) -> list[list[int]]:
    """These columns of zeros and ones, in sets of which no two are ever one together. The largest come first.

    A policy is never one in the early years, but is no fellow of their dummies. So those stay apart: they are
    the ones that have the same mean in all the longest units.
    """
    if len(dummies) < 2:
        return []
    blocks = panel.everyone.blocks
    ones = (np.array([block.column(k).ravel() > 0.5 for k in dummies], np.float32) for block in blocks)
    means = np.hstack([b.means[0, dummies] for b in blocks if b.length == max(panel.everyone.lengths)])
    is_date = np.ptp(means, axis=1) < EXACT
    apart = (total(own @ own.T for own in ones) == 0) & (is_date[:, None] == is_date)
    sets: list[list[int]] = []
    for j in np.argsort(-apart.sum(1), kind="stable"):
        if (fellows := next((own for own in sets if apart[j, own].all()), None)) is None:
            sets.append(fellows := [])
        fellows.append(j)
    return [[dummies[j] for j in sorted(own)] for own in sets]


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
