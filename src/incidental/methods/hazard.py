"""Whether a unit's chance of leaving follows its outcomes, and which of them. See `exit_bias`.

The chance is fitted by a logit, in one Newton step from the chance that a unit shares with its peers. The
latest two outcomes stand beside the mean so far. If errors are independent, that mean has about all that the
outcomes say of the effect. So any slopes on the latest two show leaving that follows the outcomes themselves.
A first outcome is also its unit's mean and cannot tell the two apart, and so it gets a further slope.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from .risk_sets import RiskSet
from .visits import FAR, ROUNDING, Visits

LATEST, OUTCOMES = 2, 6  # how many of the logit's terms, counting from the first
STEPS = 3 * 2**0.5  # to a standard deviation, so that none ends at a round number
STEADY = 1e-6  # a ridge, since some terms repeat others: a binary outcome is its own square


class Hazard(NamedTuple):
    p: float  # of the test that the outcomes add nothing to the regressors
    latest: Array  # (2,), the slopes of the latest outcome and the one before


def hazard(
    sets: list[RiskSet], controls: Callable[[RiskSet], Sequence[Array]] = lambda at_risk: ()
) -> Hazard:
    """Any `controls` stand in the logit beside the regressors' index."""
    parts = [_score_and_information(own, controls(own)) for own in sets]
    score, information, of_score = map(total, zip(*parts, strict=True))
    size = sum(at_risk.variance.sum() for at_risk in sets)
    ridge = STEADY * size * np.eye(len(score))
    bread = np.linalg.inv(information + ridge)
    slopes, covariance = bread @ score, bread @ (of_score + ridge) @ bread
    tested = slopes[:OUTCOMES]
    statistic = tested @ np.linalg.solve(covariance[:OUTCOMES, :OUTCOMES], tested)
    return Hazard(float(special.chdtrc(OUTCOMES, statistic)), slopes[:LATEST])


def beyond_regressors(visits: Visits, sets: list[RiskSet], level: float) -> bool:
    """Whether the outcomes do more than stand in for some regressor. The first exits often settle that."""
    columns = [k for k in range(len(visits.panel.names)) if k not in visits.panel.lags]

    def controls(at_risk: RiskSet) -> list[Array]:
        x = visits.regressors(at_risk.visit, columns) + visits.offsets(at_risk.visit)
        linear = at_risk.peers.deviations(x)[:, at_risk.units]
        stepped = (_in_steps(at_risk, own[at_risk.units]) for own in x)
        return [*linear, *(_centred(own * own) for own in linear), *stepped]

    return any(hazard(some, controls).p < level for some in (sets[:1], sets))


def _in_steps(at_risk: RiskSet, x: Array) -> Array:
    """The change in the log odds of leaving among the other units with about the same x, as at an age limit.

    Were a unit's own exit counted, a few of these would explain every exit in a small panel.
    """
    standardised = (x - x.mean()) / (x.std() + ROUNDING)
    step = np.rint(STEPS * standardised.clip(-FAR, FAR)).astype(np.intp)
    step -= step.min()
    surprise, variance = (np.bincount(step, own)[step] - own for own in (at_risk.surprise, at_risk.variance))
    return surprise / (variance + at_risk.variance)


def _score_and_information(at_risk: RiskSet, controls: Sequence[Array]) -> tuple[Array, Array, Array]:
    """And the score's covariance, which is the information unless there are weights."""
    y, previous, mean, index, mean_index = at_risk.summaries
    linear = y, previous, mean, y if at_risk.visit == 0 else np.zeros(len(y))
    columns = [
        *linear,
        _centred(y * y),
        _centred(y * index),
        mean_index,
        index,
        _centred(index**2),
        *controls,
    ]
    score, (information, covariance) = np.zeros(len(columns)), np.zeros((2, len(columns), len(columns)))
    noise = None if at_risk.peers.weight is None else at_risk.variance * at_risk.weight
    for piece in at_risk.pieces():
        terms = np.array([column[piece] for column in columns])
        score += terms @ at_risk.surprise[piece]
        information += (terms * at_risk.variance[piece]) @ terms.T
        if noise is not None:
            covariance += (terms * noise[piece]) @ terms.T
    return score, information, information if noise is None else covariance


def _centred(products: Array) -> Array:
    products -= products.mean()
    return products
