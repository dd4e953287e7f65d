"""Difference GMM with a few centred instruments: the default when regressors respond to the errors,
or a lag is transformed or interacted.

Each of Arellano and Bond's moments brings a little bias, and with dozens the interval misses. Here a variable
w has one moment for each distance d, summed over the periods,

    E[the sum over t of (w_(t-d) - its mean in that period) e_t] = 0,

for the nearest few valid d. The number of instruments then does not grow with T, and adding a constant to
a variable changes nothing, even in an interaction: see `data.origins`. The intervals are those of
`weak_instruments`. Shapes are as in `gmm`.

Source: Roodman (2009) for collapsing. Chapter 8.
"""

from ..core.estimate import Estimate
from ..core.method import Method, least_squares
from ..core.panel import Panel
from ..errors import whole_number
from .dropout import allowing_dropout
from .gmm import gmm
from .instruments import Plan
from .short_calendar import on_a_short_calendar
from .stacked import stacked

SPARE = 2  # distances, beyond one for each of the model's lags


def collapsed(
    panel: Panel, cluster: bool = True, steps: int = 1, depth: int | None = None, ma: int = 0
) -> Estimate:
    """`ma` lets the errors be a moving average of that order, as they are in a noisy outcome."""
    whole_number("ma", ma, 0)
    if depth is None:
        depth = max([1, *panel.lags.values(), *panel.feedback.values()]) + SPARE
    plan = Plan(depth, collapse=True, centre=True, ma=ma)

    def estimator(data: Panel) -> Estimate:
        if ma:  # as every default may ask for this fit, which must be quick however many the dates
            data = on_a_short_calendar(data)
        return gmm(data, stacked(data), plan, cluster, steps, allow_weak=True)

    return allowing_dropout(panel, estimator, panel.history)


COLLAPSED = Method(
    "collapsed",
    "difference GMM with few instruments",
    collapsed,
    dynamic=least_squares,
    feedback=least_squares,
    uses_levels=True,
)
