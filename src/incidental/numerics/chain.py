"""The laws of a binary outcome whose chance depends on its last p values (Chapter 13).

A row's state is the number whose bit j - 1 is the outcome j rows earlier, so there are S = 2^p states, and
state a with outcome y leads to state (2a + y) mod S. `success` is each row's chance of a one in each state,
(T, S, points, n), at some points for the unit's effect. `start` is each unit's first state, (n,).
Any (points, n) `mass` multiplies the chances at each point, so that their sum over the points is a mixture's.
"""

import numpy as np

from ..core.arrays import TINY, Array


def states(y: Array, order: int) -> Array:
    """From (..., T, n) outcomes, the state of each row and of the one after the last: (..., T + 1, n)."""
    state = np.zeros((*y.shape[:-2], y.shape[-2] + 1, y.shape[-1]), np.intp)
    for j in range(min(order, y.shape[-2])):
        state[..., j + 1 :, :] += y[..., : y.shape[-2] - j, :].astype(np.intp) << j
    return state


def state_chances(success: Array, start: Array, mass: Array | float = 1.0) -> tuple[Array, Array]:
    """Each row's chance of being in each state, and of that and a one. Both are (T, S, points, n)."""
    visits, ones = np.empty((2, *success.shape))
    np.multiply(_certain(start, success.shape[1]), mass, out=visits[0])
    np.multiply(visits[0], success[0], out=ones[0])
    for t in range(1, len(success)):
        after_zero, after_one = visits[t, 0::2], visits[t, 1::2]
        _merge(visits[t - 1], after_zero)
        _merge(ones[t - 1], after_one)
        after_zero -= after_one
        np.multiply(visits[t], success[t], out=ones[t])
    return visits, ones


def summary_chances(success: Array, start: Array, mass: Array | float = 1.0) -> Array:
    """The joint law of the final state and the number of ones, (S, T + 1, points, n).

    Two states that differ only in their oldest outcome lead to the same two states. So each row overwrites
    such a pair's laws of the count with the following pair's, and the whole recursion needs one array.
    """
    periods, size = success.shape[:2]
    final = np.zeros((size, periods + 1, *success.shape[2:]))
    laws = [list(final)]  # for each row, each state's law of the count so far
    for _ in range(periods):  # a one raises the count, so the law before it lies one place further on
        laws.insert(0, [law[:-1] for law in laws[0][0::2]] + [law[1:] for law in laws[0][1::2]])
    for law, first in zip(laws[0], _certain(start, size), strict=True):
        np.multiply(first, mass, out=law[0])
    for chance, by_state in zip(success, laws, strict=False):
        for s in range(size // 2):
            zero, one = by_state[s], by_state[s + size // 2]
            rising = zero * chance[s]
            zero += one
            one *= chance[s + size // 2]
            one += rising
            zero -= one
    return final


def given_outcomes(success: Array, known: Array) -> Array:
    """The chances of success, given the outcomes of some rows. `known` is (T, n), and -1 in the others.

    Working backwards, each outcome's chance is multiplied by that of the known outcomes that follow it.
    """
    conditional, later = np.empty(success.shape), np.ones(success.shape[1:])
    for t in reversed(range(len(success))):
        zero = (1 - success[t]) * np.tile(later[0::2], (2, 1, 1)) * (known[t] != 1)
        one = success[t] * np.tile(later[1::2], (2, 1, 1)) * (known[t] != 0)
        conditional[t] = one / (zero + one + TINY)
        later = (zero + one) / (zero + one + TINY).max(0)
    return conditional


def _merge(by_state: Array, out: Array) -> None:
    """Add up the states that differ only in their oldest outcome, which the next state forgets."""
    np.add(by_state[: len(out)], by_state[len(out) :], out=out)


def _certain(start: Array, size: int) -> Array:
    return np.eye(size).take(start, 1)[:, None]
