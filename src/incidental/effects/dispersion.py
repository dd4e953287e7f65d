"""How noisy each unit's rows are, where the model's equal variances are not to be trusted.

A unit's own mean square is unbiased, but with few rows it is too erratic to divide by. So the dispersions are
shrunk, as the effects are. Suppose that each is d0 s0 / chi-squared(d0), with log s0 linear in the log of the
unit's information. Given a sum of squares S on d degrees of freedom, it is (d0 s0 + S) / chi-squared(d0 + d).
The prior maximises the likelihood of the sums of squares.

Source: Smyth (2004), for the variances of genes.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array

EVIDENCE = 4.0  # the gain in log-likelihood before a trend, or a difference between units, is believed
FEW_TIES = 0.05  # of the units
PRIOR_DF = 2.5, 1e4  # bounds. Above 2, the dispersion has a mean.


class Dispersion(NamedTuple):
    """Each unit's posterior."""

    mean: Array
    df: Array  # infinite if the dispersion is as good as known
    trend: float = 0.0  # the slope of log s0
    excess: Array | float = 1.0  # a further factor, for a unit's error and not for its shrinkage

    @classmethod
    def known(cls, value: float, units: int) -> "Dispersion":
        return cls(np.full(units, value), np.full(units, np.inf))


def moderated(squares: Array, df: Array, information: Array) -> Dispersion:
    """From each unit's sum of squared standardised residuals, and its degrees of freedom."""
    seen = df > 0
    if not squares[seen].any():
        return Dispersion.known(1.0, len(df))
    pooled = squares.sum() / df.sum()
    size = np.log(information.clip(information[seen].min(), information[seen].max()))
    size -= size[seen].mean()
    data = squares[seen] / pooled, df[seen], size[seen]
    fits = [_fit(*data, unequal, trend) for unequal in (False, True) for trend in (False, True)]
    best = np.argmax([fit[0] - EVIDENCE * terms for fit, terms in zip(fits, (0, 1, 1, 2), strict=True)])
    if best == 0:
        return Dispersion.known(pooled, len(df))
    log_df, level, slope = fits[best][1]
    prior_squares, posterior_df = pooled * np.exp(log_df + level + slope * size), np.exp(log_df) + df
    return Dispersion((prior_squares + squares) / (posterior_df - 2), posterior_df, slope)


def allowing_ties(squares: Array, df: Array, information: Array, unchanging: Array) -> Dispersion:
    """An outcome that never changes is as a rule a discrete one, and no sign that its unit is free of noise.

    If many units are like that, their squares follow their means. All are then shrunk as if equally noisy.
    """
    own, pooled = moderated(squares * ~unchanging, df * ~unchanging, information), squares.sum() / df.sum()
    if not (unchanging[df > 0].mean() > FEW_TIES and pooled > 0):
        return own
    excess = np.maximum(own.mean * np.isfinite(own.df) * ~unchanging / pooled, 1)
    return Dispersion.known(pooled, len(df))._replace(excess=excess)


def _fit(squares: Array, df: Array, size: Array, unequal: bool, trend: bool) -> tuple[float, Array]:
    """The greatest log-likelihood; and log d0, with the intercept and slope of log s0, that give it."""
    distinct, counts = np.unique(df, return_counts=True)

    def loss(parameters: Array) -> tuple[float, Array]:
        log_df, level, slope = parameters
        half, log_prior = np.exp(log_df) / 2, log_df + level + slope * size
        ratio = squares / np.exp(log_prior)
        growth = np.log1p(ratio)
        value = counts @ (special.gammaln(half + distinct / 2) - special.gammaln(half))
        value -= df @ log_prior / 2 + (half + df / 2) @ growth
        in_prior = (half + df / 2) * ratio / (1 + ratio) - df / 2
        in_half = counts @ (special.digamma(half + distinct / 2) - special.digamma(half)) - growth.sum()
        gradient = np.array([half * in_half + in_prior.sum(), in_prior.sum(), in_prior @ size])
        return -value / len(df), -gradient / len(df)

    least, most = np.log(PRIOR_DF)
    # One wild reading can put the pooled variance, which is 1 here, far above that of a typical unit.
    typical = min(np.log(np.median((squares / df)[squares > 0])), 0) if unequal else 0
    bounds = [(least if unequal else most, most), (typical - 5, 5), (-3, 3) if trend else (0, 0)]
    start = np.array([2 if unequal else most, typical, 0])
    result = scipy.optimize.minimize(
        loss, start, jac=True, bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-8}
    )
    return -result.fun * len(df), result.x
