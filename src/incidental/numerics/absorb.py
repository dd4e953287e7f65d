"""Take a large second set of effects out of a static Gaussian panel (Chapter 16).

By the Frisch-Waugh-Lovell theorem, the slopes and residuals are those of the one-way model in y and x, once
each has lost its own fitted second effects. Each block keeps what was taken out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from .. import normal
from ..core.arrays import Array, diagonal, total
from ..core.block import Block
from ..core.panel import COLLINEAR, Absorbed, Panel
from ..core.two_way import AbsorbedBlock
from .network import Network, totals_by


def absorb(panel: Panel) -> Panel:
    """For a batch of one, whose blocks have the second effect in `period` and no dummies for it.

    They may have been through this already, and have gained columns since.
    """
    panel = replace(panel, absorbed=None)
    firms = max(int(_firm(block).max()) for block in panel.blocks) + 1
    network = Network(scipy.sparse.vstack([_weights(block, firms) for block in panel.blocks], "csr"))
    effects = network.solve(total(_totals(block, firms) for block in panel.blocks))
    by_column = np.ascontiguousarray(effects.T)
    blocks = [_less_effects(block, by_column) for block in panel.blocks]
    explained = diagonal(replace(panel, blocks=blocks).gram)[0] <= COLLINEAR * diagonal(panel.gram)[0]
    _clear(blocks, explained)
    collinear = explained & ~panel.redundant.constant[0]
    return replace(panel, blocks=blocks, absorbed=Absorbed(firms, network.rank, collinear))


def _firm(block: Block) -> Array:
    assert block.period is not None
    return block.period[0]


def _weights(block: Block, firms: int) -> object:
    """The weight of each unit's rows at each firm."""
    length, units = _firm(block).shape
    weight = np.ones(length * units) if block.row_weight is None else block.row_weight[0].T.flatten()
    entries = weight, _firm(block).T.flatten(), np.arange(units + 1) * length
    weights = scipy.sparse.csr_array(entries, shape=(units, firms))
    weights.sum_duplicates()
    return weights


def _totals(block: Block, firms: int) -> Array:
    """The firms' (J, 1 + K) totals of y and x, less their units' means. A stayer's rows add to zero."""
    movers = block.take(block.movers())
    values = np.concatenate([normal.deviations(movers.y, axis=1), movers.x[0]])
    if (weight := movers.row_weight) is not None:
        values = weight * (values - (weight * values).sum(1, keepdims=True) / weight.sum(1))
    return totals_by(_firm(movers).ravel(), values.reshape(len(values), -1), firms)


def _less_effects(block: Block, effects: Array) -> Block:
    fitted = effects.take(_firm(block), axis=1)
    means = fitted[1:].mean(1)
    x = block.x - (fitted[1:] - means[:, None])
    rest = replace(block, y=block.y - fitted[0], x=x, means=block.means - means)
    if isinstance(rest, AbsorbedBlock):
        return replace(rest, removed=rest.removed + fitted)
    return AbsorbedBlock(**vars(rest), removed=fitted[None])


def _clear(blocks: Sequence[Block], columns: Array) -> None:
    """What is left of a regressor that the effects explain is only the solver's error."""
    for block in blocks:
        block.x[:, columns] = 0
