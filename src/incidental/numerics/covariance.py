"""The one clustered covariance, for every method (Chapter 11).

To first order an estimate's error is a sum of shares u, one from each cluster, and the sandwich estimates its
variance by the sum of their squares. That is too small when a few clusters matter, in four ways:

- The fit absorbs part of a cluster's own share: its leverage L. So u is divided by 1 - L, which is about what
  leaving the cluster out would change. See `leverage`.
- A few squares make a noisy variance. With p for the part of the information about the parameter that a
  cluster supplies, intervals use t on 1 / (the sum of p^2) - 1 degrees of freedom. Where rare outcomes
  carry the error, they are no more than the squares themselves suggest: see `observed_df`.
- With discrete outcomes, a handful of clusters can agree exactly. See `ties`.
- A cluster that alone determines a parameter shows no error at all. See `borrowed`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.arrays import TINY, Array, diagonal, dot
from ..core.block import Block
from ..core.estimate import Estimate, Influence, InfluenceFunction
from ..core.panel import Panel
from .borrowed import borrowed_covariance
from .clusters import Totals, covariance
from .leverage import DOMINANT
from .tallies import cluster_leverage, dominant_clusters, rough_leverage, tally
from .ties import pooled_variance, shortfall

LEAST_KEPT = 0.01  # of a share's variance, so that rounding is never magnified

# A block, its rows' residuals, and their variances or None, as in `Influence`
Rows = tuple[Block, Array, Array | None]


def index_influence(
    rows: Callable[[], Iterable[Rows]], bread: Array, contrasts: Array, rare: bool = False
) -> Iterator[Influence]:
    """The influence function of an estimate whose error is `bread` times the sum of x * residual.

    A unit's effect absorbs the variance-weighted mean of its x, so only the rest of x counts.
    """
    coefficients = contrasts[..., : bread.shape[1]] @ bread
    for block, residual, variance in rows():
        sensitivity = block.combine(coefficients)
        if variance is not None:
            mean = dot(sensitivity, variance[:, None]) / (variance.sum(1, keepdims=True) + TINY)
            sensitivity -= mean[:, :, None]
        yield Influence(block, sensitivity, residual, variance, regression=True, rare=rare)


class Sandwich(NamedTuple):
    """For J estimates."""

    shares: list[Totals]  # for each way of clustering
    borrowed: Array  # (B, J, J), the covariance added from other clusters' residuals
    df: Array  # (B, J)
    lone: Array  # (B, J), whether some cluster is dominant

    @property
    def cov(self) -> Array:
        return covariance(self.shares) + self.borrowed


@np.errstate(all="ignore")
def sandwich(
    panel: Panel, influence: InfluenceFunction, contrasts: Array, jackknife: bool = True
) -> Sandwich:
    """For (B, J, P) combinations of the parameters. Without `jackknife` the shares are left as they are."""
    tallies = tally(panel, influence(contrasts))
    batch, count = contrasts.shape[:2]
    borrowed, df = np.zeros((batch, count, count)), np.full((batch, count), np.inf)
    # Residuals are smaller than errors, by the share of the contrasts that the coefficients have used up.
    deflation = np.where(panel.residual_df > 0, panel.residual_df / (panel.n_rows - panel.n_units), 1)
    for way, (share, information) in enumerate(zip(tallies.shares, tallies.information, strict=True)):
        is_intersection = way == len(panel.clusters.names)  # of two ways, which is only subtracted
        if is_intersection and not panel.is_network:
            break
        supplied = information.values / (information.over_clusters(information.values)[..., None] + TINY)
        concentration = information.over_clusters(supplied * supplied)
        rough = rough_leverage(panel, way, tallies, supplied)
        leverage = cluster_leverage(panel, partial(influence, contrasts), way, tallies, rough, concentration)
        dominant = dominant_clusters(panel, way, tallies, leverage, supplied)
        if jackknife and panel.is_network:
            kept = _kept_in_network(leverage, margin=leverage if panel.family.counts else rough)
            np.divide(share.values, np.where(dominant, 1, kept), out=share.values)
        elif jackknife:
            np.divide(share.values, np.where(leverage > DOMINANT, 1, 1 - leverage), out=share.values)
        if is_intersection:
            break
        way_df = np.maximum(1 / concentration - 1, 1)
        if dominant.any():
            way_df[dominant.any(2)] = np.nan
            for b, cluster in np.argwhere(dominant.any(1)):
                for own in _with_common_lenders(dominant[b], cluster):
                    usable, rows = ~dominant[b, own].any(0), influence(contrasts[:, own])
                    crowded = 2 * len(panel.names) > share.weight[b].sum()
                    extra, own_df = borrowed_covariance(rows, b, way, cluster, usable, crowded)
                    way_df[b, own] = np.fmin(way_df[b, own], own_df)
                    borrowed[b, own[:, None], own] += extra / deflation[b]
        df = np.minimum(df, np.fmin(way_df, observed_df(share)) if tallies.rare else way_df)
    lone = diagonal(borrowed) > 0
    found = Sandwich(tallies.shares, np.where(np.isnan(df)[..., None], np.nan, borrowed), df, lone)
    if jackknife and tallies.regression:
        pooled = partial(pooled_variance, influence, contrasts, tallies.information[0])
        return found._replace(borrowed=found.borrowed + shortfall(panel, found.cov, df, pooled))
    return found


def _with_common_lenders(dominant: Array, cluster: int) -> list[Array]:
    """The estimates that this cluster dominates, from a (J, G) mask, in groups that borrow together.

    The cluster that holds the base for units' trends shares an estimate with every other. Those that it
    dominates alone then borrow apart.
    """
    own = dominant[:, cluster]
    is_apart = (dominant.sum(1) == 1) & dominant[own].any(0).all()
    return [np.flatnonzero(group) for group in (own & is_apart, own & ~is_apart) if group.any()]


def _kept_in_network(leverage: Array, margin: Array) -> Array:
    """What divides each share, in place of 1 - L, if the second effects are such as firms'.

    The root of 1 - L restores a share's variance, and the other root is a margin for few clusters. But firms'
    effects can absorb much of every share, however many there are. So that margin leaves them out. A count's
    keeps them: its variance often outgrows its mean, and the rows with most leverage are then the noisiest.
    """
    return np.sqrt((1 - leverage).clip(LEAST_KEPT) * (1 - np.minimum(leverage, margin).clip(0, DOMINANT)))


def observed_df(share: Totals) -> Array:
    """Satterthwaite's: twice the squared sum of u^2, over its variance. k equal rare events give about 2k."""
    squares = np.square(share.values)
    second, fourth = share.over_clusters(squares), share.over_clusters(np.square(squares))
    return 2 * second**2 / (fourth - second**2 / share.weight.sum(1, keepdims=True)).clip(0)


