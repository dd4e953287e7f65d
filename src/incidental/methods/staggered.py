"""What a default does about treatments that units adopt at different dates (Chapter 11).

With unit and period effects, those who adopted early serve as controls for those who adopt later. If a
treatment's effect grows, that growth is subtracted, and the slope may lie outside the range of all the
effects. A lag, a trending control or a second treatment can also take the credit for it.

So the model is fitted again, with effects that are linear in the time since adoption and in its date. Those
two terms are centred over the treated rows, so that a treatment's slope is then its average effect. If they
matter, or the data can hardly tell, the distances between the two fits' slopes count as further errors.

Source: Goodman-Bacon (2021).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.absorb import absorb
from ..numerics.combinations import Combinations
from ..numerics.covariance import listed
from ..numerics.linalg import generalised_inverse, inverse
from .adoption import Adoption, adoptions
from .allowance import holding_both, is_slight
from .calendars import Categories
from .serial_correlation import p_text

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
    levels = [k for category in categories if len(category.dummies) > 2 for k in category.dummies]
    candidates = [k for k in range(len(panel.names)) if k not in panel.lags and k not in levels]
    treatments = {k: found for k in candidates if (found := adoptions(panel, k, categories))}
    if not treatments:
        return estimate
    longer, terms = _with_varying_effects(panel, treatments)
    if not terms:
        return estimate
    try:
        other = method(longer).checked()
    except PanelError:
        return estimate

    # Treatments that come together may show their growth only in its total.
    tested = [*terms.values(), total(terms.values())] if len(terms) > 1 else [*terms.values()]
    p = min(len(tested) * min(_wald_test(other, own) for own in tested), 1)
    is_weak = len(treatments) == 1 and any(_spread(longer, k) > WEAK * _spread(panel, k) for k in terms)
    if p < LEVEL or is_weak or terms.keys() & panel.feedback.keys():
        return _allowing(panel, estimate, other, terms, p)
    return estimate


def _with_varying_effects(
    panel: Panel, treatments: Mapping[int, Sequence[Adoption]]
) -> tuple[Panel, dict[int, Array]]:
    """With two further terms for each treatment whose growth the model lacks; and (2, K) picks of them.

    Where treatments share their growth, as one does with its own lead, it goes to the last to be adopted.
    """
    order = sorted(treatments, key=lambda k: sum(np.count_nonzero(own.dose) for own in treatments[k]))
    terms = zip(*(_terms(panel, treatments[k]) for k in order), strict=True)
    blocks = [b.with_columns(np.concatenate(own)[None]) for b, own in zip(panel.blocks, terms, strict=True)]
    names = [f"{panel.names[k]}: {term}" for k in order for term in ("time since adoption", "its date")]
    longer = replace(panel, names=[*panel.names, *names], blocks=blocks, boundary=())
    if panel.absorbed is not None:
        longer = absorb(longer)
    kept = ~longer.redundant.either[0]
    since = np.arange(len(panel.names), len(longer.names), 2)
    kept[since + 1] &= kept[since]
    picks = np.eye(len(names), longer.width, len(panel.names))[:, kept].reshape(len(order), 2, -1)
    found = {k: own for k, own in zip(order, picks, strict=True) if own.any()}
    return longer.columns(np.flatnonzero(kept).tolist()), found


def _terms(panel: Panel, found: Sequence[Adoption]) -> Iterator[Array]:
    """For each block, (2, T, n): the dose, times the time since adoption and times its date.

    They average zero over the treated rows of the units seen to adopt, up to the last date with a control.
    """
    last, sums = max(own.last_without.max() for own in found), np.zeros(3)
    dates = [np.nan_to_num(own.date, posinf=0) for own in found]
    for block, own, date in zip(panel.blocks, found, dates, strict=True):
        weight = block.weighted(abs(own.dose) * np.isfinite(own.last_without) * (own.dates <= last))
        sums += weight.sum(), np.vdot(weight, own.dates), np.sum(weight.sum(-2) @ date)
    now, then = sums[1:] / sums[0]
    for own, date in zip(found, dates, strict=True):
        yield np.stack([own.dose * (own.dates - (date + now - then)), own.dose * (date - then)])


def _spread(panel: Panel, k: int) -> float:
    """A slope's standard error, if all rows had independent errors of variance one."""
    return float(np.sqrt(inverse(panel.gram)[0, k, k]))


def _wald_test(fit: Estimate, picks: Array) -> float:
    slopes, picks = Combinations(fit, picks.shape[1]), picks[picks.any(1)]
    picks = picks / np.array([[slopes.se(own)] for own in picks])
    ratios, correlation = picks @ slopes.beta, np.nan_to_num(picks @ slopes.cov @ picks.T)
    wald = ratios @ np.linalg.pinv(correlation) @ ratios
    return float(special.fdtrc(len(picks), slopes.df(picks), wald / len(picks)))


def _allowing(
    panel: Panel, estimate: Estimate, other: Estimate, terms: Mapping[int, Array], p: float
) -> Estimate:
    """Every slope's distance counts. That of only one of some collinear terms would distort their sum."""
    named, picks = len(panel.names), np.vstack(list(terms.values()))
    distance = other.beta[:, :named] - estimate.beta[:, :named]
    quoted = sorted({*terms, *np.flatnonzero(abs(distance[0]) > MOVED * estimate.se[0, :named]).tolist()})
    slopes = {panel.names[k]: (other.beta[0, k], other.se[0, k]) for k in quoted}
    switched = listed([panel.names[k] for k in sorted(terms)])
    evidence = p_text(p) if p < LEVEL else "these data can hardly tell"
    second = listed([f"{name} at {slope:.3g} (s.e. {se:.2g})" for name, (slope, se) in slopes.items()])
    note = (
        f"Units switch {switched} at different dates. If the effect changes with that date or the time since "
        f"({evidence}), the slope need not be an average of the effects. Allowing for linear changes puts "
        f"{second}. The errors here count the difference, and the intervals and p-values hold both "
        "estimates' own."
    )
    # The distance's noise is the part of the second slopes' error that the further terms' explains.
    with_terms = other.cov[0, :, : picks.shape[1]] @ picks.T
    weights = generalised_inverse((picks @ with_terms[: picks.shape[1]])[None])[0][0]
    noise, own = with_terms[:named] @ weights @ with_terms[:named].T, np.eye(named, estimate.cov.shape[1])
    wider = estimate.allowing(distance @ own, note, own.T @ noise @ own)
    if is_slight(estimate, wider):
        return estimate
    found = {name: {"effect": slope, "se": se, "p": p} for name, (slope, se) in slopes.items()}
    wider = replace(wider, details={**wider.details, "staggered": found})
    return holding_both(estimate, other, wider, named)
