"""An estimate of how the unit effects are distributed, at given coefficients (Chapter 12).

Fitted effects are too spread out, and infinite where an outcome never leaves a bound. So suppose that

    alpha = w'delta + spread * u,

where w holds a constant, the unit's mean index and its first lags. EM finds delta and the spread with u
standard normal, and then frees the chances of u's points, as Kiefer and Wolfowitz (1956) would.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.block import Block
from ..core.panel import Panel
from ..progress import progress_bar
from .profile import fitted_effects

POINTS = np.linspace(-6, 6, 61)[:, None]  # of u
NORMAL_STEPS, FREE_STEPS = 30, 100


@dataclass(frozen=True)
class Mixing:
    """For a batch of one, with any period dummies written out. `beta` is (1, K)."""

    panel: Panel
    beta: Array
    error_scale: float  # a Gaussian model's sigma; else 1
    delta: Array
    spread: float
    log_prior: Array  # (points, 1)

    def covariates(self, block: Block) -> Array:
        """w, (n, 2 + lags)."""
        exogenous = np.delete(np.arange(self.panel.width), list(self.panel.lags))
        mean_index = self.beta[0, exogenous] @ block.means[0, exogenous]
        if block.offset is not None:
            mean_index = mean_index + block.offset[0].mean(0)
        first_lags = [block.column(k)[0, 0] for k in self.panel.lags]
        return np.column_stack([np.ones(len(mean_index)), mean_index, *first_lags])

    def table(self, block: Block) -> tuple[Array, Array]:
        """Each unit's possible effects, for centred regressors, and its log-likelihood at each."""
        alpha = self.covariates(block) @ self.delta + self.spread * POINTS + self.beta @ block.means[0]
        log_likelihood = np.zeros(alpha.shape)
        for y, index in zip(block.y[0], block.predictor(self.beta)[0], strict=True):
            log_likelihood += self.panel.family.log_density(
                y / self.error_scale, (index + alpha) / self.error_scale
            )
        return alpha, log_likelihood

    def posterior(self, block: Block) -> tuple[Array, Array]:
        """The same (points, n) effects, and their chances given the unit's outcomes."""
        alpha, log_likelihood = self.table(block)
        return alpha, special.softmax(log_likelihood + self.log_prior, 0)


def estimate_mixing(panel: Panel, beta: Array, auxiliary: Mapping[str, float]) -> Mixing:
    scale, blocks = np.sqrt(auxiliary.get("sigma2", 1.0)), panel.everyone.blocks
    mixing = Mixing(panel, beta, scale, np.zeros(0), 0.0, -(POINTS**2) / 2)
    fitted = [(fitted_effects(panel.family, b, beta) - beta @ b.means[0])[0] for b in panel.blocks]
    delta, variance = _regress(mixing, panel.blocks, np.hstack(fitted))
    mixing = replace(mixing, delta=delta, spread=np.sqrt(variance + scale**2 / 4))
    w = np.vstack([mixing.covariates(block) for block in blocks])
    with progress_bar(NORMAL_STEPS, "steps") as bar:
        for _ in range(NORMAL_STEPS):
            chances = np.hstack([mixing.posterior(block)[1] for block in blocks])
            mean = (POINTS * chances).sum(0)
            delta, between = _regress(mixing, blocks, w @ mixing.delta + mixing.spread * mean)
            within = mixing.spread**2 * ((POINTS - mean) ** 2 * chances).sum(0).mean()
            mixing = replace(mixing, delta=delta, spread=np.sqrt(between + within))
            bar.update()

    likelihood = special.softmax(np.hstack([mixing.table(block)[1] for block in blocks]), 0)
    prior = free_masses(likelihood, np.ones(len(w)), special.softmax(mixing.log_prior[:, 0]), FREE_STEPS)
    return replace(mixing, log_prior=np.log(prior + 1e-300)[:, None])


def free_masses(likelihood: Array, weight: Array, mass: Array, steps: int) -> Array:
    """EM from these masses at some points, given n weighted units' (points, n) likelihoods."""
    for _ in range(steps):
        mass = em_counts(likelihood, weight, mass) / weight.sum()
    return mass


def em_counts(likelihood: Array, weight: Array, mass: Array) -> Array:
    """The E step: how many of the units are expected to be at each point."""
    return mass * (likelihood @ (weight / (mass @ likelihood)))


def _regress(mixing: Mixing, blocks: Sequence[Block], alpha: Array) -> tuple[Array, float]:
    """Least squares of effects on w: delta, and the mean squared residual."""
    w = np.vstack([mixing.covariates(block) for block in blocks])[:, 1:]
    means = w.mean(0)
    varies = np.ptp(w, axis=0) > 1e-9 * (abs(means) + mixing.error_scale)
    slopes = np.linalg.lstsq((w - means) * varies, alpha - alpha.mean(), rcond=1e-9)[0]
    residual = alpha - alpha.mean() - (w - means) @ slopes
    return np.r_[alpha.mean() - means @ slopes, slopes], float(np.mean(residual**2))
