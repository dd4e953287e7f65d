"""Ready-made regressors that cannot move alone, though the formula does not say so."""

from itertools import combinations_with_replacement

import numpy as np

from ..core.arrays import TINY, Array, total
from ..core.panel import Panel

EXACT = 1e-9  # how far a squared correlation may fall short of one
SAMPLE = 300  # units that are looked at before all of them are


def exclusive_dummies(panel: Panel, dummies: list[int]) -> dict[int, list[int]]:
    """For each of these columns of zeros and ones: itself, and those that are never one when it is."""
    if len(dummies) < 2:
        return {k: [k] for k in dummies}
    ones = (
        np.array([block.column(k).ravel() > 0.5 for k in dummies], np.float32)
        for block in panel.everyone.blocks
    )
    apart = (total(own @ own.T for own in ones) == 0) | np.eye(len(dummies), dtype=bool)
    return {k: np.compress(own, dummies).tolist() for k, own in zip(dummies, apart, strict=True)}


def products(panel: Panel, columns: list[int], ready_made: list[int]) -> list[tuple[int, int, int]]:
    """Each ready-made column that is a multiple of the product of two others, and those two."""
    if len(columns) < 2 or not ready_made:
        return []
    blocks = panel.everyone.blocks
    spread = [b.take(np.arange(0, b.weight.size, 1 + int(panel.n_units[0]) // SAMPLE)) for b in blocks]
    some = {k: np.hstack([block.column(k).ravel() for block in spread]) for k in columns}
    made, found = np.array([some[k] for k in ready_made]), []
    for i, j in combinations_with_replacement(columns, 2):
        for k in np.compress(_are_multiples(made, some[i] * some[j]), ready_made).tolist():
            if k not in (i, j):
                w, a, b = (np.hstack([block.column(own).ravel() for block in blocks]) for own in (k, i, j))
                found += [(k, i, j)] * bool(_are_multiples(w, a * b))
    return found


def _are_multiples(rows: Array, of: Array) -> Array:
    return np.square(rows @ of) > (1 - EXACT) * np.vecdot(rows, rows) * (of @ of) + TINY
