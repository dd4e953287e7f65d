"""Blocks with a second set of effects, whose dummies are left unwritten so that many cost little."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy

from .arrays import TINY, Array, dot, is_shared
from .block import Block

SPARSE = 20  # dummies for each of a unit's rows, past which a sparse product is the quicker


@dataclass(frozen=True)
class TwoWayBlock(Block):
    """Part of one panel, never of a batch. `x` and `means` are the named regressors', and the dummies follow.

    A centre holds the named regressors' weighted means, and then the weights: each of the T rows' shares.
    """

    dummy: Array = field(default_factory=lambda: np.zeros(0, int))  # (1, T, n), from 1; 0 if a row has none
    dummies: int = 0

    @property
    def named(self) -> int:
        return self.x.shape[1]

    @property
    def width(self) -> int:
        return self.named + self.dummies

    def dense(self) -> Block:
        dummies = self.dummy[:, None] == np.arange(1, self.dummies + 1)[:, None, None]
        means = dummies.mean(2)
        x, means = np.hstack([self.x, dummies - means[:, :, None]]), np.hstack([self.means, means])
        return Block(self.y, x, means, self.weight, unit=self.unit, **self.row_labels())

    def narrowed(self, keep: Sequence[int]) -> Self:
        kept = [1 + k - self.named for k in keep if k >= self.named]
        renumbered = np.zeros(1 + self.dummies, np.intp)
        renumbered[kept] = 1 + np.arange(len(kept))
        block = super().narrowed([k for k in keep if k < self.named])
        return replace(block, dummy=renumbered[self.dummy], dummies=len(kept))

    # Products with the coefficients

    def combine(self, coefficients: Array) -> Array:
        combined, effects = super().combine(coefficients[..., : self.named]), self._effects(coefficients)
        effects -= effects.mean(2, keepdims=True)
        combined += effects
        return combined

    def mean_index(self, coefficients: Array) -> Array:
        return super().mean_index(coefficients[..., : self.named]) + self._effects(coefficients).mean(2)

    def index_at(self, centre: Array, beta: Array) -> Array:
        means, shares = np.split(centre, [self.named], 1)
        of_dummies = dot(shares - 1 / self.length, self._effects(beta[:, None])[:, 0])
        return super().index_at(means, beta[:, : self.named]) + of_dummies

    def index_covariance(self, covariance: Array) -> Array:
        """From that of the dummies alone."""
        pairs = np.pad(covariance[0], (1, 0))[self.dummy[:, :, None], self.dummy[:, None]]
        pairs -= pairs.mean(1, keepdims=True)
        return pairs - pairs.mean(2, keepdims=True)

    def index_variance(self, covariance: Array, weights: Array) -> Array:
        shares = weights / (weights.sum(1, keepdims=True) + TINY)
        with_mean = self._times(covariance[0], shares)
        own = np.r_[0, covariance[0].diagonal()][self.dummy]
        return own - 2 * with_mean + dot(shares, with_mean)[:, None]

    def variance_of_sums(self, covariance: Array, rows: Array) -> Array:
        named, rows = self.named, rows[0]
        of_dummies = dot(rows, self._times(covariance[0, named:, named:], rows))
        with_named = np.einsum("ktn,jtn->jkn", self._effects(covariance[:, :named])[0], rows)
        mixed = np.einsum("jkn,jkn->jn", with_named, np.einsum("ktn,jtn->jkn", self.x[0], rows))
        return super().variance_of_sums(covariance[:, :named, :named], rows[None]) + 2 * mixed + of_dummies

    def _times(self, covariance: Array, rows: Array) -> Array:
        """Each unit's D C D' times (J, T, n) rows, for its dummies D and their covariance C."""
        padded, dummy = np.pad(covariance, (1, 0)), self.dummy[0]
        if self.length < self.dummies:
            return np.einsum("tun,jun->jtn", padded[dummy[:, None], dummy], rows)
        by_dummy = np.array([padded[:, 1:] @ self._by_unit(own[None]) for own in rows])
        return np.take_along_axis(by_dummy, dummy[None], 1)

    def _effects(self, coefficients: Array) -> Array:
        """The coefficient of each row's dummy: (1, J, K) to (1, J, T, n), or to (1, J, T, 1) if shared."""
        with_none = np.concatenate(
            [np.zeros((*coefficients.shape[:2], 1)), coefficients[..., self.named :]], 2
        )
        return with_none.take(self._calendar(), axis=2)

    def _calendar(self) -> Array:
        """The (T, n) dummies, or one column of them if all the units share it, as they often do."""
        return self.dummy[0, :, :1] if is_shared(self.dummy) else self.dummy[0]

    # Products with the rows

    def sums(self, rows: Array) -> Array:
        return np.hstack([super().sums(rows), self._by_unit(rows - rows.mean(1, keepdims=True))[None]])

    def total(self, rows: Array, centre: Array | None = None) -> Array:
        means, shares = (None, 1 / self.length) if centre is None else np.split(centre, [self.named], 1)
        centred = (rows - shares * rows.sum(1, keepdims=True)) * self.weight[:, None]
        return np.hstack([super().total(rows, means), self._by_dummy(centred[None])])

    def by_cluster(self, rows: Array, centre: Array, cluster: Array, clusters: int) -> Array:
        means, shares = np.split(centre, [self.named], 1)
        unit, size = np.indices(rows.shape)[1], self.dummies + 1
        of_dummies = _sparse(rows, self.dummy, cluster, (size, clusters))
        of_units = _sparse(rows, unit, cluster, (self.weight.size, clusters))
        of_dummies -= _sparse(shares, self.dummy, unit, (size, self.weight.size)) @ of_units
        return np.vstack([super().by_cluster(rows, means, cluster, clusters), of_dummies.toarray()[1:]])

    def gram(self) -> Array:
        mixed_part = self._by_dummy(self.x * self.weight[:, None, None])
        if self._calendar().shape[1] == 1:  # so that one unit can stand for all
            curvature = np.full((1, self.length, 1), self.weight.sum())
            return self.part(slice(1))._joined(super().gram(), mixed_part, curvature)
        return self._joined(super().gram(), mixed_part, np.broadcast_to(self.weight, self.y.shape))

    def concentrate(self, curvature: Array) -> tuple[Array, Array]:
        means, slopes_part = super().concentrate(curvature)
        curvature = curvature * self.weight[:, None]
        shares = curvature / (curvature.sum(1, keepdims=True) + TINY)
        mixed_part = self._by_dummy((self.x - means[:, :, None]) * curvature[:, None])
        return np.hstack([means, shares]), self._joined(slopes_part, mixed_part, curvature)

    def _joined(self, slopes_part: Array, mixed_part: Array, curvature: Array) -> Array:
        return np.block([[slopes_part[0], mixed_part], [mixed_part.T, self._laplacian(curvature)]])[None]

    def quadratic(self, matrices: Array) -> Array:
        weighted, size = matrices * self.weight[:, None, None], self.dummies + 1
        right = self._by_dummy(np.einsum("btun,bktn->bkun", weighted, self.x))
        below = self._by_dummy(np.einsum("btun,bkun->bktn", weighted, self.x)).T
        pairs = self.dummy[0][:, None] * size + self.dummy[0]
        periods_part = np.bincount(pairs.ravel(), weighted.ravel(), size * size).reshape(size, size)[1:, 1:]
        return np.block([[super().quadratic(matrices)[0], right], [below, periods_part]])[None]

    def _laplacian(self, curvature: Array) -> Array:
        """The dummies' own information, as in `numerics.network`. Only the units that move add to it."""
        if self.dummies <= SPARSE * self.length:
            totals = self._by_unit(curvature)
            return np.diag(totals.sum(1)) - totals @ (totals / (curvature[0].sum(0) + TINY)).T
        movers = self.movers()
        rows, dummy = curvature[0].take(movers, 1), self.dummy[0].take(movers, 1)
        totals = _sparse(rows, dummy, np.indices(rows.shape)[1], (self.dummies + 1, len(movers)))[1:]
        links = totals @ (totals / (rows.sum(0) + TINY)).T
        return (scipy.sparse.diags_array(totals.sum(1)) - links).toarray()

    def _by_dummy(self, columns: Array) -> Array:
        """The (J, dummies) totals of (1, J, T, n) columns."""
        totals, dummy = np.empty((columns.shape[1], self.dummies)), self._calendar()
        if dummy.shape[1] == 1:
            columns = columns.sum(3)
        for j, column in enumerate(columns[0]):
            totals[j] = np.bincount(dummy.ravel(), column.ravel(), self.dummies + 1)[1:]
        return totals

    def _by_unit(self, rows: Array) -> Array:
        """Each unit's total of `rows` for each dummy, (dummies, n)."""
        size, units, dummy = self.dummies + 1, rows.shape[2], self._calendar()
        if dummy.shape[1] == 1:
            return (np.arange(1, size)[:, None] == dummy.T) @ rows[0]
        cells = dummy * units + np.arange(units)
        return np.bincount(cells.ravel(), rows.ravel(), size * units).reshape(size, units)[1:]


@dataclass(frozen=True)
class AbsorbedBlock(Block):
    """Part of one panel whose y and x have lost their fitted second effects: see `numerics.absorb`."""

    removed: Array = field(default_factory=lambda: np.zeros(0))  # (B, 1 + K, T, n), from y and each regressor

    def outcome(self) -> Array:
        return self.y + self.removed[:, 0]

    def column(self, k: int, rows: slice = slice(None)) -> Array:
        return super().column(k, rows) + self.removed[:, 1 + k, rows]

    def narrowed(self, keep: Sequence[int]) -> Self:
        return replace(super().narrowed(keep), removed=self.removed.take([0, *(1 + k for k in keep)], 1))

    def with_columns(self, values: Array) -> Self:
        """Which have lost nothing yet."""
        return replace(super().with_columns(values), removed=np.hstack([self.removed, 0 * values]))


def _sparse(values: Array, row: Array, column: Array, shape: tuple[int, int]) -> Any:
    """The totals of the values that share a row and a column."""
    return scipy.sparse.csr_array((values.ravel(), (row.ravel(), column.ravel())), shape)
