"""Empirical Bayes: estimate how effects are distributed, and take each one's posterior mean (Chapter 15).

    effect = w'delta + exp(gamma'size) * u,      u from a mixture of normal distributions

Here w holds whatever the effects may be related to, and `size` the logs of a unit's rows and noise. All the
parameters maximise the marginal likelihood. Terms and components are added only while they earn their place,
so normal effects get linear shrinkage, and others approach the free mixture of Kiefer and Wolfowitz (1956).

Each unit's likelihood is itself given as a mixture of normal curves, so every integral has a closed form.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array
from ..progress import progress_bar

MOST_COMPONENTS = 5
MOST_UNITS, MOST_CURVES = 50_000, 200_000  # that estimate the distribution, or are held at once
LOG_SD = -9.0, 3.0  # a component's bounds, in units of the estimates' own spread
TREND = 0.3  # a plausible size for gamma: the spread then doubles over two standard deviations of `size`


class Curves(NamedTuple):
    """Each of n units' likelihood in its effect, as a weighted sum of Q normal densities. All are (Q, n)."""

    centre: Array
    variance: Array
    log_weight: Array

    @classmethod
    def normal(cls, estimate: Array, variance: Array) -> "Curves":
        return cls(estimate[None], variance[None], np.zeros((1, len(estimate))))


@dataclass(frozen=True)
class Units:
    curves: Curves
    covariates: Array  # (n, P), orthogonal, with mean zero and variance one
    size: Array  # (n, S), likewise; or (n, 0) if the spread is constant

    def take(self, which: Array | slice) -> "Units":
        return Units(Curves(*(a[:, which] for a in self.curves)), self.covariates[which], self.size[which])


class Prior(NamedTuple):
    """The first three have a value for each component."""

    logit: Array
    mean: Array
    log_sd: Array
    delta: Array
    gamma: Array

    def at(self, vector: Array) -> "Prior":
        """With other values, laid end to end."""
        return Prior(*np.split(vector, np.cumsum([len(part) for part in self])[:-1]))


class Posterior:
    """Arrays are (components, Q, n), or broadcast to that."""

    def __init__(self, units: Units, prior: Prior) -> None:
        self.units, self.prior = units, prior
        self.spread = np.exp(units.size @ prior.gamma)
        self.offset = prior.mean[:, None, None] * self.spread
        self.location = self.offset + units.covariates @ prior.delta
        self.variance = (np.exp(prior.log_sd)[:, None, None] * self.spread) ** 2
        self.precision = 1 / (self.variance + units.curves.variance)
        gap = units.curves.centre - self.location
        self.score = gap * self.precision  # of the marginal density, in its location
        log_joint = (
            units.curves.log_weight - gap * self.score / 2 + special.log_softmax(prior.logit)[:, None, None]
        )
        peak = log_joint.max((0, 1))
        joint = np.exp(log_joint - peak) * np.sqrt(self.precision)
        marginal = joint.sum((0, 1))
        self.chances, self.log_likelihood = joint / marginal, float((peak + np.log(marginal)).sum())

    def mean(self) -> Array:
        return (self.chances * (self.location + self.variance * self.score)).sum((0, 1))

    def gradient(self) -> Prior:
        """Of the log-likelihood."""
        shares = self.chances.sum((1, 2))
        in_location = (self.chances * self.score).sum(1)
        in_log_sd = (self.chances * (self.score**2 - self.precision)).sum(1) * self.variance[:, 0]
        in_log_spread = (in_log_sd + in_location * self.offset[:, 0]).sum(0)
        return Prior(
            shares - shares.sum() * special.softmax(self.prior.logit),
            in_location @ self.spread,
            in_log_sd.sum(1),
            in_location.sum(0) @ self.units.covariates,
            in_log_spread @ self.units.size,
        )


