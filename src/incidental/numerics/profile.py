"""The profile likelihood: the likelihood with each unit's effect at its best value (Chapter 2)."""

import numpy as np

from ..core.arrays import Array
from ..core.block import Block
from ..core.families import Family
from ..core.panel import Panel
from .newton import MAX_STEPS, TOLERANCE
from .padding import merged, regrouped


def best_effects(
    family: Family, y: Array, index: Array, alpha: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """Each unit's effect, from a (B, n) guess; and the rows' score and curvature within `tolerance` of it."""
    for _ in range(3):
        score, curvature = family.derivatives(y, index + alpha[:, None])
        step = family.effect_step(y, score, curvature)
        alpha = alpha + step.clip(-family.longest_step, family.longest_step)
        unsettled = ~(abs(step) <= tolerance)
        if unsettled.sum() < 0.3 * unsettled.size:
            break
    if unsettled.any():
        panel, unit = unsettled.nonzero()
        hard_y, hard_index = y[panel, :, unit].T.copy(), index[panel, :, unit].T.copy()
        effect, hard_score, hard_curvature = _bracketed(
            family, hard_y, hard_index, alpha[unsettled], tolerance
        )
        alpha[unsettled] = effect
        score[panel, :, unit], curvature[panel, :, unit] = hard_score.T, hard_curvature.T
    return alpha, score, curvature


def _bracketed(
    family: Family, y: Array, index: Array, alpha: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """The same for the few hard units, bisecting when a step leaves the interval known to hold the root."""
    low, high = -index.max(0) - 100, 100 - index.min(0)
    for _ in range(MAX_STEPS):
        score, curvature = family.derivatives(y, index + alpha)
        step = family.effect_step(y, score, curvature)
        settled = abs(step) <= tolerance
        if settled.all():
            return alpha + step, score, curvature
        low, high = np.where(step > 0, alpha, low), np.where(step < 0, alpha, high)
        alpha = alpha + step
        inside = (alpha > low) & (alpha < high)
        alpha = np.where(settled | inside, alpha, (low + high) / 2)
    return alpha, score, curvature


@np.errstate(all="ignore")
def fitted_effects(family: Family, block: Block, beta: Array) -> Array:
    """The (B, n) best effects at these coefficients, for regressors centred within units."""
    return best_effects(family, block.y, block.predictor(beta), np.zeros(block.weight.shape), TOLERANCE)[0]


class Profile:
    """The profile likelihood's score and information, for `newton`.

    When beta moves, a unit's best effect moves by minus its regressors' weighted mean times the step. Each
    call starts from the effects so predicted.
    """

    def __init__(self, panel: Panel, near: list[Array] | None = None) -> None:
        self.panel, self.blocks = panel, merged(panel)
        self.beta = np.zeros((panel.batch, panel.width))
        self.centres: list[Array] = []  # for each block, from `concentrate` at the last call
        if near is None:
            self.alpha = [np.zeros(block.weight.shape) for block in self.blocks]
        else:
            self.alpha = [np.nan_to_num(alpha) for alpha in regrouped(near, self.blocks)]

    def __call__(self, live: Array, beta: Array, last_step: float) -> tuple[Array, Array]:
        tolerance = min(max(last_step, TOLERANCE), 0.1)  # the effects need be no more exact than the slopes
        gradient, information = np.zeros(beta.shape), np.zeros((*beta.shape, beta.shape[1]))
        for j, whole in enumerate(self.blocks):
            block, guess = whole.panels(live), self._predicted(j, live, beta)
            alpha, score, curvature = best_effects(
                self.panel.family, block.y, block.predictor(beta), guess, tolerance
            )
            centre, part = block.concentrate(curvature)
            gradient += block.total(score, centre)
            information += part
            if j == len(self.centres):
                self.centres.append(np.zeros((self.panel.batch, *centre.shape[1:])))
            self.alpha[j][live], self.centres[j][live] = alpha, centre
        self.beta[live] = beta
        return gradient, information

    def effects(self, beta: Array) -> list[Array]:
        """For each of the panel's blocks, the effects at a point close to the last call's."""
        effects = [self._predicted(j, slice(None), beta) for j in range(len(self.blocks))]
        return regrouped(effects, self.panel.blocks)

    def _predicted(self, j: int, live: Array | slice, beta: Array) -> Array:
        if j >= len(self.centres):
            return self.alpha[j][live]
        return self.alpha[j][live] - self.blocks[j].index_at(self.centres[j][live], beta - self.beta[live])
