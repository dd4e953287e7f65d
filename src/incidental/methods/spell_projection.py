"""The terms z on which a spell's effect is projected. See `quasi_likelihood`.

What is left of the effect must be unrelated to whatever drives the lagged outcome: the first readings, and
the regressors' path. Where spells are too few for the whole path, each regressor keeps its mean, trend and
so on, and their combination x'beta keeps at least three such terms. A longer spell carries more of each
driver forward, so in a group of several lengths the drivers' coefficients may vary with the length.
"""

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from ..core.arrays import TINY, Array, times
from ..core.panel import Panel
from .nickell import lag_loadings
from .runs import Runs

SPELLS_A_TERM = 10  # of the projection, which also has at most MOST_TERMS for the regressors' paths
MOST_TERMS = 300
DRIVER_TERMS, SPELLS_A_DRIVER_TERM = 3, 20
LEAST_BY_LENGTH = 30  # spells


class Terms:
    """From the (B, 1 + K, rows) columns of `Spells`, their (B, 1 + K) scale, and a guess at the slopes."""

    def __init__(self, panel: Panel, columns: Array, scale: Array, slopes: Array) -> None:
        self.panel, self.columns = panel, columns
        self.exogenous = 1 + np.delete(np.arange(len(panel.names)), list(panel.lags))
        relative = np.nan_to_num(scale / scale[:, :1], posinf=0)
        index = (np.nan_to_num(slopes) * relative[:, 1:])[:, None, self.exogenous - 1]
        drivers, self.first_age = [(index @ columns[:, self.exogenous])[:, 0]], [0]
        if panel.dummies and not _one_for_each_period(panel):
            # A lag and the outcome that it repeats have lost different fitted effects, as of two firms. The
            # difference enters the next outcome as a regressor would.
            for k, loadings in zip(panel.lags, lag_loadings(panel)[list(panel.lags)], strict=True):
                orders = 1 + np.flatnonzero(loadings)
                repeated = sum(loadings[order - 1] * np.roll(columns[:, 0], order, 1) for order in orders)
                drivers.append(columns[:, 1 + k] * relative[:, 1 + k, None] - repeated)
                self.first_age.append(int(orders.max()))
        self.drivers = np.stack(drivers, 1)

    def of_group(self, runs: Runs, data: Array, age: Array, present: Array) -> Array:
        """(B, q, n). `data` is as in `Group`. A cell's `age` counts the earlier rows of its spell."""
        known = present & (age >= np.reshape(self.first_age, (-1, 1, 1)))
        drivers = self.drivers.take(runs.first_row + age * present, axis=2) * known
        affordable = int(min(runs.size / SPELLS_A_TERM - len(self.panel.lags) - 1, MOST_TERMS))
        paths = _paths(np.hstack([data[:, self.exogenous], drivers[:, 1:]]), affordable, runs, age, present)
        for_drivers = int(min(runs.size / SPELLS_A_DRIVER_TERM, DRIVER_TERMS)) * drivers.shape[1]
        main = np.hstack(
            [
                _first_readings(self.panel, self.columns, runs),
                _paths(drivers, for_drivers, runs, age, present),
            ]
        )
        terms = [main, paths]
        if np.ptp(runs.length) and runs.size >= LEAST_BY_LENGTH:
            terms += [main / runs.length, np.ones_like(main[:, :1]) / runs.length]
        return _orthonormal(np.hstack(terms), runs.weight)


def _one_for_each_period(panel: Panel) -> bool:
    time, second = (
        np.hstack([b.row_labels()[name][0].ravel() for b in panel.blocks]) for name in ("time", "period")
    )
    return len(pd.unique(time * (second.max() + 1) + second)) == len(pd.unique(time))


def _first_readings(panel: Panel, columns: Array, runs: Runs) -> Array:
    """The outcomes from before the spell that its lags use, and the first value of any term with a lag."""
    readings: dict[tuple[str, int], Array] = {}
    for k, order in sorted(panel.lags.items(), key=lambda item: item[1]):
        for age in range(max(order, 1)):
            reaches = age < runs.length
            key = ("periods before", order - age) if order else ("column", k)
            readings.setdefault(key, columns[:, 1 + k, runs.first_row + age * reaches] * reaches)
    return np.stack(list(readings.values()), 1)


def _paths(x: Array, affordable: int, runs: Runs, age: Array, present: Array) -> Array:
    """Each series' mean, trend, curvature and so on, as far as so many terms in all allow."""
    if present.all():  # a trend or a period's dummy has one path for all
        x = x[:, np.ptp(x, axis=3).max((0, 2)) > 1e-9]
    if not x.size:
        return np.zeros((len(x), 0, len(runs.length)))
    terms = int(np.clip(affordable // x.shape[1], 1, runs.length.max()))
    if terms == len(present) and present.all():
        return x.reshape(len(x), -1, x.shape[3])
    position = (2 * age * present + 1) / runs.length - 1
    moments = np.einsum("bktn,tnj->bkjn", x, legendre.legvander(position, terms - 1)) / runs.length
    return moments.reshape(len(x), -1, x.shape[3])


def _orthonormal(z: Array, weight: Array) -> Array:
    """A constant and a basis for the rest of z, whose rows are on a scale of one or more."""
    share = weight / (weight.sum(1, keepdims=True) + TINY)
    z = z - times(z, share)[..., None]
    values, vectors = np.linalg.eigh((z * share[:, None]) @ z.mT)
    kept = values > 1e-12 * np.maximum(values[:, -1:], 1)
    basis = (vectors / np.sqrt(np.where(kept, values, np.inf))[:, None]).mT @ z
    return np.hstack([np.ones_like(weight)[:, None], basis[:, kept.any(0)]])
