"""The bias that the static probit's slopes keep in units of two or three rows, as it affects a bound.

No estimating equation has mean zero at every alpha there (Chapter 14). That of `methods.projection` is nearly
so for effects that are spread out, but its slope can be a tenth out if they are concentrated. Just then the
data show where the effects are, so the equation's mean can be estimated by its posterior predictive mean.
"""

from functools import cached_property
from itertools import product

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..methods.projection import residuals, short_power
from .posterior import Posterior

LENGTHS = (2, 3)


class SlopeBias:
    def __init__(self, posterior: Posterior, estimate: Estimate) -> None:
        self.posterior, self.estimate = posterior, estimate

    def __call__(self, gradient: Array) -> Array:
        """The bias of these (J, K) combinations of the slopes."""
        bias = np.zeros(len(gradient))
        if self._means and self.estimate.influence is not None:
            for position, part in enumerate(self.estimate.influence(gradient[None])):
                if position in self._means:
                    bias += (part.sensitivity[0] * self._means[position]).sum(1) @ part.block.weight[0]
        return bias

    @cached_property
    def _means(self) -> dict[int, Array]:
        """Of the (T, n) residuals, by the block's position."""
        posterior, family, means = self.posterior, self.posterior.family, {}
        if family.canonical or posterior.panel.lags:
            return {}
        power = short_power(posterior.panel)
        for position, (index, chances) in enumerate(zip(posterior.seen, posterior.chances, strict=True)):
            if len(index) in LENGTHS:
                success = family.cdf(index + posterior.levels[:, None, None])
                means[position] = np.zeros(index.shape)
                for path in product((0.0, 1.0), repeat=len(index)):
                    y = np.broadcast_to(np.array(path)[:, None], index.shape)
                    chance = (chances * abs(1 - y - success).prod(1)).sum(0)
                    means[position] += chance * residuals(family, y, index, power=power).values
        return means
