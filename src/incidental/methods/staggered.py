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

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.estimate import Estimate
from ..core.method import Method
from ..core.panel import Panel
from ..numerics.linalg import inverse
from ..progress import progress_bar
from .adoption import Adoption, adoptions
from .allowance import holding_both, is_slight
from .serial_correlation import p_text

TERMS = "time since adoption", "date of adoption"
LEVEL = 0.05
WEAK = 1.75  # the ratio of the two slopes' errors past which the test would miss a ruinous bias


@np.errstate(all="ignore")  # as when the method made its `influence`
def allowing_staggering(panel: Panel, estimate: Estimate, method: Method) -> Estimate:
    """For one static panel, and that method's estimate with clustered errors."""
    if panel.absorbed is not None or panel.dates(panel.blocks[0]) is None:
        return estimate
    treatments = {k: found for k in range(len(panel.names)) if (found := adoptions(panel, k))}
    if not treatments:
        return estimate
    wider = estimate
    with progress_bar(len(treatments), "treatments") as bar:
        for k, found in treatments.items():
            longer = _with_varying_effect(panel, found)
            if TERMS[0] in longer.names and not (other := method(longer)).failure[0]:
                p = min(
                    len(treatments) * _wald_test(other, np.arange(len(panel.names), len(longer.names))), 1
                )
                if p < LEVEL or (len(treatments) == 1 and _spread(longer, k) > WEAK * _spread(panel, k)):
                    wider = _allowing(wider, other, panel.names[k], k, p)
            bar.update()
    return wider


def _with_varying_effect(panel: Panel, found: Sequence[Adoption]) -> Panel:
    """With the two further terms, less any that the model has.

    They average zero over the treated rows of the units seen to adopt, up to the last date with a control.
    """
    terms, last = [own.terms() for own in found], max(own.last_without.max() for own in found)
    weights = [
        block.weighted(np.sign(1.0 * own.dose[None]) * np.isfinite(own.last_without) * (own.dates <= last))[0]
        for block, own in zip(panel.blocks, found, strict=True)
    ]
    in_all = sum(np.vdot(own.dose, weight) for own, weight in zip(found, weights, strict=True))
    centre = total(map(np.tensordot, terms, weights)) / in_all
    blocks = [
        block.with_columns((values - centre[:, None, None] * own.dose)[None])
        for block, values, own in zip(panel.blocks, terms, found, strict=True)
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
    if is_slight(estimate, wider):
        return estimate
    details = {**estimate.details.get("staggered", {}), name: {"effect": effect[0], "se": se, "p": p}}
    return holding_both(estimate, other, replace(wider, details={**wider.details, "staggered": details}), [k])
