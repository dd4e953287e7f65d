"""When a unit's rows begin to show its arm of a treatment, and whether the arms then leave alike.

A regressor *waits* while it keeps its starting value for a unit and nearly all of its peers. Once it varies,
let a be that regressor standardised among peers, and y the latest outcome. See `arm_bias`.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import TINY, Array
from .risk_sets import Peers, RiskSet
from .visits import ROUNDING, Visits

NEARLY_ALL = 0.9


class Score(NamedTuple):
    """The sum over risk sets of (d - p) times some term, which has mean zero if that predicts no exit."""

    total: float
    variance: float

    @classmethod
    def of(cls, terms: list[tuple[RiskSet, Array]]) -> "Score":
        total = float(sum(at_risk.surprise @ term for at_risk, term in terms))
        return cls(total, sum(at_risk.variance * at_risk.weight @ term**2 for at_risk, term in terms))

    @property
    def p(self) -> float:
        return float(special.chdtrc(1, self.total**2 / (self.variance + TINY)))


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


def first_exits(
    visits: Visits, quits: list[RiskSet], columns: list[int], waits: list[Array]
) -> tuple[float, float]:
    """Whether a y predicts the first exits once the arms are shown: the p-value, and the covariance.

    Both are for the regressor that gives the strongest evidence.
    """
    found = []
    for k, shown in zip(columns, np.sum([own.any(1) for own in waits], 0), strict=True):
        later_first = [own for own in quits if own.visit >= shown] + quits  # a rare treatment waits for ever
        if shown and (first := next(_by_arm(visits, later_first, k), None)):
            score = Score.of([first])
            found.append((score.p, abs(score.total) / first[0].weight.sum()))
    p, covariance = min(found, default=(1, 0))
    return max(len(found), 1) * p, covariance


def imbalance(visits: Visits, quits: list[RiskSet], k: int) -> float:
    """The covariance of all exits with a y, and its noise, over that with y. Unseen, it could be anything."""
    if not (terms := list(_by_arm(visits, quits, k))):
        return np.inf
    score, with_y = Score.of(terms), abs(sum(own.surprise @ own.summaries[0] for own, _ in terms))
    return float(np.sqrt(score.total**2 + score.variance) / (with_y + ROUNDING))


def _by_arm(visits: Visits, quits: list[RiskSet], k: int) -> Iterator[tuple[RiskSet, Array]]:
    """Wherever regressor k varies among peers: a, times what it leaves unexplained of y."""
    for at_risk in quits:
        x = at_risk.peers.deviations(visits.regressors(at_risk.visit, [k]))[0, at_risk.units]
        if x.std() > ROUNDING:
            y, w = at_risk.summaries[0], at_risk.weight
            a = x / np.sqrt(np.average(x * x, weights=w))
            yield at_risk, a * (y - a * np.average(a * y, weights=w))
