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
    """The first exits once the arms are shown. Here a is the regressor, standardised among peers."""

    p: float  # of the test that a y does not predict them
    covariance: float  # of leaving with a y
    imbalance: float  # that covariance with its noise, over the one with y. It is 0 if the arms leave alike.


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
    """The worst that any regressor shows. With no such exits, the imbalance could be anything."""
    found = []
    for k, shown in zip(columns, np.sum([own.any(1) for own in waits], 0), strict=True):
        if shown and (at_risk := next((own for own in quits if own.visit >= shown), None)):
            x = at_risk.peers.deviations(visits.regressors(at_risk.visit, [k]))[0, at_risk.units]
            if x.std() > ROUNDING:
                found.append(_by_arm(at_risk, x / x.std()))
    if not found:
        return LaterExits(1, 0, np.inf)
    worst = min(found)
    return LaterExits(len(found) * worst.p, worst.covariance, max(own.imbalance for own in found))


def _by_arm(at_risk: RiskSet, a: Array) -> LaterExits:
    y = at_risk.summaries[0]
    by_arm = Score.of([(at_risk, a * (y - a * (a @ y) / len(a)))])
    imbalance = np.sqrt(by_arm.total**2 + by_arm.variance) / (abs(at_risk.surprise @ y) + ROUNDING)
    return LaterExits(by_arm.p, abs(by_arm.total) / len(a), imbalance)
