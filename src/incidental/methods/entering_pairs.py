"""The bias from selection at entry, where too little would be left without the first rows. See `entry_bias`.

A unit chosen for a high first outcome had a good error, and the more so if its x'beta was low. So the bias is
the difference that two more regressors make: a dummy on first rows, and that dummy times the index at entry.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.block import Block
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.covariance import LEAST_KEPT
from ..numerics.linalg import generalised_inverse
from .defaults import recommended
from .first_rows import Units, index_at_entry

CERTAIN = 1e-4  # the p-value below which a second fit that fails is put down to the selection
ONLY_FIRST_ROWS = (
    "Units seem to enter because of their outcomes, and with so few rows each the slopes cannot be told from "
    "that. If you know that dates follow only the effects and the regressors, pass selection=False."
)


def pairs_bias(panel: Panel, units: Sequence[Units], information: Array, slopes: Array, p: float) -> Array:
    """`p` is that of the test for such selection."""
    if not panel.family.least_squares:
        if (refitted := _refitted(panel, slopes)) is not None:
            return slopes - refitted
        if p < CERTAIN:
            raise PanelError(ONLY_FIRST_ROWS)
    return _omitted_variable_bias(units, information, slopes)


def _omitted_variable_bias(units: Sequence[Units], information: Array, slopes: Array) -> Array:
    """It suits a linear model. In any other, an omitted variable also shrinks the slopes."""
    terms = _terms([own.block for own in units], slopes)
    variance, rest = np.hstack([(own.variance[0], own.rest) for own in units])
    overlap = np.hstack([own.sensitivity[:, 0] for own in units]) * variance @ terms.T
    of_terms = terms * (variance * rest) @ terms.T
    left = of_terms - (1 - LEAST_KEPT) * overlap.T @ np.linalg.solve(information, overlap)  # never zero
    score = terms @ np.hstack([own.residual[0] for own in units])
    return overlap @ generalised_inverse(left[None])[0][0] @ score


def _refitted(panel: Panel, slopes: Array) -> Array | None:
    """The slopes beside the two regressors, if there are any such estimates."""
    blocks, count = panel.everyone.blocks, len(slopes)
    terms = np.split(_terms(blocks, slopes), np.cumsum([block.y.shape[2] for block in blocks])[:-1], 1)
    wider = replace(panel, names=[*panel.names, "first", "first index"], boundary=())
    wider = wider.holding(map(_with_first_rows, blocks, terms))
    spare = [k for k in (count, count + 1) if wider.redundant.either[0, k]]  # as beside period effects
    needed = [k for k in range(wider.width) if k not in spare]
    again = recommended(panel).method(wider.columns(needed))
    return None if again.failure[0] else again.beta[0, :count]


def _terms(blocks: Sequence[Block], slopes: Array) -> Array:
    index = index_at_entry(blocks, slopes)
    return np.array([np.ones(len(index)), index])


def _with_first_rows(block: Block, terms: Array) -> Block:
    x = np.zeros((1, len(terms), *block.y.shape[1:]))
    x[0, :, 0] = terms
    added = Block.of(block.y, x)
    return replace(block, x=np.hstack([block.x, added.x]), means=np.hstack([block.means, added.means]))
