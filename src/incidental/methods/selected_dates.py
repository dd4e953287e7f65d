"""What a default does about units whose dates may follow their outcomes (Chapter 11).

Each step tests for one kind of selection, and if it finds any, counts the bias as a further error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.growth import by_way_of_levels
from ..core.panel import Panel
from . import dropout
from .arm_bias import with_arm_bias
from .arms import waiting
from .entry_bias import with_entry_bias
from .exit_bias import with_exit_bias
from .known_arms import arms_of, with_known_arm_bias
from .risk_sets import RiskSets, risk_sets
from .visits import Visits

# Some regressors -> those of them whose arms the data give, and each unit's traits
Assignment = Callable[[Sequence[int]], tuple[list[int], Array]]

UNITS_AN_AGE = 200  # with fewer, `dropout` makes only a part of its correction for gaps
UNTIMED = (
    "Units have unequal numbers of rows. If those are dates, pass time= as numbers or dates, so that the "
    "errors can allow for units that leave or enter because of their outcomes."
)


@np.errstate(all="ignore")  # as when the method made its `influence`
def allowing_selection(panel: Panel, estimate: Estimate, assignment: Assignment) -> Estimate:
    """For one panel, and an estimate with clustered errors."""
    if not panel.selection or estimate.influence is None or panel.everyone.same_dates:
        return estimate
    if not panel.timed:
        return replace(estimate, notes=(*estimate.notes, UNTIMED))
    if panel.growth is not None:
        return by_way_of_levels(partial(allowing_selection, assignment=assignment), panel, estimate)
    visits, estimate = Visits(panel), with_entry_bias(panel, estimate)
    risks = risk_sets(visits, estimate.beta)
    if panel.dynamic_linear and _has_gaps_and_few_units(panel):
        estimate = with_exit_bias(visits, risks, estimate, dropout.LEVEL)
    elif "dropout" not in estimate.details:
        estimate = with_exit_bias(visits, risks, estimate)
    return _allowing_arms(visits, risks, estimate, assignment)


def _allowing_arms(visits: Visits, risks: RiskSets, estimate: Estimate, assignment: Assignment) -> Estimate:
    """For exits before a treatment begins. The bias is measured if their arms are known, and else bounded."""
    panel = visits.panel
    columns = [k for k in range(len(panel.names)) if k not in panel.lags and k not in panel.feedback]
    if not (waits := waiting(visits, columns)):
        return estimate
    known, traits = assignment(np.compress(waits[0].any(1), columns).tolist())
    if known and (arm := arms_of(visits, traits, len(waiting(visits, known)))) is not None:
        estimate = with_known_arm_bias(visits, risks.quits + risks.pauses, arm, estimate)
        columns = [k for k in columns if k not in known]
        waits = waiting(visits, columns)
    return with_arm_bias(visits, risks, columns, waits, estimate) if waits else estimate


def _has_gaps_and_few_units(panel: Panel) -> bool:
    spans = [(b.time[0, -1] - b.time[0, 0] + 1, b.length) for b in panel.blocks if b.time is not None]
    longest = max(span.max() for span, _ in spans)
    return any((span > rows).any() for span, rows in spans) and panel.n_units[0] < UNITS_AN_AGE * longest
