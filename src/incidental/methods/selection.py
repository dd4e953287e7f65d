"""Move a panel's readings to where they would be had its units left at random. See `dropout`.

Suppose that leaving depends only on a few summaries of what a unit has shown so far: x, of its exogenous
regressors, and s, of the rest. Then the law of s given x differs between those who quit, pause and stay, but
the regression of any other reading on both does not. So give each side's s the regression on x and the
covariance of all together, by a linear map, and let every reading follow along its own regression. If these
are linear, as for normal data, the sides then agree in their means and covariances, and the estimators depend
on nothing else. The exogenous regressors stay as they are, and so keep their zeros and identities.

That is done for each age at which units leave, from the last to the first, so that those who stay are by
then alike. There are n units, A ages and q summaries.

Sources: Pearson (1903) and Lawley (1943), for means and covariances under selection. Chapter 11.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.arrays import TINY, Array, group_means
from .exits import Exits, enough_units

PRIOR = 5  # units' worth of information, which steadies a regression or a covariance that rests on few
EVIDENCE = 2  # times the sum of squares that a regression would explain by chance
FAR = 2.5  # times the median distance from the centre. A unit beyond is scaled down, lest it rule.


class Readings:
    """J series of m readings, with the unit and age of each reading, unit by unit and in time order.

    They are held as (J, A, n) steps from a unit's previous reading, after a first in levels. A step is free
    of the effect, so its regression is precise even among the few units that reach a late age. A step across
    a gap moves as the single steps of its peers would add up to. But if the gap is the rule, as in a rotating
    survey, such steps have a place among the A, and so a regression, of their own.
    """

    def __init__(self, exits: Exits, values: Array, unit: Array, age: Array) -> None:
        first = np.diff(unit, prepend=-1) != 0
        steps = np.where(first, values, np.diff(values, prepend=0))
        span, kept = np.where(first, 0, np.diff(age, prepend=0)), first | (age <= exits.horizon)
        leaps = kept & _is_usual_gap(age, span, len(exits.entry))
        regressed = (span <= 1) | leaps
        peers = exits.peers_of(unit, age, np.where(regressed, span, -1))
        centred = steps - np.stack([group_means(series, peers) for series in steps])

        # A leap's place is just before that of the single steps which end at the same age.
        order = age.clip(max=exits.horizon) - leaps / (span + 2)
        order, place = np.unique(np.where(first, -np.inf, order), return_inverse=True)
        self.ages, self.cells = np.ceil(order), (place, unit)

        def laid_out(flat: Array) -> Array:
            dense = np.zeros((*flat.shape[:-1], len(self.ages), len(exits.entry)))
            dense[..., place[kept], unit[kept]] = flat[..., kept]
            return dense

        self.steps, self.centred = laid_out(steps), laid_out(centred)
        self.present, self.regressed = laid_out(kept), laid_out(regressed)
        self.moves = np.zeros(self.steps.shape)

        # The places at which each unit moves: every single step after its first, but for those that it leaps.
        self.takes = (self.ages[:, None] > laid_out(age)[0]) & (self.ages == order)[:, None]
        for at in np.flatnonzero(self.ages != order):
            own = leaps & (place == at)
            leapt = (self.ages > self.ages[at] - span[own][0]) & (self.ages <= self.ages[at])
            self.takes[np.ix_(leapt, unit[own])] = False
        self.takes[0] = self.takes[place[leaps], unit[leaps]] = True

    @property
    def change(self) -> Array:
        """How far each of the (J, m) readings has moved."""
        return self.moves.cumsum(1)[:, *self.cells]

    def so_far(self, age: int, parts: Array, units: Array) -> Array:
        """(2, q, units), as seen and as moved: some combinations at this age, then their means so far."""
        reached = slice(np.searchsorted(self.ages, age, "right"))
        readings_since = self.present[reached][::-1].cumsum(0)[::-1]
        weights = np.stack([np.ones(readings_since.shape), readings_since / readings_since[0]])
        sums = [
            parts @ np.einsum("jan,wan->wjn", own[:, reached], weights) for own in (self.steps, self.moves)
        ]
        return np.cumsum(sums, 0).reshape(2, -1, sums[0].shape[2])[..., units]

    def follow(self, s: Array, move: Array) -> None:
        """Regress each age's steps on the (n, q) s, and move them as s moves.

        s begins with an intercept. Any factor by which that is below one scales the unit's steps too. A
        regression that explains little more than chance would is shrunk to zero, since it adds only noise.
        """
        size, products = s.shape[1], s[:, :, None] * s[:, None]
        squares = np.tensordot(self.regressed, products, 1) + PRIOR * np.eye(size)
        steps = (self.centred + self.moves) * (self.regressed * s[:, 0])
        slopes = np.linalg.solve(squares, (totals := steps @ s)[..., None])[..., 0]
        by_chance = size * np.vecdot(steps, steps) / squares[:, 0, 0]
        kept = (1 - EVIDENCE * by_chance / (np.vecdot(slopes, totals) + TINY)).clip(0)
        self.moves += (kept[..., None] * slopes) @ move.T * self.takes


def _is_usual_gap(age: Array, span: Array, units: int) -> Array:
    """Whether more of the steps that end at a reading's age have its span than are single."""
    end = pd.factorize(age)[0]
    kind = pd.factorize(end * (span.max() + 1) + span)[0]
    alike, single = np.bincount(kind)[kind], np.bincount(end, span == 1)[end]
    return (span > 1) & (alike > single) & (alike >= enough_units(units))


