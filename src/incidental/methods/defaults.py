"""Which method a user gets without naming one, and why. Chapter 11's guide gives the evidence."""

from typing import NamedTuple

from ..core.method import Method
from ..core.panel import Panel
from ..numerics.ties import has_quiet_period
from .analytical import ANALYTICAL
from .collapsed import COLLAPSED
from .conditional_logit import CONDITIONAL_LOGIT
from .crowding import crowding_of, is_thin, regressor_crowding
from .dynamic_projection import DYNAMIC_PROJECTION
from .hahn_kuersteiner import HAHN_KUERSTEINER, is_ample
from .lancaster import LANCASTER
from .mle import MLE
from .normal_means import RECAST
from .projection import PROJECTION
from .quasi_differencing import QUASI_DIFFERENCING
from .quasi_likelihood import QUASI_LIKELIHOOD
from .runs import Runs
from .spells import fewest_spells
from .split_panel import SPLIT_PANEL
from .unit_trends import trend_columns

# The conditional logit's time grows with the square of a unit's rows, and with that of the period dummies.
LONGEST_CONDITIONED, MOST_DUMMIES = 500, 30


class Recommendation(NamedTuple):
    method: Method
    reason: str


def recommended(panel: Panel) -> Recommendation:
    family = panel.family
    if panel.dynamic_linear:
        return _dynamic_linear(panel)
    if panel.lags and family.binary:
        return Recommendation(DYNAMIC_PROJECTION, "its moments are free of the effects, or all but, at any T")
    if (panel.lags or panel.feedback) and family.counts:
        return Recommendation(QUASI_DIFFERENCING, "it is consistent at any T, and assumes only the mean")
    if panel.lags:
        return Recommendation(
            ANALYTICAL, "it removes the 1/T bias, including the part that the lagged outcome adds"
        )
    if family.least_squares:
        return Recommendation(RECAST, "it is unbiased for the slopes and the variance at any T")
    if family.consistent_mle and is_thin(panel):
        return Recommendation(MLE, "its errors allow for the bias that so many second effects can cause")
    if family.consistent_mle:
        return Recommendation(MLE, f"the {family.name.capitalize()} MLE has no incidental parameter bias")
    if family.binary:
        return _static_binary(panel)
    return Recommendation(ANALYTICAL, "it removes the MLE's bias of order 1/T")


def _dynamic_linear(panel: Panel) -> Recommendation:
    if panel.feedback:
        return Recommendation(COLLAPSED, "it allows regressors that respond to the errors, and any start")
    if all(panel.lags.values()) and trend_columns(panel).size:
        return Recommendation(HAHN_KUERSTEINER, "it alone corrects for each unit's own trend")
    if is_ample(panel):
        return Recommendation(
            HAHN_KUERSTEINER, "with units this long it leaves next to no bias, and is quick"
        )
    if Runs.of(panel).size >= fewest_spells(panel):
        if not panel.linear_in_lags:
            return Recommendation(COLLAPSED, "it is consistent at any T with a lag inside another term")
        if has_quiet_period(panel):
            return Recommendation(COLLAPSED, "it needs no variance for a period that has next to no events")
        return Recommendation(QUASI_LIKELIHOOD, "it needs no long T, and allows any start and any variances")
    if list(panel.lags.values()) == [1] and panel.n_units[0] >= fewest_spells(panel):
        return Recommendation(LANCASTER, "few rows are adjacent, and it alone can compare rows across gaps")
    if 0 in panel.lags.values():
        return Recommendation(SPLIT_PANEL, "with so few units only a correction for long panels is left")
    return Recommendation(HAHN_KUERSTEINER, "with so few units only a correction for long panels is left")


def _static_binary(panel: Panel) -> Recommendation:
    if not CONDITIONAL_LOGIT.serves(panel):
        return Recommendation(PROJECTION, "it leaves far less bias than any 1/T correction, at every T")
    if crowding_of(panel, panel.dummies) > 0.25:
        return Recommendation(
            PROJECTION, "with so few units in a period it matters that it allows for both sets of effects"
        )
    if regressor_crowding(panel) > 0.9:
        return Recommendation(PROJECTION, "it allows for the bias that so many regressors cause")
    if max(panel.lengths) > LONGEST_CONDITIONED or panel.dummies > MOST_DUMMIES:
        return Recommendation(
            PROJECTION, "in a panel this long it is as good as the conditional logit, and far quicker"
        )
    return Recommendation(CONDITIONAL_LOGIT, "conditioning removes the effects, so it is consistent at any T")
