"""What every method returns for a batch of panels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..errors import PanelError
from .arrays import Array, diagonal
from .block import Block
from .panel import Panel

Ends = Callable[[float], Array]  # a probability -> for each panel, an interval end that exceeds the truth so


class Residuals(NamedTuple):
    """The rows' part in an estimating equation, the sum of x * residual, for n units of one length."""

    values: Array  # (T, n), which add to zero in each unit
    slope: Array | None = None  # minus their derivative in the index: (T, T, n), or a (T, n) curvature


@dataclass(frozen=True)
class Influence:
    """One block's part in the error of J estimates: to first order, a row adds sensitivity * residual + rest.

    `variance` is the residual's if the model is right, up to a common factor. It says how much each row is
    expected to matter, and is None where all rows are alike. `regression` says that the estimate behaves like
    the regression of the rows on the block's x and the unit effects, weighted by that variance. `rare` says
    that a few unusual paths may carry most of the error, which that variance does not show.
    """

    block: Block
    sensitivity: Array  # (B, J, T, n)
    residual: Array  # (B, T, n)
    variance: Array | None = None  # (B, T, n)
    rest: Array | None = None  # (B, J, T, n)
    regression: bool = False
    rare: bool = False


# J linear combinations of the P parameters, (B, J, P) -> each block's influence on their estimates
InfluenceFunction = Callable[[Array], Iterable[Influence]]


class Opinions(NamedTuple):
    """Two estimates that differ, and the first with that difference as a further error."""

    plain: "Estimate"
    other: "Estimate"
    wider: "Estimate"

    def end(
        self, value: Callable[["Estimate"], Array], end: Callable[["Estimate"], Array], probability: float
    ) -> Array:
        """Of the interval for some value, given the `end` that each of the three would give it."""
        side = 1 if probability >= 0.5 else -1
        return one_sided_end(side, value(self.other) - value(self.plain), *map(end, self))


def one_sided_end(side: int, distance: Array, plain: Array, other: Array, wider: Array) -> Array:
    """From the lower (-1) or upper (1) ends of `Opinions`' three intervals.

    It is the wider one's on the side of the other estimate, and never inside either estimate's own.
    """
    own = np.where(side * distance >= 0, wider, plain)
    return side * np.maximum(side * own, side * other)


