"""Panels of any family whose units leave or enter because of their outcomes, for Chapter 11's tournament."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from incidental.core.families import FAMILIES
from studies.trial import Trial, long_frame

Rng = np.random.Generator
BURN_IN = 10


def when_low(y: np.ndarray) -> np.ndarray:
    return -2 - y


def after_a_fall(y: np.ndarray) -> np.ndarray:
    return -2 - stats.zscore(np.diff(y, prepend=y[:, :1]), axis=None)


def on_the_record(y: np.ndarray) -> np.ndarray:
    return -2 - stats.zscore(y.cumsum(1))


def when_high(y: np.ndarray) -> np.ndarray:
    return -2 + y


def below_a_cut_off(y: np.ndarray) -> np.ndarray:
    return np.where(y < -1, np.inf, -np.inf)


def remaining(rng: Rng, seen: np.ndarray, log_odds: np.ndarray, returns: bool) -> np.ndarray:
    """Each reading that is `seen` may be its unit's last; or, if it `returns`, the last before a gap."""
    last = seen & (rng.logistic(size=seen.shape) < log_odds)
    gone = last if returns else last.cumsum(1) > 0
    return seen & ~np.pad(gone[:, :-1], [(0, 0), (1, 0)])


def two_arms(
    rng: Rng, family: str, n: int, t: int, controls: float, treated: float, gap: float = 0
) -> pd.DataFrame:
    """Half are treated after the first reading, with a slope of 0.5.

    A standard deviation of the outcome lowers the log odds of leaving by the amount given for each arm.
    The treated units' effects are higher by `gap`.
    """
    is_treated = rng.random((n, 1)) < 0.5
    x = is_treated * (np.arange(t) > 0) * 1.0
    y = FAMILIES[family].draw(rng, 0.7 * rng.normal(size=(n, 1)) + gap * is_treated + x / 2)
    log_odds = -2 - np.where(is_treated, treated, controls) * stats.zscore(y, axis=None)
    arm, post = np.broadcast_arrays(1 * is_treated, 1 * (np.arange(t) > 0))
    seen = remaining(rng, np.ones(y.shape, bool), log_odds, returns=False)
    return long_frame(x=x, y=y, arm=arm, post=post)[seen.ravel()]


@dataclass(frozen=True)
class Leavers:
    """The index is alpha + x / 2 + lag times the last outcome, or for counts log(1 + that outcome).

    Attributes:
        leaves: From the standardised outcomes, the log odds that each is a unit's last.
        by_effect: How much a standard deviation of alpha lowers those log odds.
        trend: How much x rises in each period.
        enters: Whether those are instead the log odds that a reading is its unit's first.
    """

    family: str
    n: int
    t: int
    leaves: Callable[[np.ndarray], np.ndarray] = when_low
    lag: float = 0.0
    by_effect: float = 0.0
    trend: float = 0.3
    returns: bool = False
    enters: bool = False

    def __call__(self, rng: Rng) -> pd.DataFrame:
        family, alpha = FAMILIES[self.family], rng.normal(size=self.n)
        scale = np.log1p if family.counts else np.asarray
        x, y = np.zeros((2, self.n, BURN_IN + self.t))
        drift = self.trend * (np.arange(BURN_IN + self.t) - BURN_IN - self.t / 2).clip(-self.t / 2)
        for t in range(1, BURN_IN + self.t):
            x[:, t] = 0.5 * x[:, t - 1] + 0.25 * alpha + rng.normal(size=self.n)
            y[:, t] = family.draw(rng, 0.7 * alpha + (x[:, t] + drift[t]) / 2 + self.lag * scale(y[:, t - 1]))
        x, y = (x + drift)[:, BURN_IN:], y[:, BURN_IN:]
        log_odds = self.leaves(stats.zscore(scale(y), axis=None)) - self.by_effect * alpha[:, None]
        if self.enters:
            return long_frame(x=x, y=y)[((rng.logistic(size=y.shape) < log_odds).cumsum(1) > 0).ravel()]
        return long_frame(x=x, y=y)[remaining(rng, np.ones(y.shape, bool), log_odds, self.returns).ravel()]

    def trial(self, draws: int = 200) -> Trial:
        """Of the lag if there is one, and otherwise of x."""
        lag, arguments = (
            "log(1 + lag(y))" if self.family == "poisson" else "lag(y)",
            {"family": self.family, "time": "t"},
        )
        if self.lag:
            return Trial(
                self, f"y ~ {lag} + x | id", lag, self.lag, arguments, {"method": "analytical"}, draws
            )
        return Trial(self, "y ~ x | id", "x", 0.5, arguments, draws=draws)
