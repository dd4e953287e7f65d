"""Draw new outcomes from a fitted model, keeping the panel's regressors and fitted effects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Array, pieces
from ..core.block import BLOCK_ROWS, Block
from ..core.panel import History, Panel
from ..errors import PanelError
from .profile import fitted_effects


def batch_size(rows: float, width: int) -> int:
    """How many panels of this size to solve at once."""
    return max(1, int(8 * BLOCK_ROWS // (rows * (width + 3))))


class Redraw:
    """Draws batches like one panel. Boundary units stay as they are, since their effects are infinite."""

    def __init__(self, panel: Panel, beta: Array, auxiliary: Mapping[str, float]) -> None:
        if 0 in panel.lags.values():
            raise PanelError(
                "New outcomes can be drawn only when each lag of the outcome is a term by itself."
            )
        self.panel, self.beta, self.auxiliary = panel.dense(), beta[None], auxiliary
        self.parts: list[tuple[Block, Array]] = []  # blocks, each with its rows' index
        for block in by_length(self.panel):
            index = block.predictor(self.beta) + fitted_effects(panel.family, block, self.beta)[:, None]
            self.parts += in_order(block, index, auxiliary)

    def __call__(self, rng: np.random.Generator, batch: int) -> Panel:
        drawn = [
            draw_outcomes(
                self.panel, rng, block.repeated(batch), index.repeat(batch, 0), self.beta, self.auxiliary
            )
            for block, index in self.parts
        ]
        panel = with_outcomes(self.panel, drawn)
        return replace(panel, boundary=[*panel.boundary, *(b.repeated(batch) for b in self.panel.boundary)])


def by_length(panel: Panel) -> list[Block]:
    """One block for each length of unit."""
    blocks = [_concatenated([b for b in panel.blocks if b.length == length]) for length in panel.lengths]
    return [block for block in blocks if block.y.size]


def in_order(block: Block, index: Array, auxiliary: Mapping[str, float]) -> list[tuple[Block, Array]]:
    """In pieces, with rows and units ordered by their index, so that the data's order cannot change draws."""
    # Rounded, so that neither can a difference in the last bit.
    key = np.round(index / np.sqrt(auxiliary.get("sigma2", 1.0)), 5)
    if block.time is None:
        rows = key[0].argsort(0, kind="stable"), np.arange(key.shape[2])
        moved = {name: values[..., *rows] for name, values in block.row_labels().items()}
        block = replace(block, y=block.y[..., *rows], x=block.x[..., *rows], **moved)
        index, key = index[..., *rows], key[..., *rows]
    units = np.lexsort(key[0])
    return [(block.take(piece), index[..., piece]) for piece in pieces(units, index.size, BLOCK_ROWS)]


def draw_outcomes(
    panel: Panel,
    rng: np.random.Generator,
    block: Block,
    index: Array,
    beta: Array,
    auxiliary: Mapping[str, Any],
) -> Block:
    """At this index. A plain lag takes the new outcome where there is one, and else stays as seen."""
    draw, y, time = panel.family.draw, block.y, block.time
    if not panel.lags or time is None:
        return replace(block, y=draw(rng, index, **auxiliary))
    x = block.x + block.means[:, :, None]
    for t in range(block.length):
        for k, order in panel.lags.items():
            for earlier in range(max(t - order, 0), t):
                change = (y[:, earlier] - x[:, k, t]) * (time[:, t] - time[:, earlier] == order)
                x[:, k, t] += change
                index[:, t] += beta[0, k] * change
        y[:, t] = draw(rng, index[:, t], **in_row(auxiliary, t))
    return Block.of(y, x, block.weight, unit=block.unit, **block.row_labels())


def in_row(auxiliary: Mapping[str, Any], t: int) -> dict[str, Any]:
    """Each parameter is one number, or has a (1, T, n) value for each of a block's rows."""
    return {name: value[:, t] if np.ndim(value) else value for name, value in auxiliary.items()}


def with_outcomes(panel: Panel, drawn: Sequence[Block]) -> Panel:
    """The same model on the blocks that were drawn."""
    new = panel.holding(drawn)
    return new if panel.history is None else replace(new, history=_rewritten(panel, panel.history, drawn))


def _concatenated(blocks: Sequence[Block]) -> Block:
    """The real units of blocks of one length."""
    present = blocks[0].arrays()
    block = Block(**{name: np.concatenate([getattr(b, name) for b in blocks], -1) for name in present})
    return block.units(block.weight > 0)


def _rewritten(panel: Panel, history: History, drawn: Sequence[Block]) -> History:
    """The history with the new outcomes in place of the old, and likewise the terms that hold their lags."""
    span, batch = history.time.max() + 1, len(drawn[0].y)
    key, y = history.unit * span + history.time, history.y.repeat(batch, 0)
    order = key.argsort()

    def places(block: Block) -> Array:
        assert block.unit is not None and block.time is not None
        return order[np.searchsorted(key, block.unit[0] * span + block.time[0], sorter=order)]

    for block in drawn:
        y[:, places(block)] = block.y
    if history.x is None:
        return history._replace(y=y)
    x, inner = history.x.repeat(batch, 0), [k for k, lag in panel.lags.items() if lag == 0]
    for j, series in enumerate(history.x[0]):
        distances = [sum(abs(series[places(b)] - b.column(k)).sum() for b in panel.blocks) for k in inner]
        for block in drawn:
            x[:, j, places(block)] = block.column(inner[np.argmin(distances)])
    return history._replace(y=y, x=x)
