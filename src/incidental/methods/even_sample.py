"""A few hundred of a binary panel's units that stand for them all, whatever the order of the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array, dot
from ..core.block import Block
from ..core.panel import Panel

SAMPLE = 400  # of the units that switch, and as many of the rest


def even_sample(panel: Panel, b: int, beta: Array, longest: int) -> list[Block]:
    """Of panel b's units with two to `longest` rows, at its (1, K) beta. They are weighted up."""
    flip = _mostly_ones(panel, b)
    return [
        own for blocks in (panel.blocks, panel.boundary) for own in _sample(blocks, b, beta, longest, flip)
    ]


def _sample(blocks: Sequence[Block], b: int, beta: Array, longest: int, flip: bool) -> list[Block]:
    """Units evenly spaced in their count and mean index."""
    short = [block.panels(np.array([b])) for block in blocks if 1 < block.length <= longest]
    if not (size := sum(block.weight.sum() for block in short)):
        return []
    order = np.lexsort(np.hstack([_sort_keys(block, beta, flip) for block in short]))
    weight = np.hstack([block.weight[0] for block in short])
    if size > SAMPLE:
        places = (np.arange(SAMPLE) + np.exp(-1)) * size / SAMPLE
        weight = np.bincount(order[np.searchsorted(weight[order].cumsum(), places)], minlength=len(order))
        weight = weight * size / SAMPLE
    parts = np.split(weight[None], np.cumsum([block.weight.size for block in short])[:-1], 1)
    return [replace(block, weight=w).units(w > 0) for block, w in zip(short, parts, strict=True) if w.any()]


def _mostly_ones(panel: Panel, b: int) -> bool:
    return bool(sum((block.y[b] - 0.5).sum(0) @ block.weight[b] for block in panel.everyone.blocks) > 0)


def _sort_keys(block: Block, beta: Array, flip: bool) -> Array:
    """With `flip` the failures are counted, so that it does not matter which outcome is called one."""
    beta = -beta if flip else beta
    y, index = abs(flip - block.y[0]), block.index(beta)[0]
    keys = [dot(y, index), dot(index, index), block.mean_index(beta[None])[0, 0], y.sum(0)]
    return np.round([*keys, np.full(y.shape[1], block.length)], 6)
