"""An estimator with its declared traits. Nothing else needs to know a method's name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import PanelError
from .estimate import Estimate
from .families import Family
from .growth import for_growth, in_levels
from .panel import Panel

NO_ERROR = (
    "There are too few clusters for a clustered error: none is left to show how much they vary. Cluster at a "
    "finer level, or pass cluster=False, if you can assume that the errors are independent there."
)
NO_WEIGHTS = (
    "what removes the effects' bias is derived for rows that count equally. Weights need a Gaussian or "
    "Poisson model with strictly exogenous regressors, whose slopes have no such bias."
)
NO_OFFSET = (
    "offsets are for Poisson models and static Gaussian ones. In any other, make it a regressor, and use "
    "wald_test to see whether its slope is one."
)


def any_family(family: Family) -> bool:
    return True


def no_family(family: Family) -> bool:
    return False


def binary(family: Family) -> bool:
    return family.binary


def counts(family: Family) -> bool:
    return family.counts


def least_squares(family: Family) -> bool:
    return family.least_squares


def short_panel_caution(panel: Panel) -> str:
    """The caution for a method that removes only the MLE's bias of order 1/T."""
    length = panel.n_rows[0] / panel.n_units[0]
    if panel.lags and not panel.family.least_squares:
        return (
            "A lag's coefficient keeps some bias after correction: 10 to 20% at T = 8 and half that at "
            "T = 16 in a binary model. In a large panel its interval covers too rarely."
        )
    if panel.family.binary and length <= 4:
        return "With four periods or fewer this method can be far out."
    return ""


@dataclass(frozen=True)
class Method:
    """A row of the registry.

    Attributes:
        estimator: From a panel and options to an estimate. Its signature declares the options.
        static: Whether it serves a family when the regressors are strictly exogenous.
        dynamic: Whether it does when a lag of the outcome is among them.
        feedback: Whether it does when some are declared predetermined or endogenous, with or without a lag.
        offset: Whether it uses an offset. A static Gaussian panel has none left: see `data.offsets`.
        weights: Whether it uses the rows' weights, with strictly exogenous regressors.
        caution: What a reader of its summary should not miss, for this panel.
        uses_levels: It needs the outcome as it was, and not less its unit's mean.
        uses_boundary_units: Units whose outcome stays at a bound enter its equations.
        plug_in: It treats the fitted effects as true, and so do its average effects and its simulations.
        max_paths: The most outcome paths for which its exact limit is affordable.
    """

    name: str
    title: str
    estimator: Callable[..., Estimate]
    static: Callable[[Family], bool] = no_family
    dynamic: Callable[[Family], bool] = no_family
    feedback: Callable[[Family], bool] = no_family
    offset: Callable[[Family], bool] = no_family
    weights: Callable[[Family], bool] = no_family
    caution: Callable[[Panel], str] = lambda panel: ""
    uses_levels: bool = False
    uses_boundary_units: bool = False
    plug_in: bool = False
    max_paths: int = 2**16

    def applies(self, panel: Panel) -> bool:
        return self.serves(panel) and not self.refusal(panel)

    def refusal(self, panel: Panel) -> str:
        """Why it cannot use the panel's weights or offset, or ""."""
        if panel.weighted and (panel.lags or panel.feedback or not self.weights(panel.family)):
            return f"{self.name!r} takes no weights here: {NO_WEIGHTS}"
        if panel.has_offset and not self.offset(panel.family):
            return f"{self.name!r} takes no offset here: {NO_OFFSET}"
        return ""

    def serves(self, panel: Panel) -> bool:
        """Whether it is for this family and these regressors."""
        if panel.feedback:
            return self.feedback(panel.family)
        return self.dynamic(panel.family) if panel.lags else self.static(panel.family)

    @cached_property
    def options(self) -> dict[str, Any]:
        """Their names and defaults."""
        _, *parameters = inspect.signature(self.estimator).parameters.values()
        return {parameter.name: parameter.default for parameter in parameters}

    def check(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            if name not in self.options:
                raise PanelError(f"{self.name!r} has no option {name!r}. It takes {', '.join(self.options)}.")
            if isinstance(self.options[name], bool) and not isinstance(value, bool | np.bool_):
                raise PanelError(f"{name} must be True or False here, not {value!r}.")

    def __call__(self, panel: Panel, **options: Any) -> Estimate:
        self.check(options)
        if refusal := self.refusal(panel):
            raise PanelError(refusal)
        with np.errstate(all="ignore"):  # a panel that fails carries NaN, and must not disturb the others
            estimate = self.estimator(in_levels(panel), **options)
        if panel.growth is not None:
            estimate = for_growth(estimate, panel.growth)
        no_error = np.isnan(estimate.se[:, list(panel.reported.values())]).any(1)
        return estimate.failing((no_error, NO_ERROR))
