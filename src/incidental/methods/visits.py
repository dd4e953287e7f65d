"""One panel's rows by visit: every unit's first row, then every second row, and so on. See `risk_sets`.

Units are numbered from the longest to the shortest, so that those which make a visit always come first.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.arrays import TINY, Array
from ..core.block import Block
from ..core.panel import Panel
from ..numerics.whole_index import WholeIndex

FAR = 4  # standard deviations, at which an outcome or an index is cut off
ROUNDING = 1e-9  # of a regressor's `spread`


class Visits:
    def __init__(self, panel: Panel) -> None:
        self.panel, self.blocks = panel, panel.everyone.blocks
        lengths, self.block_sizes = np.array([block.y.shape[1:] for block in self.blocks]).T
        self.order = np.argsort(-lengths, kind="stable")
        self.sizes = np.bincount(lengths, self.block_sizes)[:0:-1].cumsum()[::-1].astype(int)
        self.lengths = lengths[self.order].repeat(self.block_sizes[self.order])  # of each unit
        self.spread = np.sqrt(panel.gram[0].diagonal() / panel.n_rows[0])  # of each regressor within units

    def of_rows(self, values: Sequence[Array]) -> Array:
        """From each block's (1, T, n) values to one array, visit by visit."""
        ordered = [values[k][0] for k in self.order]
        return np.concatenate([own[t] for t in range(len(self.sizes)) for own in ordered if len(own) > t])

    def of_units(self, values: Array) -> Array:
        """(J, n) values, from the blocks' order to this one."""
        parts = np.split(values, self.block_sizes.cumsum()[:-1], 1)
        return np.hstack([parts[k] for k in self.order])

    def split(self, values: Array) -> list[Array]:
        return np.split(values, self.sizes.cumsum()[:-1])

    @cached_property
    def weight(self) -> Array | None:
        """Each unit's in its first row, which no exit can have touched, over the mean of those."""
        first = [block.row_weight[:, 0] for block in self.blocks if block.row_weight is not None]
        return self.of_units(weight := np.hstack(first))[0] / weight.mean() if first else None

    @cached_property
    def dates(self) -> tuple[list[Array], list[Array]]:
        """Each visit's; and for the units that make another, whether a gap comes first.

        If few rows are adjacent, as with dates of interviews or a survey in every other year, none is a gap.
        """
        dates = self.split(self.of_rows([b.time for b in self.blocks if b.time is not None]))
        gaps = [after - before[: len(after)] > 1 for before, after in pairwise(dates)]
        if 2 * sum(map(np.count_nonzero, gaps)) > self.sizes[1:].sum():
            return dates, [np.zeros_like(own) for own in gaps]
        return dates, gaps

    def summaries(self, beta: Array) -> Iterator[tuple[Array, ...]]:
        """What each unit has shown by each visit.

        The five are its outcome, the one before, their mean so far, its index less any lags' part, and the
        whole index's mean so far. If there are lags of the outcome, their part stands for the second.
        """
        panel, y = self.panel, self.of_rows([block.outcome() for block in self.blocks])
        if panel.family.counts:
            if panel.weighted:  # whose counts were multiplied by the weights
                y /= self.of_rows([b.row_weight for b in self.blocks if b.row_weight is not None])
            y = np.log1p(y / np.quantile(y[y > 0], 0.1))  # which is one for most counts, and undoes any scale
        outcomes, index = self.split(_standardised(y)), self._index(beta)
        rest, previous = index, [outcomes[0], *outcomes[:-1]]
        if panel.lags:
            is_lag = np.isin(np.arange(panel.width), list(panel.lags))
            rest, previous = self._index(beta * ~is_lag), self._index(beta * is_lag)
        previous = [own[:size] for own, size in zip(previous, self.sizes, strict=True)]
        return zip(outcomes, previous, _means_so_far(outcomes), rest, _means_so_far(index), strict=True)

    def regressors(self, visit: int, columns: Sequence[int]) -> list[Array]:
        """Some of them at one visit, each over its `spread`."""
        present, row = self._present(visit), slice(visit, visit + 1)
        return [np.hstack([b.column(k, row)[0, 0] for b in present]) / self.spread[k] for k in columns]

    def offsets(self, visit: int) -> list[Array]:
        """Any offset at one visit, and its change since the first, as when a last period is cut short."""
        own = [block.offset[0] for block in self._present(visit) if block.offset is not None]
        if not own:
            return []
        now, first = (np.hstack([offset[t] for offset in own]) for t in (visit, 0))
        return [now, now - first]

    def _present(self, visit: int) -> list[Block]:
        return [self.blocks[j] for j in self.order if self.blocks[j].length > visit]

    def _index(self, beta: Array) -> list[Array]:
        whole = WholeIndex(self.panel, beta[:, None])
        index = [whole.predictor(block) for block in self.blocks]
        return self.split(_standardised(self.of_rows(index)))


def _means_so_far(by_visit: list[Array]) -> Iterator[Array]:
    sums = np.zeros(len(by_visit[0]))
    for count, values in enumerate(by_visit, 1):
        sums = sums[: len(values)]
        sums += values
        yield sums * (1 / count)


def _standardised(values: Array) -> Array:
    """In place. A gross outlier inflates the standard deviation, and so takes several cuts."""
    for _ in range(4):
        values -= values.mean()
        values *= 1 / np.sqrt(values @ values / len(values) + TINY)
        if values.clip(-FAR, FAR, out=values) @ values >= len(values) / 2:
            break
    return values
