"""The analytical bias correction: estimate the MLE's bias of order 1/T at the MLE, and subtract it.

Write w for a row's information about its index, and W for its sum over the unit. The unit's fitted effect has
variance 1 / W, called `effect_var`. Because it is noisy, a row's score has mean about -w * shift, where

    shift = effect_var * F'' / (2 F') + feedback,

F is the outcome's mean, and feedback is the sum of the unit's last few scores, over W. That matters only when
the regressors depend on past outcomes. With x~ for x less its w-weighted unit mean,

    corrected beta = beta - H^-1 e,    H = the sum of w x~ x~',    e = -(the sum of w * shift * x~).

With period effects, `effect_var` also has the variance of the period's. Shapes are as in `core.arrays`.

Sources: Fernández-Val (2009); Fernández-Val and Weidner (2016) for period effects. Chapter 7.
"""

from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, times, total
from ..core.block import Block
from ..core.estimate import Estimate, Residuals, failures
from ..core.families import Family
from ..core.method import Method, any_family, counts, short_panel_caution
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.linalg import inverse
from ..numerics.newton import TOLERANCE
from ..numerics.profile import best_effects
from .correction import corrected
from .mle import maximum, mle, refit_effects, with_clusters

FLOOR = 1e-12  # of a unit's information; below it the expansion says nothing about the unit
BREAKDOWN = (
    "The correction dwarfs the estimate, so the expansion behind it has broken down: the outcome is close to "
    "separated. Use fewer regressors or a longer panel."
)


def analytical(panel: Panel, cluster: bool = True, bandwidth: int | None = None) -> Estimate:
    """`bandwidth` is how many past scores make up the feedback: by default 1 with a lag, and else 0."""
    bandwidth = _checked_bandwidth(panel, bandwidth)
    if panel.family.least_squares:
        return _correct_variance(panel, mle(panel, cluster))
    first = maximum(panel)
    parts = expand(panel, first, bandwidth)
    information = total(part.information for part in parts)  # H
    score_bias = -total(part.over_rows(part.w * part.shift) for part in parts)  # e
    step = -times(inverse(information), score_bias)
    too_long = panel.index_spread(step) > 2 + 2 * panel.index_spread(first.beta)
    failure = failures(first.failure, (too_long, BREAKDOWN))

    # The errors are measured at the corrected slopes.
    beta = first.beta + step
    last = refit_effects(panel, np.where((failure == "")[:, None], beta, 0), first.effects)
    if cluster:
        last = with_clusters(panel, last)
    details = {"bandwidth": bandwidth} if bandwidth else {}
    failure = failures(failure, last.failure)
    return replace(last, beta=beta, failure=failure, uncorrected=first.beta, details=details, effects=None)


def _correct_variance(panel: Panel, first: Estimate) -> Estimate:
    """In the static Gaussian model only the variance is biased, by one reading for each effect."""
    sigma2 = first.auxiliary["sigma2"] * (1 + (panel.n_units + panel.second_effects) / panel.n_rows)
    return corrected(panel, first, np.column_stack([first.beta, sigma2]))


def default_bandwidth(panel: Panel) -> int:
    """The longest lag, since an error first reaches that regressor so many rows later."""
    if not panel.lags:
        return 0
    longest = max(*panel.lags.values(), panel.lag_terms.order if panel.lag_terms else 1)
    return max(min(longest, max(panel.lengths) - 1), 1)


def _checked_bandwidth(panel: Panel, bandwidth: int | None) -> int:
    least, most = 1 if panel.lags else 0, max(panel.lengths) - 1
    if bandwidth is None:
        bandwidth = default_bandwidth(panel)
    if not isinstance(bandwidth, Integral) or not least <= bandwidth <= most:
        raise PanelError(f"bandwidth must be a whole number from {least} to {most}.")
    if bandwidth and not panel.timed:
        raise PanelError(
            "A bandwidth needs the order of the periods. Name a time column of numbers or dates."
        )
    return bandwidth


