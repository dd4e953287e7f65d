"""What a default does about treatments that units adopt at different dates (Chapter 11).

With unit and period effects, those who adopted early serve as controls for those who adopt later. If a
treatment's effect grows, that growth is subtracted, and the slope may lie outside the range of all the
effects. A lag, a trending control or a second treatment can also take the credit for it.

So the model is fitted again with `varying_effects`. If its further terms matter, or the data can hardly tell,
the distances between the two fits' slopes count as further errors.

Source: Goodman-Bacon (2021).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.combinations import Combinations
from ..numerics.covariance import listed
from ..numerics.linalg import generalised_inverse, inverse
from .adoption import staggered_treatments
from .allowance import holding_both, is_slight
from .calendars import Categories
from .serial_correlation import p_text
from .varying_effects import VaryingEffects, varying_effects

LEVEL = 0.05
WEAK = 1.75  # the ratio of the two slopes' errors past which the test would miss a ruinous bias
MOVED = 0.5  # standard errors, past which the summary quotes another slope's second estimate


@np.errstate(all="ignore")  # as when the method made its `influence`
def allowing_staggering(
    panel: Panel, estimate: Estimate, method: Callable[[Panel], Estimate], categories: Categories
) -> Estimate:
    """For one panel, and that method's estimate with clustered errors.

    If a treatment may respond to the errors, no instrument can tell that from growth. Its terms are then
    taken for exogenous, and the allowance is made whatever the test says.
    """
    if not (treatments := staggered_treatments(panel, categories)):
        return estimate
    if not (varying := varying_effects(panel, treatments)).terms:
        return estimate
    try:
        other = method(varying.panel).checked()
    except PanelError:
        return estimate
    p = _p_value(other, list(varying.terms.values()))
    is_weak = len(treatments) == 1 and _error_ratio(varying.panel, panel, *treatments) > WEAK
    if p < LEVEL or is_weak or varying.terms.keys() & panel.feedback.keys():
        return _allowing(panel, estimate, varying, other, p)
    return estimate


def _p_value(fit: Estimate, terms: list[Array]) -> float:
    """With Bonferroni's factor. Treatments that come together may show their growth only in its total."""
    tested = [*terms, total(terms)] if len(terms) > 1 else terms
    return min(len(tested) * min(_wald_test(fit, picks) for picks in tested), 1)


def _wald_test(fit: Estimate, picks: Array) -> float:
    slopes, picks = Combinations(fit, picks.shape[1]), picks[picks.any(1)]
    picks = picks / np.array([[slopes.se(own)] for own in picks])
    ratios, correlation = picks @ slopes.beta, np.nan_to_num(picks @ slopes.cov @ picks.T)
    wald = ratios @ np.linalg.pinv(correlation) @ ratios
    return float(special.fdtrc(len(picks), slopes.df(picks), wald / len(picks)))


def _error_ratio(longer: Panel, panel: Panel, k: int) -> float:
    """Of slope k's standard errors in the two models, if all rows had independent errors of one variance."""
    return float(np.sqrt(inverse(longer.gram)[0, k, k] / inverse(panel.gram)[0, k, k]))


def _allowing(
    panel: Panel, estimate: Estimate, varying: VaryingEffects, other: Estimate, p: float
) -> Estimate:
    """Every slope's distance counts. That of only one of some collinear terms would distort their sum."""
    named = len(panel.names)
    distance = other.beta[:, :named] - estimate.beta[:, :named]
    moved = np.flatnonzero(abs(distance[0]) > MOVED * estimate.se[0, :named]).tolist()
    quoted = {
        panel.names[k]: {"effect": other.beta[0, k], "se": other.se[0, k], "p": p}
        for k in sorted({*varying.terms, *moved})
    }
    note = _note([panel.names[k] for k in sorted(varying.terms)], quoted, p)
    noise, slopes = _noise(other, varying)[:named, :named], np.eye(named, estimate.cov.shape[1])
    cause = "treatment effects that vary with the date of adoption"
    wider = estimate.allowing(distance @ slopes, cause, note, slopes.T @ noise @ slopes)
    if is_slight(estimate, wider):
        return estimate
    wider = replace(wider, details={**wider.details, "staggered": quoted})
    return holding_both(estimate, other, wider, named)


def _noise(other: Estimate, varying: VaryingEffects) -> Array:
    """The distances' covariance.

    Setting the further terms to zero moves the slopes along their regression on those terms' estimates. So
    this is the part of the slopes' covariance that the regression explains.
    """
    picks, width = np.vstack(list(varying.terms.values())), varying.panel.width
    with_terms = other.cov[0, :width, :width] @ picks.T
    return with_terms @ generalised_inverse((picks @ with_terms)[None])[0][0] @ with_terms.T


def _note(treatments: list[str], quoted: dict[str, dict[str, float]], p: float) -> str:
    evidence = p_text(p) if p < LEVEL else "these data can hardly tell"
    second = [f"{name} at {own['effect']:.3g} (s.e. {own['se']:.2g})" for name, own in quoted.items()]
    return (
        f"Units switch {listed(treatments)} at different dates. If the effect changes with that date or the "
        f"time since ({evidence}), the slope need not be an average of the effects. Allowing for linear "
        f"changes puts {listed(second)}. The errors here count the difference, and the intervals and "
        "p-values hold both estimates' own."
    )
