"""When the second effects, or the regressors, are too many for the usual treatment (Chapters 10 and 17).

Estimating J such coefficients biases a slope by about J over the number of comparisons within units. The
standard error is about one over their root, so the ratio goes with J over that root: the panel's `crowding`.
The constants here, and those that the methods apply to it, are from simulations.
"""

from collections.abc import Iterable

import numpy as np

from ..core.arrays import Array, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.panel import Panel

NEGLIGIBLE = 0.5  # crowding
HARMLESS = 0.2  # standard errors
MANY_REGRESSORS = 10
FEW_MOVES = 10  # for each firm, below which a one-step correction removes next to nothing
MANY = "the number of coefficients"
CROWDED = "The coefficients are many for the units that inform them. The errors allow for the bias from that."


def crowding_of(panel: Panel, coefficients: int) -> float:
    return coefficients / np.sqrt(_comparisons(panel))


def crowding(panel: Panel) -> float:
    """Zero unless the effects have dummies and form a network. Those of periods are corrected well enough."""
    if not (panel.dummies and panel.is_network):
        return 0.0
    return crowding_of(panel, panel.dummies)


def regressor_crowding(panel: Panel) -> float:
    """The same for the named regressors. Zero for a few, whose bias shows only in a tiny panel."""
    named = len(panel.names)
    return crowding_of(panel, named) if named >= MANY_REGRESSORS else 0.0


def is_thin(panel: Panel) -> bool:
    """For a static model. The usual treatment leaves up to a quarter of the bias, and all with few movers."""
    if (bias := crowding(panel)) <= NEGLIGIBLE:
        return False
    return bool(bias * np.clip(FEW_MOVES * panel.dummies / _all_moves(panel), 0.25, 1) > NEGLIGIBLE)


def lag_crowding(panel: Panel) -> float:
    """Where units stay at a firm, its effect gives a lag the same kind of bias as a unit's own does."""
    if (bias := crowding(panel)) <= NEGLIGIBLE:
        return 0.0
    return bias * (1 - _all_moves(panel) / _comparisons(panel))


def with_doubt(estimate: Estimate, columns: Iterable[int], size: float) -> Estimate:
    """These coefficients may be out by `size` standard errors. A small bias costs no coverage."""
    if size <= HARMLESS:
        return estimate
    affected = np.isin(np.arange(estimate.se.shape[1]), list(columns))
    return estimate.allowing(size * affected * estimate.se, MANY, CROWDED)


def moves(block: Block) -> Array:
    """Each unit's second effects, less one, (B, n)."""
    assert block.period is not None
    return np.count_nonzero(np.diff(np.sort(block.period, 1), axis=1), axis=1)


def _all_moves(panel: Panel) -> float:
    return float(total(np.vecdot(moves(block), block.weight) for block in panel.blocks).mean())


def _comparisons(panel: Panel) -> float:
    return max(float(np.mean(panel.n_rows - panel.n_units)), 1)
