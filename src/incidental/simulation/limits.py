"""Where an estimator goes as N grows with T fixed: the estimator itself, run on the population."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from ..effects.average import Averages
from ..effects.effect import Averaged, ColumnEffect
from ..errors import PanelError
from ..methods.registry import choose
from .design import Design, strata
from .population import Population, check_size
from .quadrature import quadrature

EFFECTS = ("effect", "bound_lower", "bound_upper")


def limit(
    design: Design | Sequence[Design], method: str | None = None, parameter: str | None = None, **options: Any
) -> float:
    """The probability limit of an estimator as N grows with T fixed, computed without simulation.

    Binary designs go up to T = 16 (12 for `bootstrap`), or T = 128 when x repeats a few values; others up
    to T = 128. With `rho`, binary designs go up to T = 15, and counts must be few and small enough to list.

    Args:
        design: A `Design` with a fixed path for x. A list of designs is a population with an equal share
            of each, which lets the effects depend on x.
        method: As in `fit`, with the same default and options.
        parameter: One of `design.truth`, by default the first; or `"effect"` for the first regressor's
            average effect, and `"bound_lower"` or `"bound_upper"` for its bounds at this method's slopes.

    >>> import incidental as inc
    >>> round(inc.limit(inc.Design("logit", x=[0, 1], beta=1.0), "mle"), 6)
    2.0
    >>> round(inc.limit(inc.Design(periods=2), "jeffreys"), 6)
    0.5
    """
    designs = strata(design)
    names = list(designs[0].truth)
    wants_effect = parameter in EFFECTS and bool(designs[0].coefficients)
    if parameter not in (None, *names) and not wants_effect:
        raise PanelError(f"The design has no parameter {parameter!r}. Choose from {', '.join(names)}.")
    if wants_effect and designs[0].model.counts:
        for each in designs:
            _require_mean_count(each)
    panel = Population(designs).panel()
    chosen = choose(panel, method)
    for each in designs:
        check_size(each, chosen.max_paths)
    estimate = chosen(panel, **{"cluster": False, **options}).checked(
        "The method has no limit in this design. "
    )
    if wants_effect:
        averages = Averages(panel, estimate, [Averaged(ColumnEffect.of(panel, 0, [0]))])
        if parameter == "effect" or not panel.family.binary:
            return float(averages.point(not chosen.plug_in).value[0])
        return float(averages.bounds()[parameter == "bound_upper"].value[0])
    return float(estimate.params[0, panel.reported[parameter or names[0]]])


def _require_mean_count(design: Design) -> None:
    nodes, mass = quadrature(design.effects)
    is_far, part = mass[::-1].cumsum()[::-1] < 1e-12, special.softmax(nodes + np.log(mass + 1e-300))
    if part[is_far].sum() > 1e-3:
        raise PanelError(
            "The effects' upper tail is so heavy that the mean count, and with it the average effect, is "
            "infinite or beyond computing."
        )
