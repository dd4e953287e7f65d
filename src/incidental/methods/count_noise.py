"""How noisy a row's count is likely to be, judged by what was known before it. See `quasi_differencing`.

Take the variance to be mean (1 + phi mean). With phi above zero a large count says less than its size
suggests, and weights that ignore this let a few units decide the estimate. Only the precision depends on this
model being right. Shapes are as in `core.arrays`.
"""

import numpy as np

from ..core.arrays import TINY, Array, total
from ..core.block import Block
from ..core.panel import Panel

CAUTION = 2  # standard errors taken from phi, since with large counts a trace of it changes the weights
FAR = 30.0  # of an index from the mean of all


class CountNoise:
    """At (B, K) coefficients."""

    def __init__(self, panel: Panel, beta: Array) -> None:
        self.beta, blocks = beta, panel.blocks
        sums = total(np.vecdot(self._index(b).sum(1), b.weight) for b in blocks)
        self.centre = (sums / panel.n_rows)[:, None, None]
        seen, fitted = total(np.vecdot([b.y.sum(1), self._mu(b).sum(1)], b.weight) for b in blocks)
        self.level = (seen / fitted)[:, None, None]

        excess, squares = np.concatenate([_excess(b, fitted_means(b, beta)) for b in blocks], 2)
        weight = np.hstack([b.weight for b in blocks])
        size = np.vecdot(squares, weight)
        phi = np.vecdot(excess, weight) / size
        error = np.sqrt(np.vecdot((excess - phi[:, None] * squares) ** 2, weight)) / size
        self.phi = np.maximum(phi - CAUTION * error, 0)[:, None, None]

    def variance(self, mean: Array) -> Array:
        return mean * (1 + self.phi * mean)

    def foreseen_excess(self, block: Block) -> Array:
        """The variance over the mean, at a gamma posterior's mean of exp(alpha) from the earlier rows."""
        mu = self.level * self._mu(block)
        return 1 + self.phi * mu * (1 + _sum_of_earlier(block.y)) / (1 + _sum_of_earlier(mu))

    def _index(self, block: Block) -> Array:
        """With the regressors as they were given, since their means hold later rows."""
        return block.predictor(self.beta) + block.mean_index(self.beta[:, None])

    def _mu(self, block: Block) -> Array:
        return np.exp((self._index(block) - self.centre).clip(-FAR, FAR))


def fitted_means(block: Block, beta: Array) -> Array:
    """With the effect that makes them add to the unit's total."""
    index = block.predictor(beta)
    mu = np.exp(index - index.mean(1, keepdims=True))
    return mu * (block.y.sum(1) / mu.sum(1))[:, None]


def _excess(block: Block, mean: Array) -> Array:
    """Each unit's squared residuals beyond a Poisson's, and what phi = 1 would make them: (2, B, n)."""
    kept = 1 - mean / (mean.sum(1, keepdims=True) + TINY)  # of the variance, by a residual
    return (np.stack([(block.y - mean) ** 2 - mean * kept, mean**2 * kept]) / (1 + mean) ** 2).sum(2)


def _sum_of_earlier(values: Array) -> Array:
    earlier = np.zeros(values.shape)
    earlier[:, 1:] = values[:, :-1].cumsum(1)
    return earlier
