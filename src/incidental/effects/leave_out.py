"""The variances and the covariance of the effects, with the noise in their estimates removed (Chapter 16).

Each is a quadratic form in the effects. Its plug-in estimate is too large by the sum over rows of B sigma2,
where B is what a unit error in that row adds to the form and sigma2 is the row's error variance. With e for
the residual and P for the leverage,

    (y - the mean of y) e / (1 - P)

is unbiased for sigma2, since e / (1 - P) is the error of a fit that never saw the row. Leaving out a whole
spell does the same for the variance of the spell's total error. A stayer's one spell cannot be left out, but
his errors have no part in the firms' effects. Rows count equally and the divisor is their number.
One set of effects is the case of a single firm.

Source: Kline, Saggio and Sølvsten (2020).
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from .match_leverage import Leverages, Movers, exact, projected
from .matches import Matches

DRAWS = 40


class Moments(NamedTuple):
    """Over the rows."""

    worker: float  # the variance of the workers' effects
    firm: float
    covariance: float
    residual: float  # the mean error variance


class Slopes(NamedTuple):
    """What the outcome has lost by the fitting of the regressors."""

    noise: Array  # (K, K), their sampling covariance
    cov: Array  # the same, with any allowance for a bias
    df_ratio: float  # the residual degrees of freedom without them, over those with them


class Decomposition(NamedTuple):
    plug_in: Moments
    leave_out: Moments
    residuals: Array  # each match's mean
    firm_error: float  # the standard error of the firms' variance, if errors had equal variances
    from_slopes: Array  # (2,), the error that the slopes give the workers' variance and the firms'
    draws: int  # of random projections; zero if the calculation is exact


def decompose(
    matches: Matches, slopes: Slopes, leave_out: str, draws: int | None, seed: int
) -> Decomposition:
    """The matches must be a `leave_out_set`."""
    rows, count = matches.rows, matches.rows.sum()
    columns = np.vstack([matches.y, matches.x])
    columns -= (columns @ rows / count)[:, None]
    alpha, psi = matches.effects(columns)
    y, residuals = columns[0], columns[0] - alpha[0] - psi[0]
    forms = np.array([(a * rows) @ b.T / count for a, b in ((alpha, alpha), (psi, psi), (alpha, psi))])
    plug_in = np.append(forms[:, 0, 0], (rows @ residuals**2 + matches.squares.sum()) / count)

    whole = matches.left_out_whole(leave_out)
    left_out = np.where(whole, rows, 1)
    movers = Movers(matches, left_out)
    if draws is None and matches.network.is_small:
        draws, leverages = 0, exact(movers)
    else:
        draws, firm_key = draws or DRAWS, np.bincount(matches.firm, psi[0]) / np.bincount(matches.firm)
        leverages = projected(movers, y + np.exp(1) * alpha[0] + np.pi * psi[0], firm_key, draws, seed)

    products = left_out * rows * y * residuals + ~whole * matches.squares
    unbiased = plug_in - _bias(movers, leverages, products * slopes.df_ratio, left_out, rows) / count
    unbiased[:3] -= (forms[:, 1:, 1:] * slopes.noise).sum((1, 2))  # an error in the slopes moves the effects
    unbiased[3] += plug_in[3] * (slopes.df_ratio - 1)
    variance = spell_variance(matches, residuals)[0] if (left_out > 1).any() else unbiased[3]
    error = _firm_error(matches, psi[0], variance, leverages.noise)
    return Decomposition(
        Moments(*plug_in), Moments(*unbiased), residuals, error, _from_slopes(forms[:2], slopes), draws
    )


def _from_slopes(forms: Array, slopes: Slopes) -> Array:
    """An error d in the slopes changes a form by d'Fd - 2 g'd, where F is the regressors' own form."""
    g, product = forms[:, 0, 1:], forms[:, 1:, 1:] @ slopes.cov
    linear, quadratic = 4 * np.vecdot(g @ slopes.cov, g), 2 * (product * product.mT).sum((1, 2))
    return np.sqrt(np.maximum(linear - quadratic, quadratic))  # at the fitted slopes, as in `_firm_error`


def spell_variance(matches: Matches, residuals: Array) -> tuple[float, int]:
    """The residual mean square between spells, and its degrees of freedom."""
    df = len(matches.rows) - sum(matches.shape) + 1
    return matches.rows @ residuals**2 / max(df, 1), df


def _firm_error(matches: Matches, psi: Array, variance: float, noise: float) -> float:
    """The sum of squares has variance 4 sigma2 psi'NGN psi + 2 sigma2^2 noise.

    At the fitted psi the first term is too large by twice the second.
    """
    totals = np.bincount(matches.firm, matches.rows * psi)
    linear = 4 * variance * totals @ matches.network.solve(totals[:, None])[:, 0]
    quadratic = 2 * variance**2 * noise
    return np.sqrt(max(linear - quadratic, quadratic)) / matches.rows.sum()


def _bias(movers: Movers, leverages: Leverages, products: Array, left_out: Array, rows: Array) -> Array:
    """In the four sums of squares and products. `products` are each match's y times e, not yet inflated."""
    stayers = ~movers.mask
    variances = products.copy()  # of each match's total error
    variances[stayers] /= 1 - 1 / rows[stayers]
    variances[movers.mask] *= leverages.inflation
    firm = variances[movers.mask] @ leverages.firm_squares
    covariance = variances[movers.mask] @ leverages.own_firm - firm
    fitted = ((variances - products) / left_out).sum()  # the sum of P sigma2, which the residuals have lost
    worker = fitted - variances.sum() / rows.sum() - firm - 2 * covariance
    return np.array([worker, firm, covariance, -fitted])
