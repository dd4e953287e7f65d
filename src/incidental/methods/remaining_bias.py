"""The bias that the probit's projection keeps (Chapter 10).

It depends on how the effects are distributed, and is largest if the outcome is rare. So fit random effects to
a sample of units, and find the mean that the projected score would have under them. But the data only show
how often each number of successes occurs, which many distributions match. The mean is linear in their masses,
so a linear programme finds the worst. The estimate stays as it is, and that bias counts as a further error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ..core.arrays import TINY, Array, diagonal
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..numerics.counts import count_chances
from ..numerics.mixing import free_masses
from ..numerics.random_effects import random_effects
from .crowding import HARMLESS
from .even_sample import even_sample

POINTS = np.linspace(-4.2, 4.2, 29)  # the effects' standardised values
OWN_COLUMNS, EM_STEPS = 4, 200
SHARE = 0.8  # of the worst bias, as an error. Even at that bias a 95% interval then covers 93% of the time.
MARGIN = 1.6  # times the fitted distribution's bias, if that is more. A large one is understated.
LONE = 0.22  # of the slope, a long unit's bias if it has one success: 0.13 to 0.3, in exact limits
WORTH_FINDING = 0.5  # standard errors, at worst
NOTE = "No statistic removes the effects from a probit. The errors allow for the bias that this may leave."

# x'beta, (T, n); the (T, points, n) chances of success -> the (points, T, n) mean residuals
MeanResiduals = Callable[[Array, Array], Array]


@np.errstate(all="ignore")
def with_remaining_bias(
    panel: Panel, estimate: Estimate, to_error: Array, mean: MeanResiduals, longest: int
) -> Estimate:
    """Units of up to `longest` rows are projected. `to_error` maps the equations to the error, (B, K, K)."""
    named, bias = np.arange(panel.width) < len(panel.names), np.zeros(estimate.beta.shape)
    precision = np.nan_to_num(abs(estimate.beta / estimate.se) * named).max(1) * (estimate.failure == "")
    for b in np.flatnonzero(_at_worst(panel, longest) * precision > WORTH_FINDING).tolist():
        beta = estimate.beta[[b]]
        sample = even_sample(panel, b, beta, longest)
        if sample and (found := _at_points(panel, b, beta, sample, mean)):
            errors = np.nan_to_num(found.scores @ to_error[b].T) * named
            in_slopes = errors @ np.nan_to_num(beta[0] / estimate.se[b] ** 2)
            masses = SHARE * _worst_masses(in_slopes, found.counts, found.mass), MARGIN * found.mass
            bias[b] = masses[np.argmax(abs(masses @ in_slopes))] @ errors
    from_long = np.nan_to_num(estimate.beta) * named * _from_long_units(panel, longest)
    bias += from_long * np.where(np.vecdot(bias, from_long) < 0, -1, 1)[:, None]  # the two must not cancel
    bias *= (abs(bias) > HARMLESS * estimate.se).any(1, keepdims=True)
    return estimate.allowing(bias, "effects that a probit cannot remove", NOTE) if bias.any() else estimate


def _from_long_units(panel: Panel, longest: int) -> Array:
    """The (B, 1) share of the slope that their corrected score may keep.

    That correction needs an effect to be well estimated, and one success does not do that in any number of
    rows. A unit's information is roughly its number of successes, or of failures if those are fewer.
    """
    lone = information = np.zeros((panel.batch, 1))
    if max(panel.lengths) > longest:
        for block in panel.blocks:
            count = np.minimum(successes := block.y.sum(1, keepdims=True), block.length - successes)
            information = information + block.over_units(count)
            lone = lone + block.over_units(1.0 * (count == 1)) * (block.length > longest)
    return LONE * lone / (information + TINY)


def _at_worst(panel: Panel, longest: int) -> Array:
    """Roughly, from simulations: it falls with T, and rises with the share of units that never switch."""
    everyone = panel.everyone
    never = np.maximum(1 - panel.n_units / everyone.n_units, 0.1)
    short = [block for block in everyone.blocks if 1 < block.length <= longest]
    return (
        sum(b.weight.sum(1) * 0.6 * b.length**-1.3 * never ** (b.length / 4) for b in short)
        / everyone.n_units
    )


class AtPoints(NamedTuple):
    """What the sampled units would show, if all had their effects at one of the `POINTS`."""

    scores: Array  # (points, K), the mean of the equations
    counts: Array  # (kinds, points), how many would have each length and number of successes
    mass: Array  # (points,), of the fitted distribution


def _at_points(
    panel: Panel, b: int, beta: Array, blocks: list[Block], mean: MeanResiduals
) -> AtPoints | None:
    """For a sample of panel b's units, near its (1, K) beta. None if no random effects fit them."""
    columns, start = _few_columns(panel, b, beta[0])
    small = Panel(panel.family, [""] * len(start), [_combined(block, columns, beta) for block in blocks])
    effects = random_effects(small, start[None])
    if not np.isfinite(effects.spread).all():
        return None
    scores, successes = np.zeros((len(POINTS), panel.width)), []
    counts: dict[int, Array] = {}
    for block, level in zip(blocks, effects.levels, strict=True):
        index = block.index(effects.beta @ columns)[0]
        successes.append(
            success := panel.family.cdf(index[:, None] + level + effects.spread * POINTS[:, None])
        )
        scores += [block.total(rows[None])[0] for rows in mean(index, success)]
        counts[block.length] = counts.get(block.length, 0) + count_chances(success) @ block.weight[0]
    return AtPoints(scores, np.vstack(list(counts.values())), _freed_mass(blocks, successes))


