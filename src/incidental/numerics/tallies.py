"""What `covariance` needs to know of each cluster: its share of the error, its size and its leverage."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..core.arrays import TINY, Array
from ..core.estimate import Influence
from ..core.panel import Panel
from .clusters import Tally, Totals
from .leverage import DOMINANT, SLIGHT, absorbed_variance, affordable
from .network_leverage import with_second_effects


class Tallies(NamedTuple):
    """For each way of clustering."""

    shares: list[Totals]  # of the error
    information: list[Totals]  # the variance that the model gives each share
    size: list[Totals]  # the sum of the rows' variances; only where that is needed
    largest_unit: Array  # (B,), the greatest such sum for one unit
    regression: bool  # as in `Influence`
    rare: bool  # likewise


def tally(panel: Panel, influence: Iterable[Influence]) -> Tallies:
    shares, information, size, regression, rare = Tally(panel), Tally(panel), Tally(panel), True, False
    has_sizes = panel.two_way or any(panel.clusters.split_units) or panel.weighted or panel.family.counts
    largest_unit = np.zeros(panel.batch)
    for part in influence:
        if part.rest is None:
            shares.add(part.block, part.sensitivity, part.residual)
        else:
            shares.add(part.block, part.sensitivity * part.residual[:, None] + part.rest)
        information.add(part.block, np.square(part.sensitivity), part.variance)
        if has_sizes:
            variance = np.ones(part.residual.shape) if part.variance is None else part.variance
            size.add(part.block, variance[:, None])
            largest_unit = np.maximum(largest_unit, variance.sum(1).max(1, initial=0))
        regression, rare = regression and part.regression, rare or part.rare
    sizes = size.ways() if has_sizes else []
    return Tallies(shares.ways(), information.ways(), sizes, largest_unit, regression, rare)


def rough_leverage(panel: Panel, way: int, tallies: Tallies, supplied: Array) -> Array:
    """(B, J, G): p, plus the cluster's part in any effects that all the clusters share."""
    if not (panel.two_way or panel.clusters.split_units[way]):
        return supplied
    size = tallies.size[way]
    return supplied + size.values / size.over_clusters(size.values)[..., None]


def cluster_leverage(
    panel: Panel,
    influence: Callable[[], Iterable[Influence]],
    way: int,
    tallies: Tallies,
    rough: Array,
    concentration: Array,
) -> Array:
    """(B, J, G). It is exact where that matters."""
    leverage, information = rough, tallies.information[way].values
    typical = concentration + (panel.width / (panel.n_rows - panel.n_units))[:, None]
    matters = (typical > SLIGHT) | panel.clusters.split_units[way]
    matters |= panel.is_network and panel.batch > 1
    is_exact = tallies.regression and matters.any() and affordable(panel, *rough.shape[1:])
    if is_exact:
        exact = absorbed_variance(panel, influence(), way) / (information + TINY)
        leverage = np.where(matters[..., None] & np.isfinite(exact), exact, rough)
    omits_network = panel.is_network and tallies.regression and not is_exact and panel.batch == 1
    if panel.absorbed is not None or omits_network:
        return with_second_effects(panel, influence(), way, information, leverage)
    return leverage


def dominant_clusters(panel: Panel, way: int, tallies: Tallies, leverage: Array, supplied: Array) -> Array:
    """A (B, J, G) mask of the clusters whose shares are fitted away, and yet may matter.

    One with nearly all the weight, or the counts, sets the period effects and so seems to supply little. But
    its noise may grow with the square of its size. If one unit has over half of it all, the rest of its
    cluster hide its leverage too.
    """
    absorbed = (leverage > DOMINANT) & (tallies.shares[way].weight[:, None] > 0)
    if not (tallies.regression and tallies.size):
        return absorbed & (supplied > SLIGHT)
    size = tallies.size[way]
    if panel.clusters.counts and not panel.clusters.split_units[way] and (panel.two_way or panel.timed):
        half = size.over_clusters(size.values)[..., None] / 2
        absorbed |= (size.values > half) & (tallies.largest_unit[:, None, None] > half)
    if absorbed.any():
        by_size = supplied * size.values
        supplied = np.maximum(supplied, by_size / (size.over_clusters(by_size)[..., None] + TINY))
    return absorbed & (supplied > SLIGHT)
