"""The table of variance components, with an account of its sample and of how far to trust it."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..core.estimate import Estimate
from ..core.panel import Panel
from ..data.sample import Count
from ..errors import PanelError, PanelWarning, whole_number
from .fading_shocks import dated_series
from .fitted import FittedEffects
from .leave_out import Decomposition, Moments, Slopes, decompose, spell_variance
from .long_form import LongForm
from .matches import STAYERS, Matches, leave_out_set

# Each pair is where to warn and where to refuse.
LEAST_KEPT = 0.5, 0.1  # the part of the rows that the leave-out set holds
MOST_ERROR = 0.05, 0.15  # the standard error of the second set's variance, over the outcome's variance
FROM_SLOPES = 0.2  # the share of a variance past which its error from the slopes brings a warning
SERIAL = 0.03, 3.3  # a serial covariance past which it does: over the variance, and in standard errors
THIN = "The network is too thin to separate the two sets of effects"


class Components(NamedTuple):
    table: pd.DataFrame
    rows: int
    dropped: dict[str, Count]
    notes: list[str]


def components(
    panel: Panel, estimate: Estimate, names: Sequence[str], leave_out: str, draws: int | None, seed: int
) -> Components:
    """`names` are those of the one or two sets of effects."""
    _check(panel, names, leave_out, draws, seed)
    named = len(panel.names)
    everyone = Matches.of(LongForm.of(panel), estimate.beta[0, :named])
    matches, dropped = leave_out_set(everyone, leave_out)
    eligible = everyone.rows.sum() - dropped.get(STAYERS, Count()).rows
    cautions = _check_sample(matches, eligible, names) if len(names) == 2 else []

    noise = estimate.cov if estimate.allowance is None else estimate.cov - estimate.allowance
    slopes = Slopes(
        noise[0, :named, :named], estimate.cov[0, :named, :named], 1 + named / panel.residual_df[0]
    )
    result = decompose(matches, slopes, leave_out, draws, seed)
    notes = (
        [f"Leverages are from {result.draws} random projections, with seed {seed}."] if result.draws else []
    )
    if len(names) == 1:
        table = _one_way_table(matches, result, slopes, names[0])
    else:
        columns = {"estimate": result.leave_out, "plug_in": result.plug_in}
        table = pd.DataFrame({column: _two_way(moments, *names) for column, moments in columns.items()})
        cautions += _check_error(result, matches.rows.sum(), names[1])
        if leave_out != "spell" and (found := _correlation_within_spells(matches, result)):
            if leave_out == "row":
                cautions.append(f"{found} Leaving out rows then removes too little bias. Use the default.")
            elif not matches.of_mover.all():
                notes.append(
                    f"{found} So var({names[0]}) counts a stayer's lasting luck as part of the effect."
                )
    if len(names) == 1 or (not panel.is_network and everyone.rows.max() == 1):
        cautions += _check_order(FittedEffects(panel, estimate, robust=False), names[0])
    cautions += _check_slopes(result, matches.rows.sum(), names)
    for caution in cautions:
        warnings.warn(caution, PanelWarning, stacklevel=3)
    return Components(table, int(matches.rows.sum()), dropped, notes + cautions)


def _check(panel: Panel, names: Sequence[str], leave_out: str, draws: int | None, seed: int) -> None:
    if not panel.family.least_squares:
        raise PanelError(f"Variance components need a Gaussian model, and this one is {panel.family.name}.")
    if leave_out not in ("move", "row", "spell"):
        raise PanelError(f"leave_out must be 'move', 'row' or 'spell', not {leave_out!r}.")
    if leave_out == "spell" and len(names) == 1:
        raise PanelError(
            "With one set of effects a unit has one spell, and an error common to it cannot be told from the "
            "unit's effect. leave_out='spell' needs two sets."
        )
    if draws is not None:
        whole_number("draws", draws, 10)
    whole_number("seed", seed, 0)


def _two_way(moments: Moments, first: str, second: str) -> dict[str, float]:
    correlation = np.nan
    if moments.worker > 0 and moments.firm > 0:
        correlation = moments.covariance / np.sqrt(moments.worker * moments.firm)
    return {
        f"var({first})": moments.worker,
        f"var({second})": moments.firm,
        f"cov({first}, {second})": moments.covariance,
        f"corr({first}, {second})": correlation,
        "error variance": moments.residual,
    }


def _one_way_table(matches: Matches, result: Decomposition, slopes: Slopes, name: str) -> pd.DataFrame:
    """The last three rows use the analysis of variance's divisors, as Bland and Altman (1986) do."""
    rows, units = matches.rows.sum(), len(matches.rows)
    if units < 2:
        raise PanelError(f"The variance of the effects needs two values of {name} with two rows each.")
    between = result.leave_out.worker / (1 - matches.rows @ matches.rows / rows**2)
    within = matches.squares.sum() / (rows - units) * slopes.df_ratio
    columns = {
        "estimate": _one_way(result.leave_out, between, within, name),
        "plug_in": _one_way(result.plug_in, result.plug_in.worker, result.plug_in.residual, name),
    }
    return pd.DataFrame(columns)


