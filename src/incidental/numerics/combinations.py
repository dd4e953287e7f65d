"""Intervals and tests for linear combinations of the slopes, c'beta.

A slope's own interval may be lopsided, or have no end, as near a unit root. A combination's is then built
from those of its slopes, and not from their errors alone. With R for the slopes' correlations, and d_k for
c_k times the distance to the end of slope k's interval that raises the combination, its upper margin is

    the root of d'Rd.

That is the slope's own interval if there is only one, and the usual one if theirs are symmetric. If the
fit allows for a second opinion, a combination holds that one's interval as a slope does.

Source: Donner and Zou (2012) call this recovering the variance estimates.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.estimate import Estimate, level_at_zero
from ..core.panel import Panel
from ..errors import PanelError
from .covariance import joint_df
from .own_errors import with_own_errors


@dataclass(frozen=True)
class Combinations:
    """Of the first `count` coefficients of a single panel's estimate. `weights` is c, (count,)."""

    estimate: Estimate
    count: int
    _margins: dict[float, Array] = field(default_factory=dict)
    _opinions: dict[int, "Combinations"] = field(default_factory=dict)

    @property
    def beta(self) -> Array:
        return self.estimate.beta[0, : self.count]

    @property
    def cov(self) -> Array:
        return self.estimate.cov[0, : self.count, : self.count]

    @cached_property
    def correlation(self) -> Array:
        return _correlation(self.cov)

    def fit_for(self, panel: Panel, matrix: Array) -> "Combinations":
        """With any clustered errors allowing for how few clusters inform these (q, count) combinations."""
        estimate = with_own_errors(panel, self.estimate, matrix)
        return self if estimate is self.estimate else Combinations(estimate, self.count)

    def se(self, weights: Array) -> float:
        return float(np.sqrt(abs(weights @ self.cov @ weights)))

    def df(self, weights: Array) -> float:
        """The least among the slopes that enter one combination, or any of several."""
        df = np.broadcast_to(self.estimate.df, self.estimate.params.shape)[0, : self.count]
        return float(df[np.atleast_2d(weights).any(0)].min())

    def is_symmetric(self, weights: Array) -> bool:
        """Whether all the slopes that enter have t intervals."""
        return self.estimate.ends.keys().isdisjoint(np.flatnonzero(np.atleast_2d(weights).any(0)))

    def end(self, weights: Array, probability: float) -> float:
        """The end of the interval that should exceed the truth with this probability."""
        value, usual = weights @ self.beta, self.se(weights) * special.stdtrit(self.df(weights), probability)
        if self.is_symmetric(weights):
            return float(value + usual)
        if (both := self.estimate.opinions) and np.count_nonzero(weights) > 1:
            return float(
                both.end(
                    lambda own: weights @ self._of(own).beta,
                    lambda own: np.array(self._of(own).end(weights, probability)),
                    probability,
                )
            )
        same, opposite = self._to_ends(probability), self._to_ends(1 - probability)
        distances = np.select([weights > 0, weights < 0], [same, opposite])
        if np.count_nonzero(weights) == 1:
            return float(value + weights @ distances)
        margins, side = weights * abs(distances), np.sign(probability - 0.5)
        if not np.isfinite(margins).all():
            return float(np.copysign(np.inf, side))
        # Unequal margins of correlated slopes could cancel by accident, so the usual one is the least.
        return float(value + side * max(np.sqrt(abs(margins @ self.correlation @ margins)), abs(usual)))

    def p_value(self, weights: Array, value: float) -> float:
        """The level at which the interval just reaches this value."""
        if self.is_symmetric(weights):
            ratio = (weights @ self.beta - value) / self.se(weights)
            return float(2 * special.stdtr(self.df(weights), -abs(ratio)))
        return level_at_zero(partial(self._end_less, weights, value))

    def joint_test(self, panel: Panel, matrix: Array, values: Array) -> tuple[float, float]:
        """Wald's statistic for matrix @ beta = values, and its p-value."""
        if (both := self.estimate.opinions) and self._moves_away(both.other, matrix, values):
            statistic, p = self._of(both.plain).joint_test(panel, matrix, values)
            second = Combinations(replace(both.other, influence=None), self.count)
            return statistic, max(p, second.joint_test(panel, matrix, values)[1])
        count, df, clustered = len(matrix), self.df(matrix), self.estimate.clustered
        errors = np.array([self.se(weights) for weights in matrix])
        correlation = _correlation(matrix @ self.cov @ matrix.T)
        if np.linalg.matrix_rank(correlation, 1e-10) < count or (clustered and df <= count - 1):
            raise PanelError(
                f"The data cannot test {count} restrictions at once: too few clusters inform these slopes, "
                f"which have {df:.1f} degrees of freedom. Test fewer, or their sum."
            )
        ratios = (matrix @ self.beta - values) / errors
        statistic = guarded = float(ratios @ np.linalg.solve(correlation, ratios))
        if count == 1:
            return statistic, self.p_value(matrix[0], values[0])
        if clustered and self.estimate.influence is not None:  # noisy clusters may be fewer than the design's
            df = min(df, joint_df(panel, self.estimate.influence, self.estimate.contrasts(matrix)))
        if not self.is_symmetric(matrix):
            # Use the t ratios that would give the restrictions their own p-values, if those say less.
            own = np.array([self.p_value(*restriction) for restriction in zip(matrix, values, strict=True)])
            ratios = np.copysign(special.stdtrit(df, own / 2), ratios)
            guarded = min(statistic, float(ratios @ np.linalg.solve(correlation, ratios)))
        if np.isinf(df):
            return statistic, float(special.chdtrc(count, guarded))
        # A clustered covariance is itself a noisy matrix, as in Hotelling's test.
        left = df - count + 1 if clustered else df
        return statistic, float(special.fdtrc(count, left, guarded / count * left / df))

    def _moves_away(self, other: Estimate, matrix: Array, values: Array) -> bool:
        """Whether a second estimate is further from the restrictions, so that its distance is no excuse."""
        errors = np.array([self.se(weights) for weights in matrix])
        own, step = (
            (matrix @ self.beta - values) / errors,
            matrix @ (self._of(other).beta - self.beta) / errors,
        )
        inverse = np.linalg.pinv(_correlation(matrix @ self.cov @ matrix.T))
        return not self.is_symmetric(matrix) and bool(own @ inverse @ step > 0)

    def _of(self, estimate: Estimate) -> "Combinations":
        """The same for one of its opinions."""
        return self._opinions.setdefault(id(estimate), Combinations(estimate, self.count))

    def _end_less(self, weights: Array, value: float, probability: float) -> Array:
        return np.array([self.end(weights, probability) - value])

    def _to_ends(self, probability: float) -> Array:
        if probability not in self._margins:
            self._margins[probability] = self.estimate.end(probability)[0, : self.count] - self.beta
        return self._margins[probability]


def _correlation(cov: Array) -> Array:
    se = np.sqrt(np.diag(cov))
    return cov / np.outer(se, se)
