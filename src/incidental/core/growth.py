"""A growth regression is the model in levels, with one taken from the lagged level's coefficient."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .estimate import Estimate
from .panel import Panel


def in_levels(panel: Panel) -> Panel:
    """With the lag added to the outcome."""
    if panel.growth is None:
        return panel
    blocks = [replace(block, y=block.y + block.column(panel.growth)) for block in panel.blocks]
    return replace(panel, blocks=blocks, growth=None)


def in_changes(panel: Panel, lag: int) -> Panel:
    """The reverse."""
    return replace(panel, blocks=[replace(b, y=b.y - b.column(lag)) for b in panel.blocks], growth=lag)


def for_growth(estimate: Estimate, lag: int) -> Estimate:
    """From the estimate in levels."""
    change = -np.eye(estimate.params.shape[1])[[lag]]
    uncorrected = None if estimate.uncorrected is None else estimate.uncorrected + change
    return replace(estimate.shifted(change), uncorrected=uncorrected)


def by_way_of_levels(
    step: Callable[[Panel, Estimate], Estimate], panel: Panel, estimate: Estimate
) -> Estimate:
    """Take a step from a growth regression's estimate, which is written for the model in levels."""
    assert panel.growth is not None
    one = np.eye(estimate.params.shape[1])[[panel.growth]]
    return step(in_levels(panel), estimate.shifted(one)).shifted(-one)
