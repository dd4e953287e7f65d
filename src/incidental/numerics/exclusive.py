"""Dummies that make up a category, though the formula does not say so."""

import numpy as np

from ..core.arrays import total
from ..core.panel import Panel

EXACT = 1e-9


def exclusive_sets(panel: Panel, dummies: list[int]) -> list[list[int]]:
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
