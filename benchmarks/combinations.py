"""Coverage of long-run effects, sums and joint tests, for docs/after-the-fit.md.

python benchmarks/combinations.py prints the table.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

import incidental as inc

sys.path.insert(0, str(Path(__file__).parents[1] / "chapters"))
from studies.hostile_dynamic import Process

DRAWS, BETA = 300, 0.5
DESIGNS = {
    "0.5": Process(200, 6, (0.5,), BETA),
    "0.95": Process(100, 5, (0.95,), BETA),
    "1": Process(100, 5, (1.0,), BETA, effect=0, start=0),
    "0.75, 0.2": Process(100, 7, (0.75, 0.2), BETA),
    "0.9, x predetermined": Process(200, 6, (0.9,), BETA, feedback=-0.05),
}


def covered(process, seed):
    """For each of the three quantities, by the library and by the usual normal approximation."""
    lags = ["lag(y)", "lag(y, 2)"][: len(process.rho)]
    declared = {"predetermined": "x"} if process.feedback else {}
    data = process(np.random.default_rng(seed))
    fit = inc.fit(f"y ~ {' + '.join(lags)} + x | id", data, time="t", **declared)
    truth = dict(zip([*lags, "x"], [*process.rho, BETA], strict=True))
    (first, a), (second, b) = list(truth.items())[:2]

    long_run = BETA / (1 - sum(process.rho)) if sum(process.rho) < 1 else np.inf
    effect = fit.long_run_effects().loc["x"]
    total = fit.wald_test(f"{first} + {second} = {a + b}")
    joint = fit.wald_test([f"{first} = {a}", f"{second} = {b}"])
    return [
        [effect.lower <= long_run <= effect.upper, abs(effect.estimate - long_run) < 1.96 * effect.se],
        *([test.pvalue > 0.05, stats.chi2.sf(test.statistic, test.df) > 0.05] for test in (total, joint)),
    ]


if __name__ == "__main__":
    print("| Lags' slopes | N × T | Long-run effect | Sum of two slopes | Joint test of both |")
    print("|---|---|---|---|---|")
    for name, process in DESIGNS.items():
        shares = 100 * np.mean([covered(process, seed) for seed in range(DRAWS)], 0)
        cells = " | ".join(f"{ours:.0f} ({usual:.0f})" for ours, usual in shares)
        print(f"| {name} | {process.n} × {process.t} | {cells} |", flush=True)
