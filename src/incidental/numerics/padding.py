"""Pad small blocks of like length and merge them, so that they share NumPy's cost for each call."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.block import BLOCK_ROWS, Block
from ..core.panel import Panel


def similar_lengths(blocks: Sequence[Block]) -> list[list[int]]:
    """The blocks' positions, in runs that are small in all and differ in length by under a fifth."""
    runs: list[list[int]] = []
    shortest = longest = size = 0
    for j, block in enumerate(blocks):
        shortest, longest = min(shortest, block.length), max(longest, block.length)
        size += block.y.size
        if longest < 1.2 * shortest and size < BLOCK_ROWS // 2:
            runs[-1].append(j)
        else:
            runs.append([j])
            shortest, longest, size = block.length, block.length, block.y.size
    return runs


def side_by_side(arrays: Sequence[Array]) -> Array:
    """Join along the units, lengthening the shorter with zeros."""
    if len(arrays) == 1:
        return arrays[0]
    length, units = max(a.shape[-2] for a in arrays), sum(a.shape[-1] for a in arrays)
    joined, first = np.zeros((*arrays[0].shape[:-2], length, units), arrays[0].dtype), 0
    for a in arrays:
        joined[..., : a.shape[-2], first : first + a.shape[-1]] = a
        first += a.shape[-1]
    return joined


@dataclass(frozen=True)
class PaddedBlock(Block):
    """Units of several lengths. A padding row has y = 0 and a very low index: see `Family.paddable`."""

    real: Array = field(default_factory=lambda: np.zeros(0))  # (B, T, n), false for padding

    def index(self, beta: Array) -> Array:
        index = super().index(beta)
        return np.where(self.real, index, index.min(1, keepdims=True) - 1000)


def merged(panel: Panel) -> Sequence[Block]:
    """The same units in the same order, in fewer blocks if the family allows padding."""
    blocks = panel.blocks
    if not panel.family.paddable or type(blocks[0]) is not Block:
        return blocks
    if "merged" not in panel.memo:
        panel.memo["merged"] = [_padded([blocks[j] for j in run]) for run in similar_lengths(blocks)]
    return panel.memo["merged"]


def _padded(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return PaddedBlock(
        **_fields(blocks), real=side_by_side([np.ones(block.y.shape, bool) for block in blocks])
    )


class Joined:
    """A panel's small blocks of equal length as one, whether or not their units switch."""

    def __init__(self, panel: Panel) -> None:
        groups: list[list[Block]] = []
        latest: dict[int, int] = {}  # for each length, the group that may still have room
        self._places = []  # for each block, its group and its units there
        for block in panel.blocks:
            j = latest.get(block.length)
            if j is None or sum(b.y.size for b in (*groups[j], block)) > BLOCK_ROWS:
                j = latest[block.length] = len(groups)
                groups.append([])
            first = sum(b.y.shape[2] for b in groups[j])
            self._places.append((j, slice(first, first + block.y.shape[2])))
            groups[j].append(block)
        self.panel = replace(panel, blocks=[replace(group[0], **_fields(group)) for group in groups])

    def apart(self, arrays: Sequence[Array]) -> list[Array]:
        """From (..., n) values for each joined block, those for each of the panel's own."""
        return [arrays[j][..., units] for j, units in self._places]


def _fields(blocks: Sequence[Block]) -> dict[str, Any]:
    return {name: side_by_side([getattr(block, name) for block in blocks]) for name in blocks[0].arrays()}


def regrouped(arrays: Sequence[Array], blocks: Sequence[Block]) -> list[Array]:
    """Arrays with a value for each unit, cut again to match these blocks."""
    if len(arrays) == len(blocks):
        return list(arrays)
    ends = np.cumsum([block.y.shape[2] for block in blocks])
    return np.split(np.concatenate(arrays, -1), ends[:-1], -1)
