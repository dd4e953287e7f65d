"""Compute the terms that have a lag of the outcome inside them, such as lag(y):x, for other outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.block import Block
from .past import LAGS, Past, as_numbers
from .terms import Column, Encoding
from .variables import Variables


@dataclass(frozen=True)
class FormulaLags:
    """It is what `core.panel.LagTerms` describes.

    Attributes:
        names: Of the terms' columns.
        holders: The variables that hold the outcome, each with its lag: 0 for the outcome's own column.
        recoded: For those that hold some function of it, `Past.pairs`: the rows that show that function.
    """

    encoding: Encoding
    names: Sequence[str]
    variables: Variables
    y: Array
    holders: Mapping[str, int]
    recoded: Mapping[str, tuple[Array, Array]]

    @property
    def order(self) -> int:
        uses = [use for term in self.encoding.terms for use in self.encoding.model.uses[term]]
        return max(self.holders[name] + lag for name, lag in uses if name in self.holders)

    def __call__(self, blocks: Sequence[Block], outcomes: Sequence[Array]) -> list[dict[str, Array]]:
        computed = self.encoding.columns(self.variables_with(blocks, outcomes), self.variables.rows)
        columns = {name: values for _, name, values in computed}
        return [
            {name: columns[name][self.variables.places(block)] for name in self.names} for block in blocks
        ]

    def variables_with(self, blocks: Sequence[Block], outcomes: Sequence[Array]) -> dict[str, pd.Series]:
        """The data's variables, had these blocks' rows had these (T, n) outcomes."""
        y, values = self.y.copy(), dict(self.variables.values)
        for block, own in zip(blocks, outcomes, strict=True):
            real = block.weight[0] > 0
            y[self.variables.places(block)[:, real]] = own[:, real]
        for name, lag in self.holders.items():
            earlier = self.variables.rows.lag(y, lag) if lag else pd.Series(y)
            if name in self.recoded:
                values[name] = _recoded(values[name], earlier, *self.recoded[name])
            else:
                values[name] = earlier.fillna(values[name])
        return values


def _recoded(seen: pd.Series, earlier: pd.Series, rows: Array, outcomes: Array) -> pd.Series:
    """The variable's value in the row whose earlier outcome was nearest."""
    nearest = rows[np.searchsorted((outcomes[1:] + outcomes[:-1]) / 2, earlier)]
    source = np.where(earlier.notna() & seen.notna(), nearest, np.arange(len(seen)))
    return seen.iloc[source].reset_index(drop=True)


def lag_terms(inner: Sequence[Column], variables: Variables, y: Array) -> FormulaLags | None:
    """For the columns `inner`; None if there are none, or if they do not take the outcome from a column."""
    if not inner:
        return None
    terms = list(dict.fromkeys(column.term for column in inner))
    model, values, rows, holders = variables.encoding.model, variables.values, variables.rows, {}
    past, recoded = Past(rows.timeline, y), {}
    for name in sorted({name for term in terms for name, _ in model.uses[term]}):
        if name == model.outcome_column:
            holders[name] = 0
        elif values[name].dtype == float and (lag := rows.timeline.copied_lag(values[name].to_numpy(), y)):
            holders[name] = lag
        elif (order := past.lag_of(as_numbers(values[name]), [0, *LAGS])) is not None:
            which, outcomes = past.pairs(order)
            known = values[name].notna().to_numpy()[which]
            holders[name], recoded[name] = order, (which[known], outcomes[known])
    if not all(any(name in holders for name, _ in model.uses[term]) for term in terms):
        return None
    names = [column.name for column in inner]
    return FormulaLags(variables.encoding.of(terms), names, variables, y, holders, recoded)
