"""Recognise a growth regression, whose outcome is the change in a variable whose lag is a regressor."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Array
from .formula import Model
from .rows import Rows
from .terms import Column
from .timeline import HEAD, LEAST_EVIDENCE, Timeline


class Growth(NamedTuple):
    column: int | None  # as `Panel.growth`
    level: Array  # of the variable that grows, in every row of the data
    lags: dict[int, int]  # as `Panel.lags`, of that variable


def growth(
    model: Model,
    rows: Rows,
    y: Array,
    variables: Mapping[str, pd.Series],
    regressors: Sequence[Column],
    lags: Mapping[int, int],
) -> Growth:
    """If the change is rescaled, as to a percentage, the lag counts as one inside another term."""
    for k, (term, _, values) in enumerate(regressors):
        if lags.get(k):
            continue
        span = rows.timeline.growth_span(values, y) or 1
        if not (multiple := growth_multiple(rows.timeline, y, values, span)):
            continue
        ingredients = {name for name, _ in model.uses[term]}
        inside = {
            j: 0
            for j, other in enumerate(regressors)
            if j in lags or ingredients <= {name for name, _ in model.uses[other.term]}
        }
        rescaled = abs(multiple - 1) > 1e-3
        level, earlier = values + (multiple * y if rescaled else y), rows.timeline.earlier(span)
        known = (earlier >= 0) & np.isfinite(values)
        level[earlier[known]] = values[known]
        if term in model.bare and (use := min(model.uses[term]))[1] == span:  # the level is itself a column
            level = variables[use[0]].to_numpy(float)
        if rescaled:
            return Growth(None, level, inside)
        orders = {j: rows.timeline.copied_lag(other.values, level) for j, other in enumerate(regressors)}
        return Growth(k, level, inside | {j: order for j, order in orders.items() if order} | {k: span})
    return Growth(None, y, dict(lags))


def growth_multiple(timeline: Timeline, y: Array, values: Array, span: int) -> float:
    """c, if the column always rises by c times the outcome over `span` periods; else 0."""
    multiple = 0.0
    for part in slice(HEAD), slice(None):  # the first rows rule out nearly every column
        unit, time, order = timeline.unit[part], timeline.time[part], timeline.order[part]
        paired = (unit[span:] == unit[:-span]) & (time[span:] - time[:-span] == span)
        now, then = order[span:][paired], order[:-span][paired]
        with np.errstate(invalid="ignore"):
            rise, outcome = values[now] - values[then], y[then]
            known = np.isfinite(rise + outcome)
        rise, outcome = rise[known], outcome[known]
        if not outcome.any():
            continue
        if not values[then][known].any():  # the first outcome, times a dummy for the second
            return 0.0
        multiple = rise @ outcome / (outcome @ outcome)
        if abs(rise - multiple * outcome).max() >= 1e-3 * abs(rise).max():  # more than rounding
            return 0.0
    return float(multiple) if len(rise) >= LEAST_EVIDENCE else 0.0
