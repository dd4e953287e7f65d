"""A block: units with the same number of rows, held as dense arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from .arrays import TINY, Array, cross, dot, flat

BLOCK_ROWS = 24_000  # so that a block's working arrays stay in the processor's cache
# The optional fields with a value for each row
ROW_LABELS = ("time", "period", "cluster", "offset", "row_weight")


@dataclass(frozen=True)
class Block:
    """n units of T rows, in time order where there is one, from each of a batch's B panels."""

    y: Array  # (B, T, n)
    x: Array  # (B, K, T, n), centred within units
    means: Array  # (B, K, n), which the centring removed
    weight: Array  # (B, n), how many identical units this one stands for; zero for padding
    time: Array | None = None  # (B, T, n), whole numbers that differ by one between adjacent periods
    period: Array | None = None  # (B, T, n), which second effect a row has
    cluster: Array | None = None  # (B, ways, T, n), its clusters, unless those are the units
    unit: Array | None = None  # (B, n), as in Panel.history
    offset: Array | None = None  # (B, T, n), a part of the index that has no coefficient
    row_weight: Array | None = None  # (B, T, n), the user's weights; see `data.offsets` for counts

    @classmethod
    def of(cls, y: Array, x: Array, weight: Array | None = None, **labels: Array | None) -> "Block":
        """Centre x, in place. Removing the first row first keeps a large mean from costing digits."""
        first = x[:, :, 0].copy()
        x -= first[:, :, None]
        rest = x.mean(2)
        x -= rest[:, :, None]
        if weight is None:
            weight = _equal_weights(y[:, 0].shape)
        return cls(y, x, first + rest, weight, **labels)

    @property
    def length(self) -> int:
        """T."""
        return self.y.shape[1]

    @property
    def width(self) -> int:
        """K."""
        return self.x.shape[1]

    def outcome(self) -> Array:
        """y as it was given."""
        return self.y

    def column(self, k: int, rows: slice = slice(None)) -> Array:
        """Regressor k as it was given, before centring, (B, T, n)."""
        return self.x[:, k, rows] + self.means[:, k, None]

    def arrays(self) -> dict[str, Any]:
        """The fields that have the units on their last axis."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def row_labels(self) -> dict[str, Array]:
        return {name: labels for name in ROW_LABELS if (labels := getattr(self, name)) is not None}

    # Products with the regressors

    def combine(self, coefficients: Array) -> Array:
        """J linear combinations of the regressors: (B, J, K) to (B, J, T, n)."""
        shape = *coefficients.shape[:2], *self.y.shape[1:]
        if not coefficients.shape[2]:
            return np.zeros(shape)
        return (coefficients @ flat(self.x)).reshape(shape)

    def index(self, beta: Array) -> Array:
        """x'beta, (B, T, n)."""
        return self.combine(beta[:, None])[:, 0]

    def predictor(self, beta: Array) -> Array:
        """The index with any offset: all of eta but the unit's effect."""
        return self.index(beta) if self.offset is None else self.index(beta) + self.offset

    def mean_index(self, coefficients: Array) -> Array:
        """What the centring took from `combine`: (B, J, K) to (B, J, n)."""
        return coefficients @ self.means

    def index_at(self, centre: Array, beta: Array) -> Array:
        """Each unit's x'beta at a centre from `concentrate`, (B, n)."""
        return (beta[:, None] @ centre)[:, 0]

    def index_covariance(self, covariance: Array) -> Array:
        """That of each unit's index, (B, T, T, n), from the (B, J, J) one of the last J coefficients."""
        x = self.x[:, self.width - covariance.shape[1] :]
        return np.einsum("bjtn,bjun->btun", x, (covariance @ flat(x)).reshape(x.shape))

    def index_variance(self, covariance: Array, weights: Array) -> Array:
        """The same for each row's index less its unit's weighted mean, (B, T, n)."""
        x = self.x[:, self.width - covariance.shape[1] :]
        x = x - dot(x, (weights / (weights.sum(1, keepdims=True) + TINY))[:, None])[:, :, None]
        return np.einsum("bjtn,bjtn->btn", x, (covariance @ flat(x)).reshape(x.shape))

    def variance_of_sums(self, covariance: Array, rows: Array) -> Array:
        """That of each unit's sum of x'beta times (B, J, T, n) rows that add to zero: (B, J, n)."""
        sums = np.stack([dot(self.x, rows[:, j, None]) for j in range(rows.shape[1])], 1)
        return (sums * (covariance[:, None] @ sums)).sum(2)

    def weighted(self, values: Array) -> Array:
        """(B, T, n) values, each times its row's weight."""
        return values if self.row_weight is None else values * self.row_weight

    def sums(self, rows: Array) -> Array:
        """Each unit's sum of x times `rows`, (B, K, n)."""
        return dot(self.x, rows[:, None])

    def total(self, rows: Array, centre: Array | None = None) -> Array:
        """The block's (B, K) sum of x, less any centre from `concentrate`, times `rows`."""
        sums = dot(self.x, rows[:, None])
        return self.over_units(sums if centre is None else sums - centre * rows.sum(1)[:, None])

    def by_cluster(self, rows: Array, centre: Array, cluster: Array, clusters: int) -> Array:
        """The same for each cluster, (K, clusters), from one panel's (T, n) rows and their clusters."""
        totals = np.empty((self.x.shape[1], clusters))
        for k, (column, mean) in enumerate(zip(self.x[0], centre[0], strict=True)):
            totals[k] = np.bincount(cluster.ravel(), ((column - mean) * rows).ravel(), clusters)
        return totals

    def over_units(self, values: Array) -> Array:
        """The weighted total of (B, K, n) values, (B, K)."""
        return np.vecdot(values, self.weight[:, None])

    def gram(self) -> Array:
        """X'X, (B, K, K)."""
        return cross(self.x * self.weight[:, None, None], self.x)

    def concentrate(self, curvature: Array) -> tuple[Array, Array]:
        """Take the unit effects out of a likelihood whose rows have this curvature.

        Returns the centre, which is the regressors' curvature-weighted unit means, (B, K, n); and the
        information about the coefficients, (B, K, K): the weighted cross-products of x less that centre.
        """
        weighted = self.x * (curvature * self.weight[:, None])[:, None]
        sums = weighted.sum(2)
        means = sums / (curvature.sum(1) * self.weight + TINY)[:, None]
        return means, cross(weighted, self.x) - sums @ means.mT

    def quadratic(self, matrices: Array) -> Array:
        """The (B, K, K) sum of X'DX, for (B, T, T, n) matrices D whose rows and columns add to zero."""
        return cross(self.x * self.weight[:, None, None], np.einsum("btun,bkun->bktn", matrices, self.x))

    def dense(self) -> "Block":
        """With every column written out in x."""
        return self

    # Selections

    def panels(self, positions: Array) -> "Block":
        """Some of the batch's panels, given by increasing position."""
        if len(positions) == len(self.y):
            return self
        return self._map(lambda a: a[positions])

    def repeated(self, batch: int) -> "Block":
        return self._map(lambda a: a.repeat(batch, 0))

    def take(self, units: Array) -> "Block":
        """The same positions from every panel."""
        return self._map(lambda a: a.take(units, axis=-1))

    def part(self, units: slice) -> Self:
        """The same without a copy."""
        return self._map(lambda a: a[..., units])

    def rows(self, which: Any) -> "Block":
        """The same positions in time from every unit, with the columns that are written out."""
        labels = {name: values[..., which, :] for name, values in self.row_labels().items()}
        x = np.ascontiguousarray(self.x[:, :, which])
        part = Block.of(self.y[:, which].copy(), x, self.weight, unit=self.unit, **labels)
        return replace(part, means=part.means + self.means)

    def narrowed(self, keep: Sequence[int]) -> Self:
        """With some of the columns."""
        columns = np.array(keep, np.intp)
        return replace(self, x=self.x.take(columns, 1), means=self.means.take(columns, 1))

    def with_columns(self, values: Array) -> Self:
        """With these (B, J, T, n) further regressors, which it centres in place. Any dummies follow them."""
        more = Block.of(self.y, values)
        return replace(self, x=np.hstack([self.x, more.x]), means=np.hstack([self.means, more.means]))

    def movers(self) -> Array:
        """The positions of the first panel's units that have more than one second effect."""
        assert self.period is not None
        return np.flatnonzero((self.period[0] != self.period[0, 0]).any(0))

    def units(self, keep: Array) -> "Block":
        """The units marked in a (B, n) mask. Panels that keep fewer are padded with weightless copies."""
        if keep.all():
            return self
        if len(keep) == 1:
            return self.take(np.flatnonzero(keep))
        count = keep.sum(1, keepdims=True)
        real = np.arange(count.max()) < count
        # Each place of the result is filled from some (panel, unit); padding repeats the first one kept.
        panel, unit = (np.full(real.shape, kept[0] if kept.size else 0) for kept in keep.nonzero())
        panel[real], unit[real] = keep.nonzero()
        picked = self._map(lambda a: np.moveaxis(a[panel, ..., unit], 1, -1).copy())
        return replace(picked, weight=picked.weight * real)

    def _map(self, change: Callable[[Array], Array]) -> Self:
        return type(self)(**vars(self) | {name: change(a) for name, a in self.arrays().items()})


@lru_cache(maxsize=8)
def _equal_weights(shape: tuple[int, ...]) -> Array:
    """Shared among blocks, and so read-only."""
    return np.broadcast_to(np.ones(shape), shape)
