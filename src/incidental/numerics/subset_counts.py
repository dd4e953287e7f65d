"""The number of successes among r of a unit's T trials, picked at random (Chapter 14).

Its law depends on the trials' chances p, or their outcomes, only through the mean e_j of the product of
2p - 1 over all sets of j trials. For the chance of k successes is the coefficient of z^k in

    the sum over j of  C(r, j) e_j ((z - 1) / 2)^j ((z + 1) / 2)^(r - j).

Newton's identities give those means from the sums of the powers of 2p - 1. So the time grows as T r,
where that of `counts.count_chances` grows as T^2.
"""

from functools import cache

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from ..core.arrays import Array
from .counts import count_chances


def subset_count_chances(success: Array, size: int) -> Array:
    """From the (T, ...) chances of success, the (r + 1, ...) chances of each count, for r = min(T, size)."""
    if len(success) <= size:
        return count_chances(success)
    opposite, power = 1 - 2 * success, -np.ones(success.shape)
    sums, of_powers = np.ones((2, size + 1, *success.shape[1:]))  # the first, of the sets' products
    for j in range(1, size + 1):
        power *= opposite
        of_powers[j] = power.sum(0)
        sums[j] = np.einsum("i...,i...->...", sums[:j], of_powers[j:0:-1]) / j
    return np.tensordot(_coefficients(size) / special.binom(len(success), np.arange(size + 1)), sums, 1)


@cache
def _coefficients(size: int) -> Array:
    """Column j multiplies e_j."""
    columns = [
        special.binom(size, j) * polynomial.polyfromroots([1] * j + [-1] * (size - j))
        for j in range(size + 1)
    ]
    return np.column_stack(columns) / 2**size
