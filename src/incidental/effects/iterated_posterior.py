"""For a short binary unit: a function of its count of successes whose mean is about its effect, at any alpha.

It starts as the effect's posterior mean given the count, under a working prior. Each round then adds what the
last version would miss on average if the count were drawn again, with alpha from that posterior (Chapter 10).
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, middle, pieces
from ..core.block import Block
from ..core.curve import Curve
from ..core.families import Family
from ..numerics.counts import count_chances
from .effect import Averaged, Shift

ROUNDS = 16
PIECE_ROWS = 2_500  # handled at once


def posterior_totals(family: Family, block: Block, effects: Sequence[Averaged], beta: Array) -> Array:
    """Each effect's total over the rows of each unit, (effects, n)."""
    index, count = block.index(beta)[0], block.y[0].sum(0).astype(int)
    shifts = [effect.move(block).shift(beta) for effect in effects]
    totals = np.empty((len(shifts), len(count)))
    for own in pieces(np.arange(len(count)), block.y.size, PIECE_ROWS):
        totals[:, own] = _iterate(
            family, index.take(own, 1), count[own], [shift.take(own) for shift in shifts]
        )
    return totals


def _iterate(family: Family, index: Array, count: Array, shifts: Sequence[Shift]) -> Array:
    """With d for each count's posterior mean and M for `redraw`, a round is d_next = d_last + d - M d_last.

    So the result is a weighted sum of d over the counts, and the rounds here find those weights, once for all
    the effects.
    """
    curve, prior = _working_prior(family, index)
    chance = count_chances(curve.cdf.swapaxes(0, 1)) + 1e-200  # (counts, points, n)
    posterior = chance * prior
    posterior /= posterior.sum(1, keepdims=True)
    redraw = np.einsum("rgn,sgn->rsn", posterior, chance)
    own = 1.0 * (np.arange(len(chance))[:, None] == count)
    of_counts = own
    for _ in range(ROUNDS):
        of_counts = of_counts + own - np.einsum("rn,rsn->sn", of_counts, redraw)
    weights = np.einsum("rn,rgn->gn", of_counts, posterior)
    return np.array([shift.total(curve, weights) for shift in shifts])


def _working_prior(family: Family, index: Array) -> tuple[Curve, Array]:
    """The (points, T, n) curve at its points, and their (points, n) weights: a bump at each even odds."""
    scale, index = family.index_scale, index - middle(index)
    near = index.clip(-6 * scale, 6 * scale)  # so that an outlier cannot thin out the points
    alpha = np.linspace(-near.max(0) - 3.5 * scale, 3.5 * scale - near.min(0), min(24 + len(index), 32))
    curve = Curve(family, index, alpha[:, None])
    bumps = np.square(curve.eta) / (-4 * scale**2)
    return curve, np.exp(bumps.clip(-100, 0, out=bumps), out=bumps).sum(1)
