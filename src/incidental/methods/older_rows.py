"""Two-stage least squares within units, for a long panel whose errors are a moving average (Chapter 8).

If the errors are correlated over m periods, the lags in the row m before are valid instruments, and so is the
part of its outcome that the other regressors explain. Demeaning biases their moments as it does the lags'
own, so Nickell's formula corrects them. Unlike GMM, this needs few units, takes any number of dates, and can
hold a trend for each unit.

Hausman's test compares it with least squares. The dates serve as clusters, which is right if errors are not
serially correlated, and keeps the test's power when units are few.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from ..core.arrays import Array, total
from ..core.block import Block
from ..core.estimate import Estimate
from ..core.growth import by_way_of_levels
from ..core.panel import Panel
from ..core.two_way import TwoWayBlock
from ..errors import PanelError
from ..numerics.covariance import Rows, clustered, index_influence
from ..numerics.linalg import inverse
from ..numerics.within import residuals
from .nickell import lag_bias, pairs_apart, total_pairs
from .unit_trends import SHORTEST, trend_pairs

UNDETERMINED = "The older rows do not determine the slopes."


def from_older_rows(panel: Panel, estimate: Estimate, order: int) -> Estimate:
    """For one panel, by one step from a corrected estimate. `details["hausman"]` is the p-value."""
    if panel.feedback or not all(panel.lags.values()) or panel.n_rows[0] < SHORTEST * panel.n_units[0]:
        raise PanelError("These instruments need long units, plain lags and exogenous regressors.")
    if panel.growth is not None:
        return by_way_of_levels(partial(from_older_rows, order=order), panel, estimate)
    named, lags = len(panel.names), sorted(panel.lags)
    picks = np.vstack(
        [np.eye(panel.width)[lags], np.where(np.isin(range(panel.width), lags), 0, estimate.beta)]
    )
    if not (blocks := [_with_instruments(b, picks, order) for b in panel.blocks if b.length > order + 1]):
        raise PanelError("No unit has rows that are old enough.")
    longer = replace(panel, names=[*panel.names, *["older"] * len(picks)], blocks=blocks, recombined={})
    own = np.delete(np.arange(longer.width), np.s_[named : named + len(picks)])  # the model's columns
    (bread, plain), beta = _breads(longer, own), np.zeros((1, longer.width))
    beta[:, own] = estimate.beta
    errors = [residuals(block, beta) for block in blocks]

    ties = total_pairs(longer, [pairs_apart(block) for block in blocks])
    ties += trend_pairs(longer, ties.shape[1])
    orders = {**panel.lags, **{named + j: panel.lags[k] + order for j, k in enumerate(lags)}}
    moments = total(block.total(rows) for block, rows in zip(blocks, errors, strict=True))
    moments -= lag_bias(longer, beta, estimate.auxiliary["sigma2"], ties, orders)
    beta += moments @ bread.T
    if not np.isfinite(beta).all():
        raise PanelError(UNDETERMINED)

    def rows() -> Iterator[Rows]:
        return ((block, residuals(block, beta), None) for block in blocks)

    details = {"hausman": _hausman(blocks, errors, (bread - plain)[lags], moments[0])}
    found = Estimate(beta[:, own], 0 * estimate.cov, estimate.failure, estimate.auxiliary, details=details)
    return clustered(longer, found, partial(index_influence, rows, bread[None, own]), range(named))


def _with_instruments(block: Block, picks: Array, order: int) -> Block:
    """Its later rows, with these combinations of the older rows' regressors as further columns."""
    later = block.rows(slice(order, None))
    if isinstance(block, TwoWayBlock):
        later = TwoWayBlock(**vars(later), dummy=block.dummy[:, order:], dummies=block.dummies)
    return later.with_columns(block.combine(picks[None])[:, :, :-order].copy())


def _breads(longer: Panel, own: Array) -> tuple[Array, Array]:
    """What turns all the columns' moments into their slopes: by two stages, and by least squares.

    A column that varied only in the first rows, such as a period's dummy, keeps its slope.
    """
    gram, others = longer.gram[0], np.delete(np.arange(longer.width), list(longer.lags))
    free = own[~longer.redundant.either[0, own]]
    if not np.isin(list(longer.lags), free).all():
        raise PanelError(UNDETERMINED)
    used = others[~longer.columns(others.tolist()).redundant.either[0]]
    first_stage, (two_stage, plain) = np.zeros((len(free), longer.width)), np.zeros((2, *gram.shape))
    first_stage[:, used] = gram[np.ix_(free, used)] @ inverse(gram[np.ix_(used, used)][None])[0]
    two_stage[free] = inverse((first_stage @ gram[:, free])[None])[0] @ first_stage
    plain[np.ix_(free, free)] = inverse(gram[np.ix_(free, free)][None])[0]
    return two_stage, plain


def _hausman(blocks: Sequence[Block], errors: Sequence[Array], difference: Array, moments: Array) -> float:
    """With Bonferroni's factor. `difference` turns the moments into that between the two fits' lags."""
    times = np.concatenate([block.time.ravel() for block in blocks if block.time is not None])
    dates, date = np.unique(times, return_inverse=True)
    rows = [block.combine(difference[None])[0] * own for block, own in zip(blocks, errors, strict=True)]
    shares = np.array([np.bincount(date, own) for own in np.hstack([r.reshape(len(r), -1) for r in rows])])
    ratios = difference @ moments / (shares.std(1, ddof=1) * np.sqrt(len(dates)))
    return float(2 * len(ratios) * special.stdtr(len(dates) - 1, -abs(ratios)).min())
