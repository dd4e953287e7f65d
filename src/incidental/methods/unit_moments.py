"""What the moment estimators of binary models share: a sum over units, its root, and that root's errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..core.arrays import Array, diagonal, total
from ..core.estimate import Estimate, InfluenceFunction, failures
from ..core.panel import Panel
from ..numerics.clusters import covariance
from ..numerics.covariance import clustered, sandwich
from ..numerics.equations import Broyden, solve
from ..numerics.linalg import inverse, positive_definite
from ..progress import progress_bar

FEW_DUMMIES = 10  # with more, finite differences measure the slope only along the regressors
FEW_ROWS = 10_000  # with fewer, that can move an error by over 1%, and a static panel's passes are cheap
ROUGH_TOLERANCE = 3e-5  # on the last step, where there are too many coefficients to learn the slope well

Rows = TypeVar("Rows")


class UnitMoments(ABC, Generic[Rows]):
    """The K moments of a batch of panels, added up block by block. It gives up on a panel once one is NaN.

    Attributes:
        used: For each block, a (B, n) mask of the units that have moments.
        last: For each block, what its rows contributed at the last call. The errors are built from these.
        wanted: (B,), the panels that are still computed. The moments of the others are zero.
        gives_slope: The slope comes with the moments, so that no finite differences are needed.
    """

    def __init__(self, panel: Panel, used: list[Array], last: list[Rows], gives_slope: bool) -> None:
        self.panel, self.used, self.last, self.gives_slope = panel, used, last, gives_slope
        self.wanted = np.ones(panel.batch, bool)

    @abstractmethod
    def of_block(self, j: int, live: Array, real: Array, beta: Array, slope: Array | None) -> Array:
        """Block j's (b, K) moments, from its `real` units in the panels `live`. It adds to any `slope`."""

    def __call__(self, live: Array, beta: Array, slope: Array | None = None) -> Array:
        self.wanted[live] &= np.isfinite(beta).all(1)
        moments, own = np.zeros(beta.shape), self.wanted[live]
        own_slope = None if slope is None else slope[own]
        for j, used in enumerate(self.used):
            if (real := used[live[own]]).any():
                moments[own] += self.of_block(j, live[own], real, beta[own], own_slope)
        if slope is not None:
            slope[own] = own_slope
        self.wanted[live] &= np.isfinite(moments).all(1)
        return moments


class Solution(NamedTuple, Generic[Rows]):
    estimate: Estimate  # whose covariance is the inverse of the slope's symmetric part
    rows: list[Rows]  # `UnitMoments.last`, at the root
    slope: Array  # (B, K, K), minus the moments' derivative in beta


def downward_root(
    moments: UnitMoments[Rows],
    mle: Estimate,
    start: Array,
    unsolved: str,
    patience: float = np.inf,
) -> Solution[Rows]:
    """The root near `start` at which the moments cross zero downwards, or else the failure `unsolved`.

    A panel fails if it needs more passes than `patience`.
    """
    panel, found = moments.panel, mle.failure == ""
    information = np.where(found[:, None, None], inverse(mle.cov), np.eye(panel.width))
    moments.wanted &= found
    passes = np.zeros(panel.batch)
    costly = panel.dummies > FEW_DUMMIES and (panel.lags or panel.n_rows.max() > FEW_ROWS)
    measured = len(panel.names) if costly and not moments.gives_slope else None
    with _tuned_for_passes(), progress_bar(None, "passes") as bar:

        def one_pass(live: Array, beta: Array, slope: Array | None = None) -> Array:
            bar.update()
            passes[live] += 1
            moments.wanted &= passes <= patience
            return moments(live, beta, slope)

        def with_slope(live: Array, beta: Array) -> tuple[Array, Array]:
            slope = np.zeros((len(live), panel.width, panel.width))
            return one_pass(live, beta, slope), slope

        equations = Broyden(panel, one_pass, information, with_slope if moments.gives_slope else None)
        tolerance = equations.tolerance if measured is None else ROUGH_TOLERANCE
        start = np.where(found[:, None], start, 0)
        root = solve(panel, equations, start, tolerance=tolerance, remainder=equations.remainder)
        rows = deepcopy(moments.last)  # before finite differences overwrite them
        live, slope = np.flatnonzero(moments.wanted & (root.failure == "")), np.full(mle.cov.shape, np.nan)
        slope[live] = equations.measured_slope(live, measured)

    failure = failures(mle.failure, (~positive_definite(slope), unsolved))
    return Solution(Estimate(root.beta, inverse((slope + slope.mT) / 2), failure), rows, slope)


def with_sandwich(panel: Panel, estimate: Estimate, influence: InfluenceFunction, cluster: bool) -> Estimate:
    """Clustered errors; or the textbook's, with no allowance for leverage, and t on the units less one."""
    if cluster:
        return clustered(panel, estimate, influence, range(len(panel.names)))
    units = total(block.weight.sum(1, keepdims=True) * (block.length > 1) for block in panel.blocks)
    df = np.where(units > 1, units - 1, np.nan)
    named, cov = len(panel.names), estimate.cov.copy()
    contrasts = np.eye(named, panel.width)[None].repeat(panel.batch, 0)
    shares = sandwich(panel, influence, contrasts, jackknife=False).shares
    cov[:, :named, :named] = covariance(shares) * (units / df)[:, None]
    return replace(estimate, cov=cov, df=df, errors="sandwich, without adjustment", influence=influence)


def no_smaller(estimate: Estimate, least: Array) -> Estimate:
    """With each variance at least the (B, K) `least`. A sandwich misses rare paths that did not occur."""
    if not least.any():
        return estimate
    factor = np.sqrt(np.fmax(least / diagonal(estimate.cov), 1))
    return replace(estimate, cov=estimate.cov * factor[:, :, None] * factor[:, None])


@contextmanager
def _tuned_for_passes() -> Iterator[None]:
    """A pass makes and frees a few megabytes of arrays for each piece of a block.

    glibc returns those to the system every time, and fetching them again can take as long as the arithmetic.
    Once it has seen one larger array freed, it keeps them. That array is never written to, so it is free.
    NumPy, for its part, copies what it broadcasts unless the last axis would fill its buffer.
    """
    np.empty(3_000_000)
    with np.errstate():  # which restores the buffer's size
        np.setbufsize(128)
        yield


def gather(values: Array, real: Array) -> Array:
    """The real units of a whole batch, side by side: (B, ..., n) to (..., units)."""
    if len(real) == 1 and real.all():
        return values[0]
    return np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1).take(np.flatnonzero(real), axis=-1)


def scatter(values: Array, real: Array) -> Array:
    """The reverse, with zeros for the rest: (..., units) to (B, ..., n)."""
    if len(real) == 1 and real.all():
        return values[None]
    spread = np.zeros((*values.shape[:-1], *real.shape))
    spread[..., real] = values
    return np.moveaxis(spread, -2, 0)
