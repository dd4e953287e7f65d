"""Where a panel's units leave, for good or for a gap, and whether that follows their errors. See `dropout`.

Let d mark the rows that are a unit's last, or those before a gap. Let p be its mean among a row's *peers*:
the rows of that date whose units entered, and whose spells began, when its own did. A residual is the effect
plus an error, so a *contrast* of a unit's residuals so far, with weights that add to zero, is free of the
effect. If leaving depends only on that and the exogenous regressors, d - p is uncorrelated with any contrast.

The test tries two: the latest residual less the mean so far, and the residuals' trend so far. It also tries
each one's product with that mean, which catches units that leave at both extremes. Arrays hold one panel's
rows, unit by unit and in time order.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ..core.arrays import Array, group_means
from ..core.panel import Panel
from ..numerics.linalg import generalised_inverse
from .runs import all_rows

QUITS, PAUSES, STAYS = range(3)  # whether there is no next row, or it is after a gap, or a period later
PEERS = 10  # on average, or dates are ignored. A group of n keeps only 1 - 1 / n of what its units show.
FEWEST = 30  # units that stay at an age when some of their peers leave


def enough_units(units: int) -> float:
    """Of so many, for a regression at one age."""
    return max(FEWEST, units / 100)


class Exits:
    """Units are numbered in the order of the blocks. A row's age is the time since its unit's first."""

    def __init__(self, panel: Panel, pauses: bool = True) -> None:
        """Without `pauses`, a unit that returns counts as staying."""
        time = all_rows(block.time for block in panel.blocks if block.time is not None)
        self.unit = panel.unit_of_rows()
        lengths = np.bincount(self.unit)
        self.first_row = lengths.cumsum() - lengths
        self.entry = time[self.first_row]
        self.age = time - self.entry[self.unit]
        self.cohort = self.entry * (len(pd.unique(self.entry)) * PEERS <= len(self.entry))
        goes_on, is_last = np.diff(self.age, append=0) == 1, np.diff(self.unit, append=-1) != 0
        spell_begins = np.r_[True, ~goes_on[:-1]]
        self.peers = self.peers_of(self.unit, self.age, self.age[spell_begins][spell_begins.cumsum() - 1])
        self.fate = np.where(goes_on, STAYS, np.where(is_last, QUITS, PAUSES if pauses else STAYS))
        leaves = self.fate == np.array([[QUITS], [PAUSES]])
        self.surprise = leaves - np.stack([group_means(d, self.peers) for d in leaves])  # (2, rows): d - p

    @cached_property
    def at_risk(self) -> Array:
        return self.surprise.any(0)

    @cached_property
    def ages(self) -> Array:
        """Those at which `selection` corrects for exits."""
        staying = pd.Series(self.age[self.at_risk & (self.fate == STAYS)]).value_counts()
        return np.sort(staying.index[staying >= enough_units(len(self.entry))])

    @cached_property
    def horizon(self) -> int:
        """The age after which readings only keep pace."""
        return max([int(np.quantile(self.age[self.fate == QUITS], 0.99)), *self.ages])

    @property
    def have_contrasts(self) -> bool:
        """A first row has none, so exits after it alone cannot tell the effect from the error."""
        return bool(self.ages.any())

    @cached_property
    def rows_by_age(self) -> dict[int, Array]:
        """From the first age to the last."""
        order = np.argsort(self.age.astype(np.min_scalar_type(self.age.max())), kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(self.age[order])) + 1)
        return {int(self.age[rows[0]]): rows for rows in runs}

    def peers_of(self, unit: Array, *labels: Array) -> Array:
        """Numbers the readings that share these labels, and whose units entered together."""
        key = self.cohort[unit]
        for label in labels:
            key = pd.factorize(key * (np.ptp(label) + 1) + label)[0]
        return key

    def earlier(self, lags: int) -> Array:
        """(lags, rows): the position of its unit's row one period before each, two, and so on; or -1."""
        key = pd.Index(self.unit * (self.age.max() + lags + 1) + self.age)
        return np.stack([key.get_indexer(key - lag) for lag in range(1, lags + 1)])

    def mean_so_far(self, values: Array) -> Array:
        """Over each row and its unit's earlier ones."""
        sums, first = values.cumsum(), self.first_row[self.unit]
        return (sums - (sums - values)[first]) / (np.arange(len(values)) - first + 1)

    def p_value(self, residual: Array, quits: bool = True) -> float:
        """Of the score test that the contrasts, or failing those the residuals, do not predict an exit.

        Without `quits` only pauses are tried. NaN if there is nothing to try.
        """
        surprise = self.surprise[self.surprise.any(1) & [quits, True]]
        if not (surprise.size and self.ages.size):
            return np.nan
        mean, later = self.mean_so_far(residual), self.age > 0
        level = mean - group_means(mean, self.peers)
        if self.have_contrasts:
            trend = self.mean_so_far(self.age * residual) - self.mean_so_far(self.age) * mean
            contrasts = [(residual - mean) * later, trend / self.age.clip(1) * later]
        else:
            contrasts = [level]
        predictors = (*contrasts, *(level * contrast for contrast in contrasts))
        shares = np.vstack([surprise * (x - group_means(x, self.peers)) for x in predictors])
        precision, rank = generalised_inverse((shares @ shares.T)[None])
        score = shares.sum(1)
        return float(special.chdtrc(rank[0], score @ precision[0] @ score))
