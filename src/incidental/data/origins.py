"""The part of an interaction that is there only because a variable's mean is not zero.

Add c to y, and the term lag(y) g gains c g. The fit is the same if the effects or another term absorb g. But
as an instrument the term is then mostly c g, which says nothing about y. So that part is taken out.
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, group_means
from .compounds import EXACT

NOISIER = 1.1  # an instrument that gains more spread than this was the base, read as a product with 1 / g


def from_origins(terms: Array, bases: Sequence[Array], exogenous: Sequence[Array], unit: Array) -> Array:
    """For each of the (S, rows) terms that is g times one of the responding `bases`, g times its mean."""
    return np.array([_from_origin(term, bases, exogenous, unit) for term in terms])


@np.errstate(all="ignore")
def _from_origin(term: Array, bases: Sequence[Array], exogenous: Sequence[Array], unit: Array) -> Array:
    """g is an exogenous regressor, or else is constant within units. A zero in the base would hide it."""
    for base in bases:
        known = np.isfinite(term + base) & (unit >= 0)
        if not known.any() or not base[known].all():
            continue
        ratio = np.where(known, term / base, 0)
        if np.ptp(ratio[known]) <= EXACT * abs(ratio).max():  # the base itself, perhaps rescaled
            continue
        for factor in group_means(ratio, unit.clip(0), 1.0 * known), *exogenous:
            if not (abs(factor - ratio) > EXACT * abs(ratio))[known].any():  # it may be missing in places
                shift = base[known].mean() * np.where(known, ratio, factor)
                if np.nanstd(term - shift) < NOISIER * np.nanstd(term):
                    return shift
    return np.zeros(len(term))
