"""The zero counts that one of a set of dummies predicts perfectly, as in a distant lead with no events.

Its coefficient runs off to infinity, which leaves the index of every positive count where it was and lowers
that of some zeros. In the limit those zeros say nothing, so the other coefficients are those of the fit
without them. If it is the base that has no events, all the set's coefficients are infinite. That is left for
`numerics.separation` to refuse.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.arrays import Array, dot
from ..core.panel import Panel
from ..errors import PanelError
from .sample import Sample
from .terms import Column, in_sets

SEPARATED = "a category predicts a count of zero perfectly"
ROUNDING = 1e-9  # of a column's spread within units


def separated_zeros(panel: Panel, regressors: Sequence[Column], sample: Sample) -> Array:
    """Their places in the data."""
    columns = np.flatnonzero(in_sets(regressors)).tolist()
    if not columns or all(block.y.all() for block in panel.blocks):
        return np.zeros(0, int)
    rises, falls, moves_events = np.zeros((3, len(columns)), bool)
    for block, signs in zip(panel.blocks, _signs(panel, columns), strict=True):
        rises |= (signs > 0).any((1, 2))
        falls |= (signs < 0).any((1, 2))
        moves_events |= signs[:, block.y[0] > 0].any(1)
    if not (columns := list(np.compress((rises != falls) & ~moves_events, columns))):
        return np.zeros(0, int)
    assert sample.variables is not None
    pairs = zip(panel.blocks, _signs(panel, columns), strict=True)
    return np.hstack([sample.variables.places(block)[signs.any(0)] for block, signs in pairs])


def _signs(panel: Panel, columns: list[int]) -> Iterator[Array]:
    """For each block, the (K, T, n) sign of each column less its mean over the unit's positive counts."""
    least = ROUNDING * np.sqrt(panel.gram[0].diagonal()[columns] / panel.n_rows[0])[:, None, None]
    for block in panel.blocks:
        x, positive = block.x[0, columns], block.y[0] > 0
        x -= (dot(x, positive) / positive.sum(0))[:, None]
        yield (x > least).astype(np.int8) - (x < -least)


def require_finite(sample: Sample, wanted: str) -> None:
    if SEPARATED in sample.dropped:
        raise PanelError(f"A category has no events, and so no finite coefficient. For {wanted}, merge it.")
