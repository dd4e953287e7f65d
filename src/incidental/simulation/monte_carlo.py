"""Simulation studies: many panels drawn, fitted in batches, and summarised with their Monte Carlo error."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.growth import in_changes, in_levels
from ..core.method import Method
from ..core.panel import Panel
from ..errors import PanelError, PanelWarning, whole_number
from ..methods.allowance import CAUSES
from ..methods.defaults import recommended
from ..methods.mle import MLE
from ..methods.registry import choose
from ..numerics.redraw import batch_size
from ..progress import progress_bar
from ..results.fit import Fit
from ..results.study import Study, tabulate
from .design import Design, strata
from .from_fit import sampler_of
from .reloaded import may_have_infinite_effects, reloaded

Sampler = Callable[[np.random.Generator, int], Panel]  # draws a batch of this many panels
Options = Mapping[str, Mapping[str, Any]]  # by method
Methods = Sequence[str] | Options | None
WAITING = 64  # batches handed to an executor at once
UNCHECKED = (
    "This fit's intervals allow for a possible bias (see its summary). The study draws from a model "
    "without that bias and makes no such allowance, so its intervals are shorter than the fit's."
)


def monte_carlo(
    design: Design | Sequence[Design] | Fit,
    n_units: int | None = None,
    methods: Methods = None,
    replications: int = 1000,
    seed: int = 0,
    executor: Any = None,
    progress: bool = True,
) -> Study:
    """Draw panels, fit each by several methods, and measure bias, spread, error and coverage.

    Args:
        design: A `Design` or a list of them, as in `limit`. Or a `Fit`, to draw new outcomes for that panel
            from its estimates and an estimate of how its effects are distributed.
        n_units: The number of units. Leave it out for a `Fit`.
        methods: Their names, or a dictionary from names to options. By default `mle` and the recommended one.
        replications: How many panels to draw. Every method sees the same ones.
        seed: The same seed gives the same table, with any executor or none.
        executor: A `concurrent.futures` executor or a Dask client, to share out the batches.
        progress: Whether to show a bar once a run has lasted three seconds.

    >>> import incidental as inc
    >>> study = inc.monte_carlo(inc.Design(periods=2), n_units=200, replications=2000)
    >>> study.set_index("method")["bias"].round(1).abs().to_dict()
    {'mle': 0.5, 'recast': 0.0}
    """
    sampler, truth = _source(design, n_units)
    common = {"cluster": False} if isinstance(design, Fit) and not design._clustered else {}
    return simulate(sampler, truth, methods, replications, seed, executor, progress, **common)


def simulate(
    sampler: Sampler,
    truth: dict[str, float],
    methods: Methods,
    replications: int,
    seed: int = 0,
    executor: Any = None,
    progress: bool = False,
    **common: Any,
) -> Study:
    """`monte_carlo` for any source of batches. Options in `common` go to every method."""
    whole_number("replications", replications, 2)
    whole_number("seed", seed, 0)
    if executor is not None and not hasattr(executor, "submit"):
        raise PanelError("executor must be an object with a submit method.")
    example = sampler(np.random.default_rng(seed), 1)
    options = {name: {**common, **own} for name, own in _options(methods, example).items()}
    size = batch_size(sum(block.y.size for block in example.everyone.blocks), example.width)
    jobs = ((seed, first, min(size, replications - first)) for first in range(0, replications, size))
    values, failures = [], []
    with progress_bar(replications, "panels", progress) as bar:
        for batch_values, batch_failures in _run(partial(_replicate, sampler, options), jobs, executor):
            values.append(batch_values)
            failures.append(batch_failures)
            bar.update(len(batch_values))
    return tabulate(np.concatenate(values), np.concatenate(failures), list(options), truth)


def _source(design: Design | Sequence[Design] | Fit, n_units: int | None) -> tuple[Sampler, dict[str, float]]:
    if isinstance(design, Fit):
        if n_units is not None:
            raise PanelError("A Fit brings its own units. Leave n_units out, and name the other arguments.")
        panel, estimate = design._panel, design._estimate
        truth = {name: float(estimate.params[0, position]) for name, position in panel.reported.items()}
        if panel.feedback:
            raise PanelError("A fit does not say how its regressors respond. Use a Design with feedback=.")
        if panel.weighted:
            raise PanelError(
                "A weighted fit does not say how to draw new rows, since its weights may be sampling weights "
                "or precisions. Simulate from the unweighted fit."
            )
        if estimate.opinions or CAUSES.keys() & estimate.details.keys():
            warnings.warn(UNCHECKED, PanelWarning, stacklevel=3)
        if panel.growth is not None:
            return _growth_sampler(panel, estimate), truth
        auxiliary = {name: truth[name] for name in estimate.auxiliary}
        return sampler_of(panel, estimate.beta[0], auxiliary, estimate.details.get("variances")), truth
    designs = strata(design)
    return partial(draw_panels, designs, whole_number("n_units", n_units, len(designs))), designs[0].truth


def _growth_sampler(panel: Panel, estimate: Estimate) -> Sampler:
    """Draws the levels, and takes their changes."""
    beta = estimate.beta[0] + (np.arange(panel.width) == panel.growth)
    auxiliary = {name: float(values[0]) for name, values in estimate.auxiliary.items()}
    levels = sampler_of(in_levels(panel), beta, auxiliary, estimate.details.get("variances"))
    return partial(_changes, levels, panel.growth)


def _changes(levels: Sampler, lag: Any, rng: np.random.Generator, batch: int) -> Panel:
    return in_changes(levels(rng, batch), lag)


def draw_panels(designs: list[Design], units: int, rng: np.random.Generator, batch: int) -> Panel:
    """With the units dealt among the designs in turn."""
    pieces = []
    for j, design in enumerate(designs):
        pieces += design.draw(rng, batch, len(range(j, units, len(designs))))
    return designs[0].panel(pieces)


def _options(methods: Methods, example: Panel) -> Options:
    """Each method's options, checked against a panel like those to come."""
    if not isinstance(methods, Sequence | Mapping | None):
        raise PanelError("methods must be a list of names, or a dictionary from names to options.")
    if isinstance(methods, str):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = {name: {} for name in methods or [MLE.name, recommended(example).method.name]}
    for name, options in methods.items():
        if not isinstance(options, Mapping):
            raise PanelError(f"The options for {name!r} must be a dictionary, which may be empty.")
        choose(example, name).check(options)
    return methods


