"""The bias from units that leave before their rows show which arm of a treatment they are in (Chapter 11).

Until then the arms look alike, and `exit_bias` must take them to leave alike. If the unlucky leave from one
arm only, its stayers begin too high and then fall back, as if treated.

Among the stayers, let a be the treatments' means over a unit's rows, made uncorrelated and of unit variance.
Let y be the latest outcome, less its mean among all peers, leavers included. Selection that differs by arm
adds to the *gap*, the sum of a y, and a regression of the shares on a y turns what it adds into a bias. But
the arms may also differ in their effects, which can make a gap or hide one. So what is put down to selection
is the gap, kept between two bounds:

- At most, all the exits came from one arm, or from opposite ends of two.
- At least, they were as unbalanced as the exits after the arms are shown. With none, the bounds meet.

Those later exits can also raise both bounds.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import TINY, Array, group_means
from ..core.estimate import Estimate
from .allowance import LEVEL, allowing_bias, unit_shares
from .arms import Score, first_exits, imbalance
from .hazard import beyond_regressors
from .risk_sets import RiskSet, RiskSets
from .visits import ROUNDING, Visits


class _Outcomes(NamedTuple):
    """Some units' number, and the total and variance of their y."""

    size: float
    total: float
    variance: float

    @classmethod
    def of(cls, at_risk: RiskSet, which: Array) -> "_Outcomes":
        y, w = at_risk.summaries[0, which], at_risk.weight[which]
        size = w.sum() + TINY
        return cls(size, w @ y, w @ (y - w @ y / size) ** 2 / size)


def with_arm_bias(
    visits: Visits, risks: RiskSets, columns: list[int], waits: list[Array], estimate: Estimate
) -> Estimate:
    """For these regressors, and their `waiting`."""
    panel, (quits, pauses) = visits.panel, risks
    sets = [(own, waits[own.visit][:, own.units]) for own in quits + pauses if own.visit < len(waits)]
    p_later, covariance = first_exits(visits, quits, columns, waits)
    if not (p := min(_p_value(visits, sets), p_later)) < LEVEL:
        return estimate
    imbalances = np.full(len(columns), np.inf)
    for j in np.flatnonzero(waits[0].any(1)):
        imbalances[j] = imbalance(visits, quits, columns[j])
    shares = visits.of_units(unit_shares(panel, estimate))
    means = np.hstack([[b.column(k)[0].mean(0) / visits.spread[k] for k in columns] for b in visits.blocks])
    means, bias, hidden = visits.of_units(means), np.zeros(len(shares)), np.zeros((len(shares), len(columns)))
    for at_risk, mask in sets:
        if not (stays := ~at_risk.leaves & mask.any(0)).any():
            continue
        units, y = np.arange(len(visits.lengths))[at_risk.units][stays], at_risk.summaries[0, stays]
        stayers, leavers = (_Outcomes.of(at_risk, which) for which in (stays, at_risk.leaves & mask.any(0)))
        alike = pd.factorize(at_risk.dates[stays] * (visits.lengths[0] + 1) + visits.lengths[units])[0]
        a, axes = _arms(alike, means[:, units], mask[:, stays], w := at_risk.weight[stays])
        gap, slopes = _gap_and_slopes(shares[:, units], a, y - group_means(y, alike, w), w)
        size = np.linalg.norm(gap) + TINY
        most = _from_one_arm(np.linalg.norm(a, axis=0).max(), size, stayers, leavers.size)
        least = np.fmin(most, imbalances * abs(stayers.total))
        most = max(most, _from_opposite_ends(stayers, leavers))
        if p_later < LEVEL:
            everyone = stayers.size + leavers.size
            least, most = (np.maximum(own, covariance * everyone) for own in (least, most))
        bias += slopes @ gap * min(most / size, 1)
        hidden += slopes @ axes.T * np.sqrt((least**2 - (axes @ gap) ** 2).clip(0))  # with unknown signs
    return allowing_bias(panel, estimate, bias, hidden @ hidden.T, "arms", p)


def _p_value(visits: Visits, sets: list[tuple[RiskSet, Array]]) -> float:
    """Of the tests that neither y nor its square predicts an exit, unless by standing in for a regressor."""
    latest = [(own, own.summaries[0] * mask.any(0)) for own, mask in sets]
    p = min(
        Score.of(latest).p,
        Score.of([(own, y**2 - np.average(y**2, weights=own.weight)) for own, y in latest]).p,
    )
    return p if p < LEVEL and beyond_regressors(visits, [own for own, _ in sets], LEVEL) else 1


def _arms(alike: Array, means: Array, mask: Array, w: Array) -> tuple[Array, Array]:
    """The stayers' a, and its axes. It is centred among peers of one length, since exits hide arms."""
    a = np.array([(own - group_means(own, alike, w)) * waits for own, waits in zip(means, mask, strict=True)])
    variances, axes = np.linalg.eigh(a * w @ a.T / w.sum())
    varies = variances > ROUNDING
    return (axes[:, varies] / np.sqrt(variances[varies])).T @ a, axes[:, varies]


def _gap_and_slopes(shares: Array, a: Array, y: Array, w: Array) -> tuple[Array, Array]:
    """The slopes are on a times y's deviation within its arm, which is all that selection acts on."""
    gap = a @ (w * y)
    terms = a * (y - gap @ a / w.sum())
    return gap, shares @ terms.T @ np.linalg.inv(terms * w @ terms.T + ROUNDING * w.sum() * np.eye(len(a)))


def _from_opposite_ends(stayers: _Outcomes, leavers: _Outcomes) -> float:
    """What the exits add to the gap if the leavers' excess of variance is all between two arms."""
    return float(leavers.size * np.sqrt(max(leavers.variance - stayers.variance, 0)))


def _from_one_arm(a: float, gap: float, stayers: _Outcomes, leavers: float) -> float:
    """What the exits add to the gap if all were from the arm at a, which has 1 / (1 + a^2) of the stayers."""
    in_arm = stayers.size / (1 + a**2)
    above_leavers = abs(stayers.total) * (1 / stayers.size + 1 / leavers) + a * gap / stayers.size
    return float(a * in_arm * above_leavers * leavers / (in_arm + leavers))
