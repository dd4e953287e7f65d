"""The categories among a model's regressors, of which one may be its periods."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ..core.arrays import Array
from ..core.block import Block
from .rows import Clock
from .sample import Sample
from .variables import Variables


class ColumnCategory:
    """A `core.panel.Category` that is a column of the data."""

    def __init__(self, variables: Variables, column: str, dummies: list[int]) -> None:
        self.variables, self.column, self.dummies = variables, column, dummies

    @cached_property
    def _clock(self) -> Clock:
        return Clock(self.variables.values[self.column], must_be_ordered=False)

    @property
    def is_ordered(self) -> bool:
        return self._clock.ordered

    def levels(self, block: Block) -> Array:
        return self._clock.rank[self._clock.code[self.variables.places(block)]]


def categories(sample: Sample, names: Sequence[str]) -> list[ColumnCategory]:
    """Those with several dummies among these regressors, in the order of their names."""
    assert sample.variables is not None
    dummies = defaultdict(list)
    for k, name in enumerate(names):
        term, uses = sample.sources[name]
        for column, _ in uses:
            if len(uses) == 1 and re.fullmatch(rf"(C\()?`?{re.escape(column)}`?(,.*)?\)?", term):
                dummies[column].append(k)
    return [ColumnCategory(sample.variables, *own) for own in sorted(dummies.items()) if len(own[1]) > 1]
