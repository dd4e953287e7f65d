"""The error that a combination of slopes would have if it were a slope itself.

Many clusters may inform each slope, and only a few their sum. So it is with x and its lag, if x is noisy in
every state but rises for good in just one. The slopes' covariance then misses the sum's leverage, and their
degrees of freedom are too many. See `covariance`.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from ..core.arrays import Array, diagonal
from ..core.estimate import Estimate, Opinions
from ..core.panel import Panel
from .covariance import sandwich

NOTICED = 1.1  # the ratio of two 95% margins, below which the slopes' own covariance is kept


def with_own_errors(panel: Panel, estimate: Estimate, matrix: Array) -> Estimate:
    """One panel's estimate, made fit for these (q, J) combinations of its first J slopes.

    Several share their degrees of freedom, so each one's variance is raised until it has the right margin.
    """
    contrasts, df = estimate.contrasts(matrix), np.broadcast_to(estimate.df, estimate.params.shape)
    cov = np.nan_to_num(estimate.cov[0])  # a method need not find the period effects' errors
    if not estimate.clustered or np.count_nonzero(enters := contrasts.any(0)) < 2:
        return estimate
    assert estimate.influence is not None
    axes = _uncorrelated(contrasts, cov)
    own = sandwich(panel, estimate.influence, axes[None])
    variance = diagonal(own.cov)[0]
    if estimate.allowance is not None:
        variance = variance + np.vecdot(axes @ estimate.allowance[0], axes)
    stretch = special.stdtrit(own.df[0], 0.975) / special.stdtrit(df[0, enters].min(), 0.975)
    if not (noticed := variance * stretch**2 > NOTICED**2).any():
        return estimate
    if len(axes) == 1:
        df = np.where(enters, np.minimum(df, own.df), df)
    else:
        variance = variance * stretch**2
    loadings = axes[noticed] @ cov
    return _raised(estimate, loadings.T * (variance[noticed] - 1).clip(0) @ loadings, df)


def _uncorrelated(contrasts: Array, cov: Array) -> Array:
    """Their principal components, each with a variance of one."""
    contrasts = contrasts / np.sqrt(np.vecdot(contrasts @ cov, contrasts))[:, None]
    values, vectors = np.linalg.eigh(contrasts @ cov @ contrasts.T)
    kept = values > 1e-10
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ contrasts


def _raised(estimate: Estimate, added: Array, df: Array) -> Estimate:
    both = estimate.opinions
    if both is not None:
        both = Opinions(_raised(both.plain, added, df), both.other, _raised(both.wider, added, df))
    return replace(estimate, cov=estimate.cov + added, df=df, opinions=both)
