"""The exact bias of the default for a logit or probit with a lag, up to T = 30. Prints Markdown tables.

`inc.limit` lists every path, so it stops at T = 15. But the moments are linear in a path's transitions and
in its summary, whose chances the forward recursion gives at any T. A test checks the two against each other.

python benchmarks/dependence_default.py [RIDGE]
"""

import os

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

import sys
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy import optimize, special, stats

import incidental as inc
from incidental.core.block import Block
from incidental.methods.dynamic_projection import LEAST_RIDGE, dynamic_projection
from incidental.methods.dynamic_residuals import working_score
from incidental.methods.efficient_residuals import LONGEST
from incidental.methods.mle import maximum
from incidental.numerics.chain import state_chances, summary_chances
from incidental.numerics.chain_projection import Paths, project
from incidental.simulation.lagged_outcomes import first_mean
from incidental.simulation.population import Population
from incidental.simulation.quadrature import quadrature

LAG = np.array([0.0, 1.0])  # in each state


def true_laws(design):
    """With each first outcome: the chances of each row's states, of a one in them, and of each summary."""
    alpha, mass = quadrature(design.effects)
    first = first_mean(design.model, design.rho, design.start, alpha)
    weight = (mass * np.stack([1 - first, first])).T
    eta = (design.beta * design.x[:, None] + design.rho * LAG)[..., None, None] + alpha[:, None]
    success, start = design.model.mean(eta.repeat(2, -1))[0], np.arange(2)
    return [
        np.einsum("...gn,gn->...n", a, weight)
        for a in (*state_chances(success, start), summary_chances(success, start))
    ]


def mean_moments(coefficients, design, laws, ridge):
    periods = len(design.x)
    x = np.stack(np.broadcast_arrays(LAG, design.x[:, None]))
    total = np.zeros(2)
    for first in 0, 1:
        x[0, 0] = first  # in either state
        visits, ones, chances = (law[..., first] for law in laws)
        (summaries,) = chances.ravel().nonzero()
        if not summaries.size:
            continue
        index = np.tensordot(coefficients, x, 1)[..., None].repeat(len(summaries), -1)
        paths = Paths(
            index, np.full((periods, len(summaries)), -1), np.full(len(summaries), first), summaries
        )
        typical, expected, share = working_score(
            project(design.model, paths, np.full(len(summaries), ridge), of_score=True)
        )
        residual = ones - visits * typical[..., 0] - expected @ chances.ravel()[summaries]
        total += np.tensordot(x, residual - share[..., 0] * residual.sum())
    return total


def exact_limit(designs, ridge=LEAST_RIDGE):
    """Of the lag's coefficient and the slope, for designs with one regressor given as an array."""
    laws = [true_laws(design) for design in designs]

    def moments(coefficients):
        return sum(mean_moments(coefficients, d, own, ridge) for d, own in zip(designs, laws, strict=True))

    root = optimize.root(moments, [designs[0].rho, designs[0].beta], tol=1e-6)
    return root.x if root.success else np.full(2, np.nan)


def default_limit(designs, ridge=LEAST_RIDGE):
    """The recursion is of the usual moments, which the default may replace in short panels."""
    if len(designs[0].x) > LONGEST:
        return exact_limit(designs, ridge)
    fit = dynamic_projection(Population(designs).panel(), cluster=False, ridge=ridge)
    return np.full(2, np.nan) if fit.failure[0] else fit.beta[0]


