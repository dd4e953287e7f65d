"""An effect at the fitted parameters, and its bias of order 1/T (Chapter 7).

The slopes' bias and the fitted effects' noise pull in opposite directions. Measuring both at the same point
lets their errors cancel too, which plugging in corrected slopes does not. Boundary units have an effect of
zero. The notation is that of `methods.analytical`.
"""

import numpy as np

from ..core.arrays import Array, total
from ..core.estimate import Estimate
from ..core.families import Family
from ..core.panel import Panel
from ..methods.analytical import Expansion, effect_variance, expand
from ..numerics.linalg import inverse
from .effect import Averaged, Move


class PlugIn:
    """Lists of (1, n) unit totals have one entry for each block of `panel.everyone`."""

    def __init__(self, panel: Panel, fit: Estimate, bandwidth: int, unbiased: int = 0) -> None:
        """`fit` has its effects. Its first `unbiased` slopes are taken to need no correction."""
        self.panel, self.beta, self.parts = panel, fit.beta, expand(panel, fit, bandwidth)
        information = total(part.information for part in self.parts)
        self.cov = np.zeros(information.shape[1:])
        self.cov[unbiased:, unbiased:] = inverse(information[:, unbiased:, unbiased:])[0]

    def totals(self, effect: Averaged) -> list[Array]:
        return self._with_boundary([self._expansion(effect, part)[0].sum(1) for part in self.parts])

    def corrected_totals(self, effect: Averaged, gradient: Array) -> list[Array]:
        totals = []
        for part in self.parts:
            value, slope, curvature = self._expansion(effect, part)
            # How far the total moves with a row's score, by way of its unit's effect and of the slopes.
            direction = (self.cov @ gradient)[None]
            by_effect = slope.sum(1, keepdims=True) * effect_variance(part.w)
            by_slopes = part.block.index(direction) - part.block.index_at(part.centre, direction)[:, None]
            from_noise = part.effect_var * curvature / 2 + part.feedback * slope
            from_score_bias = -part.w * part.shift * (by_effect + by_slopes)
            totals.append((value - from_noise - from_score_bias).sum(1))
        return self._with_boundary(totals)

    def gradient(self, effect: Averaged) -> Array:
        """The (K,) derivative in beta of the total."""
        gradient = np.zeros(self.panel.width)
        for part in self.parts:
            move, weight = effect.move(part.block), part.block.weight[0]
            gradient += part.over_rows(self._expansion(effect, part)[1])[0]
            gradient[move.columns] += direct_slopes(self.panel.family, move, self.beta, part.eta, weight)
        return gradient

    def _expansion(self, effect: Averaged, part: Expansion) -> list[Array]:
        return effect.move(part.block).shift(self.beta).expansion(self.panel.family, part.eta)

    def _with_boundary(self, totals: list[Array]) -> list[Array]:
        return totals + [np.zeros(block.weight.shape) for block in self.panel.boundary]


def direct_slopes(family: Family, move: Move, beta: Array, eta: Array, weight: Array) -> Array:
    """`Move.direct_slopes` at this index."""
    after, before = move.shift(beta)
    if before is None:
        return move.direct_slopes(family.mean(eta)[1], 0, weight)
    return move.direct_slopes(family.mean(eta + after)[1], family.mean(eta + before)[1], weight)