@np.errstate(all="ignore")
def _replicate(sampler: Sampler, methods: Options, seed: int, first: int, batch: int) -> tuple[Array, Array]:
    """One batch of `tabulate`'s values and failures, from a random stream of its own."""
    rng = np.random.default_rng([seed, first])
    panel, values, failures = sampler(rng, batch), [], []
    bootstrap_seed = int(rng.integers(2**62))
    for name, options in methods.items():
        method = choose(panel, name)
        if "seed" in method.options:
            options = {"seed": bootstrap_seed, **options}
        fields, failure = _fields(method, panel, options)
        for b in np.flatnonzero((failure != "") & may_have_infinite_effects(panel)).tolist():
            with suppress(PanelError):
                fields[[b]], failure[[b]] = _fields(method, reloaded(panel, b), options)
        values.append(fields)
        failures.append(failure)
    return np.stack(values, 1), np.stack(failures, 1)


def _fields(method: Method, panel: Panel, options: Mapping[str, Any]) -> tuple[Array, Array]:
    """Each reported parameter's estimate, error and interval, (B, J, 4); and the (B,) failures."""
    fit = method(panel, **options)
    if method.plug_in and fit.ends:  # judge it by its Wald interval: an exact one owes nothing to it
        fit = replace(fit, ends={}, df=np.inf if fit.influence is None else fit.df)
    fields = np.stack([fit.params, fit.se, fit.end(0.025), fit.end(0.975)], -1)
    fields[fit.failure != ""] = np.nan
    return fields[:, list(panel.reported.values())], fit.failure


def _run(work: Callable[..., Any], jobs: Iterator[tuple[int, ...]], executor: Any) -> Iterator[Any]:
    """Results in the jobs' order."""
    if executor is None:
        yield from (work(*job) for job in jobs)
        return
    waiting: deque[Any] = deque()
    for job in jobs:
        waiting.append(executor.submit(work, *job))
        if len(waiting) >= WAITING:
            yield waiting.popleft().result()
    yield from (future.result() for future in waiting)