class Expansion(NamedTuple):
    """One block's ingredients of the expansion in 1/T, named as in the formula."""

    block: Block
    eta: Array  # (B, T, n), the fitted index
    w: Array  # (B, T, n)
    effect_var: Array  # (B, 1, n), or (B, T, n) with period effects
    feedback: Array  # (B, T, n), or zero
    shift: Array  # (B, T, n)
    centre: Array  # the w-weighted unit means of x, as from `Block.concentrate`
    information: Array  # (B, K, K), the block's sum of w x~ x~'

    def over_rows(self, values: Array) -> Array:
        """The block's sum of x~ times (B, T, n) values."""
        return self.block.total(values, self.centre)


def expand(panel: Panel, fit: Estimate, bandwidth: int) -> list[Expansion]:
    family, parts = panel.family, []
    etas = [
        b.predictor(fit.beta) + alpha[:, None]
        for b, alpha in zip(panel.blocks, fit.effects or [], strict=True)
    ]
    weights = [family.information(eta) for eta in etas]
    for block, eta, w, of_period in zip(
        panel.blocks, etas, weights, _period_variances(panel, weights), strict=True
    ):
        effect_var = effect_variance(w)
        feedback = effect_var * _past_scores(family, block, eta, bandwidth) if bandwidth else np.zeros(())
        shift = _shift(family, eta, effect_var + of_period) + feedback
        parts.append(Expansion(block, eta, w, effect_var + of_period, feedback, shift, *block.concentrate(w)))
    return parts


def effect_variance(w: Array) -> Array:
    return 1 / (w.sum(-2, keepdims=True) + FLOOR)


def _shift(family: Family, eta: Array, effect_var: Array) -> Array:
    return effect_var * family.link_curvature(eta) / 2


def _period_variances(panel: Panel, weights: list[Array]) -> list[Array]:
    """For each block's rows, the variance of their period's fitted effect."""
    periods = [block.period for block in panel.blocks if block.period is not None]
    if not periods:
        return [np.zeros(())] * len(weights)
    cells = [period * panel.batch + np.arange(panel.batch)[:, None, None] for period in periods]
    size = 1 + max(cell.max(initial=0) for cell in cells)
    information = total(
        np.bincount(cell.ravel(), (w * block.weight[:, None]).ravel(), size)
        for block, cell, w in zip(panel.blocks, cells, weights, strict=True)
    )
    return [1 / (information + FLOOR)[cell] for cell in cells]


def _past_scores(family: Family, block: Block, eta: Array, bandwidth: int) -> Array:
    """For each row, the sum of the last `bandwidth` periods' scores, scaled up for those never seen."""
    assert block.time is not None
    score, past = family.derivatives(block.y, eta)[0], np.zeros(eta.shape)
    for lag in range(1, min(bandwidth, block.length - 1) + 1):
        recent = block.time[:, lag:] - block.time[:, :-lag] <= bandwidth
        past[:, lag:] += score[:, :-lag] * recent * (block.length / (block.length - lag))
    return past


def corrected_score(family: Family, y: Array, index: Array) -> Residuals:
    """A static binary panel's (T, n) profile scores less their bias, for methods that solve equations.

    A boundary unit has none.
    """
    scores, information, varies = np.zeros(y.shape), np.zeros(y.shape), y.min(0) < y.max(0)
    if varies.any():
        y, index = y[None, :, varies], index[None, :, varies]
        eta = index + best_effects(family, y, index, -np.median(index, 1), TOLERANCE)[0]
        w = family.information(eta)
        effect_var = effect_variance(w)
        bias = w * _shift(family, eta, effect_var)
        # The last term is what centring x by its w-weighted mean takes away.
        scores[:, varies] = (family.derivatives(y, eta)[0] + bias - w * effect_var * bias.sum(1))[0]
        information[:, varies] = w[0]
    return Residuals(scores, information)


def period_bias(panel: Panel, fit: Estimate, shortest: int) -> Array:
    """The period effects' (B, K) part of the correction to the score, from units at least this long."""
    return total(
        part.over_rows(part.w * _shift(panel.family, part.eta, part.effect_var - effect_variance(part.w)))
        for part in expand(panel, fit, bandwidth=0)
        if part.block.length >= shortest
    )


ANALYTICAL = Method(
    "analytical",
    "analytical bias correction",
    analytical,
    static=any_family,
    dynamic=lambda family: not family.least_squares,
    offset=counts,
    caution=short_panel_caution,
)
