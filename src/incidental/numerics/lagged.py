"""What the regressors that hold a lag of the outcome would be, had the outcomes been others (Chapter 13)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.block import Block
from ..core.panel import Panel
from ..errors import PanelError
from .chain import states

MAX_ORDER = 4  # each further lag doubles the states
UNKNOWN_TERMS = (
    "This needs each term's value for other past outcomes, so the outcome must be a column of the data, and "
    "a term may use only its own unit's last few outcomes. Write center(lag(y)) to subtract a mean, "
    "and lag(y):x for a ready-made interaction."
)


def longest_lag(panel: Panel) -> int:
    """How many periods back the regressors look."""
    if 0 not in panel.lags.values():
        return max(panel.lags.values())
    if panel.lag_terms is None:
        raise PanelError(UNKNOWN_TERMS)
    return max(panel.lag_terms.order, *panel.lags.values())


def lag_columns(panel: Panel, blocks: Sequence[Block], outcomes: Sequence[Array]) -> list[Array]:
    """For each block, the (B, L, T, n) values of the columns in `panel.lags`, given its (B, T, n) outcomes.

    A lag that reaches outside the blocks' rows, as a unit's first does, stays as it was seen.
    """
    columns = [np.stack([block.column(k) for k in panel.lags], 1) for block in blocks]
    for j, order in enumerate(panel.lags.values()):
        for block, y, own in zip(blocks, outcomes, columns, strict=True):
            assert block.time is not None
            for back in range(1, min(order, block.length - 1) + 1):
                reaches = block.time[:, back:] - block.time[:, :-back] == order
                np.copyto(own[:, j, back:], y[:, :-back], where=reaches)
    if inner := {j: panel.names[k] for j, (k, order) in enumerate(panel.lags.items()) if order == 0}:
        assert panel.lag_terms is not None
        for b in range(len(outcomes[0])):
            values = panel.lag_terms(
                [block.panels(np.array([b])) for block in blocks], [y[b] for y in outcomes]
            )
            for own, by_name in zip(columns, values, strict=True):
                own[b, list(inner)] = [by_name[name] for name in inner.values()]
    return columns


@dataclass(frozen=True)
class Chain:
    """A block of a binary panel, with its regressors in every state. States are as in `chain`."""

    block: Block
    change: Array  # (B, L, T, S, n), the lag columns in each state, less those seen
    known: Array  # (B, T, n), the outcomes that are conditioned on, and -1 for the rest

    def panels(self, positions: Array) -> "Chain":
        return Chain(self.block.panels(positions), self.change[positions], self.known[positions])

    def index(self, beta: Array, columns: list[int]) -> Array:
        """x'beta in every state, (B, T, S, n). `columns` are the lag columns' positions."""
        return self.block.index(beta)[:, :, None] + np.einsum("bl,bltsn->btsn", beta[:, columns], self.change)

    def regressors(self, columns: list[int]) -> Array:
        """x in every state, (B, K, T, S, n), with any period dummies written out."""
        x = self.block.dense().x[:, :, :, None].repeat(self.change.shape[3], 3)
        x[:, columns] += self.change
        return x


def patterns(panel: Panel) -> Iterator[tuple[Array, list[Array]]]:
    """Outcomes that repeat every p rows put each row in each state, in 2^p patterns.

    Each is given as the state of a unit's every row, and each block's (B, T, n) outcomes.
    """
    order = longest_lag(panel)
    known = [_before_gaps(block, order) for block in panel.blocks]
    for pattern in range(2**order):
        repeating = pattern >> np.arange(order + max(panel.lengths))[:, None] % order & 1
        outcomes = [np.where(own < 0, repeating[: own.shape[1]], own) for own in known]
        yield states(repeating, order)[order:, 0], outcomes


def chains(panel: Panel) -> list[Chain]:
    """One for each block."""
    if (order := longest_lag(panel)) > MAX_ORDER:
        raise PanelError(
            f"This method follows the last {order} outcomes together, and its limit is {MAX_ORDER}. In a "
            "long panel, use method='split-panel'."
        )
    known = [_before_gaps(block, order) for block in panel.blocks]
    seen = [np.stack([block.column(k) for k in panel.lags], 1) for block in panel.blocks]
    changes = [np.empty((*own.shape[:3], 2**order, own.shape[3])) for own in seen]
    for state, outcomes in patterns(panel):
        for change, new, old in zip(changes, lag_columns(panel, panel.blocks, outcomes), seen, strict=True):
            periods = old.shape[2]
            change[:, :, np.arange(periods), state[:periods]] = new - old
    for block, change, old in zip(panel.blocks, changes, seen, strict=True):
        as_seen = np.take_along_axis(change, states(block.y, order)[:, None, :-1, None], 3)
        as_seen *= block.weight[:, None, None, None] > 0
        if not (abs(as_seen) <= 1e-3 * abs(old).max(initial=1)).all():
            raise PanelError(UNKNOWN_TERMS)
    return [Chain(*parts) for parts in zip(panel.blocks, changes, known, strict=True)]


def _before_gaps(block: Block, order: int) -> Array:
    """The outcomes just before a gap. Given them, the rows before it are independent of those after."""
    assert block.time is not None
    before_gap = np.zeros(block.y.shape, bool)
    for ahead in range(1, min(order, block.length - 1) + 1):
        before_gap[:, :-ahead] |= block.time[:, ahead:] - block.time[:, :-ahead] != ahead
    return np.where(before_gap, block.y, -1.0)
