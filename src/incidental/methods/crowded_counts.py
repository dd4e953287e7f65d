"""The Poisson MLE's bias where a second set of effects forms a thin network.

The second effects' errors move a row's index by some d, less its unit's mean. With mu for the row's mean and
x~ for x less its regression on both sets of effects, they add to the score

    minus the sum of  x~ mu (d + d^2 / 2).

The first part has a mean only through the unit's own share in d, and the second through d's variance. With
one set of effects, or a few periods, both are nil. In a thin network they are not, and estimates of them see
only about two thirds of the bias. So the estimate stays the MLE, and the whole is counted as a further error.
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, dot, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..numerics.covariance import index_influence
from .crowding import CROWDED, MANY

MARGIN = 1.5


def with_allowance(
    panel: Panel, estimate: Estimate, rows: Sequence[tuple[Block, Array, Array]], bread: Array
) -> Estimate:
    """`rows` has each block's residuals and means, and `bread` is the inverse of the information."""
    named = len(panel.names)
    of_scores = total(block.quadratic(r[:, :, None] * r[:, None]) for block, r, _ in rows)
    by_model, robust = bread[:, named:, named:], bread[:, named:] @ of_scores @ bread[..., named:]
    bias = np.zeros((panel.batch, panel.width))
    influence = index_influence(lambda: rows, bread, np.eye(named, panel.width)[None])
    for (block, residual, mu), part in zip(rows, influence, strict=True):
        own_share = np.einsum("btun,bun->btn", block.index_covariance(by_model), residual)
        variance = block.index_variance(robust, mu)
        bias[:, :named] -= block.over_units(dot(part.sensitivity, (mu * (own_share + variance / 2))[:, None]))
    return estimate.allowing(MARGIN * bias, MANY, CROWDED)
