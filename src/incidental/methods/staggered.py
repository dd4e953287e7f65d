"""What a static default does about a treatment that units adopt at different dates (Chapter 11).

With unit and period effects, those who adopted early serve as controls for those who adopt later. If the
treatment's effect grows, that growth is subtracted, and the slope may lie outside the range of all the
effects. So the model is fitted again, with an effect that is linear in the time since adoption and in its
date. Those two terms are centred over the treated rows, so that the treatment's slope is then its average
effect. If they matter, or the data can hardly tell, the two slopes' distance counts as a further error.

Source: Goodman-Bacon (2021).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.method import Method
from ..core.panel import Panel
from ..numerics.linalg import inverse
from .allowance import holding_both
from .crowding import HARMLESS
from .serial_correlation import p_text

TERMS = "time since adoption", "date of adoption"
LEVEL = 0.05
WEAK = 1.75  # the ratio of the two slopes' errors past which the test would miss a ruinous bias
FEW_DROP = 0.2  # of the units that switch: as many may drop the treatment again
GLANCE, MANY_UNITS = 50, 20_000  # units that are looked at before all of them are, if those are so many


class Adoption(NamedTuple):
    """Of a treatment, by a block's units."""

    dates: Array  # (T, n)
    on: Array  # (T, n), whether a row is treated
    date: Array  # (n,), of the first such row; or infinity
    last_without: Array  # (n,), the date of the last other row; or minus infinity

    @classmethod
    def of(cls, panel: Panel, block: Block, on: Array) -> "Adoption":
        dates = panel.dates(block)
        assert dates is not None
        return cls(dates, on, np.where(on, dates, np.inf).min(0), np.where(on, -np.inf, dates).max(0))

    def terms(self) -> Array:
        """(2, T, n): in the treated rows, the time since adoption and its date."""
        date = self.on * np.nan_to_num(self.date, posinf=0)
        return np.stack([self.on * self.dates - date, date])


@np.errstate(all="ignore")  # as when the method made its `influence`
def allowing_staggering(panel: Panel, estimate: Estimate, method: Method) -> Estimate:
    """For one static panel, and that method's estimate with clustered errors."""
    if panel.absorbed is not None or panel.dates(panel.blocks[0]) is None:
        return estimate
    treatments = {k: found for k in range(len(panel.names)) if (found := _adoptions(panel, k))}
    wider = estimate
    for k, adoptions in treatments.items():
        longer = _with_varying_effect(panel, adoptions)
        added = np.arange(len(panel.names), len(longer.names))
        if TERMS[0] not in longer.names or (other := method(longer)).failure[0]:
            continue
        p = min(len(treatments) * _wald_test(other, added), 1)
        if p < LEVEL or (len(treatments) == 1 and _spread(longer, k) > WEAK * _spread(panel, k)):
            wider = _allowing(wider, other, panel.names[k], k, p)
    return wider


def _adoptions(panel: Panel, k: int) -> list[Adoption] | None:
    """For each block, if this is a dummy that units adopt at several dates, and seldom drop."""
    first = panel.blocks[0]
    if not _is_dummy([first.x[0, k, :, :GLANCE] + first.means[0, k, :GLANCE]]):
        return None
    if panel.n_units[0] > MANY_UNITS and _comes_and_goes(panel, k):
        return None
    if not _is_dummy(columns := [block.column(k)[0] for block in panel.blocks]):
        return None
    middle = np.mean(_range(columns))
    for is_treated in np.greater, np.less:
        found = [
            Adoption.of(panel, block, is_treated(values, middle))
            for block, values in zip(panel.blocks, columns, strict=True)
        ]
        date, last_without = (np.hstack(field) for field in list(zip(*found, strict=True))[2:])
        switches = np.isfinite(date - last_without)
        if (drops := last_without > date).sum() <= FEW_DROP * switches.sum():
            return found if date.min() <= last_without[switches & ~drops].max(initial=-np.inf) else None
    return None


