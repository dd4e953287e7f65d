"""A dynamic panel as spells of adjacent periods, in groups that share a projection. See `quasi_likelihood`.

What a first reading says about the effect depends on when it was taken, and perhaps on how long the unit
stays. So spells with the same dates form a group if there are enough of them, and the rest are pooled with
those that start nearest in time. As N grows with T fixed, every pair of dates comes to have its own group.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from ..core.arrays import TINY, Array, times, total
from ..core.block import Block
from ..core.panel import MAX_CELLS, Panel
from ..errors import PanelError
from ..numerics.linalg import inverse
from ..numerics.within import residuals

LEAST_GROUP = 60  # spells
SPELLS_A_TERM = 10  # of the projection, which also has at most MOST_TERMS for the regressors' paths
MOST_TERMS = 300


@dataclass(frozen=True)
class Group:
    """n spells on a calendar of T periods. Cells outside a spell are zero."""

    data: Array  # (B, 1 + K, T, n): the outcome, then the named regressors
    z: Array  # (B, q, n), what the effect is projected on: orthonormal, or zero where redundant
    count: Array  # (B, n), how many spells each stands for
    periods: Array  # (T,), positions among the periods of all groups
    present: Array  # (T, n)
    rows: Array  # (T, n), where each cell comes from, among the rows of all blocks

    def panels(self, positions: Array) -> "Group":
        if len(positions) == len(self.data):
            return self
        return replace(self, data=self.data[positions], z=self.z[positions], count=self.count[positions])

    def condensed(self) -> "Group":
        """With the same weighted sums of products for each pair of dates, from few spells of weight one.

        The likelihood depends on no more, so that after this its cost does not grow with N.
        """
        batch, width, periods, _ = self.data.shape
        values = np.hstack([self.data.reshape(batch, width * periods, -1), self.z])
        values *= np.sqrt(self.count)[:, None]
        dates = self.present.argmax(0) * (periods + 1) + self.present.sum(0)
        _, pattern, sizes = np.unique(dates, return_inverse=True, return_counts=True)
        kept = np.flatnonzero(sizes[pattern] <= values.shape[1])
        parts = [(values[..., kept], self.count[:, kept], self.present[:, kept])]
        for large in np.flatnonzero(sizes > values.shape[1]):
            own = np.flatnonzero(pattern == large)
            root = np.asarray(np.linalg.qr(values[..., own].mT, mode="r")).mT
            size = root.shape[2]
            count = self.count[:, own].sum(1, keepdims=True).repeat(size, 1) / size
            parts.append((root, count, self.present[:, own[:size]]))
        values, count, present = (np.concatenate(field, -1) for field in zip(*parts, strict=True))
        data = values[:, : width * periods].reshape(batch, width, periods, -1)
        return replace(self, data=data, z=values[:, width * periods :], count=count, present=present)


class Spells(NamedTuple):
    groups: list[Group]
    columns: Array  # (B, 1 + K, rows), the outcome and the named regressors in all blocks' rows
    times: Array  # (T,), the periods that some spell covers
    scale: Array  # (B, 1 + K), by which the data were divided
    period_effects: Array  # (B, 1 + K, dummies), which were taken out of each column first


def by_row(values: Array) -> Array:
    """A block's (..., T, n) values as (..., n T): unit by unit, and in time order."""
    return values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1)


class Runs(NamedTuple):
    """The spells of two rows or more. A lone row says nothing that is free of the effect."""

    first_row: Array  # (n,)
    length: Array  # (n,)
    start: Array  # (n,), the time of the first row
    weight: Array  # (B, n)

    @classmethod
    def of(cls, panel: Panel) -> "Runs":
        dated = [(block, block.time[0]) for block in panel.blocks if block.time is not None]
        begins = np.hstack([by_row(np.diff(time, axis=0, prepend=time[:1]) != 1) for _, time in dated])
        first_row = np.flatnonzero(begins)
        length = np.diff(first_row, append=len(begins))
        start = np.hstack([by_row(time) for _, time in dated])[first_row]
        weight = np.hstack([block.weight.repeat(block.length, 1) for block, _ in dated])[:, first_row]
        return cls(first_row, length, start, weight).take(np.flatnonzero(length > 1))

    def take(self, which: Array) -> "Runs":
        return Runs(*(field[..., which] for field in self))

    @property
    def size(self) -> float:
        return float(self.weight.sum(1).min())


