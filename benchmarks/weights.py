"""Coverage with unequal weights, for docs/fitting.md: python benchmarks/weights.py"""

import numpy as np
import pandas as pd

import incidental as inc

DRAWS, PERIODS, EFFECT = 1000, 8, 0.5
WEIGHTS = {  # the s.d. of their logs, and whether they are precisions
    "sampling weights, logs with s.d. 1": (1.0, False),
    "sampling weights, logs with s.d. 1.5": (1.5, False),
    "precisions, logs with s.d. 1.5": (1.5, True),
}


def covered(units, spread, are_precisions, seed):
    """For a staggered policy dummy, with period effects and errors that drift."""
    rng = np.random.default_rng(seed)
    unit, t = np.indices((units, PERIODS))
    weight = np.exp(spread * rng.normal(size=(units, 1))).repeat(PERIODS, 1)
    policy = t >= rng.integers(1, 2 * PERIODS, (units, 1))
    errors = rng.normal(size=t.shape).cumsum(1) / np.sqrt(weight if are_precisions else 1)
    columns = {"id": unit, "t": t, "w": weight, "policy": 1.0 * policy, "y": EFFECT * policy + errors}
    data = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    low, high = inc.fit("y ~ policy | id + t", data, time="t", weights="w").conf_int().loc["policy"]
    return low < EFFECT < high


if __name__ == "__main__":
    print("| Weights | 50 units | 300 units |\n|---|---|---|")
    for name, kind in WEIGHTS.items():
        shares = (np.mean([covered(units, *kind, seed) for seed in range(DRAWS)]) for units in (50, 300))
        print(f"| {name} | {' | '.join(f'{100 * share:.0f}' for share in shares)} |")
