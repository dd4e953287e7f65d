"""Coverage of a staggered treatment's average effect, for docs/fitting.md: python benchmarks/staggered.py"""

import warnings

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import incidental as inc

DRAWS, PERIODS = 400, 10
GROWTHS = 0, 0.04, 0.08, 0.2  # of the effect in each period since adoption, over the errors' s.d.
DESIGNS = {  # units, the states that decide, the share of them that never adopt, and further terms
    "200 units": (200, 200, 0.3, ""),
    "200 units, all of which adopt": (200, 200, 0, ""),
    "30 units": (30, 30, 0.3, ""),
    "200 units in 20 states": (200, 20, 0.3, ""),
    "the same, with a trend for each state": (200, 20, 0.3, "+ C(state):t"),
}


def covered(units, states, never, terms, growth, seed):
    """By the default's interval, and by the slope's own."""
    rng = np.random.default_rng(seed)
    unit, t = np.indices((units, PERIODS)).reshape(2, -1)
    since = t - np.where(rng.random(states) < never, PERIODS, rng.integers(2, PERIODS, states))[unit % states]
    effect, policy = 0.2 + growth * since, since >= 0
    y = effect * policy + rng.normal(size=len(t))
    data = pd.DataFrame({"id": unit, "t": t, "state": unit % states, "policy": 1.0 * policy, "y": y})
    truth, formula = effect[policy & np.isin(t, t[~policy])].mean(), f"y ~ policy {terms} | id + t"
    fits = (inc.fit(formula, data, method=method, cluster="state") for method in (None, "reference"))
    return [(fit.conf_int().loc["policy"] - truth).prod() < 0 for fit in fits]


if __name__ == "__main__":
    warnings.simplefilter("ignore", inc.PanelWarning)  # one state's trend is collinear
    print(f"| Design | Growth: {' | '.join(map(str, GROWTHS))} |\n|---{'|---' * len(GROWTHS)}|")
    for name, design in tqdm(DESIGNS.items()):
        shares = (100 * np.mean([covered(*design, g, seed) for seed in range(DRAWS)], 0) for g in GROWTHS)
        print(f"| {name} | {' | '.join(f'{own:.0f} ({plain:.0f})' for own, plain in shares)} |")
