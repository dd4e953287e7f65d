"""When a second set of effects, such as firms', is too large for the usual treatment (Chapter 10).

Estimating J such effects biases a slope by about J over the number of comparisons within units. In standard
errors that is J over the root of the comparisons: the panel's `crowding`. The limits are from simulations,
and keep the bias that is left under half a standard error.
"""

import numpy as np

from ..core.arrays import Array, total
from ..core.block import Block
from ..core.panel import Panel

NEGLIGIBLE, MOST_WITH_LAG = 0.5, 1.4
FEW_MOVES = 10  # for each firm, below which a one-step correction removes next to nothing


def crowding(panel: Panel) -> float:
    """Zero unless the effects have dummies and form a network. Those of periods are corrected well enough."""
    if not (panel.dummies and panel.is_network):
        return 0.0
    return panel.dummies / np.sqrt(_comparisons(panel))


def is_thin(panel: Panel) -> bool:
    """For a static binary model. One step leaves a quarter of a probit's bias, and all with few movers."""
    if (bias := crowding(panel)) <= NEGLIGIBLE:
        return False
    return bool(bias * np.clip(FEW_MOVES * panel.dummies / _all_moves(panel), 0.25, 1) > NEGLIGIBLE)


def biases_lag(panel: Panel) -> bool:
    """Where units stay at a firm, its effect gives a lag the same kind of bias as a unit's own does."""
    if (bias := crowding(panel)) <= MOST_WITH_LAG:
        return False
    return bias * (1 - _all_moves(panel) / _comparisons(panel)) > MOST_WITH_LAG


def moves(block: Block) -> Array:
    """Each unit's second effects, less one, (B, n)."""
    assert block.period is not None
    return np.count_nonzero(np.diff(np.sort(block.period, 1), axis=1), axis=1)


def _all_moves(panel: Panel) -> float:
    return float(total(np.vecdot(moves(block), block.weight) for block in panel.blocks).mean())


def _comparisons(panel: Panel) -> float:
    return float(np.mean(panel.n_rows - panel.n_units))
