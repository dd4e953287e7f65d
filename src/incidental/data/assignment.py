"""Each unit's arm, where the formula builds a treatment from it and from the date, as in `arm:post`."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.panel import Panel
from .past import as_numbers
from .sample import Sample

MOST_LEVELS, CUTS = 50, 10  # a column of numbers with more levels, such as a dose, is cut at quantiles


def assignment(panel: Panel, sample: Sample, columns: Sequence[int]) -> tuple[list[int], Array]:
    """Those of the regressors that are so built, and (q, n) codes for the traits that they use.

    The units are those of `panel.everyone`, and an arm is a combination of traits.
    """
    variables = sample.variables
    assert variables is not None and variables.rows.clock is not None
    date = variables.rows.kept(variables.rows.clock.code)
    places = [variables.places(block) for block in panel.everyone.blocks]

    @cache
    def follows(name: str) -> str | None:
        values = as_numbers(variables.values[name])
        if all((values[rows] == values[rows[0]]).all() for rows in places):
            return "unit"
        values, by_date = variables.rows.kept(values), np.zeros(date.max() + 1)
        by_date[date] = values
        return "date" if (by_date[date] == values).all() else None

    uses = {k: {name for name, _ in sample.sources[panel.names[k]].uses} for k in columns}
    built = [k for k in columns if all(map(follows, uses[k]))]
    if not (traits := sorted({name for k in built for name in uses[k] if follows(name) == "unit"})):
        return [], np.zeros((0, 0), int)
    first = np.hstack([rows[0] for rows in places])
    return built, np.array([_levels(variables.values[name].iloc[first]) for name in traits])


def _levels(values: pd.Series) -> Array:
    code, levels = pd.factorize(values)
    if len(levels) <= MOST_LEVELS or values.dtype == "category":
        return code
    cuts = np.nanquantile(values, np.arange(1, CUTS) / CUTS)
    return np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")
