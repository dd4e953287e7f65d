"""Inverses of batches of symmetric matrices, whatever the scales of their rows."""

import numpy as np
import scipy

from ..core.arrays import Array, diagonal, times

LEAST_PIVOT = 1e-6  # of a correlation matrix's Cholesky factor
WIDE = 100  # rows, past which an inverse is worth a call of its own to LAPACK


@np.errstate(all="ignore")
def inverse(matrix: Array) -> Array:
    """NaN where a matrix is not positive definite."""
    scale = _outer(diagonal(matrix) ** -0.5)
    correlation = matrix * scale
    try:  # the usual case, and several times quicker
        if diagonal(factor := np.linalg.cholesky(correlation)).min(initial=1) > LEAST_PIVOT:
            return (np.linalg.inv(correlation) if factor.shape[1] <= WIDE else _from_factor(factor)) * scale
    except np.linalg.LinAlgError:
        pass
    finite = np.isfinite(correlation).all((1, 2), keepdims=True)
    values, vectors = np.linalg.eigh(np.where(finite, correlation, 0))
    return (vectors / np.where(values > 1e-15, values, np.nan)[:, None]) @ vectors.mT * scale


def solved(matrix: Array, vector: Array) -> Array:
    """Each `inverse` times a vector. For one wide matrix that is well conditioned, its factor is enough."""
    if len(matrix) == 1 and matrix.shape[1] > WIDE:
        factor, solution, failed = scipy.linalg.lapack.dposv(matrix[0].T, vector[0])
        if not failed and (factor.diagonal() ** 2 > LEAST_PIVOT**2 * matrix[0].diagonal()).all():
            return solution[None]
    return times(inverse(matrix), vector)


def _from_factor(factors: Array) -> Array:
    """The inverses of matrices with these Cholesky factors."""
    inverses = np.empty(factors.shape)
    for factor, result in zip(factors, inverses, strict=True):
        upper = scipy.linalg.lapack.dpotri(factor.T)[0]
        result[:] = upper + np.triu(upper, 1).T
    return inverses


def positive_definite(matrix: Array) -> Array:
    """Whether v'Mv > 0 for every v. The matrices need not be symmetric."""
    return np.isfinite(inverse(matrix + matrix.mT).sum((1, 2)))


@np.errstate(all="ignore")
def generalised_inverse(matrix: Array) -> tuple[Array, Array]:
    """A generalised inverse of each positive semi-definite matrix, and its rank."""
    scale = _outer(np.nan_to_num(diagonal(matrix) ** -0.5, posinf=0))
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix * scale))
    nonzero = values > 1e-14 * values[:, -1:]
    return (vectors / np.where(nonzero, values, np.inf)[:, None]) @ vectors.mT * scale, nonzero.sum(1)


def _outer(vector: Array) -> Array:
    return vector[:, :, None] * vector[:, None]


class Factored:
    """n small positive definite matrices, (S, S, n), as L D L', with the n on NumPy's inner loop.

    For thousands of tiny systems this elimination is several times faster than a LAPACK call for each. It
    reads only the lower triangle.
    """

    def __init__(self, matrix: Array) -> None:
        self.lower, self.pivots = lower, pivots = np.empty(matrix.shape), np.empty(matrix.shape[1:])
        for j in range(len(matrix)):
            column = matrix[j:, j] - np.einsum("ikn,kn->in", lower[j:, :j], lower[j, :j] * pivots[:j])
            pivots[j] = column[0]
            np.divide(column, column[0], out=lower[j:, j])

    def solve(self, right: Array) -> Array:
        """For J right-hand sides, (S, J, n)."""
        solution, size = right.copy(), len(right)
        for j in range(1, size):
            solution[j] -= np.einsum("kn,kjn->jn", self.lower[j, :j], solution[:j])
        solution /= self.pivots[:, None]
        for j in reversed(range(size - 1)):
            solution[j] -= np.einsum("kn,kjn->jn", self.lower[j + 1 :, j], solution[j + 1 :])
        return solution
