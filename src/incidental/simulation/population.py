"""A design's infinite population as a finite weighted panel, on which an estimator returns its own limit."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array, pieces
from ..core.block import BLOCK_ROWS
from ..core.panel import Cut, Panel
from ..errors import PanelError
from ..numerics.profile import fitted_effects
from .design import Design, Units, autoregress
from .lagged_outcomes import first_mean, list_paths
from .quadrature import quadrature

UNITS = 1e13  # enough that terms of order 1/N vanish
MAX_PERIODS, MAX_PATHS = 128, 2**16


class Types(NamedTuple):
    """The kinds of unit in a population: each one's effect, its share, and with a lag its first reading."""

    alpha: Array
    mass: Array
    start: Array | None = None


@dataclass(frozen=True)
class Population:
    """An equal share of each design. It is what `core.panel.Population` describes."""

    designs: list[Design]

    def panel(self) -> Panel:
        for design in self.designs:
            check_size(design, MAX_PATHS)
        pieces = [piece for design in self.designs for piece in weighted_units(design)]
        return replace(self.designs[0].panel(pieces), population=self)

    def part(self, cut: Cut) -> Panel:
        if not self.designs[0].model.binary or self.designs[0].discrete_lag:
            whole = self.panel()
            return whole.holding(block.rows(cut[block.length]) for block in whole.blocks)
        # A binary population lists one path for all its reorderings, so its periods cannot be cut afterwards.
        shorter = [replace(d, x=_path(d).T[cut[d.shape[1]]], periods=None) for d in self.designs]
        return Population(shorter).panel()

    def part_key(self, cut: Cut) -> Hashable:
        if self.designs[0].rho is not None:
            return tuple(rows.tobytes() for rows in cut.values())
        return str([sorted(_path(design).T[cut[design.shape[1]]].tolist()) for design in self.designs])

    def redrawn(self, beta: Array, auxiliary: Mapping[str, float]) -> Panel:
        pieces = []
        for design in self.designs:
            rho, slopes = (None, beta) if design.rho is None else (beta[0], beta[1:])
            fitted: dict[str, Any] = {"beta": slopes if slopes.size else 0, "rho": rho, **auxiliary}
            pieces += weighted_units(replace(design, **fitted), _fitted_types(design, beta))
        return self.designs[0].panel(pieces)


def check_size(design: Design, most_paths: int) -> None:
    """Refuse a design whose population is random or too large to list."""
    if callable(design.x):
        raise PanelError("An exact limit needs a fixed path for x. Use a list of designs, or monte_carlo.")
    if design.discrete_lag and design.model.binary and 2 ** (design.shape[1] + 1) > most_paths:
        raise PanelError(
            f"With a lag, this limit is available up to T = {most_paths.bit_length() - 2}. Use monte_carlo."
        )
    too_many_paths = design.model.binary and np.prod(_exchangeable_periods(design)[1] + 1.0) > most_paths
    if design.shape[1] > MAX_PERIODS or too_many_paths:
        raise PanelError(
            f"This limit is available up to T = {most_paths.bit_length() - 1}, and up to T = {MAX_PERIODS} "
            f"where x repeats values enough to leave at most {most_paths:,} distinct outcome paths. Use "
            "monte_carlo."
        )


def weighted_units(design: Design, types: Types | None = None) -> list[Units]:
    """`types` replaces the design's own effects and first readings."""
    family, index = design.model, design.slopes @ _path(design)
    if design.discrete_lag:
        y, share = _lagged_paths(design, index, types or Types(*quadrature(design.effects)))
    elif family.binary:
        y, share = _binary_paths(design, index, types or Types(*quadrature(design.effects)))
    elif family.least_squares:
        y, share = _gaussian_points(design, index, types or _gaussian_types(design))
    elif family.linear_score:
        alpha, mass, _ = types or Types(*quadrature(design.effects))
        alpha = alpha.clip(-50 - index.mean(), 50 - index.mean())
        y, share = (family.mean(index[:, None] + alpha)[0] @ mass)[:, None], np.ones(1)
    else:
        raise PanelError(f"The {family.name} family has no exact limits. Use monte_carlo.")
    parts = pieces(np.arange(len(share)), y.size, BLOCK_ROWS)
    return [
        Units(y[None, :, at], design.regressors(None, share[None, at]), UNITS * share[None, at])
        for at in parts
    ]


