"""Wooldridge's (2005) random effects for a binary outcome with lags, for a batch of panels (Chapter 13).

    alpha = w'delta + spread * u,

where u is standard normal. w holds a constant, the unit's first lags, the means of its other regressors, and
roughly their part of the index in its first and last rows. With the effect integrated out, a unit's score is
the posterior mean of the score that it would have at a known u. Its curvature is the posterior mean of that
curvature, less the posterior variance of that score.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, cross, diagonal, dot, total
from ..core.block import Block
from ..core.panel import Panel
from .ascent import climb

POINTS = np.linspace(-4.2, 4.2, 15)  # of u
MASS = special.softmax(-(POINTS**2) / 2)
TOLERANCE = 1e-11  # on the gain in log-likelihood for each unit


class RandomEffects(NamedTuple):
    beta: Array  # (B, K), NaN where the climb failed
    levels: list[Array]  # (B, n) for each block: w'delta, for columns that are centred, but for the lags
    spread: Array  # (B,)


def random_effects(panel: Panel, start: Array) -> RandomEffects:
    """The MLE, from (B, K) rough coefficients, or NaN to skip a panel. Pass `Panel.everyone`."""
    scale, width = panel.family.index_scale, panel.width
    lengths = np.sqrt(diagonal(panel.gram) / panel.n_rows[:, None])
    lengths[~np.isfinite(start)] = 1
    covariates = _covariates(panel, lengths, start)
    columns = []  # in units that suit `climb`
    for block, w in zip(panel.blocks, covariates, strict=True):
        x = block.dense().x + lag_means(panel, block)[:, :, None]
        x /= lengths[:, :, None, None]
        columns.append(scale * np.concatenate([x, w[:, :, None].repeat(block.length, 2)], 1))

    def objective(live: Array, at: Array) -> tuple[Array, Array, Array]:
        parts = [
            _likelihood(panel, block.panels(live), z[live], at)
            for block, z in zip(panel.blocks, columns, strict=True)
        ]
        value, gradient, curvature = (total(part) for part in zip(*parts, strict=True))
        units = panel.n_units[live]
        curvature += (diagonal(curvature) == 0)[:, None] * np.eye(at.shape[1])  # for a w to spare
        return value / units, gradient / units[:, None], curvature / units[:, None, None]

    at = np.zeros((panel.batch, columns[0].shape[1] + 1))
    at[:, :width], at[:, -1] = start * lengths / scale, 0.7
    peak = climb(objective, at, np.full(at.shape, -np.inf), np.zeros(at.shape[1], bool), TOLERANCE)
    at = scale * np.where(np.isfinite(peak.height)[:, None], peak.at, np.nan)
    levels = [np.einsum("bj,bjn->bn", at[:, width:-1], w) for w in covariates]
    return RandomEffects(at[:, :width] / lengths, levels, abs(at[:, -1]))


def lag_means(panel: Panel, block: Block) -> Array:
    """The (B, K, n) means of the lag columns, and zero for the rest.

    A block's columns are centred, but these means depend on the outcomes, so they must be put back.
    """
    means, columns = np.zeros((len(block.y), panel.width, block.y.shape[2])), list(panel.lags)
    means[:, columns] = block.means[:, columns]
    return means


def _covariates(panel: Panel, lengths: Array, start: Array) -> list[Array]:
    """Each block's (B, J, n) w, made orthonormal over the units, with zeros in place of any to spare."""
    raw, exogenous = [], np.nan_to_num(start)
    exogenous[:, list(panel.lags)] = 0
    for block in panel.blocks:
        w = block.means[:, : len(panel.names)].copy()
        for k in panel.lags:
            w[:, k] = block.column(k)[:, 0]
        w /= lengths[:, : len(panel.names), None]
        raw.append(np.concatenate([w, block.index(exogenous)[:, [0, -1]]], 1))
    weight = np.concatenate([block.weight for block in panel.blocks], 1)[:, None]
    w, weight = np.concatenate(raw, 2), weight / weight.sum(2, keepdims=True)
    w = w - (weight * w).sum(2, keepdims=True)
    variances, directions = np.linalg.eigh((weight * w) @ w.mT)
    w = directions.mT @ w / np.sqrt(np.where(variances > 1e-10, variances, np.inf))[..., None]
    w = np.concatenate([np.ones(weight.shape), w], 1)
    return np.split(w, np.cumsum([own.shape[2] for own in raw])[:-1], 2)


def _likelihood(panel: Panel, block: Block, z: Array, at: Array) -> tuple[Array, Array, Array]:
    """A block's log-likelihood, gradient and curvature, in the coefficients of z and then the spread."""
    family, u = panel.family, panel.family.index_scale * POINTS[:, None]
    eta = np.einsum("bj,bjtn->btn", at[:, :-1], z)[:, None] + at[:, -1, None, None, None] * u[..., None]
    y = np.broadcast_to(block.y[:, None], eta.shape)  # (B, points, T, n)
    joint = family.log_density(y, eta).sum(2) + np.log(MASS)[:, None]
    highest = joint.max(1, keepdims=True)
    posterior = np.exp(joint - highest)
    chance = posterior.sum(1, keepdims=True)
    posterior /= chance
    weighted = posterior * block.weight[:, None]

    score, curvature = family.derivatives(y, eta)
    at_points = np.concatenate([np.einsum("bjtn,bgtn->bjgn", z, score), (u * score.sum(2))[:, None]], 1)
    mean = dot(at_points, posterior[:, None])
    second = (mean * block.weight[:, None]) @ mean.mT - cross(at_points * weighted[:, None], at_points)
    by_power = np.einsum("pg,bgtn->bptn", u.T ** np.arange(3)[:, None], curvature * weighted[:, :, None])
    second[:, :-1, :-1] += cross(z * by_power[:, :1], z)
    mixed = cross(z, by_power[:, 1:2])[..., 0]
    second[:, -1, :-1] += mixed
    second[:, :-1, -1] += mixed
    second[:, -1, -1] += by_power[:, 2].sum((1, 2))
    return block.over_units(highest + np.log(chance))[:, 0], block.over_units(mean), second