def joint_df(panel: Panel, influence: InfluenceFunction, contrasts: Array) -> float:
    """One less than the number of equal clusters that would share out q contrasts' variance as unevenly.

    A cluster's part is the mean, over the (q, P) contrasts, of its part in each. Even if normal shares have
    equal variances, chance multiplies the parts' squares by 1 + 2 times the mean squared correlation.
    Dividing by variances that came from the same shares makes n clusters look like n + 2.
    """
    found, counts = sandwich(panel, influence, contrasts[None]), []
    for way in found.shares[: len(panel.clusters.names)]:
        scaled = way._replace(values=way.values / np.sqrt(diagonal(way.cross_products()) + TINY)[..., None])
        parts = np.square(scaled.values).mean(1, keepdims=True)
        by_chance = 1 + 2 * np.square(scaled.cross_products()).mean()
        counts.append(by_chance / (way.over_clusters(parts**2).item() + TINY))
    return np.inf if found.lone.any() else max(min(counts) - 2 - 1, len(contrasts))


def clustered(
    panel: Panel,
    estimate: Estimate,
    influence: InfluenceFunction,
    positions: Iterable[int],
    jackknife: bool = True,
) -> Estimate:
    """The estimate, with clustered errors for the parameters at these positions."""
    at, size = np.array(list(positions), int), estimate.cov.shape[1]
    errors = f"clustered by {' and by '.join(panel.clusters.names)}"
    estimate = replace(estimate, errors=errors, influence=influence, clustered=True)
    if not at.size:
        return estimate
    contrasts = np.zeros((panel.batch, len(at), size))
    contrasts[:, np.arange(len(at)), at] = 1
    result = sandwich(panel, influence, contrasts, jackknife)
    cov, df = estimate.cov.copy(), np.full((panel.batch, size), estimate.df)
    cov[:, at[:, None], at], df[:, at] = result.cov, result.df
    if jackknife and panel.dynamic_linear:  # whose influence does not say how noisy a row is
        textbook = partial(np.take, diagonal(estimate.cov), at, 1)
        cov[:, at[:, None], at] += shortfall(panel, result.cov, result.df, textbook)
    notes = (*estimate.notes, *_few_clusters(panel, result))
    return replace(estimate, cov=cov, df=df, notes=notes)


def _few_clusters(panel: Panel, result: Sandwich) -> list[str]:
    """Notes on the first panel's slopes, if their intervals are much wider than their errors suggest."""
    lone, few = [], []
    for name, df, is_lone in zip(panel.names, result.df[0], result.lone[0], strict=False):
        if is_lone:
            lone.append(name)
        elif df < 10:
            few.append(f"{name} ({df:.1f})")
    notes = []
    if lone:
        how = (
            ""
            if panel.timed or panel.two_way
            else " Without time= or periods after the bar it assumes the worst correlation, and is wide."
        )
        if len(panel.clusters.names) > 1:
            how += " If such a cluster is a period it assumes the worst correlation: cluster by unit alone."
        notes.append(
            f"One or two clusters determine {listed(lone)}. That error is borrowed from the other "
            f"clusters.{how}"
        )
    if few:
        notes.append(
            f"Few clusters inform these slopes, whose t intervals have few degrees of freedom: {listed(few)}."
        )
    return notes


def listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
