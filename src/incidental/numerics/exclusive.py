"""Dummies that make up a category, though the formula does not say so."""

import numpy as np

from ..core.arrays import Array, total
from ..core.panel import Panel


def exclusive_sets(panel: Panel, dummies: list[int], kind: Array | None = None) -> list[list[int]]:
    """These columns of zeros and ones, in sets of which no two are ever one together. The largest come first.

    If each has a `kind`, those of a set share it.
    """
    if len(dummies) < 2:
        return []
    blocks = panel.everyone.blocks
    ones = (np.array([block.column(k).ravel() > 0.5 for k in dummies], np.float32) for block in blocks)
    apart = total(own @ own.T for own in ones) == 0
    if kind is not None:
        apart &= kind[:, None] == kind
    sets: list[list[int]] = []
    for j in np.argsort(-apart.sum(1), kind="stable"):
        if (fellows := next((own for own in sets if apart[j, own].all()), None)) is None:
            sets.append(fellows := [])
        fellows.append(j)
    return [[dummies[j] for j in sorted(own)] for own in sets]
