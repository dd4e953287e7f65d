"""The variance's default interval, for docs/errors.md: python benchmarks/variance_interval.py"""

import numpy as np

import incidental as inc
from incidental.methods.normal_means import RECAST
from incidental.simulation.design import Units

SAMPLES = 4000
SIZES = (10, 6), (20, 2), (20, 10), (30, 2), (30, 4), (100, 2), (1000, 4)  # units and rows


def scaled(rng, shape, scale):
    """Normal errors, with a scale for each unit."""
    return rng.normal(size=shape) * scale((shape[0], 1, shape[2]))


# Each draws (samples, rows, units) errors, and has its variance.
ERRORS = {
    "normal": (lambda rng, shape: rng.normal(size=shape), 1),
    "logistic": (lambda rng, shape: rng.logistic(size=shape), np.pi**2 / 3),
    "exponential": (lambda rng, shape: rng.exponential(size=shape), 1),
    "t(3)": (lambda rng, shape: rng.standard_t(3, shape), 3),
    "a tenth of units with 3 times the s.d.": (
        lambda rng, shape: scaled(rng, shape, lambda size: np.where(rng.random(size) < 0.1, 3, 1)),
        1.8,
    ),
    "held out: t(4)": (lambda rng, shape: rng.standard_t(4, shape), 2),
    "held out: 3% of rows with 4 times the s.d.": (
        lambda rng, shape: rng.normal(size=shape) * np.where(rng.random(shape) < 0.03, 4, 1),
        1.45,
    ),
    "held out: exponential variances": (
        lambda rng, shape: scaled(rng, shape, lambda size: rng.exponential(size=size) ** 0.5),
        1,
    ),
}


def measure(kind, units, rows, samples=SAMPLES):
    """The default's coverage, and its median length over the chi-squared interval's."""
    rng, design, (draw, truth) = np.random.default_rng(1), inc.Design(periods=rows), ERRORS[kind]
    ((_, x, weight),) = design.draw(rng, samples, units)
    panel = design.panel([Units(draw(rng, (samples, rows, units)), x, weight)])
    default, exact = (
        np.array([RECAST(panel, cluster=c).end(p) for p in (0.025, 0.975)]) for c in (True, False)
    )
    covered = (default[0] < truth) & (truth < default[1])
    return covered.mean(), np.median(default[1] - default[0]) / np.median(exact[1] - exact[0])


if __name__ == "__main__":
    print(f"| Errors | {' | '.join(f'{n:,} × {t}' for n, t in SIZES)} |\n|---|{'---|' * len(SIZES)}")
    for kind in ERRORS:
        cells = (measure(kind, *size) for size in SIZES)
        print(f"| {kind} | {' | '.join(f'{100 * share:.0f} ({length:.2f})' for share, length in cells)} |")