def _comes_and_goes(panel: Panel, k: int) -> bool:
    """Whether most units that switch do so both ways, to judge from a few in each block."""
    switches = both_ways = 0.0
    for block in panel.blocks:
        x, dates = block.x[0, k, :, :GLANCE], panel.dates(block)
        assert dates is not None
        steps = np.diff(np.take_along_axis(x, np.argsort(dates[:, :GLANCE], 0), 0), axis=0)
        rises, falls = (steps > 0).any(0), (steps < 0).any(0)
        switches += block.weight.size * (rises | falls).mean()
        both_ways += block.weight.size * (rises & falls).mean()
    return bool(both_ways > switches / 2)


def _range(columns: Sequence[Array]) -> tuple[float, float]:
    return min(values.min() for values in columns), max(values.max() for values in columns)


def _is_dummy(columns: Sequence[Array]) -> bool:
    """Whether they have no more than two values, but for rounding."""
    low, high = _range(columns)
    rounding = 1e-9 * (high - low) + 1e-14 * max(abs(low), abs(high))
    return all(np.minimum(values - low, high - values).max() <= rounding for values in columns)


def _with_varying_effect(panel: Panel, adoptions: Sequence[Adoption]) -> Panel:
    """With the two further terms, less any that the model has.

    They average zero over the treated rows of the units seen to adopt, up to the last date with a control.
    """
    terms = [own.terms() for own in adoptions]
    last = max(own.last_without.max() for own in adoptions)
    weights = [
        block.weighted(own.on[None] * ~own.on.all(0) * (own.dates <= last))[0]
        for block, own in zip(panel.blocks, adoptions, strict=True)
    ]
    centre = total(map(np.tensordot, terms, weights)) / sum(map(np.sum, weights))
    blocks = [
        block.with_columns((values - centre[:, None, None] * own.on)[None])
        for block, values, own in zip(panel.blocks, terms, adoptions, strict=True)
    ]
    longer = replace(panel, names=[*panel.names, *TERMS], blocks=blocks, boundary=())
    return longer.columns(np.flatnonzero(~longer.redundant.either[0]).tolist())


def _spread(panel: Panel, k: int) -> float:
    """A slope's standard error, if all rows had independent errors of variance one."""
    return float(np.sqrt(inverse(panel.gram)[0, k, k]))


def _wald_test(fit: Estimate, columns: Array) -> float:
    slopes, cov = fit.beta[0, columns] / fit.se[0, columns], fit.cov[0][np.ix_(columns, columns)]
    correlation = np.nan_to_num(cov / np.outer(fit.se[0, columns], fit.se[0, columns]))
    wald = slopes @ np.linalg.pinv(correlation) @ slopes
    return float(special.fdtrc(len(columns), fit.df[0, columns].min(), wald / len(columns)))


def _allowing(estimate: Estimate, other: Estimate, name: str, k: int, p: float) -> Estimate:
    own, effect, se = np.eye(estimate.params.shape[1])[[k]], other.beta[:, k], other.se[0, k]
    evidence = p_text(p) if p < LEVEL else "these data can hardly tell"
    note = (
        f"Units switch {name} at different dates. If its effect changes with that date or the time since "
        f"({evidence}), the slope need not be an average of the effects. Allowing for linear changes makes "
        f"it {effect[0]:.3g} (s.e. {se:.2g}). The error here counts the difference, and the "
        "interval and p-value hold both estimates' own."
    )
    noise = max(se**2 - estimate.se[0, k] ** 2, 0) * own.T @ own
    wider = estimate.allowing((effect - estimate.beta[:, k]) * own, note, noise)
    if wider.se[0, k] <= np.hypot(1, HARMLESS) * estimate.se[0, k]:
        return estimate
    details = {**estimate.details.get("staggered", {}), name: {"effect": effect[0], "se": se, "p": p}}
    return holding_both(estimate, other, replace(wider, details={**wider.details, "staggered": details}), [k])
