"""A model with known parameters, from which panels can be drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..core.arrays import Array, flat
from ..core.block import BLOCK_ROWS, Block
from ..core.families import Family, family_named
from ..core.panel import PREDETERMINED, History, Panel
from ..errors import PanelError, whole_number
from .lagged_outcomes import draw_paths, first_mean, lag_name, lag_term


class Units(NamedTuple):
    """Some units of a design. With rho, their outcomes start one period early."""

    y: Array  # (B, T, n)
    x: Array  # (B, K, T, n)
    weight: Array  # (B, n)


@dataclass(frozen=True, eq=False)
class Design:
    """A data-generating process, for `limit` and `monte_carlo`.

    Args:
        family: `gaussian`, `logit`, `probit` or `poisson`.
        x: The regressors' path, shared by all units: T values, or T rows of K. Or a function
            `x(rng, alpha)` that returns one such path for each effect in the array `alpha`.
        beta: The slope, or K slopes.
        effects: A SciPy distribution of the unit effects; standard normal by default.
        periods: T, for a design without regressors.
        sigma2: The Gaussian error variance; or with `rho`, one for each period, whose mean is the truth.
        rho: The coefficient on the outcome's lag, or for counts on log(1 + lag). Each unit then has one more
            reading, before its T periods, drawn with x at zero: from its stationary distribution, or for
            counts as if it followed a zero.
        start: Another first reading. If Gaussian, two numbers (a, s) for a * effect + s * a standard normal
            draw; a unit root needs them. Otherwise a function from the effects to the reading's mean.
        feedback: In a Gaussian design, each regressor gains this multiple of the last outcome, and so is
            predetermined.

    >>> import incidental as inc
    >>> inc.Design("probit", x=[0, 0, 1, 1], beta=0.5).truth
    {'x': 0.5}
    >>> inc.Design(periods=4, rho=0.5).truth
    {'lag(y)': 0.5, 'sigma2': 1.0}
    """

    family: str = "gaussian"
    x: ArrayLike | Callable[[np.random.Generator, Array], ArrayLike] | None = None
    beta: ArrayLike = 1.0
    effects: Any = None
    periods: int | None = None
    sigma2: ArrayLike = 1.0
    rho: float | None = None
    start: Any = None
    feedback: float = 0.0

    def __post_init__(self) -> None:
        if self.effects is None:
            object.__setattr__(self, "effects", scipy.stats.norm())
        try:
            np.asarray_chkfinite(self.effects.median()).item()
            self.effects.cdf(0)
        except (AttributeError, TypeError, ValueError):
            raise PanelError(
                "effects must be a SciPy distribution, such as scipy.stats.norm(0, 1)."
            ) from None
        if self.rho is not None and np.ndim(self.rho):
            raise PanelError("rho must be one number: a design has only the first lag.")
        if not self.model.least_squares and (self.variances != 1).any():
            raise PanelError(f"A {self.family} design has no sigma2. Scale beta and the effects instead.")
        if self.periods is not None:
            whole_number("periods", self.periods, 2)
        if not self.model.least_squares and self.x is None and self.rho is None:
            raise PanelError(f"A {self.family} design needs x or rho.")
        is_stable = self.model.binary or self.start is not None or abs(self.rho or 0) < 1
        if not (np.all(self.variances > 0) and is_stable):
            raise PanelError("A design needs sigma2 > 0, and -1 < rho < 1 for a stationary start.")
        width, periods = self.shape
        if periods < 2 or self.periods not in (None, periods):
            raise PanelError("A design needs two periods or more, given by the length of x or by `periods`.")
        if np.size(self.beta) not in (1, width) or not np.isfinite(np.asarray(self.beta, float)).all():
            raise PanelError(f"beta must be one finite number, or one for each of the {width} regressor(s).")
        self._check_dynamics()

    def _check_dynamics(self) -> None:
        width, periods = self.shape
        if self.start is not None and self.rho is None:
            raise PanelError("start needs a design with rho.")
        if (self.rho is None or self.discrete_lag) and (self.variances.size > 1 or self.feedback):
            raise PanelError("feedback and a variance for each period need a Gaussian design with rho.")
        if not np.isfinite(self.rho or 0):
            raise PanelError("rho must be a finite number.")
        if self.discrete_lag:  # `first_mean` checks its start
            return
        if self.variances.size not in (1, periods):
            raise PanelError(f"sigma2 must be one number, or one for each of the {periods} periods.")
        if self.start is not None and (np.shape(self.start) != (2,) or not np.isfinite(self.start).all()):
            raise PanelError("start must be two numbers: a multiple of the effect, and a standard deviation.")
        if self.feedback and not width:
            raise PanelError("feedback needs a regressor, x.")
        if self.start is None and not abs(self.persistence) < 1:
            raise PanelError("With this feedback the outcome has no stationary distribution. Give start=.")

    @property
    def variances(self) -> Array:
        """One, or one for each period."""
        return np.asarray(self.sigma2, float).ravel()

    @property
    def model(self) -> Family:
        return family_named(self.family)

    @property
    def discrete_lag(self) -> bool:
        """Whether a binary outcome or a count depends on its lag."""
        return self.rho is not None and not self.model.least_squares

    @cached_property
    def shape(self) -> tuple[int, int]:
        """K and T."""
        return self.regressors(np.random.default_rng(0), np.zeros((1, 3))).shape[1:3]

    @property
    def slopes(self) -> Array:
        return np.asarray(self.beta, float).ravel() * np.ones(self.shape[0])

    @property
    def coefficients(self) -> dict[str, float]:
        names = ["x"] if self.shape[0] == 1 else [f"x{k + 1}" for k in range(self.shape[0])]
        lag = {} if self.rho is None else {lag_name(self.model): float(self.rho)}
        return lag | dict(zip(names, self.slopes.tolist(), strict=True))

    @property
    def auxiliary(self) -> dict[str, float]:
        return {name: float(np.mean(getattr(self, name))) for name in self.model.auxiliary}

    @property
    def truth(self) -> dict[str, float]:
        """The parameters' names and values."""
        return self.coefficients | self.auxiliary

    def regressors(self, rng: Any, alpha: Array) -> Array:
        """(B, K, T, n) regressors for (B, n) effects."""
        if self.x is None:
            return np.zeros((len(alpha), 0, self.periods or 0, alpha.shape[1]))
        try:
            paths = np.asarray(self.x(rng, alpha.ravel()) if callable(self.x) else [self.x], float)
        except (TypeError, ValueError) as error:
            raise PanelError(
                f"x must be an array of numbers, or a function x(rng, alpha): {error}"
            ) from error
        expected = alpha.size if callable(self.x) else 1
        if paths.ndim not in (2, 3) or len(paths) != expected or not np.isfinite(paths).all():
            raise PanelError(
                "x must be T finite values or T rows of K; from a function, one such path a unit."
            )
        paths = np.atleast_3d(paths)
        by_unit = np.broadcast_to(paths, (alpha.size, *paths.shape[1:])).reshape(
            *alpha.shape, *paths.shape[1:]
        )
        return by_unit.transpose(0, 3, 2, 1).copy()

    def draw(self, rng: np.random.Generator, batch: int, units: int) -> list[Units]:
        """In pieces the size of a block."""
        pieces, size = [], max(16, BLOCK_ROWS // self.shape[1])
        for first in range(0, units, size):
            shape = batch, min(size, units - first)
            alpha = self._draw_effects(rng, shape)
            x = self.regressors(rng, alpha)
            index = np.einsum("k,bktn->btn", self.slopes, x) + alpha[:, None]
            pieces.append(Units(self._draw_outcomes(rng, alpha, index), x, np.ones(shape)))
        return pieces

    def _draw_outcomes(self, rng: np.random.Generator, alpha: Array, index: Array) -> Array:
        if self.discrete_lag:
            first = first_mean(self.model, self.persistence, self.start, alpha)
            return draw_paths(self.model, rng, first, index, self.persistence)
        y = self.model.draw(rng, index, **self.auxiliary)
        if self.variances.size > 1:
            y = index + (y - index) * np.sqrt(self.variances / self.variances.mean())[:, None]
        if self.rho is None:
            return y
        return autoregress(self.first_reading(alpha, rng.standard_normal(alpha.shape)), y, self.persistence)

    def _draw_effects(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        if hasattr(self.effects, "rvs") and hasattr(self.effects, "pmf"):  # whose draws are whole numbers
            return self.effects.ppf(rng.random(shape))
        if hasattr(self.effects, "rvs"):
            return self.effects.rvs(size=shape, random_state=rng)
        return self.effects.sample(shape, rng=rng)  # SciPy's newer distributions

    @property
    def persistence(self) -> float:
        """How much of the last outcome reaches the next, directly and through the regressors."""
        return (self.rho or 0) + self.feedback * float(self.slopes.sum())

    def first_reading(self, alpha: Array, standard_normal: Array) -> Array:
        if self.start is not None:
            return self.start[0] * alpha + self.start[1] * standard_normal
        rho = self.persistence
        return alpha / (1 - rho) + standard_normal * np.sqrt(self.variances[0] / (1 - rho**2))

    def panel(self, pieces: Sequence[Units]) -> Panel:
        blocks, histories, first = [], [], 0
        responds = list(range(self.shape[0])) if self.feedback else []
        for y, x, weight in pieces:
            time, unit = np.meshgrid(np.arange(y.shape[1]), first + np.arange(y.shape[2]), indexing="ij")
            first += y.shape[2]
            if self.rho is not None:
                x = x + self.feedback * y[:, None, :-1]
                responding = np.insert(x[:, responds], 0, np.nan, axis=2)  # unseen at the first reading
                histories.append((unit.ravel(), time.ravel(), flat(y), flat(responding)))
                lag = lag_term(self.model, y[:, None, :-1])
                y, x, time = y[:, 1:].copy(), np.concatenate([lag, x], 1), time[1:]
            time, unit = np.broadcast_to(time, y.shape), np.broadcast_to(unit[0], weight.shape)
            blocks.append(Block.of(y, x, weight, time=time, unit=unit))
        if self.rho is None:
            return Panel(self.model, list(self.coefficients)).holding(blocks)
        unit, time, y, x = (np.concatenate(field, -1) for field in zip(*histories, strict=True))
        feedback = {1 + k: PREDETERMINED for k in responds}
        history = History(unit, time, y, x, tuple(feedback.values()))
        lags = {0: 0 if self.model.counts else 1}
        panel = Panel(self.model, list(self.coefficients), lags=lags, history=history, feedback=feedback)
        return panel.holding(blocks)


def autoregress(start: Array, rest: Array, rho: float) -> Array:
    """The path that begins at `start` and then adds `rest` to rho times its last value."""
    y = np.concatenate([start[:, None], rest], 1)
    for t in range(1, y.shape[1]):
        y[:, t] += rho * y[:, t - 1]
    return y


def strata(design: Design | Sequence[Design]) -> list[Design]:
    """Several designs stand for a population with an equal share of its units from each."""
    designs = list(design) if isinstance(design, Sequence) else [design]
    if not designs or not all(isinstance(d, Design) for d in designs):
        raise PanelError("Expected a Design, or a list of them.")
    if any(
        (d.family, d.truth, d.feedback) != (designs[0].family, designs[0].truth, designs[0].feedback)
        for d in designs
    ):
        raise PanelError("The designs of one population must share their family and parameters.")
    return designs
