"""When a unit's rows begin to show its arm of a treatment, and whether the arms then leave alike.

A regressor *waits* while it keeps its starting value for a unit and nearly all of its peers. See `arm_bias`.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import TINY, Array
from .risk_sets import Peers, RiskSet
from .visits import Visits

NEARLY_ALL = 0.9
ROUNDING = 1e-9  # of a regressor's spread within units


class Score(NamedTuple):
    """The sum over risk sets of (d - p) times some term, which has mean zero if that predicts no exit."""

    total: float
    variance: float

    @classmethod
    def of(cls, terms: list[tuple[RiskSet, Array]]) -> "Score":
        total = float(sum(at_risk.surprise @ term for at_risk, term in terms))
        return cls(total, sum(at_risk.variance @ term**2 for at_risk, term in terms))

    @property
    def p(self) -> float:
        return float(special.chdtrc(1, self.total**2 / (self.variance + TINY)))


class LaterExits(NamedTuple):
    """The exits once the arms are shown. Here a is the regressor, standardised among peers."""

    p: float  # of the test that a y predicts the first of them for no regressor
    covariance: float  # of those with a y, for the regressor with the least p
    imbalance: Array  # (K,), from all of them: that covariance with its noise, over the one with y


def waiting(visits: Visits, columns: list[int]) -> list[Array]:
    """(K, n) at each visit, for as long as any regressor waits."""
    return list(takewhile(np.any, _waiting(visits, columns)))


def _waiting(visits: Visits, columns: list[int]) -> Iterator[Array]:
    middle = visits.sizes[0] // 2
    starts = [np.partition(values, middle)[middle] for values in visits.regressors(0, columns)]
    waits = np.ones((len(columns), visits.sizes[0]), bool)
    for visit, date in enumerate(visits.dates[0]):
        peers, waits = Peers(date), waits[:, : len(date)].copy()
        for j in np.flatnonzero(waits.any(1)):
            (values,) = visits.regressors(visit, [columns[j]])
            at_start = abs(values - starts[j]) < ROUNDING
            waits[j] &= at_start & peers.of_units(peers.means(at_start) >= NEARLY_ALL)
        yield waits


def later_exits(visits: Visits, quits: list[RiskSet], columns: list[int], waits: list[Array]) -> LaterExits:
    """If a regressor never varies where units leave, its imbalance could be anything."""
    firsts, imbalance = [], np.full(len(columns), np.inf)
    for j, shown in enumerate(np.sum([own.any(1) for own in waits], 0)):
        if shown and (terms := list(_by_arm(visits, quits, columns[j]))):
            at_risk, term = next((own for own in terms if own[0].visit >= shown), terms[0])
            first, pooled = Score.of([(at_risk, term)]), Score.of(terms)
            firsts.append((first.p, abs(first.total) / len(term)))
            with_y = abs(sum(own.surprise @ own.summaries[0] for own, _ in terms))
            imbalance[j] = np.sqrt(pooled.total**2 + pooled.variance) / (with_y + ROUNDING)
    p, covariance = min(firsts, default=(1, 0))
    return LaterExits(max(len(firsts), 1) * p, covariance, imbalance)


def _by_arm(visits: Visits, quits: list[RiskSet], k: int) -> Iterator[tuple[RiskSet, Array]]:
    """Wherever regressor k varies among peers: a, times what it leaves unexplained of y."""
    for at_risk in quits:
        x = at_risk.peers.deviations(visits.regressors(at_risk.visit, [k]))[0, at_risk.units]
        if x.std() > ROUNDING:
            a, y = x / x.std(), at_risk.summaries[0]
            yield at_risk, a * (y - a * (a @ y) / len(a))
