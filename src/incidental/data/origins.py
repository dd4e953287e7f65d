"""The part of an interaction that is there only because a variable's mean is not zero.

Add c to y, and the term lag(y) g gains c g. The fit is the same if the effects or another term absorb g. But
as an instrument the term is then mostly c g, which says nothing about y. So that part is taken out.
"""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import TINY, Array

EXACT = 1e-5  # a relative error, which single precision stays well within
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
        ratio, units = term[known] / base[known], unit.max() + 1
        of_unit = np.bincount(unit[known], ratio, units) / (np.bincount(unit[known], minlength=units) + TINY)
        for factor in (of_unit[unit], *exogenous) if np.ptp(ratio) > EXACT * abs(ratio).max() else ():
            if not (abs(factor[known] - ratio) > EXACT * abs(ratio)).any():  # it may be missing in places
                shift = base[known].mean() * np.where(known, term / base, factor)
                if np.nanstd(term - shift) < NOISIER * np.nanstd(term):
                    return shift
    return np.zeros(len(term))
