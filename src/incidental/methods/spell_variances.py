"""How a row's error variance may depend on its period and on its spell. See `quasi_likelihood`.

Noisy units may enter late or leave early, and a unit may settle down as it ages. The variance of a period
would then be wrong for the rows of some spells, and that biases a lag. So in a spell of group g

    log sigma2_it = a_t + b_g + gamma'f_it,

where f holds a few traits of the row's place in the spell, less their means in its period. If all spells have
the same dates, only a_t is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, cross
from .spells import Group


class Loadings(NamedTuple):
    """From one group's T + J parameters to its cells' log variances. Its b counts as a trait's, of ones."""

    f: Array  # (J, T, n), zero outside the spells

    def combine(self, parameters: Array) -> Array:
        """(..., T + J) to (..., T, n); n is one if there is no trait."""
        of_periods, of_traits = np.split(parameters, [self.f.shape[1]], -1)
        if not len(self.f):
            return of_periods[..., None]
        return of_periods[..., None] + np.tensordot(of_traits, self.f, 1)

    def by_spell(self, cells: Array) -> Array:
        """Each spell's sum of (B, T, n) values times their loadings, (B, T + J, n)."""
        if not len(self.f):
            return cells
        return np.hstack([cells, np.einsum("btn,jtn->bjn", cells, self.f)])

    def total(self, cells: Array) -> Array:
        """The same over all spells: (B, K, T, n) to (B, K, T + J)."""
        return np.concatenate([cells.sum(3), cross(cells, self.f[None])], 2)

    def products(self, cells: Array) -> Array:
        """The (B, T + J, T + J) sum of (B, T, n) values times the outer products of their loadings."""
        periods, with_traits = self.f.shape[1], self.total(cells[:, None] * self.f)
        matrix = np.zeros((len(cells), periods + len(self.f), periods + len(self.f)))
        matrix[:, periods:], matrix[:, :, periods:] = with_traits, with_traits.mT
        matrix[:, np.arange(periods), np.arange(periods)] = cells.sum(2)
        return matrix


class Variances:
    """The parameters: each period's a, then gamma, then each group's b if there are several."""

    def __init__(self, groups: Sequence[Group], periods: int) -> None:
        rows, values = np.zeros(periods), [_traits(group) for group in groups]
        sums, squares = np.zeros((2, len(values[0]), periods))
        for group, own in zip(groups, values, strict=True):
            count = group.present * group.count.mean(0)
            rows[group.periods] += count.sum(1)
            sums[:, group.periods] += np.vecdot(own, count)
            squares[:, group.periods] += np.vecdot(own * own, count)
        self.varying = np.flatnonzero((squares - sums**2 / rows).sum(1) > 1e-10 * rows.sum())
        self.means, self.scales = sums[self.varying] / rows, int(len(groups) > 1)
        shared = periods + len(self.varying)
        self.size = shared + self.scales * len(groups)
        self.places = [  # of each group's parameters among these
            np.r_[group.periods, periods:shared, shared + g : shared + g + self.scales]
            for g, group in enumerate(groups)
        ]

    def loadings(self, group: Group) -> Loadings:
        if not (self.varying.size or self.scales):
            return Loadings(np.zeros((0, *group.present.shape)))
        f = _traits(group)[self.varying] - self.means[:, group.periods, None]
        return Loadings(np.vstack([f, np.ones((self.scales, *group.present.shape))]) * group.present)

    def among(self, groups: Sequence[Group], rows: Array) -> Array:
        """The (T, size) map to each period's mean log variance in some rows, or else to its own a."""
        periods = self.means.shape[1]
        sums, count = np.zeros((periods, self.size)), np.zeros((periods, 1))
        wanted = np.bincount(rows, minlength=1 + max(group.rows.max() for group in groups)) > 0
        for group, place in zip(groups, self.places, strict=True):
            cells = group.present & wanted[group.rows]
            sums[group.periods[:, None], place[len(cells) :]] += np.vecdot(self.loadings(group).f, cells).T
            count[group.periods] += cells.sum(1, keepdims=True)
        return np.eye(periods, self.size) + sums / np.maximum(count, 1)


def _traits(group: Group) -> Array:
    """(J, T, n): how far along its spell a row comes, and whether it is the first or the last."""
    age, length = group.present.cumsum(0) - 1, group.present.sum(0)
    return np.stack([(2 * age + 1) / length - 1, age == 0, age == length - 1])
