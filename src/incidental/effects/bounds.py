"""Functions of a unit's outcomes whose means lie under and over its effect at every alpha (Chapter 14).

With Delta(alpha) for the effect's total over the unit's rows, the upper function U minimises

    E_prior U + lambda / 2 * E_prior (U - Delta)^2,   subject to   E[U | alpha] >= Delta(alpha) for all alpha,

and the lower one is the same for -Delta. Averaged over the units they bound the average effect, whatever the
effects' distribution. The prior is that of `posterior`. lambda falls as the root of the number of units: in a
large panel this is the linear programme for the sharp bounds, and in a small one it gives up a little width
to save more in variance. U is a combination of the `summaries`, and `programme` finds it.

Compare the outer bounds of Pakel and Weidner (2023). The penalty and the prior are our own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, pieces
from ..progress import progress_bar
from .effect import Shift
from .posterior import STRETCH, Posterior
from .programme import Programme
from .summaries import Units, rows_to_count, runs

CELLS = 200_000  # functions times points times programmes, solved at once


class Bounds(NamedTuple):
    """The lower and then the upper."""

    totals: list[Array]  # for each block, (2, effects, n): the functions at its units' own outcomes
    growth: Array  # (2, effects): the derivative of their sum in the log of all the slopes


def unit_bounds(posterior: Posterior) -> Bounds:
    panel, totals, growth = posterior.panel, [], np.zeros((2, len(posterior.effects)))
    with progress_bar(sum(block.y.size for block in panel.blocks), "rows") as bar:
        for block, chain, index, group in zip(
            panel.blocks, posterior.chains, posterior.index, posterior.group, strict=True
        ):
            shifts = [effect.move(block, chain).shift(posterior.beta) for effect in posterior.effects]
            targets, which, factor = _targets(shifts)
            own = np.zeros((2, 2, len(targets), block.weight.size))
            counted = rows_to_count(panel.n_units[0], block.length)
            for units in runs(panel.family, block.y[0], index, targets, group, chain, counted):
                own += _run_bounds(posterior, units)
            values, slopes = np.where(factor > 0, own[:, :, which], own[:, ::-1, which]) * factor
            totals.append(values)
            growth += slopes @ block.weight[0]
            bar.update(block.y.size)
    return Bounds(totals, growth)


def _targets(shifts: list[Shift]) -> tuple[list[Shift], list[int], Array]:
    """The distinct problems; each effect's; and its (effects, n) multiple. Plain derivatives share one."""
    plain = [shift.before is None and shift.after.shape[:2] == (1, 1) for shift in shifts]
    ones = np.ones(shifts[0].after.shape[2])
    targets = [Shift(ones[None, None])] if any(plain) else []
    which, factor = [], []
    for shift, is_plain in zip(shifts, plain, strict=True):
        which.append(0 if is_plain else len(targets))
        factor.append(shift.after[0, 0] if is_plain else ones)
        if not is_plain:
            targets.append(shift)
    return targets, which, np.array(factor)


def _run_bounds(posterior: Posterior, units: Units) -> Array:
    """The values and their growth, each (2, targets, n). Units that are alike share their functions."""
    (first, kind), seen = units.distinct(), units.seen()
    kinds, u = units.take(first), np.empty((2, 2 * len(units.shifts), len(seen), len(first)))
    for own in _pieces(kinds.points, u[0, ..., 0].size):
        piece = kinds.take(own)
        law = piece.law()
        programme = Programme(law, posterior.prior(piece.group, law.alpha), posterior.panel.n_units[0])
        stretched = piece.scaled(1 + STRETCH).law(law)
        u[..., own] = programme.coefficients(), programme.adjustment(stretched) / STRETCH
    return np.einsum("kjmn,mn->kjn", u.take(kind, -1), seen).reshape(2, 2, -1, len(kind))


def _pieces(points: Array, size: int) -> Iterator[Array]:
    """The positions of units whose grids have as many points, a few at a time."""
    for count in np.unique(points):
        own = np.flatnonzero(points == count)
        yield from pieces(own, len(own) * count * size, CELLS)