def posterior_means(curves: Curves, covariates: Array, size: Array) -> Array:
    """For (n, P) covariates and (n, S) sizes. A unit of infinite variance gets the mean of others like it."""
    middle, informed = curves.centre[len(curves.centre) // 2], np.isfinite(curves.variance[0])
    if not informed.any():
        return np.full(len(size), np.nan)
    shift = middle[informed].mean()
    scale = np.sqrt(middle[informed].var() + np.median(curves.variance[:, informed].min(0)))
    variance = np.where(informed, curves.variance / scale**2, 1e12)
    standard = Curves((curves.centre - shift) / scale, variance, curves.log_weight)
    units = Units(standard, _orthogonal(covariates), _orthogonal(size))

    most = min(MOST_UNITS, MOST_CURVES // len(curves.centre))
    order = np.lexsort(
        (*covariates.T.astype(np.float32), size[:, 0], standard.centre.mean(0).astype(np.float32))
    )
    order = order[informed[order]]
    step = -(-len(order) // most)
    prior = _choose(units.take(order[step // 2 :: step]))
    pieces = (units.take(slice(start, start + most)) for start in range(0, len(size), most))
    return shift + scale * np.concatenate([Posterior(_using(piece, prior), prior).mean() for piece in pieces])


def _orthogonal(columns: Array) -> Array:
    """A basis for what varies in these columns, with mean zero and variance one."""
    columns = columns[:, np.ptp(columns, axis=0) > 1e-9 * abs(columns).max(0)]
    basis, lengths, _ = np.linalg.svd((columns - columns.mean(0)) / columns.std(0), full_matrices=False)
    return basis[:, lengths > 1e-6 * lengths[:1]] * np.sqrt(len(columns))


def _using(units: Units, prior: Prior) -> Units:
    """Without the terms that the prior leaves out."""
    return replace(
        units, covariates=units.covariates[:, : len(prior.delta)], size=units.size[:, : len(prior.gamma)]
    )


def _choose(units: Units) -> Prior:
    """The covariates enter by a test at 1%, components by Schwarz's criterion, and the size by both."""
    count, covariates = units.covariates.shape
    schwarz, none = np.log(count) / 2, np.zeros(0)
    with progress_bar(None, "fits") as bar:

        def best(current: tuple[float, Prior], starts: list[Prior], cost: float) -> tuple[float, Prior]:
            rival = max((_maximise(units, start) for start in starts), key=lambda fit: fit[0])
            bar.update(len(starts))
            return rival if rival[0] > current[0] + cost else current

        fit = _maximise(units, Prior(np.zeros(1), np.zeros(1), np.zeros(1), none, none))
        if 0 < covariates <= count / 5:
            related = fit[1]._replace(delta=np.zeros(covariates), log_sd=np.zeros(1))
            fit = best(fit, [related], _at_one_percent(covariates))
        if sizes := units.size.shape[1]:
            spread = fit[1]._replace(gamma=np.zeros(sizes))
            fit = best(fit, [spread], max(sizes * schwarz, _at_one_percent(sizes)))
        for _ in range(MOST_COMPONENTS - 1):
            if (larger := best(fit, _splits(fit[1]), 3 * schwarz)) is fit:
                break
            fit = larger
    return fit[1]


def _at_one_percent(parameters: int) -> float:
    """The gain in log-likelihood that so many needless parameters give once in a hundred samples."""
    return special.chdtri(parameters, 0.01) / 2


def _splits(prior: Prior) -> list[Prior]:
    """Starts with one more component: a wide one for the tails, or the most spread out one cut in two."""
    weight = special.softmax(prior.logit)
    widest = np.argmax(weight * np.exp(2 * prior.log_sd))
    mean, log_sd = prior.mean[widest], prior.log_sd[widest]
    tails = prior._replace(
        logit=np.log(np.append(weight, 0.05)),
        mean=np.append(prior.mean, mean),
        log_sd=np.append(prior.log_sd, max(log_sd + 1, 0)),
    )
    others, apart = np.arange(len(weight)) != widest, 0.85 * np.exp(log_sd)
    halves = prior._replace(
        logit=np.log(np.r_[weight[others], weight[widest] / 2, weight[widest] / 2]),
        mean=np.r_[prior.mean[others], mean - apart, mean + apart],
        log_sd=np.r_[prior.log_sd[others], log_sd - 0.7, log_sd - 0.7],
    )
    return [tails, halves]


def _maximise(units: Units, start: Prior) -> tuple[float, Prior]:
    """The greatest log-likelihood near a start, and where it is."""
    units, count = _using(units, start), len(units.size)

    def loss(vector: Array) -> tuple[float, Array]:
        posterior = Posterior(units, start.at(vector))
        penalty, slope = _penalty(posterior.prior)
        gradient = np.concatenate(slope) - np.concatenate(posterior.gradient())
        return (penalty - posterior.log_likelihood) / count, gradient / count

    limits = (-20.0, 20.0), (None, None), LOG_SD, (None, None), (-2.0, 2.0)
    bounds = [limit for limit, part in zip(limits, start, strict=True) for _ in part]
    options = {"ftol": 1e-11, "gtol": 1e-6, "maxiter": 200, "maxcor": 30}
    result = scipy.optimize.minimize(loss, np.concatenate(start), jac=True, bounds=bounds, options=options)
    prior = start.at(result.x)
    return Posterior(units, prior).log_likelihood, prior


def _penalty(prior: Prior) -> tuple[float, Prior]:
    """With its gradient. It is worth about one unit's evidence, and matters only where the data are silent.

    It stops a component from following units that never switch out to infinity, and a lone component from
    collapsing to a point, which would give every unit the same effect. It also stops a few such units,
    all with few rows or all with many, from making the spread explode at that end.
    """
    variance, is_lone = np.exp(2 * prior.log_sd), float(len(prior.mean) == 1)
    value = (prior.mean @ prior.mean + prior.delta @ prior.delta + prior.gamma @ prior.gamma / TREND**2) / 2
    value += (np.log1p(variance) - is_lone * prior.log_sd).sum()
    in_log_sd = 2 * variance / (1 + variance) - is_lone
    return value, Prior(0 * prior.logit, prior.mean, in_log_sd, prior.delta, prior.gamma / TREND**2)
