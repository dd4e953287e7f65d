"""A dynamic binary unit's total effect is a function of alpha, which a projection estimates (Chapter 13).

That is only approximate: a short binary panel bounds an average effect, and does not fix it.
"""

import numpy as np

from ..core.arrays import Array
from ..core.curve import Curve
from ..numerics.chain import states
from ..numerics.chain_projection import Paths, projections, runs
from .posterior import Posterior

RIDGE = 3e-3


def binary_totals(posterior: Posterior, stretch: float) -> list[Array]:
    """Each unit's total of each effect, (effects, n) for each block, at this multiple of the slopes."""
    family, by_block = posterior.family, []
    for chain, index in zip(posterior.chains, posterior.index, strict=True):
        assert chain is not None
        y, index = chain.block.y[0], stretch * index.swapaxes(0, 1)
        shifts = [
            effect.move(chain.block, chain).shift(stretch * posterior.beta) for effect in posterior.effects
        ]
        state, totals = states(y, index.shape[1].bit_length() - 1), np.zeros((len(shifts), y.shape[1]))
        for rows in runs(len(y)):
            paths = Paths.of(y, state, index, chain.known[0], rows)
            for units, fit in projections(family, paths, np.full(y.shape[1], RIDGE), of_score=False):
                c = fit.c / fit.c.sum(0)  # so that a constant is estimated exactly
                curve = Curve(family, fit.paths.x_beta.swapaxes(0, 1), fit.curve.alpha[:, None, None])
                for j, shift in enumerate(shifts):
                    values = shift.rows(rows).take(units).values(curve)
                    totals[j, units] += np.einsum("gstn,tsgn,gn->n", values, fit.laws.visits, c)
        by_block.append(totals)
    return by_block
