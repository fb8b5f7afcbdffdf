"""Forms of covariance, and their parameters as a vector that an optimiser can move freely."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecmicro.geostat.covariance import Covariance, Structure

_SMOOTHNESS_LIMITS = (0.1, 8.0)


class Form(NamedTuple):
    """Which structures a covariance has, and how its parameters lie in an unbounded vector.

    The vector holds the log nugget and, for each structure, its log variance, log mean scale,
    transformed smoothness (Matérn only) and two components of log stretch (if anisotropic).
    Stretch in components, unlike a ratio and an angle, has no singularity at isotropy.
    """

    families: tuple[str, ...]
    anisotropic: bool = False

    def __str__(self) -> str:
        return " + ".join(self.families) + ", anisotropic" * self.anisotropic

    def vector(self, covariance: Covariance) -> np.ndarray:
        low, high = _SMOOTHNESS_LIMITS
        vector = [np.log(covariance.nugget)]
        for family, part in zip(self.families, covariance.structures, strict=True):
            vector += [np.log(part.variance), np.log(part.scale * part.ratio**0.5)]
            if family == "matern":
                vector.append(np.log((part.smoothness - low) / (high - part.smoothness)))
            if self.anisotropic:
                stretch = -np.log(part.ratio) * np.exp(2j * np.radians(part.angle))
                vector += [stretch.real, stretch.imag]
        return np.array(vector)

    def covariance(self, vector: np.ndarray) -> Covariance:
        low, high = _SMOOTHNESS_LIMITS
        take = iter(vector).__next__
        nugget, parts = float(np.exp(take())), []
        for family in self.families:
            variance, scale = np.exp(take()), np.exp(take())
            smoothness = low + (high - low) / (1 + np.exp(-take())) if family == "matern" else 0.5
            stretch = complex(take(), take()) if self.anisotropic else 0j
            parts.append(
                Structure(
                    family=family,
                    variance=float(variance),
                    scale=float(scale * np.exp(abs(stretch) / 2)),
                    smoothness=float(smoothness),
                    ratio=float(np.exp(-abs(stretch))),
                    angle=float(np.degrees(np.angle(stretch)) / 2 % 180),
                )
            )
        return Covariance(tuple(parts), nugget)

    def prior(self, typical: Covariance) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and precision of a weak normal prior about a typical covariance.

        It keeps finite what the data do not settle, such as a range beyond the region.
        """
        spreads = [3.0]
        for family in self.families:
            spreads += [3.0, 2.0] + [1.5] * (family == "matern") + [0.7, 0.7] * self.anisotropic
        parts = tuple(as_family(typical.structures[0], family) for family in self.families)
        return self.vector(Covariance(parts, typical.nugget)), np.array(spreads) ** -2


def as_family(part: Structure, family: str) -> Structure:
    """Return a structure of another family that reaches about as far."""
    unit = Structure(family=family, variance=part.variance, scale=1)
    return replace(unit, scale=part.practical_range / unit.practical_range)
