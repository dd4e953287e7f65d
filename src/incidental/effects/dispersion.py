"""How noisy each unit's rows are, where the model's equal variances are not to be trusted.

A unit's own mean square is unbiased, but with few rows it is too erratic to divide by. So the dispersions are
shrunk, as the effects are. Suppose that each is d0 s0 / chi-squared(d0), with log s0 linear in the log of the
unit's information, and in that of its peers' noise: a unit seen only in a crisis is probably noisy. Given a
sum of squares S on d degrees of freedom, it is (d0 s0 + S) / chi-squared(d0 + d). The prior maximises the
likelihood of the sums of squares.

Source: Smyth (2004), for the variances of genes.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import special

from ..core.arrays import TINY, Array

EVIDENCE = 4.0  # the gain in log-likelihood before a trend, or a difference between units, is believed
PEERS = 10  # the degrees of freedom with which a period's noise is taken to be like any other's
FEW_TIES = 0.05  # of the units
PRIOR_DF = 2.5, 1e4  # bounds. Above 2, the dispersion has a mean.


class Dispersion(NamedTuple):
    """Each unit's posterior."""

    mean: Array
    df: Array  # infinite if the dispersion is as good as known
    trend: float = 0.0  # the slope of log s0 in the log of the information
    excess: Array | float = 1.0  # a further factor, for a unit's error and not for its shrinkage

    @classmethod
    def known(cls, value: float, units: int) -> "Dispersion":
        return cls(np.full(units, value), np.full(units, np.inf))


def moderated(squares: Array, df: Array, information: Array, peers: Array | None = None) -> Dispersion:
    """From each unit's sum of squared standardised residuals, its degrees of freedom and any `peer_noise`."""
    seen = df > 0
    if not squares[seen].any():
        return Dispersion.known(1.0, len(df))
    pooled = squares.sum() / df.sum()
    traits = np.array([information] if peers is None else [information, peers])
    traits = np.log([trait.clip(trait[seen].min(), trait[seen].max()) for trait in traits])
    traits -= traits[:, seen].mean(1, keepdims=True)
    data = squares[seen] / pooled, df[seen], traits[:, seen]
    models = list(product((0, 1), repeat=1 + len(traits)))  # whether units differ, and which traits count
    fits = [_fit(*data, *free) for free in models]
    best = np.argmax([fit[0] - EVIDENCE * sum(free) for fit, free in zip(fits, models, strict=True)])
    if best == 0:
        return Dispersion.known(pooled, len(df))
    log_df, level, *slopes = fits[best][1]
    prior_squares, posterior_df = pooled * np.exp(log_df + level + slopes @ traits), np.exp(log_df) + df
    return Dispersion((prior_squares + squares) / (posterior_df - 2), posterior_df, slopes[0])


def peer_noise(unit: Array, period: Array, squares: Array, df: Array) -> Array:
    """For each unit, the mean over its rows of the other units' mean square in that period. All are rows'."""
    cell = pd.factorize(unit * (int(period.max()) + 1) + period)[0]
    others = [np.bincount(period, own)[period] - np.bincount(cell, own)[cell] for own in (squares, df)]
    level = (others[0] * df.sum() / (squares.sum() + TINY) + PEERS) / (others[1] + PEERS)
    return np.bincount(unit, level) / np.bincount(unit)


def allowing_ties(
    squares: Array, df: Array, information: Array, peers: Array | None, unchanging: Array
) -> Dispersion:
    """An outcome that never changes is as a rule a discrete one, and no sign that its unit is free of noise.

    If many units are like that, their squares follow their means. All are then shrunk as if equally noisy.
    """
    own = moderated(squares * ~unchanging, df * ~unchanging, information, peers)
    pooled = squares.sum() / df.sum()
    if not (unchanging[df > 0].mean() > FEW_TIES and pooled > 0):
        return own
    excess = np.maximum(own.mean * np.isfinite(own.df) * ~unchanging / pooled, 1)
    return Dispersion.known(pooled, len(df))._replace(excess=excess)


def _fit(squares: Array, df: Array, traits: Array, unequal: int, *trends: int) -> tuple[float, Array]:
    """The greatest log-likelihood; and log d0, with the intercept and slopes of log s0, that give it."""
    distinct, counts = np.unique(df, return_counts=True)

    def loss(parameters: Array) -> tuple[float, Array]:
        log_df, level, *slopes = parameters
        half, log_prior = np.exp(log_df) / 2, log_df + level + slopes @ traits
        ratio = squares / np.exp(log_prior)
        growth = np.log1p(ratio)
        value = counts @ (special.gammaln(half + distinct / 2) - special.gammaln(half))
        value -= df @ log_prior / 2 + (half + df / 2) @ growth
        in_prior = (half + df / 2) * ratio / (1 + ratio) - df / 2
        in_half = counts @ (special.digamma(half + distinct / 2) - special.digamma(half)) - growth.sum()
        gradient = np.array([half * in_half + in_prior.sum(), in_prior.sum(), *traits @ in_prior])
        return -value / len(df), -gradient / len(df)

    least, most = np.log(PRIOR_DF)
    # One wild reading can put the pooled variance, which is 1 here, far above that of a typical unit.
    typical = min(np.log(np.median((squares / df)[squares > 0])), 0) if unequal else 0
    bounds = [(least if unequal else most, most), (typical - 5, 5), *((-3 * on, 3 * on) for on in trends)]
    start = np.array([2 if unequal else most, typical, *np.zeros(len(trends))])
    result = scipy.optimize.minimize(
        loss, start, jac=True, bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-8}
    )
    return -result.fun * len(df), result.x
