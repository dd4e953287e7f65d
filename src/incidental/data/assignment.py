"""Each unit's arm, where the formula builds a treatment from it and from the date, as in `arm:post`."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.panel import Panel
from .roles import determines
from .sample import Sample
from .variables import Variable

MOST_LEVELS, CUTS = 50, 10  # a column of numbers with more levels, such as a dose, is cut at quantiles
UNITS_AN_ARM = 20  # on average. With fewer, the arms are as good as unknown.


def assignment(panel: Panel, sample: Sample, columns: Sequence[int]) -> tuple[list[int], Array]:
    """Those of the regressors that are so built, and the arm of each unit in `panel.everyone`."""
    variables = sample.variables
    assert variables is not None and variables.rows.clock is not None
    unit, date = (variables.rows.kept(own) for own in (variables.rows.unit, variables.rows.clock.code))

    @cache
    def follows(name: str) -> str | None:
        code = pd.factorize(variables.in_sample(Variable(name, 0)))[0]
        return "date" if determines(date, code) else "unit" if determines(unit, code) else None

    uses = {k: {name for name, _ in sample.sources[panel.names[k]].uses} for k in columns}
    built = [k for k in columns if all(map(follows, uses[k]))]
    if not (traits := sorted({name for k in built for name in uses[k] if follows(name) == "unit"})):
        return [], np.zeros(0, int)
    first = np.hstack([variables.places(block)[0] for block in panel.everyone.blocks])
    levels = pd.DataFrame({name: _levels(variables.values[name].iloc[first]) for name in traits})
    arm = levels.groupby(traits).ngroup().to_numpy()
    return built if UNITS_AN_ARM * (arm.max() + 1) <= len(arm) else [], arm


def _levels(values: pd.Series) -> Array:
    code, levels = pd.factorize(values)
    if len(levels) <= MOST_LEVELS or values.dtype == "category":
        return code
    cuts = np.nanquantile(values, np.arange(1, CUTS) / CUTS)
    return np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")
