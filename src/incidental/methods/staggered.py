"""What a static default does about a treatment that units adopt at different dates (Chapter 11).

With unit and period effects, those who adopted early serve as controls for those who adopt later. If the
treatment's effect grows, that growth is subtracted, and the slope may lie outside the range of all the
effects. So the model is fitted again, with an effect that is linear in the time since adoption and in its
date. Those two terms are centred over the treated rows, so that the treatment's slope is then its average
effect. If they matter, or the data can hardly tell, the two slopes' distance counts as a further error.

Source: Goodman-Bacon (2021).
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.method import Method
from ..core.panel import Panel
from .allowance import towards
from .crowding import HARMLESS
from .serial_correlation import p_text

TERMS = "time since adoption", "date of adoption"
LEVEL = 0.05
WEAK = 1.75  # the ratio of the two slopes' errors past which the test would miss a ruinous bias
GLANCE = 50  # units that are looked at before all of them are


@np.errstate(all="ignore")  # as when the method made its `influence`
def allowing_staggering(panel: Panel, estimate: Estimate, method: Method) -> Estimate:
    """For one static Gaussian or Poisson panel, and that method's estimate with clustered errors."""
    if panel.absorbed is not None or panel.dates(panel.blocks[0]) is None:
        return estimate
    states = {k: state for k in range(len(panel.names)) if (state := _adopted_state(panel, k)) is not None}
    wider = estimate
    for k, state in states.items():
        longer = _with_varying_effect(panel, k, state)
        added = np.arange(len(panel.names), len(longer.names))
        if not added.size or (other := method(longer)).failure[0]:
            continue
        p = min(len(states) * _wald_test(other, added), 1)
        if p < LEVEL or (len(states) == 1 and other.se[0, k] > WEAK * estimate.se[0, k]):
            wider = _allowing(wider, other, panel.names[k], k, p)
    return wider


def _adopted_state(panel: Panel, k: int) -> bool | None:
    """The value that a dummy takes for good, if some units have it while others are still to adopt it."""
    if not _is_dummy(panel.blocks[0].x[0, k, :, :GLANCE] + panel.blocks[0].means[0, k, :GLANCE]):
        return None
    for state in True, False:
        earliest, latest = np.inf, -np.inf
        for block in panel.blocks:
            dates, treated, adoption = _adoption(panel, block, k, state)
            last_before = np.where(treated, -np.inf, dates).max(0)
            if (last_before > adoption).any() or not _is_dummy(block.column(k)):
                break
            earliest = min(earliest, adoption.min())
            latest = last_before.max(initial=latest, where=adoption < np.inf)
        else:
            return state if earliest <= latest else None
    return None


def _is_dummy(values: Array) -> bool:
    return bool(abs(values * (1 - values)).max() < 1e-9)


def _adoption(panel: Panel, block: Block, k: int, state: bool) -> tuple[Array, Array, Array]:
    """The rows' dates, which of them are treated, and each unit's first such date or infinity."""
    dates, treated = panel.dates(block), (block.column(k)[0] > 0.5) == state
    assert dates is not None
    return dates, treated, np.where(treated, dates, np.inf).min(0)


def _with_varying_effect(panel: Panel, k: int, state: bool) -> Panel:
    """With the two further terms, less any that the model has. They average over the units seen to adopt."""
    adoptions = [_adoption(panel, block, k, state) for block in panel.blocks]
    terms = [np.where(on, [dates - first, 0 * dates + first], 0) for dates, on, first in adoptions]
    weights = [
        block.weighted(on[None] * ~on.all(0))[0]
        for block, (_, on, _) in zip(panel.blocks, adoptions, strict=True)
    ]
    centre = total(map(np.tensordot, terms, weights)) / sum(map(np.sum, weights))
    blocks = []
    for block, own, (_, on, _) in zip(panel.blocks, terms, adoptions, strict=True):
        more = Block.of(block.y, (own - centre[:, None, None] * on)[None])
        blocks.append(
            replace(block, x=np.hstack([block.x, more.x]), means=np.hstack([block.means, more.means]))
        )
    longer = replace(panel, names=[*panel.names, *TERMS], blocks=blocks, boundary=())
    return longer.columns(np.flatnonzero(~longer.redundant.either[0]).tolist())


def _wald_test(fit: Estimate, columns: Array) -> float:
    slopes, cov = fit.beta[0, columns] / fit.se[0, columns], fit.cov[0][np.ix_(columns, columns)]
    correlation = np.nan_to_num(cov / np.outer(fit.se[0, columns], fit.se[0, columns]))
    wald = slopes @ np.linalg.pinv(correlation) @ slopes
    return float(special.fdtrc(len(columns), fit.df[0, columns].min(), wald / len(columns)))


def _allowing(estimate: Estimate, other: Estimate, name: str, k: int, p: float) -> Estimate:
    own, effect, se = np.eye(estimate.params.shape[1])[[k]], other.beta[:, k], other.se[0, k]
    evidence = p_text(p) if p < LEVEL else "these data can hardly tell"
    note = (
        f"Units adopt {name} at different dates. If its effect changes with that date or the time since "
        f"({evidence}), the slope need not be an average of the effects. Allowing for linear changes puts "
        f"that average at {effect[0]:.3g} (s.e. {se:.2g}). The error here counts the difference, and the "
        "interval and p-value hold both estimates' own."
    )
    noise = max(se**2 - estimate.se[0, k] ** 2, 0) * own.T @ own
    wider = estimate.allowing((effect - estimate.beta[:, k]) * own, note, noise)
    if wider.se[0, k] <= np.hypot(1, HARMLESS) * estimate.se[0, k]:
        return estimate
    end = partial(towards, estimate, wider, k, effect, se, other.df[0, k])
    details = {**estimate.details.get("staggered", {}), name: {"effect": effect[0], "se": se, "p": p}}
    return replace(wider, ends={**wider.ends, k: end}, details={**wider.details, "staggered": details})
