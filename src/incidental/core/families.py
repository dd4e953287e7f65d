"""The models: one row's likelihood as a function of its index, eta = x'beta + alpha (Chapter 6)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..errors import PanelError
from .arrays import Array, dot
from .special import inverse_mills, normal_cdf, poisson_quantile


def newton_step(y: Array, score: Array, curvature: Array) -> Array:
    """Newton's step towards each unit's best effect."""
    return score.sum(-2) / curvature.sum(-2)


def _not_binary(eta: Array) -> Array:
    raise TypeError("A binary family must declare its cdf and density.")


@dataclass(frozen=True)
class Family:
    """All that the methods know of a model. The default of each trait is safe for any family.

    Attributes:
        bounds: The least and greatest outcome. A unit that stays at one has an infinite best effect.
        mean: eta -> the outcome's mean, and its first three derivatives.
        log_density: (y, eta) -> the log-likelihood, which must be concave in eta.
        derivatives: (y, eta) -> the score, and the curvature: minus the second derivative.
        information: eta -> the expected curvature.
        link_curvature: eta -> the mean's second derivative over its first.
        draw: (rng, eta, **auxiliary) -> outcomes. It uses the same random numbers whatever eta is, so that
            a difference in the last bit of one mean cannot change every later draw.
        effect_step: (y, score, curvature) -> a step towards each unit's best effect.
        longest_step: The most of that step to trust at once.
        auxiliary: The names of parameters besides the coefficients.
        ratio: What the exponential of a slope is, if it is anything.
        binary: The outcome is 0 or 1.
        cdf, density: Of a binary family: the first two parts of `mean`, each by itself for speed.
        counts: The outcome is usually a whole number.
        least_squares: The MLE is the within regression, and the auxiliary parameter is `sigma2`.
        canonical: The curvature does not depend on y, so a unit's total is sufficient for its effect.
        linear_score: Every estimating equation is linear in y, so the mean path stands for a population.
        consistent_mle: With strictly exogenous regressors the slopes' MLE is consistent at fixed T.
        paddable: A row with y = 0 and a very low index adds nothing, so such rows can fill out a unit.
    """

    name: str
    bounds: tuple[float, float]
    mean: Callable[[Array], tuple[Array, Array, Array, Array]]
    log_density: Callable[[Array, Array], Array]
    derivatives: Callable[[Array, Array], tuple[Array, Array]]
    information: Callable[[Array], Array]
    link_curvature: Callable[[Array], Array]
    draw: Callable[..., Array]
    effect_step: Callable[[Array, Array, Array], Array] = newton_step
    longest_step: float = 5.0
    auxiliary: tuple[str, ...] = ()
    ratio: str = ""
    cdf: Callable[[Array], Array] = _not_binary
    density: Callable[[Array], Array] = _not_binary
    binary: bool = False
    counts: bool = False
    least_squares: bool = False
    canonical: bool = False
    linear_score: bool = False
    consistent_mle: bool = False
    paddable: bool = False

    @property
    def bounded(self) -> bool:
        """Whether the outcome has a least or a greatest value, so that an effect can be infinite."""
        return bool(np.isfinite(self.bounds).any())

    @cached_property
    def score_scale(self) -> float:
        """What turns a binary residual into a score at an index of zero: 1 (logit) or 1.6 (probit)."""
        return float(self.information(np.zeros(1))[0] / self.density(np.zeros(1))[0])

    @cached_property
    def index_scale(self) -> float:
        """The standard error of an effect seen once at an index of zero: 2 (logit) or 1.25 (probit)."""
        return float(self.information(np.zeros(1))[0]) ** -0.5

    def cdf_of_sum(self, index: Array, alpha: Array) -> Array:
        """For arrays that broadcast to a far larger one. The logit's odds then need few exponentials."""
        if not self.canonical or max(abs(index).max(initial=0), abs(alpha).max(initial=0)) > 300:
            return self.cdf(index + alpha)
        odds = np.exp(-index) * np.exp(-alpha)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def expected(self, eta: Array) -> Array:
        """The outcome's mean, which is at a bound where the index is infinite."""
        means = self.mean(np.where(np.isinf(eta), 0, eta))[0]
        return np.select([eta == -np.inf, eta == np.inf], list(self.bounds), means)

    def __reduce__(self) -> tuple[Any, ...]:
        return family_named, (self.name,)


def _exp(eta: Array) -> Array:
    return np.exp(np.clip(eta, -300, 300))


GAUSSIAN = Family(
    "gaussian",
    bounds=(-np.inf, np.inf),
    mean=lambda eta: (eta, np.ones_like(eta), np.zeros_like(eta), np.zeros_like(eta)),
    log_density=lambda y, eta: -((y - eta) ** 2 + np.log(2 * np.pi)) / 2,
    derivatives=lambda y, eta: (y - eta, np.ones_like(eta)),
    information=np.ones_like,
    link_curvature=np.zeros_like,
    draw=lambda rng, eta, sigma2=1.0: eta + np.sqrt(sigma2) * rng.standard_normal(eta.shape),
    effect_step=lambda y, score, curvature: score.mean(-2),
    longest_step=np.inf,
    auxiliary=("sigma2",),
    least_squares=True,
    canonical=True,
    consistent_mle=True,
)