@dataclass(frozen=True)
class Estimate:
    """The P parameters are the K columns' coefficients, followed by the family's auxiliary parameters.

    Attributes:
        beta: (B, K).
        cov: (B, P, P).
        failure: (B,) strings: why a panel has no estimate, or "".
        auxiliary: A (B,) estimate for each of `Family.auxiliary`.
        errors: Where `cov` comes from, in words.
        df: Of the t distribution behind intervals: anything that broadcasts to (B, P).
        ends: By position, the parameters whose intervals are not a t distribution's.
        influence: Each row's part in the error, from which a sandwich is made.
        clustered: Whether `cov` is that sandwich, with degrees of freedom that count clusters.
        allowance: (B, P, P), the part of `cov` that stands for possible biases, which `influence` lacks.
        causes: Those biases' causes, in a few words each.
        opinions: Of one panel, if that includes the distance to a second estimate, and so has a direction.
        effects: (B, n) fitted effects for each block, at these coefficients.
        uncorrected: (B, P), the MLE that a correction started from.
        details: What only this method has, for the first panel.
        llf: Computes the first panel's maximised log-likelihood.
    """

    beta: Array
    cov: Array
    failure: Array
    auxiliary: Mapping[str, Array] = field(default_factory=dict)
    errors: str = "expected information"
    df: Any = np.inf
    ends: Mapping[int, Ends] = field(default_factory=dict)
    influence: InfluenceFunction | None = None
    clustered: bool = False
    allowance: Array | None = None
    causes: tuple[str, ...] = ()
    opinions: Opinions | None = None
    effects: list[Array] | None = None
    uncorrected: Array | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    llf: Callable[[], float] | None = None

    @cached_property
    def params(self) -> Array:
        """(B, P)."""
        return np.column_stack([self.beta, *self.auxiliary.values()])

    @property
    def se(self) -> Array:
        return np.sqrt(abs(diagonal(self.cov)))

    def position(self, name: str) -> int:
        """Where an auxiliary parameter stands in `params`."""
        return self.beta.shape[1] + list(self.auxiliary).index(name)

    def contrasts(self, weights: Array) -> Array:
        """(q, J) combinations of the first J parameters, as (q, P) ones of them all."""
        return np.pad(weights, [(0, 0), (0, self.params.shape[1] - weights.shape[1])])

    def at(self, params: Array) -> "Estimate":
        """With other (B, P) values of the parameters."""
        auxiliary = {name: params[:, self.position(name)] for name in self.auxiliary}
        return replace(self, beta=params[:, : self.beta.shape[1]], auxiliary=auxiliary)

    def allowing(self, bias: Array, cause: str, note: str, noise: Array | float = 0) -> "Estimate":
        """With a possible (B, P) bias counted as a further error, and any covariance of its estimate."""
        added = bias[:, :, None] * bias[:, None] + noise
        size = np.sqrt(diagonal(added))
        allowance = added if self.allowance is None else added + self.allowance
        ends = {k: partial(_widened, end, self.params[:, k], size[:, k]) for k, end in self.ends.items()}
        if "sigma2" in self.auxiliary and (variance := self.position("sigma2")) in ends:
            ends[variance] = partial(_not_negative, ends[variance])
        return replace(
            self,
            cov=self.cov + added,
            ends=ends,
            allowance=allowance,
            causes=(*self.causes, cause),
            opinions=None,
            notes=(*self.notes, note),
        )

    def shifted(self, change: Array) -> "Estimate":
        """With the parameters and their intervals moved by these (B, P) amounts."""
        ends = {k: partial(_shifted, end, change[:, k]) for k, end in self.ends.items()}
        return replace(self.at(self.params + change), ends=ends)

    def failing(self, *cases: Array | tuple[Any, Any]) -> "Estimate":
        """With further reasons for failure, as in `failures`."""
        return replace(self, failure=failures(self.failure, *cases))

    def checked(self, context: str = "") -> "Estimate":
        """This estimate of a single panel, unless it failed."""
        if self.failure[0]:
            raise PanelError(context + self.failure[0])
        return self

    def end(self, probability: float) -> Array:
        """The (B, P) interval ends that should exceed the truth with this probability."""
        ends = self.params + self.se * special.stdtrit(self.df, probability)
        for position, own in self.ends.items():
            ends[:, position] = own(probability)
        return ends

    def end_of(self, position: int, probability: float) -> Array:
        """The same for one parameter, (B,)."""
        if position in self.ends:
            return self.ends[position](probability)
        return replace(self, ends={}).end(probability)[:, position]

    def p_values(self, count: int) -> Array:
        """For the first `count` parameters, the level at which the interval just reaches zero."""
        df = np.broadcast_to(self.df, self.params.shape)[:, :count]
        p_values = 2 * special.stdtr(df, -abs(self.params[:, :count] / self.se[:, :count]))
        for position in self.ends.keys() & range(count):
            p_values[0, position] = level_at_zero(self.ends[position])
        return p_values


def _widened(end: Ends, estimate: Array, bias: Array, probability: float) -> Array:
    margin = end(probability) - estimate
    return estimate + np.sign(margin) * np.hypot(margin, special.ndtri(probability) * bias)


def _not_negative(end: Ends, probability: float) -> Array:
    return end(probability).clip(0)


def _shifted(end: Ends, change: Array, probability: float) -> Array:
    return end(probability) + change


def level_at_zero(end: Ends) -> float:
    """Bisect, on the normal scale, for the first panel's interval end that is zero."""
    low, high = -8.0, 8.0
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (low, middle) if end(special.ndtr(middle))[0] >= 0 else (middle, high)
    return 2 * special.ndtr(-abs(low + high) / 2)


def failures(*cases: Array | tuple[Any, Any]) -> Array:
    """For each panel, the first reason that applies, or "". A case is a (mask, reason), or other failures."""
    pairs = [case if isinstance(case, tuple) else (case != "", case) for case in cases]
    reasons = np.full(len(pairs[0][0]), "", dtype=object)
    for mask, reason in reversed(pairs):
        reasons = np.where(mask, np.asarray(reason, dtype=object), reasons)
    return reasons


def unidentified(panel: Panel) -> Array:
    """Failures for the panels of a batch that cannot determine every coefficient."""
    return failures(
        (panel.n_units == 0, "No unit's outcome varies."),
        (panel.redundant.either.any(1), "A regressor has no variation of its own within units."),
    )