def _worst_masses(bias: Array, counts: Array, fitted: Array) -> Array:
    """Those with the largest mean of the points' `bias`, among all that give nearly the same counts."""
    expected = counts @ fitted
    rows = counts / np.sqrt(expected + 1)[:, None]  # in standard errors
    limits = np.r_[rows @ fitted + 1, 1 - rows @ fitted]
    masses = [fitted]
    for sign in -1, 1:
        found = scipy.optimize.linprog(
            sign * bias, np.vstack([rows, -rows]), limits, [np.ones(len(bias))], [1]
        )
        masses += [found.x] if found.success else []
    return max(masses, key=lambda mass: abs(bias @ mass))


def _freed_mass(blocks: list[Block], successes: list[Array]) -> Array:
    """The masses of the `POINTS`, by EM from the normal's, so that the effects may be skewed."""
    chances = [
        abs(1 - b.y[0, :, None] - success).prod(0) for b, success in zip(blocks, successes, strict=True)
    ]
    weight, normal = np.hstack([b.weight[0] for b in blocks]), scipy.special.softmax(-(POINTS**2) / 2)
    return free_masses(np.hstack(chances) + TINY, weight, normal, EM_STEPS)


def _few_columns(panel: Panel, b: int, beta: Array) -> tuple[Array, Array]:
    """The (J, K) combinations that the random effects are fitted to, and their coefficients.

    They are the regressors that move the index most, whose means may each say something of the effect, and
    then all the rest as one.
    """
    strength = (beta**2 * diagonal(panel.gram)[b])[: len(panel.names)]
    own = np.sort(np.argsort(-strength)[:OWN_COLUMNS])
    columns = np.eye(panel.width)[own]
    if len(own) == panel.width:
        return columns, beta
    return np.vstack([columns, beta * (1 - columns.sum(0))]), np.r_[beta[own], 1]


def _combined(block: Block, columns: Array, beta: Array) -> Block:
    """With those combinations for regressors, and the rows in the order of their index."""
    rows = block.index(beta)[0].argsort(0), np.arange(block.weight.size)
    x, means = block.combine(columns[None]), block.mean_index(columns[None])
    return Block(block.y[..., *rows], x[..., *rows], means, block.weight)
