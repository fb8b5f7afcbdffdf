"""Forms of covariance, and their parameters as a vector that an optimiser can move freely."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecmicro.geostat.covariance import Covariance, Structure

_ROUGHEST, _SMOOTHEST = 0.1, 8.0


class Form(NamedTuple):
    """Which structures a covariance has, and how its parameters lie in an unbounded vector.

    The vector holds the log nugget; each structure's log variance, log mean scale and (Matérn
    only) transformed smoothness; and, if anisotropic, two components of log stretch. Components,
    unlike a ratio and an angle, have no singularity at isotropy. Structures share the stretch,
    because one region holds too few long ranges to tell their direction.
    """

    families: tuple[str, ...]
    anisotropic: bool = False

    def __str__(self) -> str:
        return " + ".join(self.families) + ", anisotropic" * self.anisotropic

    def vector(self, covariance: Covariance) -> np.ndarray:
        vector = [np.log(covariance.nugget)]
        for part in covariance.structures:
            vector += [np.log(part.variance), np.log(part.scale * part.ratio**0.5)]
            if part.family == "matern":
                vector.append(
                    np.log((part.smoothness - _ROUGHEST) / (_SMOOTHEST - part.smoothness))
                )
        if self.anisotropic:
            stretch = -np.log(part.ratio) * np.exp(2j * np.radians(part.angle))
            vector += [stretch.real, stretch.imag]
        return np.array(vector)

    def covariance(self, vector: np.ndarray) -> Covariance:
        stretch = complex(*vector[-2:]) if self.anisotropic else 0j
        ratio, angle = float(np.exp(-abs(stretch))), float(np.degrees(np.angle(stretch)) / 2 % 180)
        take = iter(np.exp(vector).tolist()).__next__
        nugget, parts = take(), []
        for family in self.families:
            part = Structure(
                family=family, variance=take(), scale=take() / ratio**0.5, ratio=ratio, angle=angle
            )
            if family == "matern":
                part = replace(
                    part, smoothness=_SMOOTHEST - (_SMOOTHEST - _ROUGHEST) / (1 + take())
                )
            parts.append(part)
        return Covariance(tuple(parts), nugget)

    def prior(self, typical: Covariance) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and precision of a weak normal prior about a typical covariance.

        It keeps finite what the data do not settle, such as a range beyond the region.
        """
        spreads = [3.0]
        for family in self.families:
            spreads += [3.0, 2.0] + [1.5] * (family == "matern")
        spreads += [0.7, 0.7] * self.anisotropic
        parts = tuple(as_family(typical.structures[0], family) for family in self.families)
        return self.vector(Covariance(parts, typical.nugget)), np.array(spreads) ** -2


def as_family(part: Structure, family: str) -> Structure:
    """Return a structure of another family that reaches about as far."""
    unit = replace(part, family=family, scale=1)
    return replace(unit, scale=part.practical_range / unit.practical_range)
