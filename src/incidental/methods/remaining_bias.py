"""The bias that the probit's projection keeps in short units (Chapter 10).

It depends on how the effects are distributed, and is largest if the outcome is rare. So fit random effects to
a sample of units, and find the mean that the projected score would have under them. The data only bound that
distribution, so the estimate stays as it is, and the bias is counted as a further error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import TINY, Array, diagonal, dot, times
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..numerics.mixing import free_masses
from ..numerics.random_effects import MASS, POINTS, random_effects
from .crowding import HARMLESS

LONGEST = 10  # rows, past which the bias is about a per cent at worst
SAMPLE = 400  # of the units that switch, and as many of the rest
OWN_COLUMNS, EM_STEPS = 4, 200
MARGIN = 1.6  # since the fitted distribution can understate it
WORTH_FINDING = 0.5  # standard errors, at worst
NOTE = "No statistic removes the effects from a probit. The errors allow for the bias that this may leave."

# x'beta, (T, n); the (T, points, n) chances of success; the points' masses -> the (T, n) mean residuals
MeanResiduals = Callable[[Array, Array, Array], Array]


@np.errstate(all="ignore")
def with_remaining_bias(panel: Panel, estimate: Estimate, to_error: Array, mean: MeanResiduals) -> Estimate:
    """`to_error` is the (B, K, K) map from the equations to the estimate's error."""
    named, scores = np.arange(panel.width) < len(panel.names), np.zeros(estimate.beta.shape)
    precision = np.nan_to_num(abs(estimate.beta / estimate.se) * named).max(1) * (estimate.failure == "")
    for b in np.flatnonzero(_at_worst(panel) * precision > WORTH_FINDING).tolist():
        scores[b] = _mean_score(panel, b, estimate.beta[[b]], mean)
    bias = MARGIN * np.nan_to_num(times(to_error, scores)) * named
    bias *= (abs(bias) > HARMLESS * estimate.se).any(1, keepdims=True)
    return estimate.allowing(bias, "effects that a probit cannot remove", NOTE) if bias.any() else estimate


def _at_worst(panel: Panel) -> Array:
    """Roughly, from simulations: it falls with T, and rises with the share of units that never switch."""
    everyone = panel.everyone
    by_length = sum(
        b.weight.sum(1) * 0.6 * b.length**-1.3 for b in everyone.blocks if 1 < b.length <= LONGEST
    )
    return by_length / everyone.n_units * np.maximum(1 - panel.n_units / everyone.n_units, 0.1)


def _mean_score(panel: Panel, b: int, beta: Array, mean: MeanResiduals) -> Array:
    """The (K,) mean of panel b's equations, near its (1, K) beta."""
    blocks = [*_sample(panel.blocks, b, beta), *_sample(panel.boundary, b, beta)]
    if not blocks:
        return np.zeros(panel.width)
    columns, start = _few_columns(panel, b, beta[0])
    small = Panel(panel.family, [""] * len(start), [_combined(block, columns, beta) for block in blocks])
    effects, score = random_effects(small, start[None]), np.zeros(panel.width)
    if not np.isfinite(effects.spread).all():
        return score
    indices = [block.index(effects.beta @ columns)[0] for block in blocks]
    successes = [
        panel.family.cdf(index[:, None] + level + effects.spread * POINTS[:, None])
        for index, level in zip(indices, effects.levels, strict=True)
    ]
    mass = _freed_mass(blocks, successes)
    for block, index, success in zip(blocks, indices, successes, strict=True):
        score += block.total(mean(index, success, mass)[None])[0]
    return score


def _freed_mass(blocks: list[Block], successes: list[Array]) -> Array:
    """The masses of the `POINTS`, by EM from the normal's, so that the effects may be skewed."""
    chances = [
        abs(1 - b.y[0, :, None] - success).prod(0) for b, success in zip(blocks, successes, strict=True)
    ]
    return free_masses(np.hstack(chances) + TINY, np.hstack([b.weight[0] for b in blocks]), MASS, EM_STEPS)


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


def _sample(blocks: Sequence[Block], b: int, beta: Array) -> list[Block]:
    """Units evenly spaced in their count and mean index, so that the order of the data does not matter."""
    short = [block.panels(np.array([b])) for block in blocks if 1 < block.length <= LONGEST]
    if not (size := sum(block.weight.sum() for block in short)):
        return []
    order = np.lexsort(np.hstack([_sort_keys(block, beta) for block in short]))
    weight = np.hstack([block.weight[0] for block in short])
    if size > SAMPLE:
        places = (np.arange(SAMPLE) + np.exp(-1)) * size / SAMPLE
        weight = np.bincount(order[np.searchsorted(weight[order].cumsum(), places)], minlength=len(order))
        weight = weight * size / SAMPLE
    parts = np.split(weight[None], np.cumsum([block.weight.size for block in short])[:-1], 1)
    return [replace(block, weight=w).units(w > 0) for block, w in zip(short, parts, strict=True) if w.any()]


def _sort_keys(block: Block, beta: Array) -> Array:
    y, index = block.y[0], block.index(beta)[0]
    keys = [dot(y, index), dot(index, index), block.mean_index(beta[None])[0, 0], y.sum(0)]
    return np.round([*keys, np.full(y.shape[1], block.length)], 6)
