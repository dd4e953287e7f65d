"""What a dynamic Gaussian default does if its errors look serially correlated (Chapter 8).

The lag then stands in for the last error. Noise in the outcome does that, and so do differenced data: both
make the errors a moving average of order one. GMM with instruments from one period further back is consistent
all the same, and much noisier. So it serves as a second opinion. If the AR(2) test rejects, or the two
estimates differ by more than chance, their difference and its noise count as a further error.
The direction of the bias is then known, so a slope's interval grows on that side.

With more periods than units, or where GMM cannot be made, the second opinion is that of `older_rows`.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import diagonal
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..errors import PanelError
from ..numerics.clusters import Totals, covariance
from ..numerics.covariance import sandwich
from . import serial_correlation
from .allowance import LEVEL, holding_both, reported_contrasts
from .collapsed import COLLAPSED
from .older_rows import from_older_rows
from .serial_correlation import over_whole_units, p_text, with_serial_test
from .short_calendar import on_a_short_calendar
from .unit_trends import trend_columns

# GMM stores every column for every unit and date. Past both of these it waits for the AR(2) test to reject.
CELLS, CELLS_A_ROW = 2_000_000, 20
MOST_DATES = 1_000  # since its work also grows with their square
WEAK = 0.15  # the standard error of a lag's coefficient


@np.errstate(all="ignore")  # as when the methods made their `influence`
def allowing_correlation(panel: Panel, estimate: Estimate) -> Estimate:
    """For one panel, and an estimate with clustered errors."""
    if estimate.details.get("ma"):
        return estimate
    estimate = with_serial_test(panel, estimate)
    p = estimate.details["ar2"]["p"]
    if not (opinion := _second_opinion(panel, estimate, rejects := p < serial_correlation.LEVEL)):
        return estimate
    other, how = opinion
    if not rejects and not (p := _agreement(panel, estimate, other)) < LEVEL:
        return estimate
    reported, first = reported_contrasts(panel), _at_risk(panel)[0]
    bias, noise = (estimate.params - other.params) @ reported.T, reported @ other.cov[0] @ reported.T
    note = (
        f"The errors may be serially correlated ({p_text(p)}), as when the outcome is measured with noise. "
        f"Allowing for that by {how} puts {panel.names[first]} at "
        f"{other.params[0, first]:.3g} (s.e. {other.se[0, first]:.2g}). The errors here count the "
        "difference, and the intervals and p-values do so on that side alone. A missing lag, or a regressor "
        "that responds to the errors, can look the same."
    )
    wider = estimate.allowing(
        bias @ reported, "serially correlated errors", note, reported.T @ noise @ reported
    )
    found = {"p": p, "bias": pd.Series(bias[0], list(panel.reported))}
    wider = replace(wider, details={**wider.details, "correlation": found})
    return holding_both(estimate, replace(other, df=np.inf, ends={}), wider, len(panel.names))


def _second_opinion(panel: Panel, estimate: Estimate, is_needed: bool) -> tuple[Estimate, str] | None:
    """The first that is not weak, or else the stronger; and how it was made."""
    order, found = _likely_order(panel), []
    is_long = panel.n_rows[0] >= panel.n_units[0] ** 2 or trend_columns(panel).size > 0

    def noise(opinion: tuple[Estimate, str]) -> float:
        return float(np.nan_to_num(opinion[0].se[0, sorted(panel.lags)], nan=np.inf).max(initial=0))

    for by_gmm in not is_long, is_long:
        with suppress(PanelError):
            if not by_gmm:
                found.append((from_older_rows(panel, estimate, order), "taking older rows as instruments"))
            elif _is_affordable(panel, is_needed):
                found.append((COLLAPSED(panel, ma=order).checked(), f"method='collapsed', ma={order}"))
        if found and noise(found[-1]) < WEAK:
            break
    return min(found, key=noise, default=None)


def _likely_order(panel: Panel) -> int:
    """If the nearest lag is k periods back, the error holds the shocks of the k - 1 periods between."""
    return max(min(filter(None, panel.lags.values()), default=0) - 1, 1)


def _at_risk(panel: Panel) -> list[int]:
    """The columns that respond to past errors."""
    return [*sorted(panel.lags), *sorted(panel.feedback.keys() - panel.lags.keys())]


def _agreement(panel: Panel, one: Estimate, other: Estimate) -> float:
    """Hausman's p-value, from each cluster's share of the difference, with Bonferroni's factor.

    It is NaN if either fit was corrected for units that leave, since its shares are then of other data.
    """
    if "hausman" in other.details:
        return np.nan if "dropout" in one.details else other.details["hausman"]
    columns, found = _at_risk(panel), []
    for fit in one, other:
        regrouped, influence = over_whole_units(panel, fit)
        if influence is None or "dropout" in fit.details:
            return np.nan
        contrasts = np.eye(fit.params.shape[1])[None, columns]
        found.append(sandwich(regrouped, influence, contrasts, jackknife=False))
    shares, df = [own.shares for own in found], np.minimum(found[0].df, found[1].df)
    variance = diagonal(
        covariance([Totals(a.values - b.values, a.weight) for a, b in zip(*shares, strict=True)])
    )
    ratios = (one.params - other.params)[:, columns] / np.sqrt(variance)
    return float(2 * len(columns) * special.stdtr(df, -abs(ratios)).min())


def _is_affordable(panel: Panel, is_needed: bool) -> bool:
    history = on_a_short_calendar(panel).history
    assert history is not None
    dates = len(pd.unique(history.time))
    is_cheap = panel.width * dates * panel.n_units[0] <= max(CELLS, CELLS_A_ROW * panel.n_rows[0])
    return bool(dates <= MOST_DATES and (is_needed or is_cheap))
