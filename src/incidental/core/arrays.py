"""Sums over the axes of a batch of panels.

Shapes use these letters throughout the library: B panels in a batch, K columns of regressors, T rows of a
unit, and n units. Units are on the last axis and their rows on the one before, so that NumPy's inner loops
run over the many units and not over the few periods.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TINY = 1e-300  # added to a denominator that is zero only where its numerator is


def total(parts: Iterable[Array]) -> Array:
    """The sum of several arrays, usually one from each block."""
    return np.asarray(sum(parts))


def pieces(units: Array, cells: float, most: float) -> list[Array]:
    """Units that take so many cells in all, in runs of about `most` cells, which stay in the cache."""
    return np.array_split(units, max(min(int(cells / most) + 1, len(units)), 1))


def dot(a: Array, b: Array) -> Array:
    """Each unit's sum of a product over its rows: (..., T, n) to (..., n)."""
    return np.einsum("...tn,...tn->...n", a, b)


def is_shared(a: Array) -> bool:
    """Whether every unit has the same (..., T, n) values. It is quickest to tell if they are broadcast."""
    first = a[..., :1]
    return not a.strides[-1] or bool((a[..., 0, :] == first[..., 0, :]).all() and (a == first).all())


def middle(a: Array) -> Array:
    """Each unit's median row, (T, n) to (n,). With few rows a sort is far quicker than `np.median`."""
    rows = np.sort(a.T)
    return (rows[:, (len(a) - 1) // 2] + rows[:, len(a) // 2]) / 2


def flat(a: Array) -> Array:
    """All rows along one axis: (..., T, n) to (..., T n)."""
    return a.reshape(*a.shape[:-2], a.shape[-2] * a.shape[-1])


def cross(a: Array, b: Array) -> Array:
    """The (B, J, K) cross-products of (B, J, T, n) and (B, K, T, n), summed over all rows."""
    if a.shape[1] * b.shape[1] <= 25:  # too thin for a matrix product to pay
        return np.vecdot(flat(a)[:, :, None], flat(b)[:, None])
    return flat(a) @ flat(b).mT


def diagonal(matrix: Array) -> Array:
    """The (B, K) diagonals of (B, K, K) matrices."""
    return matrix.diagonal(axis1=1, axis2=2)


def times(matrix: Array, vector: Array) -> Array:
    """Each (J, K) matrix of a batch times its K-vector."""
    return (matrix @ vector[..., None])[..., 0]


def quadratic_form(matrix: Array, vector: Array) -> Array:
    """v'Mv for each matrix of a batch and its vector."""
    return np.einsum("bj,bjk,bk->b", vector, matrix, vector)


def group_means(values: Array, group: Array, weight: Array | None = None) -> Array:
    """For each of some values, the mean of those in its group. Groups are numbered from zero."""
    totals = np.bincount(group, values if weight is None else values * weight)
    return (totals / np.bincount(group, weight).clip(TINY))[group]