def populations(family, periods):
    """72 populations, each of three paths of x. The logit's index is twice the probit's."""
    scale, rng = 2 if family == "logit" else 1, np.random.default_rng(periods)
    step = 1.0 * (np.arange(periods) >= periods // 2)
    regressors = [rng.normal(size=(3, periods)), np.array([step, 0 * step, 1 - step])]
    effects = [
        lambda j: stats.norm(0, 0.7 * scale),
        lambda j: stats.expon(-1.5 * scale, scale),
        lambda j: stats.norm((j - 1.5) * scale, 0.4 * scale),  # tied to x, with three modes
        lambda j: stats.norm(-scale, 2 * scale),
    ]
    starts = [None, np.zeros_like, lambda alpha: special.expit(-alpha)]
    for paths, effect, start, rho in product(regressors, effects, starts, (0.2, 0.5, 1.5)):
        yield [
            inc.Design(family, x, 0.5 * scale, effect(j), rho=rho * scale, start=start)
            for j, x in enumerate(paths)
        ]


def held_out(family, periods):
    """180 more, of other kinds, which played no part in choosing the usual moments' ridge or grid."""
    scale, rng = 2 if family == "logit" else 1, np.random.default_rng([periods, 1])
    time = np.arange(periods)
    regressors = [
        np.outer([1, -2, 0.5], np.linspace(-1, 1, periods)),  # trends
        rng.standard_t(2, (3, periods)),
        np.array([2.0 * (time == spike) for spike in (0, 1, periods - 1)]),
    ]
    effects = [
        lambda j: stats.uniform(-2.5 * scale, 4 * scale),
        lambda j: stats.t(4, 0, 0.8 * scale),
        lambda j: stats.gumbel_l(0.5 * scale, 0.8 * scale),
        lambda j: stats.norm(-2 * scale, 0.5 * scale),  # ones are rare
        lambda j: stats.norm(0.6 * (1 - j) * scale, 0.1 * scale),  # nearly fixed by x
    ]
    starts = [None, np.ones_like, lambda alpha: special.expit(3 * alpha)]
    coefficients = [(-0.8, 0.3), (0.3, 0.8), (1.0, -0.4), (2.0, 0.6)]
    for paths, effect, start, (rho, beta) in product(regressors, effects, starts, coefficients):
        yield [
            inc.Design(family, x, beta * scale, effect(j), rho=rho * scale, start=start)
            for j, x in enumerate(paths)
        ]


def very_low(family):
    """Those of them, with T = 3, in which ones are rare."""
    return [p for p in held_out(family, 3) if p[0].effects.mean() == (-4 if family == "logit" else -2)]


def lopsided(family, periods):
    """24 more, on which nothing was tuned. Ones or zeros are rare, and the effects are far from normal.

    Each of five paths of x has its own mean and spread of effects, which no line in x predicts.
    """
    scale, rng = 2 if family == "logit" else 1, np.random.default_rng([periods, 2])
    shapes = [stats.expon, stats.uniform, partial(stats.dweibull, 4)]  # the last has two peaks
    starts = [None, lambda alpha: special.expit(-2 * alpha)]
    for shape, start, (rho, level) in product(
        shapes, starts, [(-0.5, -2), (0.6, -2.4), (1.4, -2.2), (0.8, 1)]
    ):
        paths = rng.laplace(size=(5, periods))
        means, spreads = level + rng.uniform(-0.6, 0.6, 5), rng.uniform(0.2, 0.9, 5)
        yield [
            inc.Design(
                family, x, 0.5 * scale, shape(mean * scale, spread * scale), rho=rho * scale, start=start
            )
            for x, mean, spread in zip(paths, means, spreads, strict=True)
        ]


def print_table(designs, lengths, ridge):
    print("\n| T | Logit, lag | Logit, slope | Probit, lag | Probit, slope | Over 5% | No root |")
    print("|---|---|---|---|---|---|---|")
    for periods in lengths:
        cells, over, unsolved = [], 0, 0
        for family in "logit", "probit":
            ratios = [default_limit(p, ridge) / [p[0].rho, p[0].beta] for p in designs(family, periods)]
            errors = 100 * abs(np.transpose(ratios) - 1)
            cells += [f"{np.nanmean(e):.2f} ({np.nanmax(e):.2f})" for e in errors]
            over += (errors > 5).any(0).sum()
            unsolved += np.isnan(errors).any(0).sum()
        print(f"| {periods} | {' | '.join(cells)} | {over} | {unsolved} |", flush=True)


def samples(designs, units, count, seed=0):
    """A batch of panels, in each of which a path is weighted by the number of units that took it."""
    population = Population(designs).panel().everyone
    fields = {
        name: np.concatenate([getattr(block, name) for block in population.blocks], -1)
        for name in ("y", "x", "means", "weight", "time")
    }
    chances = fields["weight"][0] / fields["weight"].sum()
    counts = np.random.default_rng(seed).multinomial(units, chances, count).astype(float)
    block = replace(Block(**fields).repeated(count), weight=counts)
    return replace(population, population=None).holding([block])


@np.errstate(all="ignore")
def coverage(designs, units, count):
    """The shares of samples that have an MLE, and of those that are answered; and for both coefficients the
    intervals' coverage and median length."""
    panel, truth = samples(designs, units, count), [designs[0].rho, designs[0].beta]
    fit = dynamic_projection(panel)
    answered, exists = fit.failure == "", maximum(panel).failure == ""
    lower, upper = fit.end(0.025)[answered], fit.end(0.975)[answered]
    covered = (lower <= truth) & (truth <= upper)
    return exists.mean(), answered.sum() / exists.sum(), covered.mean(0), np.median(upper - lower, 0)


def print_lopsided_coverage(count=300):
    """With T = 3. A population's coverage is that of its worse coefficient."""
    print("\n| Populations | Number | N | Have an MLE | Answered | Coverage | Under 92% |")
    print("|---|---|---|---|---|---|---|")
    for family in "logit", "probit":
        groups = {"very low effects": very_low(family), "lopsided": list(lopsided(family, 3))}
        for (name, group), units in product(groups.items(), (1000, 10_000)):
            exists, answered, covered, _ = zip(*(coverage(p, units, count) for p in group), strict=True)
            worse = np.min(covered, 1)
            cells = " | ".join(f"{np.mean(v):.1%} ({min(v):.1%})" for v in (exists, answered, worse))
            label = f"{family}, {name} | {len(group)} | {units:,}"
            print(f"| {label} | {cells} | {(worse < 0.92).sum()} |", flush=True)


def print_coverage(replications=300):
    """With T = 8 and 10,000 units."""
    print("\n| Design | Parameter | Answered | Bias | Coverage |\n|---|---|---|---|---|")
    for family in "logit", "probit":
        scale = 2 if family == "logit" else 1

        def regressor(rng, alpha, scale=scale):
            return rng.normal(size=(len(alpha), 8)) + alpha[:, None] / (2 * scale)

        design = inc.Design(family, regressor, 0.5 * scale, stats.gumbel_l(0, 0.8 * scale), rho=scale)
        for row in inc.monte_carlo(design, 10_000, ["projection"], replications, progress=False).itertuples():
            cells = f"{1 - row.failed / replications:.1%} | {row.bias:.4f} | {row.coverage:.1%}"
            print(f"| {family} | {row.parameter} | {cells} |", flush=True)


if __name__ == "__main__":
    ridge = float(sys.argv[1]) if sys.argv[1:] else LEAST_RIDGE
    print("Mean (largest) absolute bias in percent, and then the same in the further populations")
    print_table(populations, (3, 4, 5, 6, 8, 12, 18, 30), ridge)
    print_table(held_out, (3, 4, 5, 7, 10, 20, 30), ridge)
    print_coverage()
    print_lopsided_coverage()
