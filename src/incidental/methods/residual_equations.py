"""Estimators of a static binary model that solve: the sum over rows of x * residual = 0.

They differ only in the residuals, which are a function of a unit's outcomes and its values of x'beta.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.arrays import TINY, Array
from ..core.block import Block
from ..core.estimate import Estimate, Residuals
from ..core.panel import Panel
from ..numerics.covariance import Rows, index_influence
from ..numerics.equations import bread
from .mle import maximum
from .unit_moments import Solution, UnitMoments, downward_root, gather, scatter, with_sandwich

# Outcomes and x'beta, both (T, n), and whether the slope is wanted -> the residuals
ResidualFunction = Callable[[Array, Array, bool], Residuals]
Solver = Callable[[UnitMoments[Array], Estimate, Array, str], Solution[Array]]  # as `downward_root`


@dataclass(frozen=True)
class Equation:
    """What a method says of its residuals.

    Attributes:
        unsolved: The reason for failure if there is no root.
        everyone: Boundary units have residuals too.
        gives_slope: The function can return its slope, so that no finite differences are needed.
        log_posterior: The sum is the gradient of a log posterior, whose curvature gives the textbook errors.
    """

    residuals: ResidualFunction
    unsolved: str
    everyone: bool = True
    gives_slope: bool = False
    log_posterior: bool = False


def solve_residuals(
    panel: Panel, equation: Equation, cluster: bool, root: Solver = downward_root
) -> Solution[Array]:
    """The root near the MLE at which the sum crosses zero downwards, and each block's residuals."""
    first = maximum(panel)  # which also finds separation
    used = panel.everyone if equation.everyone else panel
    shrinkage = (1 - panel.n_units / (panel.n_rows + TINY)) ** 1.25  # about what the MLE is too large by
    start = first.beta * shrinkage[:, None]
    estimate, residuals, slope = root(_Moments(used, equation), first, start, equation.unsolved)
    estimate = replace(estimate, errors="posterior curvature")
    to_error = bread(slope)
    influence = partial(index_influence, partial(_rows, used, residuals, first, shrinkage), to_error)
    if cluster or not equation.log_posterior:
        estimate = with_sandwich(used, estimate, influence, cluster)
    return Solution(estimate, residuals, slope)


class _Moments(UnitMoments[Array]):
    """The sum of x * residual."""

    def __init__(self, panel: Panel, equation: Equation) -> None:
        used = [(block.weight > 0) & (block.length > 1) for block in panel.blocks]
        super().__init__(panel, used, [np.zeros(b.y.shape) for b in panel.blocks], equation.gives_slope)
        self.residuals = equation.residuals

    def of_block(self, j: int, live: Array, real: Array, beta: Array, slope: Array | None) -> Array:
        block = self.panel.blocks[j].panels(live)
        own = self.residuals(gather(block.y, real), gather(block.index(beta), real), slope is not None)
        self.last[j][live] = values = scatter(own.values, real)
        if slope is not None and own.slope is not None:
            slope += _information(block, scatter(own.slope, real))
        return block.total(values)


def _information(block: Block, slope: Array) -> Array:
    return block.concentrate(slope)[1] if slope.ndim == 3 else block.quadratic(slope)


def _rows(panel: Panel, residuals: list[Array], first: Estimate, shrinkage: Array) -> Iterator[Rows]:
    """A residual's variance is roughly its row's information at the shrunken MLE."""
    effects = first.effects or []
    for j, (block, residual) in enumerate(zip(panel.blocks, residuals, strict=True)):
        if j < len(effects):
            eta = (block.index(first.beta) + effects[j][:, None]) * shrinkage[:, None, None]
            yield block, residual, panel.family.information(eta)
        else:  # boundary units, which carry next to none
            yield block, residual, np.zeros(block.y.shape)
