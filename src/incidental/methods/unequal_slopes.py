"""What a dynamic Gaussian default does if long units have slopes of their own (Chapter 8).

One slope for all leaves the rest of each unit's in its errors. If that regressor persists, so do they, and
the lag takes the credit, however long the panel. The mean of the units' own regressions is free of this. Its
bias of order 1/T is removed by the split-panel jackknife, whose halves also give the test: a unit's slopes in
its two halves are unrelated unless they share something of the unit's own.

Source: Pesaran and Smith (1995) for the bias and the mean group estimator.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import Array, diagonal
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..numerics.network import totals_by
from ..numerics.within import residuals
from .allowance import LEVEL, holding_both, is_slight
from .serial_correlation import p_text
from .unit_trends import trend_columns

FEWEST_UNITS, FEWEST_ROWS, ROWS_A_SLOPE = 10, 8, 4
# Units that differ in noise differ in bias too, which ties their halves. So it takes one of these as well:
LEFT = 10.0  # over T^2, a distance in some lag beyond the bias that the jackknife may leave
STRONG = 0.35  # a rank correlation between the halves
ROUNDING = 1e-12
FEW_TIES = 0.02  # of the units, whose outcome stays the same through a half


@np.errstate(all="ignore")
def allowing_unequal_slopes(panel: Panel, estimate: Estimate) -> Estimate:
    """For one panel, and an estimate with clustered errors."""
    if not panel.lags or panel.feedback or trend_columns(panel).size:
        return estimate
    picks = _picks(panel, estimate)
    blocks = [block for block in panel.blocks if block.length >= max(FEWEST_ROWS, ROWS_A_SLOPE * len(picks))]
    units, rows = sum(block.weight.size for block in blocks), sum(block.y.size for block in blocks)
    if units < FEWEST_UNITS or 2 * rows < panel.n_rows[0]:
        return estimate
    typical = (picks @ panel.gram[0] @ picks.T).diagonal() / units
    whole, first, second = np.hstack(
        [_in_halves(b.combine(picks[None])[0], residuals(b, estimate.beta)[0], typical) for b in blocks]
    )
    if np.isnan(first + second)[:, picks[:, list(panel.lags)].any(1)].mean() > FEW_TIES:
        return estimate  # the outcome is discrete, and a unit's bias is not of the kind that halving removes
    cluster = _clusters(panel, blocks)
    correlation, p = _rank_test(first, second, cluster)
    own = np.pad(np.nan_to_num(2 * whole - (first + second) / 2) @ picks, [(0, 0), (0, 1)])
    distance, cov = own.mean(0, keepdims=True), _covariance_of_mean(own, cluster)
    is_far = abs(distance[0, list(panel.lags)]).max() > LEFT * (units / rows) ** 2
    if p < LEVEL and (is_far or correlation > STRONG):
        return _allowing(panel, estimate, distance, cov, cluster.max(), p)
    return estimate


def _picks(panel: Panel, estimate: Estimate) -> Array:
    """The (J, K) combinations of the columns that get slopes: each, or if too many, the others as one."""
    named, lags = np.eye(len(panel.names), panel.width), sorted(panel.lags)
    if ROWS_A_SLOPE * len(named) * panel.n_units[0] <= panel.n_rows[0] or len(named) == len(lags):
        return named
    return np.vstack([named[lags], np.delete(named, lags, 0).sum(0) * estimate.beta[0]])


def _in_halves(x: Array, errors: Array, typical: Array) -> Array:
    """(3, n, J): each unit's regression of its (T, n) errors on (J, T, n) columns, and each half's.

    A slope is NaN where its column is constant. `typical` has a unit's mean sums of squares.
    """
    middle, slopes = len(errors) // 2, []
    for rows in slice(None), slice(middle), slice(middle, None):
        own = (x[:, rows] - x[:, rows].mean(1, keepdims=True)).transpose(2, 0, 1)
        gram, sums = own @ own.mT, own @ errors[rows].T[..., None]
        found = np.linalg.solve(gram + np.diag(ROUNDING * typical), sums)[..., 0]
        slopes.append(np.where(diagonal(gram) > ROUNDING * typical, found, np.nan))
    return np.array(slopes)


def _clusters(panel: Panel, blocks: Sequence[Block]) -> Array:
    """Each unit's, from zero up: by the first column that keeps units whole, or else its own."""
    if blocks[0].cluster is None or all(splits := panel.clusters.split_units[:2]):
        return np.arange(sum(block.weight.size for block in blocks))
    ids = [block.cluster[0, splits.index(False), 0] for block in blocks if block.cluster is not None]
    return pd.factorize(np.hstack(ids))[0]


def _covariance_of_mean(values: Array, cluster: Array) -> Array:
    """Of the columns of (n, J) values."""
    shares = totals_by(cluster, (values - values.mean(0)).T / len(values), cluster.max() + 1)
    return shares.T @ shares * len(shares) / max(len(shares) - 1, 1)


def _rank_test(first: Array, second: Array, cluster: Array) -> tuple[float, float]:
    """The greatest of the columns' rank correlations, and a one-sided p-value with Bonferroni's factor.

    Its error is a sandwich, since a noisy unit has extreme ranks in both halves.
    """
    ranks = [pd.DataFrame(half).mask(np.isnan(first + second)).rank() for half in (first, second)]
    scores = [((own - own.mean()) / own.std()).fillna(0).to_numpy() for own in ranks]
    products, enough = scores[0] * scores[1], ranks[0].count().to_numpy() >= FEWEST_UNITS
    ratios = products.mean(0) / np.sqrt(_covariance_of_mean(products, cluster).diagonal())
    p = len(ratios) * special.stdtr(cluster.max(), -ratios.max(initial=0, where=enough))
    return (products.sum(0) / ranks[0].count().to_numpy()).max(initial=0, where=enough), p


def _allowing(panel: Panel, estimate: Estimate, distance: Array, cov: Array, df: int, p: float) -> Estimate:
    other = replace(estimate.at(estimate.params + distance), cov=cov[None], df=df, ends={})
    lag = min(panel.lags)
    note = (
        f"The units' slopes seem to differ ({p_text(p)}), which biases a lag even in a long panel. The mean "
        f"of the units' own regressions puts {panel.names[lag]} at {other.beta[0, lag]:.3g} "
        f"(s.e. {other.se[0, lag]:.2g}). The errors here count the difference, and the intervals and "
        "p-values hold both estimates' own."
    )
    noise = np.diag((other.se**2 - estimate.se**2)[0].clip(0))
    wider = estimate.allowing(distance, "slopes that differ between units", note, noise)
    if is_slight(estimate, wider):
        return estimate
    found = {"p": p, "mean": pd.Series(other.beta[0, : len(panel.names)], list(panel.names))}
    wider = replace(wider, details={**wider.details, "slopes": found})
    return holding_both(estimate, other, wider, len(panel.names))