def _one_way(moments: Moments, between: float, within: float, name: str) -> dict[str, float]:
    return {
        f"var({name})": moments.worker,
        "error variance": moments.residual,
        "intraclass correlation": between / (between + within),
        "within s.d.": np.sqrt(within),
        "repeatability": special.ndtri(0.975) * np.sqrt(2 * within),
    }


def _check_sample(matches: Matches, eligible: float, names: Sequence[str]) -> list[str]:
    workers, firms = matches.shape
    kept = matches.rows.sum()
    facts = (
        f"the largest set that stays connected when any one part is left out has {kept:,.0f} of "
        f"{eligible:,.0f} rows, and {firms:,} value(s) of {names[1]}"
    )
    if min(workers, firms) < 2 or kept < LEAST_KEPT[1] * eligible:
        raise PanelError(f"{THIN}: {facts}. Use more periods, or group {names[1]}.")
    return (
        [f"The components describe a minority of the data: {facts}."]
        if kept < LEAST_KEPT[0] * eligible
        else []
    )


def _check_error(result: Decomposition, rows: float, name: str) -> list[str]:
    """A large error is the network's fault only if the rows alone would give a far smaller one."""
    worker, firm, covariance, residual = result.plug_in
    ratio = result.firm_error / (worker + firm + 2 * covariance + residual)
    facts = f"var({name}) has a standard error of about {ratio:.0%} of the outcome's variance"
    if ratio > max(MOST_ERROR[1], 10 / np.sqrt(rows)):
        raise PanelError(f"{THIN}: {facts}. Use more periods, or group {name}.")
    return (
        [f"The components are imprecise: {facts}."] if ratio > max(MOST_ERROR[0], 3 / np.sqrt(rows)) else []
    )


def _check_slopes(result: Decomposition, rows: float, names: Sequence[str]) -> list[str]:
    """Each variance is the yardstick for its own error, unless it is under a tenth of the errors'."""
    sizes = np.maximum(result.leave_out[:2], result.leave_out.residual / 10)
    return [
        f"var({name}) is imprecise: a regressor differs far more between values of {name} than within them, "
        f"so the error in its slope gives that variance a standard error of about {error:.2g}."
        for name, error, size in zip(names, result.from_slopes, sizes, strict=False)
        if error > size * max(FROM_SLOPES, 10 / np.sqrt(rows))
    ]


def _check_order(fitted: FittedEffects, name: str) -> list[str]:
    """Where rows are left out one at a time, their errors must be independent.

    Changes two rows apart then have no covariance, whatever the noise. Fading shocks make that negative.
    Trends and reversed shocks make it positive, and both cancel from a unit's mean.
    """
    changes = [np.diff(series.residual, axis=0) for series in dated_series(fitted) if len(series.time) > 3]
    if not changes:
        return []
    products = np.hstack([(own[2:] * own[:-2]).sum(0) for own in changes])  # of standardised residuals
    least = max(SERIAL[0] * sum(own[2:].size for own in changes), SERIAL[1] * np.linalg.norm(products))
    if not abs(products.sum()) > least:
        return []
    found = (
        f"Shocks last for some periods, and var({name}) counts part of them."
        if products.sum() < 0
        else f"Units have their own trends, or shocks are reversed, so var({name}) is too small."
    )
    return [f"The errors are serially correlated. {found} To separate the two, model the errors' memory."]


def _correlation_within_spells(matches: Matches, result: Decomposition) -> str:
    """An F test of whether the movers' errors are larger between spells than within them."""
    between, between_df = spell_variance(matches, result.residuals)
    within_df = (matches.rows[matches.of_mover] - 1).sum()
    if not between_df or not (squares := matches.squares[matches.of_mover].sum()):
        return ""
    ratio = between / (squares / within_df)
    if ratio < 1.25 or special.fdtrc(between_df, within_df, ratio) > 0.001:
        return ""
    return (
        f"Errors are correlated within spells: the residual variance between them is {ratio:.1f} times that "
        "within."
    )
