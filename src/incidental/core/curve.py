"""A binary outcome's chance in each row, as a curve in its unit's effect."""

from dataclasses import dataclass
from functools import cached_property

from .arrays import Array
from .families import Family


@dataclass(frozen=True)
class Curve:
    """At each row's index plus each of some points alpha. The two arrays broadcast against each other."""

    family: Family
    index: Array
    alpha: Array

    @cached_property
    def eta(self) -> Array:
        return self.index + self.alpha

    @cached_property
    def cdf(self) -> Array:
        return self.family.cdf_of_sum(self.index, self.alpha)

    @cached_property
    def density(self) -> Array:
        return self.cdf * (1 - self.cdf) if self.family.canonical else self.family.density(self.eta)

    def moved(self, change: Array) -> "Curve":
        return Curve(self.family, self.index + change, self.alpha)
