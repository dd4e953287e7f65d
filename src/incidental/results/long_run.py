"""The effect of a lasting change in a regressor, once a dynamic linear model has settled.

    theta = (the sum of the slopes of x and its lags) / (1 - the sum of the slopes of the outcome's lags)

Call that b / d. Near a unit root d is close to zero, and the ratio is far from normal. So the interval holds
each theta for which the interval of b - theta d holds zero. If d may be zero, it has at most one end.

Source: Fieller (1954).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from ..core.arrays import Array
from ..core.panel import Panel
from ..data.sample import Sample
from ..data.settled import settled
from ..errors import PanelError
from ..numerics.combinations import Combinations

STEPS = 64  # from the estimate out to infinity, in the search for an end


def long_run_table(slopes: Combinations, panel: Panel, sample: Sample, alpha: float) -> pd.DataFrame:
    _check(panel)
    columns = np.arange(len(panel.names))
    of_lags = 1.0 * np.isin(columns, list(panel.lags))
    one = 1.0 if panel.growth is None else 0.0  # a growth regression has taken it from the lag's slope
    groups = settled(sample, {k: panel.names[k] for k in columns[of_lags == 0].tolist()})
    totals = [1.0 * np.isin(columns, own) for own in groups.values()]
    rows = [_ratio(slopes, panel, of_x, of_lags, one, alpha) for of_x in totals]
    return pd.DataFrame(rows, index=list(groups), columns=["estimate", "se", "lower", "upper"], dtype=float)


def _check(panel: Panel) -> None:
    if not panel.family.least_squares:
        raise PanelError(
            f"In a {panel.family.name} model the long-run effect differs from unit to unit, and is no ratio "
            "of slopes. average_effects() gives the effect within one period."
        )
    if not panel.lags:
        raise PanelError("The model has no lag of the outcome. To add up slopes, use linear_combination.")
    if not all(panel.lags.values()):
        raise PanelError("Long-run effects need each lag of the outcome to be a term by itself.")


def _ratio(
    slopes: Combinations, panel: Panel, of_x: Array, of_lags: Array, one: float, alpha: float
) -> list[float]:
    """The estimate, its error by the delta method, and its interval. Without d > 0 there is no estimate."""
    b, d = of_x @ slopes.beta, one - of_lags @ slopes.beta
    slopes = slopes.fit_for(panel, (max(d, 0) * of_x + b * of_lags)[None])  # b - theta d at the estimate
    scale = slopes.se(of_x) / slopes.se(of_lags)

    def end(probability: float, angle: float) -> float:
        """Of b - theta d, times cos(angle), at theta = scale * tan(angle)."""
        rise = scale * np.sin(angle)
        return slopes.end(np.cos(angle) * of_x + rise * of_lags, probability) - rise * one

    start = np.arctan2(b / scale, max(d, 0))
    lower = _first_rejected(lambda angle: end(alpha / 2, angle), start, -np.pi / 2)
    upper = _first_rejected(lambda angle: -end(1 - alpha / 2, angle), start, np.pi / 2)
    if d <= 0:
        return [np.nan, np.nan, scale * lower, scale * upper]
    return [b / d, slopes.se(of_x + b / d * of_lags) / d, scale * lower, scale * upper]


def _first_rejected(excess: Callable[[float], float], start: float, stop: float) -> float:
    """The tangent of the first angle between these at which `excess` turns positive."""
    angles = np.linspace(start, stop, STEPS + 1)
    for inside, outside in zip(angles[:-1], angles[1:], strict=True):
        if excess(inside) <= 0 < excess(outside):
            return np.tan(scipy.optimize.brentq(excess, inside, outside))
    return np.copysign(np.inf, stop)
