"""Newton's method for a batch of panels.

A step is measured by how far it moves the index, never by the change in the likelihood. So nothing depends
on the regressors' scales, and separation cannot pass for convergence.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array
from ..core.block import BLOCK_ROWS
from ..core.estimate import unidentified
from ..core.panel import Panel
from .linalg import inverse, solved
from .separation import separates, separation_message

TOLERANCE = 1e-6  # on a step's root-mean-square change to the index; the error after it is its square
SMALL_STEP = 0.01  # after which the score is close to linear
MAX_STEPS = 100
SUSPICIOUS = 10  # steps, after which to look for separation
NO_CONVERGENCE = "No convergence: the likelihood is nearly flat. Look for outliers or near-collinear terms."

# (positions in the batch, their coefficients, the smallest of their last steps) -> score, information
Derivatives = Callable[[Array, Array, float], tuple[Array, Array]]


@dataclass(frozen=True)
class Root:
    beta: Array
    information: Array
    failure: Array


@np.errstate(all="ignore")
def newton(
    panel: Panel,
    derivatives: Derivatives,
    start: Array,
    free: slice = slice(None),
    scale: Array | float = 1.0,
    tolerance: float = TOLERANCE,
    remainder: float = 0.0,
) -> Root:
    """Climb to where the score is zero, moving only the coefficients `free`.

    `scale` is each panel's unit of length for the index, where that has the outcome's units. A search also
    ends if its steps shrink so quickly that the next would be under `remainder`.
    """
    beta, failure = start.copy(), unidentified(panel)
    scale = np.broadcast_to(scale, panel.batch)
    information = np.full((panel.batch, panel.width, panel.width), np.nan)
    last_step = np.zeros(beta.shape)
    last_ascent = np.full(panel.batch, np.inf)  # the score times that step, where it began
    live = np.flatnonzero(failure == "")  # the panels still moving
    last_size = np.full(len(live), float(start[:, free].size > 0))
    failure[live] = NO_CONVERGENCE

    def size_of(change: Array) -> Array:
        return panel.index_spread(change, live) / scale[live]

    for count in range(MAX_STEPS):
        if not live.size:
            break
        score, information[live] = derivatives(live, beta[live], last_size.min())
        step = np.zeros_like(score)
        step[:, free] = solved(information[live][:, free, free], score[:, free])
        step /= np.maximum(size_of(step) / (2 + size_of(beta[live])), 1)[:, None]

        # If the last step ended far down the other side of the hill, take half of it back.
        overshot = (np.vecdot(score, last_step[live]) < -0.5 * last_ascent[live]) & (last_size > SMALL_STEP)
        retreat = overshot | np.isnan(step).any(1)
        step[retreat] = -last_step[live[retreat]] / 2
        beta[live] += step
        last_step[live] = np.where(retreat[:, None], -step, step)
        last_ascent[live] = np.where(retreat, last_ascent[live] / 2, np.vecdot(score, step))

        size = size_of(step)
        done = (size < tolerance) & (last_size < SMALL_STEP)
        done |= (count > 0) & (size < SMALL_STEP / 10) & (size * size < remainder * last_size)
        failure[live[done & ~retreat]] = ""
        if count >= SUSPICIOUS and panel.family.bounded:
            for direction in (step, beta[live]):
                separated = separates(panel, live, direction) & ~done
                for position, along in zip(live[separated], direction[separated], strict=True):
                    failure[position] = separation_message(panel, position, along)
                done |= separated
        live, last_size = live[~done], size[~done]
    return Root(beta, information, failure)


def head_start(panel: Panel, derivatives_of: Callable[[Panel], Derivatives]) -> Array:
    """Where `newton` should begin: at zero, or for a large panel at the answer for its largest block."""
    start = np.zeros((panel.batch, panel.width))
    if sum(block.y[0].size for block in panel.blocks) <= 3 * BLOCK_ROWS or len(panel.blocks) <= 2:
        return start
    if panel.is_network:  # a block does not link all the firms
        return start
    largest = max(panel.blocks, key=lambda block: block.weight.size * (block.length - 1))
    part = replace(panel, blocks=[largest])
    trial = newton(part, derivatives_of(part), start)
    index_variance = np.einsum("bjk,bjk->b", inverse(trial.information), panel.gram) / panel.n_rows
    trusted = (trial.failure == "") & (index_variance < 0.1)
    start[trusted] = trial.beta[trusted]
    return start
