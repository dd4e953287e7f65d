"""Arellano and Bond's GMM: difference the effects away, and instrument the changes by earlier levels.

With e_t the change in the error from t - 1 to t, the moments are

    E[y_s e_t] = 0   for s <= t - 2, and the same for an endogenous regressor,
    E[x_s e_t] = 0   for s <= t - 1, if x is predetermined,

and one for each strictly exogenous regressor, whose change instruments itself. They hold for any start and
any variances, if the errors are serially uncorrelated. `stacked` writes the equations, `instruments` the
matrix Z, and `gmm` solves them.

Source: Arellano and Bond (1991). Chapter 8.
"""

from ..core.estimate import Estimate
from ..core.method import Method, least_squares
from ..core.panel import Panel
from .gmm import gmm
from .instruments import Plan
from .stacked import stacked


def arellano_bond(
    panel: Panel, cluster: bool = True, steps: int = 1, depth: int | None = None, collapse: bool | None = None
) -> Estimate:
    """`depth` and `collapse` are as in `Plan`."""
    return gmm(panel, stacked(panel), Plan(depth, collapse), cluster, steps)


ARELLANO_BOND = Method(
    "arellano-bond",
    "Arellano and Bond's GMM",
    arellano_bond,
    dynamic=least_squares,
    feedback=least_squares,
    uses_levels=True,
)
