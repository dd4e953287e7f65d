"""Maximum likelihood with a free effect for every unit (Chapters 1 and 6).

    maximise over beta:  sum over units of  max over alpha of  sum over t of  log f(y_t | x_t'beta + alpha)

`numerics.profile` does the inner maximum and `numerics.newton` the outer. In the Gaussian model the answer
is the within regression, with sigma2 = S / NT. Shapes are as in `core.arrays`.

Source: Neyman and Scott (1948) showed that it can be inconsistent when T is fixed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .. import normal
from ..core.arrays import Array, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.method import Method, any_family, counts, least_squares
from ..core.panel import Panel
from ..numerics.covariance import clustered, index_influence
from ..numerics.linalg import inverse
from ..numerics.newton import head_start, newton
from ..numerics.padding import merged, regrouped
from ..numerics.profile import Profile
from ..numerics.within import within, within_estimate
from .crowded_counts import with_allowance
from .crowding import is_thin


def mle(panel: Panel, cluster: bool = True) -> Estimate:
    if panel.family.least_squares:
        return _least_squares(panel, cluster)
    estimate = maximum(panel)
    if not cluster:
        return estimate
    robust = with_clusters(panel, estimate)
    if panel.family.consistent_mle and is_thin(panel):
        return with_allowance(panel, robust, list(_rows(panel, estimate)), estimate.cov)
    return robust


def maximum(panel: Panel) -> Estimate:
    """A nonlinear model's MLE, with textbook errors. It is computed once for all the methods."""
    if "mle" not in panel.memo:
        estimate = _climb(Profile(panel), head_start(panel, Profile))
        # The copy has no memo, so nothing refers to itself and the data are freed promptly.
        panel.memo["mle"] = replace(estimate, llf=partial(_log_likelihood, replace(panel), estimate))
    return panel.memo["mle"]


def refit(panel: Panel, near: Array) -> Estimate:
    """The MLE of a panel that resembles one with the coefficients `near`, found in fewer steps."""
    if panel.family.least_squares:
        return _least_squares(panel, cluster=False)
    return _climb(Profile(panel), np.broadcast_to(near, (panel.batch, panel.width)))


def refit_effects(panel: Panel, beta: Array, near: list[Array] | None = None) -> Estimate:
    """Maximise over unit and period effects at given slopes, and measure the information there."""
    return _climb(Profile(panel, near), beta, free=slice(len(panel.names), None))


def _least_squares(panel: Panel, cluster: bool) -> Estimate:
    """The variance has the recast model's interval. Its textbook standard error counts NT squares."""
    fit, rows = within(panel), panel.n_rows
    estimate = within_estimate(
        panel, normal.DIVISORS["mle"](rows, fit.df), fit.df, "equal variances", cluster
    )
    variance = estimate.position("sigma2")
    if not cluster:
        estimate.cov[:, variance, variance] *= fit.df / rows
    llf = -rows[0] / 2 * (np.log(2 * np.pi * estimate.auxiliary["sigma2"][0]) + 1)
    llf += sum(np.log(b.row_weight[0]).sum() / 2 for b in panel.blocks if b.row_weight is not None)
    return replace(estimate, llf=partial(float, llf))


@np.errstate(all="ignore")
def _climb(profile: Profile, start: Array, free: slice = slice(None)) -> Estimate:
    panel = profile.panel
    root = newton(panel, profile, start, free)
    effects, information = profile.effects(root.beta), root.information
    if not panel.family.canonical:  # report the expected information, which then differs from the observed
        information = total(
            block.concentrate(panel.family.information(block.predictor(root.beta) + alpha[:, None]))[1]
            for block, alpha in zip(panel.blocks, effects, strict=True)
        )
    return Estimate(root.beta, inverse(information), root.failure, effects=effects)


def with_clusters(panel: Panel, fit: Estimate, rare: bool = False) -> Estimate:
    """The sandwich of the profile score, at a fit that has its effects. `rare` is as in `Influence`."""
    rows, bread = partial(_rows, panel, fit), fit.cov
    if not panel.family.canonical:
        bread = inverse(total(block.concentrate(curvature)[1] for block, _, curvature in rows()))
    return clustered(panel, fit, partial(index_influence, rows, bread, rare=rare), range(len(panel.names)))


def _rows(panel: Panel, fit: Estimate) -> Iterator[tuple[Block, Array, Array]]:
    blocks = merged(panel)
    for block, alpha in zip(blocks, regrouped(fit.effects or [], blocks), strict=True):
        yield block, *panel.family.derivatives(block.y, block.predictor(fit.beta) + alpha[:, None])


def _log_likelihood(panel: Panel, fit: Estimate) -> float:
    llf = 0.0
    for block, alpha in zip(panel.blocks, fit.effects or [], strict=True):
        y, eta = block.y, block.predictor(fit.beta) + alpha[:, None]
        if block.row_weight is not None:  # undo `data.offsets.folded`
            y, eta = y / block.row_weight, eta - np.log(block.row_weight)
        llf += float(block.weighted(panel.family.log_density(y, eta)).sum())
    return llf


def _caution(panel: Panel) -> str:
    if panel.feedback or panel.lags or not panel.family.consistent_mle:
        return "The MLE's slopes are inconsistent when T is fixed, and its intervals cover too rarely."
    if panel.family.least_squares:
        return (
            "This estimate of the variance is inconsistent when T is fixed. Its interval is the recast "
            "model's, which need not contain it."
        )
    return ""


MLE = Method(
    "mle",
    "maximum likelihood",
    mle,
    static=any_family,
    dynamic=any_family,
    feedback=least_squares,
    offset=counts,
    weights=lambda family: family.least_squares or family.counts,
    caution=_caution,
    plug_in=True,
)
