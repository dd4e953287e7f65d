"""A model in which a staggered treatment's effect may vary. See `staggered`.

Let a unit adopt the treatment on date a. On date t its effect is then

    beta + gamma (t - a) + delta a,

so the model gains two terms: the dose times t - a, and the dose times a. Both are centred over the treated
rows, which makes beta the average effect.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.panel import Panel
from ..numerics.absorb import absorb
from .adoption import Adoption

TERMS = "time since adoption", "its date"


class VaryingEffects(NamedTuple):
    """`terms` maps a treatment's column to the (2, K) rows that pick its gamma and delta.

    A row is zero if the model has that term already. A treatment that gains neither is left out.
    """

    panel: Panel
    terms: dict[int, Array]


def varying_effects(panel: Panel, treatments: Mapping[int, Sequence[Adoption]]) -> VaryingEffects:
    """Where treatments share their growth, as one does with its own lead, it goes to the last to begin."""
    order = sorted(treatments, key=lambda k: sum(np.count_nonzero(own.dose) for own in treatments[k]))
    by_block = zip(panel.blocks, *(_terms(treatments[k], panel) for k in order), strict=True)
    blocks = [block.with_columns(np.concatenate(terms)[None]) for block, *terms in by_block]
    names = [f"{panel.names[k]}: {term}" for k in order for term in TERMS]
    longer = replace(panel, names=[*panel.names, *names], blocks=blocks, boundary=())
    if panel.absorbed is not None:
        longer = absorb(longer)

    kept = ~longer.redundant.either[0]
    gammas = np.arange(len(panel.names), len(longer.names), 2)
    kept[gammas + 1] &= kept[gammas]  # a model that has the growth needs no check
    picks = np.eye(len(names), longer.width, len(panel.names))[:, kept].reshape(len(order), 2, -1)
    terms = {k: own for k, own in zip(order, picks, strict=True) if own.any()}
    return VaryingEffects(longer.columns(np.flatnonzero(kept).tolist()), terms)


def _terms(adoptions: Sequence[Adoption], panel: Panel) -> Iterator[Array]:
    """For each block, (2, T, n)."""
    mean_t, mean_a = _mean_dates(adoptions, panel)
    for own in adoptions:
        a = np.nan_to_num(own.date, posinf=0)
        yield np.stack([own.dose * (own.dates - a - (mean_t - mean_a)), own.dose * (a - mean_a)])


def _mean_dates(adoptions: Sequence[Adoption], panel: Panel) -> Array:
    """t and a, over the treated rows of the units seen to adopt, up to the last date with a control."""
    last, sums = max(own.last_without.max() for own in adoptions), np.zeros(3)
    for block, own in zip(panel.blocks, adoptions, strict=True):
        weight = block.weighted(abs(own.dose) * np.isfinite(own.last_without) * (own.dates <= last))
        by_unit = weight.sum(-2).ravel()
        sums += by_unit.sum(), np.vdot(weight, own.dates), by_unit @ np.nan_to_num(own.date, posinf=0)
    return sums[1:] / sums[0]
