"""The working prior for a binary unit's effect: a bump around each row's even odds (Chapter 10).

    prior(alpha) = the sum over t of (WIDTH^2 - eta_t^2)^3, over the rows with |eta_t| < WIDTH,

where eta_t is the row's x'beta plus alpha. It moves with x'beta, so nothing depends on a regressor's origin.
Lengths are in units of the family's `index_scale`, and the weights do not add to one.
"""

import numpy as np

from ..core.arrays import Array

WIDTH = 4.0  # how far the prior extends to each side of a row's even odds
NEVER = 1e-9  # a chance of switching below any within the prior, for the points outside it


def grid(rows: Array, spacing: Array | float) -> Array:
    """The (points, n) multiples of `spacing` that cover the prior of units with these (T, n) x'beta."""
    lowest = np.ceil((-WIDTH - rows.max(0)) / spacing)
    points = int(((WIDTH - rows.min(0)) / spacing - lowest).max()) + 1
    return spacing * (lowest + np.arange(points)[:, None])


def grid_size(rows: Array, spacing: Array | float) -> Array:
    """About how many points each unit needs."""
    return (2 * WIDTH + np.ptp(rows, axis=0)) / spacing


def prior_weights(eta: Array) -> Array:
    """From each row's (T, ...) index at some points, the prior's weights there."""
    parabola = _parabola(eta)
    return np.einsum("t...,t...,t...->...", parabola, parabola, parabola)


def for_moments(prior: Array, switches: Array, power: float) -> Array:
    """A projection's weights: the prior's, over a power of the chance that the unit's outcome changes.

    That chance is about the moment's variance. Where it is small, the many units that never switch would
    turn the least misfit into a large bias.
    """
    return prior / (switches + NEVER) ** power


def prior_slopes(eta: Array) -> Array:
    """The derivative of those weights in each row's index, (T, ...)."""
    return -6 * eta * _parabola(eta) ** 2


def _parabola(eta: Array) -> Array:
    parabola = WIDTH**2 - eta * eta
    return parabola.clip(0, WIDTH**2, out=parabola)