def fewest_spells(panel: Panel) -> int:
    """Enough for the smallest projection, with a few to spare for the variance around it."""
    return len(panel.names) + max(panel.lags.values()) + 6


def spells(panel: Panel, error_scale: Array) -> Spells:
    """`error_scale` is a (B,) first guess at the errors' standard deviation."""
    runs = Runs.of(panel)
    if runs.size < fewest_spells(panel):
        raise PanelError(
            f"'quasi-likelihood' needs {fewest_spells(panel)} units with rows in adjacent periods for this "
            f"model, and there are {runs.size:.0f}. In a long panel use 'analytical'."
        )
    period_effects = _period_effects(panel)
    columns = np.concatenate([_columns(block, panel, period_effects) for block in panel.blocks], 2)
    named = np.arange(len(panel.names))
    scale = np.column_stack([error_scale, np.sqrt(panel.gram[:, named, named] / panel.n_rows[:, None])])
    columns = np.nan_to_num((columns - columns.mean(2, keepdims=True)) / scale[..., None], posinf=0, neginf=0)
    driven = [0, *(1 + k for k in panel.lags)]
    removed = _removed(panel, period_effects[:, driven] / scale[:, driven, None])
    members = [runs.take(which) for which in _grouped(runs, max(LEAST_GROUP, 4 * fewest_spells(panel)))]
    calendars = [_calendar(own) for own in members]
    times = np.unique(np.hstack(calendars))
    groups = [_group(panel, columns, removed, *pair, times) for pair in zip(members, calendars, strict=True)]
    return Spells(groups, columns, times, scale, period_effects)


def _period_effects(panel: Panel) -> Array:
    """The (B, 1 + K, dummies) within regressions of the outcome and the named regressors on the dummies."""
    named = len(panel.names)
    if not panel.dummies:
        return np.zeros((panel.batch, 1 + named, 0))
    with_outcome = total(block.total(residuals(block)) for block in panel.blocks)
    products = np.hstack([with_outcome[:, None, named:], panel.gram[:, :named, named:]])
    return products @ inverse(panel.gram[:, named:, named:])


def _columns(block: Block, panel: Panel, effects: Array) -> Array:
    """The outcome and the named regressors, (B, 1 + K, rows), less their period effects."""
    values = by_row(np.stack([block.y, *(block.column(k) for k in range(len(panel.names)))], 1))
    return values - _fitted(block, effects) if panel.dummies else values


def _fitted(block: Block, effects: Array) -> Array:
    """Each row's effect, from (B, J, dummies) to (B, J, rows)."""
    coefficients = np.pad(effects, [(0, 0), (0, 0), (block.width - effects.shape[2], 0)])
    return by_row(block.combine(coefficients) + block.mean_index(coefficients)[:, :, None])


def _removed(panel: Panel, effects: Array) -> Array:
    """What the outcome and its lags have lost in each row, if that can differ within a period.

    Effects of firms, or of industries in each year, drive the outcome as a regressor does. So the unit's
    effect must be projected on their path too.
    """
    if not panel.dummies or _one_for_each_period(panel):
        return np.zeros((panel.batch, 0, sum(block.y[0].size for block in panel.blocks)))
    return np.nan_to_num(
        np.concatenate([_fitted(block, effects) for block in panel.blocks], 2), posinf=0, neginf=0
    )


def _one_for_each_period(panel: Panel) -> bool:
    time, second = (
        np.hstack([b.row_labels()[name][0].ravel() for b in panel.blocks]) for name in ("time", "period")
    )
    return len(pd.unique(time * (second.max() + 1) + second)) == len(pd.unique(time))


