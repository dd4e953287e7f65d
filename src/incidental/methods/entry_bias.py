"""The bias that a static fit may have from units entering after an unusual outcome (Chapter 11).

A firm lists in a good year, and a patient enrols on a bad day. The first error of such a unit does not have
mean zero. If some units enter late, the test is of their first residuals and of everyone's. If it rejects,
the bias is the difference that all first rows make. With h for a first row's leverage on its unit's effect,
and `kept` for the other rows' part of the information, that is

    the sum over first rows of  share / (1 - h),  over kept.

If next to nothing is kept, as when units have two rows, see `entering_pairs`. Errors with autocorrelation rho
pass on some of the selection to later rows. The difference is then about 1 - rho times the bias, or less for
a regressor with a smooth trend.

The estimate stays as it is. The bias counts as a further error, and so does its own noise.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from ..core.arrays import TINY, Array, total
from ..core.estimate import Estimate
from ..core.panel import Panel
from .allowance import allowing_bias, reported_contrasts
from .entering_pairs import pairs_bias
from .first_rows import Units, p_value

LEVEL = 0.05  # generous, since the regressors can hide much of the selection from the test
PAIRS_MARGIN = 1.5  # which stands in for the noise in that estimate
LITTLE = 0.1  # of the information
NONE = 1e-12  # of the greatest variance
MOST_PERSISTENT = 0.8  # of rho. An interval reaches to twice the bias, and so covers up to 0.9.


def with_entry_bias(panel: Panel, estimate: Estimate) -> Estimate:
    assert estimate.influence is not None
    if panel.lags or panel.feedback:  # whose methods take a first row as given
        return estimate
    entries = np.hstack([block.time[0, 0] for block in panel.everyone.blocks if block.time is not None])
    if (start := entries.min()) == entries.max():
        return estimate
    reported = reported_contrasts(panel)
    influence = estimate.influence(reported[None, : len(panel.names)])
    units = [Units(part, start) for part in influence if part.block.length > 1]
    information = total(own.information for own in units)
    slopes = estimate.beta[0, : len(panel.names)]
    if not (p := p_value(units, information, slopes)) < LEVEL:
        return estimate
    if (dropped := _without_first_rows(units, information)) is None:
        bias = pairs_bias(panel, units, information, slopes, p)
        bias = np.pad(PAIRS_MARGIN * bias, (0, len(panel.family.auxiliary)))
        return allowing_bias(panel, estimate, bias, np.zeros((len(bias), len(bias))), "entries", p)
    bias, noise, explained = dropped
    rho = _autocorrelation(units)
    bias, noise = (own * (1 + rho / 2) / (1 - rho) for own in (bias, noise))
    if panel.family.least_squares:
        of_variance, relative_noise = _of_variance(units, panel, estimate, explained)
        bias, noise = np.r_[bias, of_variance], scipy.linalg.block_diag(noise, relative_noise)
    doubt = noise @ reported @ estimate.cov[0] @ reported.T @ noise.T
    return allowing_bias(panel, estimate, bias, doubt, "entries", p)


def _without_first_rows(units: Sequence[Units], information: Array) -> tuple[Array, Array, float] | None:
    """The slopes' bias; the matrix from their error to its noise; and the squares that a refit would save.

    In the directions that `eigh` finds, the first rows supply a simple fraction of the information.
    """
    shares, of_first = np.zeros(len(information)), np.zeros(information.shape)
    for own in units:
        first, rest = own.sensitivity[:, 0], own.rest
        shares += first @ (own.residual[0] / rest)
        of_first += first * (own.variance[0] / rest) @ first.T
    fraction, directions = scipy.linalg.eigh(of_first, information)
    if (fraction > 1 - LITTLE).any():
        return None
    kept, along, back = (1 - fraction).clip(max=1), directions.T @ shares, information @ directions
    return back @ (along / kept), back * np.sqrt(1 / kept - 1) @ directions.T, float(along @ (along / kept))


def _of_variance(
    units: Sequence[Units], panel: Panel, estimate: Estimate, explained: float
) -> tuple[float, float]:
    """The bias in sigma2, and the ratio of its noise to that estimate's error. Pairs of rows show neither."""
    squares = explained + sum(own.residual[0] ** 2 @ (1 / (own.variance[0] * own.rest)) for own in units)
    count, df = sum(len(own.late) for own in units), panel.residual_df[0]
    if (kept := 1 - count / df) < LITTLE:
        return 0, 0
    return (squares - count * estimate.auxiliary["sigma2"][0]) / (df * kept), np.sqrt(1 / kept - 1)


def _autocorrelation(units: Sequence[Units]) -> float:
    """A change over two rows has 1 + rho times the variance of a change over one, whatever the effect."""
    over_one = over_two = 0.0
    for own in units:
        variance = own.variance.mean(0)  # which the projection puts at zero if a unit never switches
        r = own.residual * (variance > NONE * variance.max()) / np.sqrt(variance + TINY)
        over_one += (np.square(r[1:-1] - r[:-2]) + np.square(r[2:] - r[1:-1])).sum() / 2
        over_two += np.square(r[2:] - r[:-2]).sum()
    return float(np.clip(over_two / (over_one + TINY) - 1, 0, MOST_PERSISTENT))