def _path(design: Design) -> Array:
    """The (K, T) regressors that all units share."""
    return design.regressors(None, np.zeros((1, 1)))[0, ..., 0]


def _exchangeable_periods(design: Design) -> tuple[Array, Array]:
    """Group the periods with the same regressors: each period's group, and the groups' sizes."""
    _, group, sizes = np.unique(_path(design), axis=1, return_inverse=True, return_counts=True)
    return group.ravel(), sizes


def _binary_paths(design: Design, index: Array, types: Types) -> tuple[Array, Array]:
    """One path for each count of successes in each group of periods, and the probability of those counts."""
    group, sizes = _exchangeable_periods(design)
    counts = np.stack(np.unravel_index(np.arange(np.prod(sizes + 1)), sizes + 1))
    place_in_group = np.tril(group[:, None] == group, -1).sum(1)
    y = (place_in_group[:, None] < counts[group]).astype(float)
    log_orderings = np.log(special.binom(sizes[:, None], counts)).sum(0)
    log_one, log_zero = (design.model.log_density(np.array(v), index + types.alpha[:, None]) for v in (1, 0))
    parts = pieces(np.arange(y.shape[1]), y.shape[1] * len(types.alpha), 200_000)
    chances = [
        types.mass @ np.exp(log_one @ y[:, at] + log_zero @ (1 - y[:, at]) + log_orderings[at])
        for at in parts
    ]
    return y, np.concatenate(chances)


def _lagged_paths(design: Design, index: Array, types: Types) -> tuple[Array, Array]:
    family, rho = design.model, design.rho or 0.0
    if types.start is not None and family.counts:
        raise PanelError("New outcomes can be drawn only when each lag of the outcome is a term by itself.")
    mean = first_mean(family, rho, design.start, types.alpha) if types.start is None else types.start.round()
    return list_paths(family, types.mass, mean, index[:, None] + types.alpha, rho)


def _gaussian_types(design: Design) -> Types:
    """Four types with the right means and covariance of the effect and the first reading."""
    alpha, mass = quadrature(design.effects)
    mean = alpha @ mass
    alpha = mean + np.sqrt((alpha - mean) ** 2 @ mass) * np.array([-1, -1, 1, 1])
    return Types(alpha, np.full(4, 0.25), design.first_reading(alpha, np.array([-1, 1, -1, 1])))


def _gaussian_points(design: Design, index: Array, types: Types) -> tuple[Array, Array]:
    """The equations are quadratic in Gaussian outcomes, so any shocks with the right two moments will do."""
    periods = len(index)
    shocks = np.sqrt(design.variances * periods)[:, None] * np.hstack([np.eye(periods), -np.eye(periods)])
    y = (index[:, None, None] + types.alpha[:, None] + shocks[:, None]).reshape(periods, -1)
    if design.rho is not None and types.start is not None:
        y = autoregress(types.start.repeat(2 * periods)[None], y[None], design.persistence)[0]
    return y, types.mass.repeat(2 * periods) / (2 * periods)


def _fitted_types(design: Design, beta: Array) -> Types:
    """Each unit of the design's population, with the effect that these coefficients give it."""
    blocks = design.panel(weighted_units(design)).blocks
    alpha = np.hstack([fitted_effects(design.model, b, beta[None])[0] - beta @ b.means[0] for b in blocks])
    mass = np.hstack([block.weight[0] for block in blocks]) / UNITS
    start = None if design.rho is None else np.hstack([block.column(0)[0, 0] for block in blocks])
    return Types(alpha, mass, start)