def _grouped(runs: Runs, least: int) -> list[Array]:
    """The positions of each group's spells."""
    weight = runs.weight.min(0)
    _, dates = np.unique(runs.start * (runs.length.max() + 1) + runs.length, return_inverse=True)
    large = np.bincount(dates, weight) >= least
    groups = [np.flatnonzero(dates == own) for own in np.flatnonzero(large)]
    left, pool = np.flatnonzero(~large[dates]), np.zeros(0, int)
    for start in np.unique(runs.start[left]):
        pool = np.r_[pool, left[runs.start[left] == start]]
        if weight[pool].sum() >= least:
            groups.append(pool)
            pool = pool[:0]
    if groups and weight[pool].sum() < least / 2:  # too few to stand alone: join the latest starters
        latest = max(range(len(groups)), key=lambda g: runs.start[groups[g][-1]])
        groups[latest] = np.r_[groups[latest], pool]
        return groups
    return [*groups, pool]


def _calendar(runs: Runs) -> Array:
    starts, which = np.unique(runs.start, return_inverse=True)
    longest = np.zeros(len(starts), int)
    np.maximum.at(longest, which, runs.length)
    return np.unique(np.hstack([start + np.arange(n) for start, n in zip(starts, longest, strict=True)]))


def _group(panel: Panel, columns: Array, removed: Array, runs: Runs, calendar: Array, times: Array) -> Group:
    if (cells := columns.shape[1] * len(calendar) * len(runs.length)) > MAX_CELLS:
        raise PanelError(
            f"'quasi-likelihood' would lay this panel out in {cells:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Use 'lancaster' or 'analytical'."
        )
    age = calendar[:, None] - runs.start
    present = (age >= 0) & (age < runs.length)
    rows = runs.first_row + age * present
    data = columns.take(rows, axis=2) * present
    exogenous = data[:, [1 + k for k in range(len(panel.names)) if k not in panel.lags]]
    exogenous = np.hstack([exogenous, removed.take(rows, axis=2) * present])
    z = np.hstack([_first_readings(panel, columns, runs), _paths(panel, exogenous, runs, age, present)])
    z = _orthonormal(z, runs.weight)
    return Group(data, z, runs.weight, np.searchsorted(times, calendar), present, rows)


def _first_readings(panel: Panel, columns: Array, runs: Runs) -> Array:
    """The outcomes from before the spell that its lags use, and the first value of any term with a lag."""
    readings: dict[tuple[str, int], Array] = {}
    for k, order in sorted(panel.lags.items(), key=lambda item: item[1]):
        for age in range(max(order, 1)):
            reaches = age < runs.length
            key = ("periods before", order - age) if order else ("column", k)
            readings.setdefault(key, columns[:, 1 + k, runs.first_row + age * reaches] * reaches)
    return np.stack(list(readings.values()), 1)


def _paths(panel: Panel, x: Array, runs: Runs, age: Array, present: Array) -> Array:
    """Each exogenous regressor's mean, trend, curvature and so on: the whole path, if spells are plenty."""
    if present.all():  # a trend or a period's dummy has one path for all
        x = x[:, np.ptp(x, axis=3).max((0, 2)) > 1e-9]
    if not x.size:
        return np.zeros((len(x), 0, len(runs.length)))
    affordable = int(min(runs.size / SPELLS_A_TERM - len(panel.lags) - 1, MOST_TERMS)) // x.shape[1]
    terms = int(np.clip(affordable, 1, runs.length.max()))
    if terms == len(present) and present.all():
        return x.reshape(len(x), -1, x.shape[3])
    position = (2 * age * present + 1) / runs.length - 1
    moments = np.einsum("bktn,tnj->bkjn", x, legendre.legvander(position, terms - 1)) / runs.length
    return moments.reshape(len(x), -1, x.shape[3])


def _orthonormal(z: Array, weight: Array) -> Array:
    """A constant and a basis for the rest of z, whose rows are on a scale of one or more."""
    share = weight / (weight.sum(1, keepdims=True) + TINY)
    z = z - times(z, share)[..., None]
    values, vectors = np.linalg.eigh((z * share[:, None]) @ z.mT)
    kept = values > 1e-12 * np.maximum(values[:, -1:], 1)
    basis = (vectors / np.sqrt(np.where(kept, values, np.inf))[:, None]).mT @ z
    return np.hstack([np.ones_like(weight)[:, None], basis[:, kept.any(0)]])
