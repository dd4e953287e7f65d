"""The bias that an estimate may have from units leaving after unusual outcomes (Chapter 11).

`hazard` tests whether the outcomes predict an exit. If they do, two accounts fit the data equally well, since
a unit's mean outcome so far is also the best guide to its effect:

- Leaving follows only what has been seen, as when a firm closes on its whole record.
- It follows the latest outcomes, and what the mean adds to those is the effect's doing, and harmless.

`undoing` finds the bias on each account, and the larger counts as a further error. So does the doubt about
it, which is large if leavers and stayers are never alike, as when every unit leaves after a count of zero.
The estimate stays as it is, being right if leaving follows the effect alone.
"""

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.panel import Panel
from ..errors import PanelError
from .allowance import LEVEL, allowing_bias, unit_shares
from .hazard import beyond_regressors, hazard
from .risk_sets import RiskSets
from .undoing import undone
from .visits import Visits

COUNTS_MARGIN = 1.5  # their shares are skewed, and a quadratic can find as little as half of the bias
SECOND_ORDER = 0.25  # from simulations
EVENTS = 10  # units that must show it, before an outcome counts as one that ends a unit's rows
DURATIONS = (
    "The outcome changes only in a unit's last row, as when units are followed until an event. With an "
    "effect for each unit, any regressor that drifts would then seem to cause the event. Use a duration "
    "model without unit effects. If the rows are matched sets and not dates, pass selection=False."
)


def with_exit_bias(visits: Visits, risks: RiskSets, estimate: Estimate, level: float = LEVEL) -> Estimate:
    """`level` is that of `hazard`'s test, which is shared between leaving for good and for a gap."""
    panel = visits.panel
    if _ends_at_an_event(panel.everyone):
        raise PanelError(DURATIONS)
    kinds = [(sets, hazard(sets)) for sets in risks if sets]
    p = min((len(kinds) * own.p for _, own in kinds), default=1)
    if not (p < level and any(beyond_regressors(visits, sets, level) for sets, _ in kinds)):
        return estimate
    has_state, named = panel.family.binary and bool(panel.lags), slice(len(panel.reported))
    contrasts = np.eye(panel.width) if has_state and not panel.is_network else None
    of_outcomes, of_latest, doubt = undone(visits.of_units(unit_shares(panel, estimate, contrasts)), kinds)
    bias = np.where(abs(of_outcomes) > abs(of_latest), of_outcomes, of_latest)
    bias, doubt = bias[named], doubt[named, named]
    if has_state:
        doubt += np.diag(_second_order(visits, of_outcomes) ** 2)
    margin = COUNTS_MARGIN if panel.family.counts else 1
    return allowing_bias(panel, estimate, margin * bias, doubt, "exits", p)


def _second_order(visits: Visits, bias: Array) -> Array:
    """What `undoing` may miss in a binary model's lags, from the bias that it finds in all the columns.

    Period effects or a trend take up most of that bias. The lags' share is then of the order of its square.
    """
    panel = visits.panel
    in_index = panel.index_spread(np.pad(bias, (0, panel.width - len(bias)))[None])
    is_lag = np.isin(range(panel.width), list(panel.lags))
    return (is_lag * SECOND_ORDER * in_index**2 / visits.spread)[: len(panel.names)]


def _ends_at_an_event(panel: Panel) -> bool:
    """Whether the outcome changes only in a unit's last row, and often before the panel ends."""
    units = [(b.outcome()[0], b.time[0, -1]) for b in panel.blocks if b.length > 2 and b.time is not None]
    if not units or any((y[:-1] != units[0][0][0, 0]).any() for y, _ in units):
        return False
    end = max(last.max() for _, last in units)
    return sum(int(((y[-1] != y[0]) & (last < end)).sum()) for y, last in units) >= EVENTS
