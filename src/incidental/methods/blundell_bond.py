"""Blundell and Bond's system GMM: Arellano and Bond's moments, and the levels instrumented by changes.

With u_t = alpha + error, less a constant, the further moments are

    E[(y_(t-1) - y_(t-2)) u_t] = 0,   and the same for an endogenous regressor,
    E[(x_t - x_(t-1)) u_t] = 0,       if x is predetermined.

They stay informative near a unit root. But they need changes to be uncorrelated with the effect, as they are
when each unit starts near its own long-run mean. A strictly exogenous regressor instruments only its own
change, since its level may be correlated with the effect. Shapes are as in `gmm`.

Sources: Arellano and Bover (1995); Blundell and Bond (1998). Chapter 8.
"""

from ..core.estimate import Estimate
from ..core.method import Method, least_squares
from ..core.panel import Panel
from .gmm import gmm
from .instruments import Plan
from .stacked import stacked

CAUTION = (
    "System GMM assumes that a unit's distance from its long-run mean is unrelated to its effect. Where "
    "units are still converging it is biased. Compare it with the default."
)


def blundell_bond(
    panel: Panel, cluster: bool = True, steps: int = 1, depth: int | None = None, collapse: bool | None = None
) -> Estimate:
    """`depth` and `collapse` are as in `Plan`. After one step the errors are always clustered."""
    return gmm(panel, stacked(panel, levels=True), Plan(depth, collapse), cluster, steps)


BLUNDELL_BOND = Method(
    "blundell-bond",
    "Blundell and Bond's system GMM",
    blundell_bond,
    dynamic=least_squares,
    feedback=least_squares,
    caution=lambda panel: CAUTION,
    uses_levels=True,
)
