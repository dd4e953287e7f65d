"""The bias that a static fit may have from units entering after an unusual outcome (Chapter 11).

A firm lists in a good year, and a patient enrols on a bad day. The first error of such a unit does not have
mean zero. If some units enter late, the test is of their first residuals and of everyone's. If it rejects,
the bias is the difference that all first rows make. With h for a first row's leverage on its unit's effect,
and `kept` for the other rows' part of the information, that is

    the sum over first rows of  share / (1 - h),  over kept.

If next to nothing is kept, as when units have two rows, it is the difference that a dummy on first rows would
make. Errors with autocorrelation rho pass on some of the selection to later rows, and the difference is then
about 1 - rho times the bias, or less for a regressor with a smooth trend.

The estimate stays as it is. The bias counts as a further error, and so does its own noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
from scipy import special

from ..core.arrays import TINY, Array, dot, flat, total
from ..core.block import Block
from ..core.estimate import Estimate, Influence
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.covariance import LEAST_KEPT
from ..numerics.linalg import generalised_inverse
from .allowance import allowing_bias, reported_contrasts
from .defaults import recommended

LEVEL = 0.05  # generous, since the regressors can hide much of the selection from the test
DUMMY_MARGIN = 2  # since selection also ties a first error to its regressors, which a dummy does not mend
LITTLE = 0.1  # of the information
CERTAIN = 1e-9  # the least that 1 - h is taken to be
MOST_PERSISTENT = 0.8  # of rho. An interval reaches to twice the bias, and so covers up to 0.9.
ONLY_FIRST_ROWS = (
    "Units seem to enter because of their outcomes, and with so few rows each the slopes cannot be told from "
    "that. If you know that dates follow only the effects and the regressors, pass selection=False."
)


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
    if not (p := _p_value(units, information)) < LEVEL:
        return estimate
    if (dropped := _without_first_rows(units, information)) is None:
        bias = _with_a_dummy(units, information) if panel.family.least_squares else _refitted(panel, estimate)
        bias = np.pad(DUMMY_MARGIN * bias, (0, len(panel.family.auxiliary)))
        return allowing_bias(panel, estimate, bias, np.zeros((len(bias), len(bias))), "entries", p)
    bias, noise, explained = dropped
    rho = _autocorrelation(units)
    bias, noise = (own * (1 + rho / 2) / (1 - rho) for own in (bias, noise))
    if panel.family.least_squares:
        of_variance, relative_noise = _of_variance(units, panel, estimate, explained)
        bias, noise = np.r_[bias, of_variance], scipy.linalg.block_diag(noise, relative_noise)
    doubt = noise @ reported @ estimate.cov[0] @ reported.T @ noise.T
    return allowing_bias(panel, estimate, bias, doubt, "entries", p)


class Units:
    """One block's `Influence` on the K slopes."""

    def __init__(self, part: Influence, start: int) -> None:
        assert part.block.time is not None
        self.late = part.block.time[0, 0] > start
        self.sensitivity, self.residual = part.sensitivity[0], part.residual[0]  # (K, T, n) and (T, n)
        self.variance = np.ones(self.residual.shape) if part.variance is None else part.variance[0]
        self.information = flat(self.sensitivity * self.variance) @ flat(self.sensitivity).T

    @property
    def rest(self) -> Array:
        """1 - h, for each first row."""
        return (1 - self.variance[0] / (self.variance.sum(0) + TINY)).clip(CERTAIN)


def _p_value(units: Sequence[Units], information: Array) -> float:
    """Of score tests that first residuals have mean zero, for late units and for all, and that the late ones
    are unrelated to each slope's sensitivity.

    Their variances allow for what the slopes absorb. Each of the three has a third of the level.
    """
    late = np.hstack([own.late for own in units])
    first = np.hstack([own.sensitivity[:, 0] for own in units])
    terms = np.vstack([late, np.ones(len(late)), first * late])
    overlap = terms * np.hstack([own.variance[0] for own in units]) @ first.T
    shares = np.hstack([dot(own.sensitivity, own.residual) for own in units])
    scores = terms * np.hstack([own.residual[0] for own in units])
    net = scores - overlap @ generalised_inverse(information[None])[0][0] @ shares
    variances = np.vecdot(net, net) + LEAST_KEPT * np.vecdot(scores, scores)
    of_late, of_all, *of_slopes = special.chdtrc(1, scores.sum(1) ** 2 / (variances + TINY))
    return 3 * float(min([of_late, of_all, *(len(of_slopes) * p for p in of_slopes)]))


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


def _with_a_dummy(units: Sequence[Units], information: Array) -> Array:
    """The slopes' bias in a linear model, from leaving out a dummy on first rows."""
    overlap = total(own.sensitivity[:, 0] @ own.variance[0] for own in units)
    of_dummy = sum(own.variance[0] @ own.rest for own in units)
    left = max(of_dummy - overlap @ np.linalg.solve(information, overlap), LEAST_KEPT * of_dummy)
    return overlap * sum(own.residual[0].sum() for own in units) / left


def _refitted(panel: Panel, estimate: Estimate) -> Array:
    """The same in any other, where the missing dummy also shrinks the slopes."""
    blocks, boundary = ([_marking_first_rows(b) for b in part] for part in (panel.blocks, panel.boundary))
    marked = replace(panel, names=[*panel.names, "first row"], blocks=blocks, boundary=boundary)
    if marked.redundant.either.any():  # as with period effects, which then do the dummy's work
        return np.zeros(len(panel.names))
    if (again := recommended(panel).method(marked)).failure[0]:
        raise PanelError(ONLY_FIRST_ROWS)
    return estimate.beta[0, : len(panel.names)] - again.beta[0, : len(panel.names)]


def _marking_first_rows(block: Block) -> Block:
    dummy = np.zeros(block.y.shape)[:, None]
    dummy[:, :, 0] = 1
    own = Block.of(block.y, dummy)
    return replace(block, x=np.hstack([block.x, own.x]), means=np.hstack([block.means, own.means]))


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
        r = own.residual / np.sqrt(own.variance.mean(0) + TINY)
        over_one += (np.square(r[1:-1] - r[:-2]) + np.square(r[2:] - r[1:-1])).sum() / 2
        over_two += np.square(r[2:] - r[:-2]).sum()
    return float(np.clip(over_two / (over_one + TINY) - 1, 0, MOST_PERSISTENT))