def _binary_step(y: Array, score: Array, curvature: Array) -> Array:
    """Newton's step on log(the ones' scores / minus the zeros'), which is nearly linear in the effect."""
    zero = 1 - y
    upwards, downwards = dot(y, score), -dot(zero, score)
    slope = dot(y, curvature) / upwards + dot(zero, curvature) / downwards
    imperfect = upwards + downwards > 1e-30  # a unit fitted better than this has nowhere to go
    return np.log(upwards / downwards) / slope * imperfect


def _logit_cdf(eta: Array) -> Array:
    """Several times as fast as SciPy's `expit`. One array is reused, since this is an inner loop."""
    odds = np.negative(eta, out=np.empty(np.shape(eta)))  # against a one
    np.exp(odds.clip(-300, 300, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _logit_log_density(y: Array, eta: Array) -> Array:
    """Several times as fast as SciPy's `log_expit`."""
    u = (2 * y - 1) * eta
    return np.minimum(u, 0) - np.log1p(np.exp(-np.minimum(abs(u), 300)))


def _logit_mean(eta: Array) -> tuple[Array, Array, Array, Array]:
    p, density = 1 / (1 + _exp(-eta)), _logit_information(eta)
    return p, density, density * (1 - 2 * p), density * (1 - 6 * density)


def _logit_derivatives(y: Array, eta: Array) -> tuple[Array, Array]:
    """y - p and p(1 - p), accurate in both tails. Arrays are reused, since this is the innermost loop."""
    sign = 1 - 2 * y
    odds = sign * eta
    np.exp(odds.clip(-300, 300, out=odds), out=odds)  # against the outcome that happened
    happened = 1 / (1 + odds)
    other = np.multiply(odds, happened, out=odds)
    sign *= other
    return np.negative(sign, out=sign), np.multiply(happened, other, out=happened)


def _logit_information(eta: Array) -> Array:
    odds = np.abs(eta, out=np.empty(np.shape(eta)))
    np.exp(np.negative(odds.clip(0, 300, out=odds), out=odds), out=odds)
    odds /= np.square(1 + odds)
    return odds


LOGIT = Family(
    "logit",
    bounds=(0, 1),
    mean=_logit_mean,
    log_density=_logit_log_density,
    derivatives=_logit_derivatives,
    information=_logit_information,
    link_curvature=lambda eta: -np.tanh(eta / 2),
    draw=lambda rng, eta: (rng.logistic(size=eta.shape) < eta).astype(float),
    effect_step=_binary_step,
    binary=True,
    ratio="odds ratio",
    cdf=_logit_cdf,
    density=_logit_information,
    canonical=True,
    paddable=True,
)


def _normal_density(eta: Array) -> Array:
    return np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi)


def _probit_mean(eta: Array) -> tuple[Array, Array, Array, Array]:
    density = _normal_density(eta)
    return special.ndtr(eta), density, -eta * density, (eta * eta - 1) * density


def _probit_derivatives(y: Array, eta: Array) -> tuple[Array, Array]:
    """With u = eta for a one and -eta for a zero, and r = phi(u) / Phi(u): plus or minus r, and r(u + r)."""
    sign = 2 * y - 1
    u = sign * eta
    ratio = inverse_mills(u)
    u += ratio
    return np.multiply(sign, ratio, out=sign), np.multiply(u, ratio, out=u)


def _probit_information(eta: Array) -> Array:
    """phi^2 / (Phi (1 - Phi))."""
    u = np.minimum(abs(eta), 25)
    density, ratio = _normal_density(u), inverse_mills(-u)
    return density * ratio / (1 - density / ratio)


PROBIT = Family(
    "probit",
    bounds=(0, 1),
    mean=_probit_mean,
    log_density=lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    derivatives=_probit_derivatives,
    information=_probit_information,
    link_curvature=np.negative,
    draw=lambda rng, eta: (rng.standard_normal(eta.shape) < eta).astype(float),
    effect_step=_binary_step,
    binary=True,
    cdf=normal_cdf,
    density=_normal_density,
    paddable=True,
)


def _poisson_derivatives(y: Array, eta: Array) -> tuple[Array, Array]:
    mean = _exp(eta)
    return y - mean, mean


def _poisson_draw(rng: np.random.Generator, eta: Array) -> Array:
    if eta.max(initial=0) > 40:
        raise PanelError("The simulated counts explode: this model's means exceed 1e17.")
    return poisson_quantile(rng.random(eta.shape), _exp(eta))


POISSON = Family(
    "poisson",
    bounds=(0, np.inf),
    mean=lambda eta: (_exp(eta),) * 4,
    log_density=lambda y, eta: y * eta - _exp(eta) - special.gammaln(y + 1),
    derivatives=_poisson_derivatives,
    information=_exp,
    link_curvature=np.ones_like,
    draw=_poisson_draw,
    effect_step=lambda y, score, mean: np.log(y.sum(-2) / mean.sum(-2)),
    longest_step=np.inf,
    ratio="rate ratio",
    counts=True,
    canonical=True,
    linear_score=True,
    consistent_mle=True,
    paddable=True,
)

FAMILIES = {family.name: family for family in (GAUSSIAN, LOGIT, PROBIT, POISSON)}


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise PanelError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name]
