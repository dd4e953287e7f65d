"""Nickell's bias in the within regression's normal equations, which two estimators remove (Chapter 8).

Demeaning ties a lag to the shocks of earlier rows. With psi the outcome's impulse response, a unit's sum of
(lag l of y) * residual has mean

    -sigma2 / T * the sum of psi[d - l] over the unit's pairs of rows, d periods apart.
"""

from collections.abc import Mapping

import numpy as np

from ..core.arrays import Array
from ..core.block import Block
from ..core.panel import Panel
from ..errors import PanelError


def require_plain_lags(panel: Panel, method: str) -> None:
    for column, order in panel.lags.items():
        if not order:
            raise PanelError(
                f"{method!r} needs the outcome's lags to enter on their own, and {panel.names[column]!r} "
                "transforms or interacts one. Use the default method."
            )


def lag_loadings(panel: Panel) -> Array:
    """(K, p): how much of each of the outcome's first p lags each named column holds."""
    if panel.recombined:
        none = np.zeros(len(panel.recombined))
        return np.array([panel.recombined.get(name, none) for name in panel.names])
    orders = np.array([panel.lags.get(k, 0) for k in range(len(panel.names))])
    return 1.0 * (orders[:, None] == np.arange(1, orders.max(initial=1) + 1))


def propagated(rho: Array, shocks: Array) -> Array:
    """The (B, J, D) paths from rest of autoregressions with (B, p) coefficients and (B, J, D) shocks."""
    order = rho.shape[1]
    path = np.concatenate([np.zeros((*shocks.shape[:2], order)), shocks], 2)
    for d in range(shocks.shape[2]):
        path[..., order + d] += np.vecdot(path[..., d : order + d], rho[:, None, ::-1])
    return path[..., order:]


def impulse(batch: int, length: int) -> Array:
    """(B, 1, D) shocks: a one, and then zeros. Their path is psi."""
    return np.tile(np.eye(1, length), (batch, 1, 1))


def lag_bias(panel: Panel, beta: Array, sigma2: Array, pairs: Array, orders: Mapping[int, int]) -> Array:
    """The (B, K) means of the columns' sums with the residuals. `orders` has those that hold a lag."""
    rho = beta[:, : len(panel.names)] @ lag_loadings(panel)
    psi = propagated(rho, impulse(*pairs.shape))[:, 0]
    bias = np.zeros(beta.shape)
    for k, order in orders.items():
        bias[:, k] = -sigma2 * np.vecdot(pairs[:, order:], psi[:, :-order])
    return bias


def pairs_apart(block: Block) -> Array:
    """Row d counts each unit's pairs of rows d periods apart, over T: (D, n), or (T, 1) if none has a gap."""
    assert block.time is not None
    time = block.time[0]
    periods, units = time.shape
    span = min(int((time[-1] - time[0]).max()), 4 * periods + 1000)  # longer distances count as this one
    if span < periods:
        return np.r_[0, np.arange(periods - 1, 0, -1)][:, None] / periods
    counts = np.zeros((span + 1, units))
    for offset in range(1, periods):
        distance = np.minimum(time[offset:] - time[:-offset], span)
        np.add.at(counts, (distance, np.arange(units)), 1 / periods)
    return counts


def total_pairs(panel: Panel, pairs: list[Array]) -> Array:
    """The (B, D) totals over units of each block's `pairs_apart`."""
    totals = np.zeros((panel.batch, max(map(len, pairs))))
    for block, counts in zip(panel.blocks, pairs, strict=True):
        weight = block.weight if counts.shape[1] > 1 else block.weight.sum(1, keepdims=True)
        totals[:, : len(counts)] += weight @ counts.T
    return totals
