"""A dynamic Gaussian fit that allows for units leaving after unusual errors (Chapter 11).

The estimators let a unit's dates depend on its effect. If they depend on its errors, as when firms close
after a bad year, the errors that remain are no longer uncorrelated. `exits` tests for that. Where it rejects,
`selection` moves the readings back, and the model is fitted again to the `moved_panel`.

The first fit is right if leaving follows the effect alone, and the second if it follows only what has been
seen. Where it follows both, the data cannot say how much of the change is needed. So the intervals count half
of that change as a further error, and a 95% one reaches about back to the first fit. With too few periods
to favour either fit, the estimate is half way between them. Where no correction is made,
`selected_dates` may still widen the intervals.
"""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ..core.estimate import Estimate
from ..core.panel import History, Panel
from ..numerics.whole_index import WholeIndex
from .exits import PAUSES, Exits
from .moved_panel import left_at_random
from .runs import all_rows
from .serial_correlation import p_text, with_serial_test

LEVEL = 0.1  # generous, since a needless correction costs little
PAUSE_LEVEL = 0.001  # strict, since a unit can pause again and again, and the corrections' noise adds up
DOUBT = 0.5  # of the change in each estimate


def allowing_dropout(
    panel: Panel, estimator: Callable[[Panel], Estimate], history: History | None = None
) -> Estimate:
    """The estimator's fit, corrected if exits follow the errors. A batch is simulated on fixed dates.

    An estimator that takes instruments from the panel's `history` passes it, so that it is corrected too.
    """
    plain = estimator(panel)
    if not panel.selection or panel.batch > 1 or plain.failure[0] or panel.same_dates:
        return plain
    index = WholeIndex(panel, plain.beta[:, None])
    residual = all_rows(block.y - index(block)[:, 0] for block in panel.blocks)
    residual -= residual.mean()
    exits = Exits(panel)
    if exits.surprise[PAUSES].any() and not exits.p_value(residual, quits=False) < PAUSE_LEVEL:
        exits = Exits(panel, pauses=False)
    if not (p := exits.p_value(residual)) < LEVEL:
        return plain
    moved = left_at_random(panel, exits, residual, plain.beta[0, : len(panel.names)], history)
    fit = with_serial_test(moved, estimator(moved))  # as seen, the selection would pass for correlation
    doubt = DOUBT * (fit.params - plain.params)
    if not exits.have_contrasts:
        fit = fit.shifted(-doubt)
    note = (
        f"Units may be leaving after unusual errors ({p_text(p)}). The estimates are corrected for that, and "
        "the intervals allow for what the correction may miss."
    )
    change = pd.Series({name: fit.params[0, k] - plain.params[0, k] for name, k in panel.reported.items()})
    details = {**fit.details, "dropout": {"p": p, "change": change}}
    return replace(fit.allowing(doubt, "exits that the correction may miss", note), details=details)
