"""The default's bias and coverage in a binary model with workers and firms, as in docs/probit.md.

python benchmarks/thin_networks.py [DRAWS] prints the table.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import incidental as inc
from incidental.core.families import FAMILIES


class Network(NamedTuple):
    workers: int
    periods: int
    firms: int
    mobility: float  # the chance of a move in each period
    slope: float = 1.0
    level: float = 0.0
    by_job: bool = False  # x changes only at a move

    def draw(self, family, seed):
        """Firms' sizes are lognormal, and x is correlated with both effects."""
        rng, shape = np.random.default_rng(seed), (self.workers, self.periods)
        sizes = np.exp(rng.normal(size=self.firms) / 2)
        firm, x = rng.choice(self.firms, shape, p=sizes / sizes.sum()), rng.normal(size=shape)
        for t in range(1, self.periods):
            stays = rng.random(self.workers) >= self.mobility
            firm[stays, t] = firm[stays, t - 1]
            if self.by_job:
                x[stays, t] = x[stays, t - 1]
        effects = (rng.normal(size=(self.workers, 1)) + rng.normal(size=self.firms)[firm]) / 2
        x += effects / 2
        y = FAMILIES[family].draw(rng, self.level + effects + self.slope * x)
        worker, t = np.indices(shape)
        columns = {"y": y, "x": x, "worker": worker, "firm": firm, "t": t}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


NETWORKS = {
    "3,000 × 3, 300 firms, a fifth move": Network(3_000, 3, 300, 0.2),
    "the same, x changes only at a move": Network(3_000, 3, 300, 0.2, 0.5, by_job=True),
    "the same, rare ones": Network(3_000, 3, 300, 0.2, 0.5, -1.5),
    "3,000 × 2, 200 firms, all move": Network(3_000, 2, 200, 1),
    "500 × 12, 200 firms, a tenth move": Network(500, 12, 200, 0.1, 1.5),
    "400 × 6, 200 firms, all move": Network(400, 6, 200, 1, 0.5),
    "10,000 × 2, 900 firms, half move": Network(10_000, 2, 900, 0.5),
}


def cells(network, family, draws):
    rows = []
    for seed in range(draws):
        try:
            fit = inc.fit("y ~ x | worker + firm", network.draw(family, seed), family, time="t")
        except inc.PanelError:
            continue
        low, high = fit.conf_int().loc["x"]
        rows.append((fit.params["x"] / network.slope - 1, low < network.slope < high))
    bias, coverage = 100 * np.mean(rows, axis=0)
    refused = f" ({draws - len(rows)} refused)" * (len(rows) < draws)
    return f"{bias:.1f} | {coverage:.0f}{refused}".replace("-", "−")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    draws = int(sys.argv[1]) if sys.argv[1:] else 100
    print("| Workers × rows | Logit: bias | coverage | Probit: bias | coverage |\n|---|---|---|---|---|")
    for name, network in NETWORKS.items():
        print(f"| {name} | {' | '.join(cells(network, f, draws) for f in ('logit', 'probit'))} |", flush=True)
