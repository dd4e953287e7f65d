"""The leverage that a large second set of effects adds (Chapter 16).

In the terms of `leverage`, it adds b'Gb to a cluster's a'Ha. G is as in `network`, and b holds each firm's
total of the cluster's loadings, less their units' means. A solve for each cluster would cost too much. So G
is replaced by one over the Laplacian's diagonal, which is close unless the network is thin. Where that
leverage is large, a few solves then measure its sum over the clusters, and all are adjusted to match.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from ..core.arrays import TINY, Array, flat
from ..core.estimate import Influence
from ..core.panel import Panel
from .leverage import DOMINANT, MOST_CELLS, SLIGHT
from .network import Network, reciprocal

ROUGH = 0.1  # a mean leverage up to which the diagonal will do
SIGNS, LEAST_DRAWS, MOST_DRAWS = 20_000, 2, 30  # the draws are the first over the effective clusters
TOLERANCE = 1e-3  # of each solve; a quadratic form's error is its square


def with_second_effects(
    panel: Panel, influence: Iterable[Influence], way: int, information: Array, leverage: Array
) -> Array:
    """The whole (1, J, G) leverage, from each cluster's a'a and the leverage of all else."""
    movers, whole = _Movers(panel, influence, way), leverage.copy()
    if movers.are_too_dense:
        return whole
    for j, (variance, other) in enumerate(zip(information[0], leverage[0], strict=True)):
        by_firm, by_unit = movers.totals(j)
        rough = by_firm.power(2) @ reciprocal(movers.network.degree)
        whole[0, j] += rough / (variance + TINY)
        if rough.sum() > ROUGH * variance.sum():
            left = variance @ (1 - other) - movers.measured(by_firm, by_unit, variance)
            kept = np.maximum(1 - whole[0, j], 1 - DOMINANT)
            dominant = (whole[0, j] > DOMINANT) & (variance > SLIGHT * variance.sum())
            whole[0, j] = np.where(dominant, whole[0, j], 1 - (kept * left / (variance @ kept)).clip(0, 1))
    return whole


class _Movers:
    """The rows of the units that have several firms. A stayer adds nothing to b."""

    def __init__(self, panel: Panel, influence: Iterable[Influence], way: int) -> None:
        units, (self.unit, self.firm, self.cluster, weight, self.loadings) = _movers_rows(influence, way)
        self.clusters = panel.clusters.counts[way] if panel.clusters.counts else units
        self.weights = scipy.sparse.csr_array(
            (weight, (self.unit, self.firm)), (units, int(self.firm.max(initial=0)) + 1)
        )
        self.network = Network(self.weights)
        self.per_weight = reciprocal(self.network.worker_size)
        self.has_means = panel.clusters.split_units[way]  # only a unit in several clusters has any to remove

    @property
    def are_too_dense(self) -> bool:
        """Then the units are each at very many firms, and the leverage is next to nothing."""
        return self.has_means and np.square(np.diff(self.weights.indptr), dtype=float).sum() > 4 * MOST_CELLS

    def totals(self, j: int) -> tuple[Any, Any]:
        """For estimate j, each cluster's b; and its total for each unit, or None if those are all zero."""
        units, firms = self.weights.shape
        by_firm = scipy.sparse.csr_array(
            (self.loadings[j], (self.cluster, self.firm)), (self.clusters, firms)
        )
        if not self.has_means:
            return by_firm, None
        by_unit = scipy.sparse.csr_array(
            (self.loadings[j], (self.cluster, self.unit)), (self.clusters, units)
        )
        return by_firm - (by_unit * self.per_weight).tocsr() @ self.weights, by_unit

    def measured(self, by_firm: Any, by_unit: Any, variance: Array) -> float:
        """The clusters' total b'Gb. If their b are added with random signs, the cross terms average zero.

        The signs go by the clusters' sizes, so that neither their names nor the order of the rows matters.
        """
        draws = int(np.clip(SIGNS * (variance @ variance) / variance.sum() ** 2, LEAST_DRAWS, MOST_DRAWS))
        signs = np.empty((len(variance), draws))
        signs[np.argsort(-variance)] = np.random.default_rng(0).choice([-1.0, 1.0], signs.shape)
        totals = by_firm.T @ signs
        total = np.sum(totals * self.network.solve(totals, TOLERANCE)) / draws
        if by_unit is not None:  # the cross terms in the units' effects are known, and offset the firms'
            total += self.per_weight @ (np.square(by_unit.T @ signs).mean(1) - by_unit.power(2).sum(0))
        return float(total)


def _movers_rows(influence: Iterable[Influence], way: int) -> tuple[int, list[Array]]:
    """The number of all units; and each row's unit, firm, cluster, weight and J loadings."""
    parts, first = [], 0
    for part in influence:
        block, movers = part.block, part.block.movers()
        assert block.period is not None
        unit, firm = np.tile(first + movers, block.length), block.period[0][:, movers].ravel()
        cluster = unit if block.cluster is None else block.cluster[0, way][:, movers].ravel()
        weight = (
            np.ones(block.y.shape)[0][:, movers] if part.variance is None else part.variance[0][:, movers]
        )
        parts.append((unit, firm, cluster, weight.ravel(), flat(part.sensitivity[0][..., movers] * weight)))
        first += block.weight.size
    return first, [np.concatenate(field, -1) for field in zip(*parts, strict=True)]