def undo_selection(
    exits: Exits, rows: Readings, parts: Array, given: Readings, others: Sequence[Readings]
) -> None:
    """In place. s comes from (q / 2, J) combinations of the rows' series, and x from the `given` one."""
    for age in exits.ages[::-1]:
        at_risk = np.flatnonzero((exits.age == age) & exits.at_risk)
        units = exits.unit[at_risk]
        summaries = np.hstack([given.so_far(age, np.eye(1), units), rows.so_far(age, parts, units)])
        summaries = np.apply_along_axis(_centred, 2, summaries, exits.peers[at_risk])
        radius = np.linalg.norm(np.vstack(_standardised(summaries)), axis=0)
        scale = np.minimum(FAR * np.median(radius) / (radius + TINY), 1)
        x, s = _standardised(np.apply_along_axis(_centred, 2, summaries * scale, exits.peers[at_risk]))
        within, distance = _alike(x, s, exits.fate[at_risk], exits.surprise[:, at_risk])
        predictors, move = np.zeros((2, len(exits.entry), 1 + len(within)))
        predictors[units, 0], predictors[units, 1:], move[units, 1 + len(x) :] = scale, within.T, distance.T
        for readings in rows, *others:
            readings.follow(predictors, move)


def _centred(values: Array, peers: Array) -> Array:
    return values - group_means(values, peers)


def _standardised(summaries: Array) -> tuple[Array, Array]:
    """x and s, uncorrelated and with unit variances, from (2, 2 + q, n) summaries as seen and as moved."""
    size = summaries.shape[2]
    summaries = summaries / (summaries[0].std() + TINY)  # one scale will do: all are in the outcome's units
    x = _whitening(summaries[0, :2]) @ summaries[0, :2]
    seen, moved = summaries[:, 2:] - summaries[:, 2:] @ x.T @ x / size
    s = _whitening(seen) @ moved  # what was redundant as seen has gained only noise by moving
    return x, _whitening(s) @ s


def _whitening(values: Array) -> Array:
    axes, deviations = _principal(values @ values.T / values.shape[1])
    return (axes / deviations).T


def _alike(x: Array, s: Array, fate: Array, surprise: Array) -> tuple[Array, Array]:
    """The deviations of x and s from their own side's means, and how far s must move."""
    both, given, free = np.vstack([x, s]), slice(len(x)), slice(len(x), None)
    within = both - both @ surprise.T @ np.linalg.pinv(surprise @ surprise.T, 1e-10) @ surprise
    common, move = within @ within.T / len(fate), -s
    for side in fate == np.unique(fate)[:, None]:
        own = within[:, side]
        covariance = (own @ own.T + PRIOR * common) / (side.sum() + PRIOR)
        slopes = covariance[free, given] @ np.linalg.pinv(covariance[given, given], 1e-10)
        axes, deviations = _principal(covariance[free, free] - slopes @ covariance[given, free])
        move[:, side] += axes / deviations @ axes.T @ (own[free] - slopes @ own[given])
    return within, move


def _principal(covariance: Array) -> tuple[Array, Array]:
    """The principal axes along which there is any variation, and the standard deviation along each."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors[:, values > 1e-12], np.sqrt(values[values > 1e-12])
