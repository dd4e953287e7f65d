"""What the defaults make of units that leave, for docs/dropout.md.

python benchmarks/dropout.py prints the two tables.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import incidental as inc
from incidental.methods.allowance import CAUSES

sys.path.insert(0, str(Path(__file__).parents[1] / "chapters"))
from studies.hostile_dynamic import Process, at_random, by_effect, skewed
from studies.leavers import (
    Leavers,
    after_a_fall,
    below_a_cut_off,
    on_the_record,
    two_arms,
    when_high,
    when_low,
)
from studies.trial import Trial

DRAWS = 100
PERSISTENT = Process(10_000, 6, (0.8,), effect=0.2)
RESPONDING = Process(2000, 6, beta=0.5, effect=0.5, feedback=0.1)
DESIGNS = {
    "a low effect": replace(PERSISTENT, seen=by_effect),
    "a low outcome": replace(PERSISTENT, leaves=when_low),
    "a low mean so far": replace(PERSISTENT, leaves=on_the_record),
    "a low outcome; skewed errors": replace(PERSISTENT, leaves=when_low, errors=skewed),
    "a low outcome; gaps too": replace(PERSISTENT, leaves=when_low, seen=at_random),
    "an outcome below a cut-off": replace(PERSISTENT, leaves=below_a_cut_off),
    "an extreme outcome": replace(PERSISTENT, leaves=lambda y: abs(y) - 3),
    "a fall": replace(PERSISTENT, leaves=after_a_fall),
    "a low outcome, for one period": replace(PERSISTENT, leaves=when_low, returns=True),
    "a fall, for one period": replace(PERSISTENT, leaves=after_a_fall, returns=True),
    "a low outcome; x predetermined": replace(RESPONDING, leaves=when_low),
    "the same, with few units": replace(RESPONDING, n=300, leaves=when_low),
}

STATIC, LAGGED = Leavers("gaussian", 10_000, 6), Leavers("logit", 10_000, 7, lag=0.5)
BY_EFFECT = {"leaves": lambda y: np.full(y.shape, -2), "by_effect": 1}
ALLOWED_FOR = {
    "Gaussian | a low effect": replace(STATIC, **BY_EFFECT),
    "Gaussian | a low effect; x has no trend": replace(STATIC, **BY_EFFECT, trend=0),
    "Gaussian | a low outcome": STATIC,
    "Gaussian | a low mean so far": replace(STATIC, leaves=on_the_record),
    "Gaussian | a low outcome and a high effect": replace(STATIC, by_effect=-0.8),
    "Gaussian | a low outcome, for one period": replace(STATIC, returns=True),
    "Gaussian | an outcome below a cut-off": replace(STATIC, leaves=below_a_cut_off),
    "Poisson | a low outcome": replace(STATIC, family="poisson"),
    "Poisson | any zero": replace(STATIC, family="poisson", leaves=lambda y: np.where(y == y.min(), 99, -99)),
    "logit | a low outcome": replace(STATIC, family="logit"),
    "probit | a low outcome": replace(STATIC, family="probit"),
    "logit with a lag | a low effect": replace(LAGGED, **BY_EFFECT),
    "logit with a lag | a low outcome": LAGGED,
    "logit with a lag | a low mean so far": replace(LAGGED, leaves=on_the_record),
    "logit with a lag | a fall": replace(LAGGED, leaves=after_a_fall),
    "Poisson with a lag | a fall": replace(LAGGED, family="poisson", leaves=after_a_fall),
    **{
        f"{name} | a high outcome, for entry": replace(
            STATIC, family=name.lower(), leaves=when_high, enters=True
        )
        for name in ("Gaussian", "Poisson", "logit")
    },
}


def first_two_rows(design, rng):
    return design(rng).groupby("id").head(2)


def two_armed(t, treated, gap=0, term="x"):
    draw = partial(two_arms, family="gaussian", n=10_000, t=t, controls=1.5, treated=treated, gap=gap)
    return Trial(draw, f"y ~ {term} | id + t", term, 0.5)


ENTRANTS = ALLOWED_FOR["logit | a high outcome, for entry"]
TRIALS = {name: design.trial() for name, design in ALLOWED_FOR.items()} | {
    "logit, two rows a unit | the same": replace(ENTRANTS.trial(), draw=partial(first_two_rows, ENTRANTS)),
    "Gaussian trial | a low outcome, for controls": two_armed(6, 0),
    "Gaussian trial | a low outcome, in both arms": two_armed(6, 1.5),
    "the same, T = 2 | a low outcome, in both arms": two_armed(2, 1.5),
    "the same, with a real gap | a low outcome, for controls": two_armed(2, 0, 0.35),
    "the same, with the arms given | a low outcome, for controls": two_armed(2, 0, 0.35, "arm:post"),
    "the same, with no gap | a low outcome, in both arms": two_armed(2, 1.5, 0, "arm:post"),
}


def allowance(trial, seed):
    """The error, its estimate, the interval's widening, and whether it covers before and after that."""
    data = trial.draw(np.random.default_rng(seed))
    fit = inc.fit(trial.formula, data, **trial.arguments)
    plain = inc.fit(trial.formula, data, **trial.arguments, selection=False)
    ends = np.array([own.conf_int().loc[trial.parameter] for own in (plain, fit)]) - trial.truth
    found = sum(fit.details[k]["bias"][trial.parameter] for k in CAUSES if k in fit.details)
    lengths = np.ptp(ends, axis=1)
    return fit.params[trial.parameter] - trial.truth, found, lengths[1] / lengths[0], *(ends.prod(1) < 0)


def lag(process, seed):
    """Its error before and after the correction, and its interval's length and whether it covers."""
    formula = "y ~ lag(y) + x | id + t" if process.beta else "y ~ lag(y) | id + t"
    declared = {"predetermined": "x"} if process.feedback else {}
    fit = inc.fit(formula, process(np.random.default_rng(seed)), time="t", **declared)
    error, (low, high) = fit.params["lag(y)"] - process.rho[0], fit.conf_int().loc["lag(y)"]
    change = fit.details["dropout"]["change"]["lag(y)"] if "dropout" in fit.details else 0
    return error - change, error, high - low, low <= process.rho[0] <= high


if __name__ == "__main__":
    print("| Units leave after | N | Bias if ignored | Bias | Interval's length | Coverage |")
    print("|---|---|---|---|---|---|")
    for name, process in DESIGNS.items():
        ignored, bias, length, covers = np.mean([lag(process, seed) for seed in range(DRAWS)], 0)
        cells = f"{ignored:z.3f} | {bias:z.3f} | {length:.3f} | {covers:.0%}".replace("-", "−")
        print(f"| {name} | {process.n:,} | {cells} |", flush=True)
    print("\n| Model | Dates follow | Bias | As estimated | Widening | Coverage if ignored | Coverage |")
    print("|---|---|---|---|---|---|---|")
    for name, trial in TRIALS.items():
        bias, found, ratio, before, after = np.mean([allowance(trial, seed) for seed in range(DRAWS)], 0)
        cells = f"{bias:z.3f} | {found:z.3f} | {ratio:.1f} | {before:.0%} | {after:.0%}".replace("-", "−")
        print(f"| {name} | {cells} |", flush=True)
