"""The one covariance model that fitting, kriging and simulation share."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError
from ecmicro.geostat.correlation import FAMILIES, correlation, correlation_table, fill_covariances

JITTER = 1e-8
"""Least noise in a matrix to be factorised, as a share of the sill. It covers the tables' error."""


@dataclass(frozen=True, kw_only=True)
class Structure:
    """One spatially correlated part of a covariance. `Covariance.of` explains its fields."""

    family: str
    variance: float
    scale: float
    smoothness: float = 0.5
    ratio: float = 1.0
    angle: float = 0.0

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise InputError(
                f"{self.family!r} is not a covariance family. Use one of {', '.join(FAMILIES)}."
            )
        for name, holds, wanted in [
            ("variance", 0 <= self.variance < np.inf, "zero or more"),
            ("scale", 0 < self.scale < np.inf, "above zero"),
            ("smoothness", 0.1 <= self.smoothness <= 20, "from 0.1 to 20"),
            ("ratio", 0 < self.ratio <= 1, "above 0 and at most 1 (minor over major scale)"),
            ("angle", np.isfinite(self.angle), "in degrees"),
        ]:
            if not holds:
                raise InputError(
                    f"A covariance's {name} must be {wanted}, not {getattr(self, name)}."
                )

    @property
    def metric(self) -> np.ndarray:
        """The weights of ``dx², dx dy, dy²`` in the squared scaled distance."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        along, across = self.scale**-2.0, (self.scale * self.ratio) ** -2.0
        return along * np.array([cos**2, 2 * cos * sin, sin**2]) + across * np.array(
            [sin**2, -2 * cos * sin, cos**2]
        )

    @property
    def practical_range(self) -> float:
        """Distance along the major axis where correlation falls to 0.05 (spherical: to 0)."""
        if self.family == "spherical":
            return self.scale
        distance = np.linspace(6, 0, 601)
        rising = correlation(self.family, distance, self.smoothness)
        return self.scale * float(np.interp(0.05, rising, distance))

    def __str__(self) -> str:
        shown = f"variance={self.variance:.4g}, scale={self.scale:.4g}"
        if self.family == "matern":
            shown += f", smoothness={self.smoothness:.3g}"
        if self.ratio < 1:
            shown += f", ratio={self.ratio:.3g}, angle={self.angle:.3g}"
        return f"{self.family}({shown})"


@dataclass(frozen=True, repr=False)
class Covariance:
    """A sum of structures, plus a nugget: the variance of each observation's own noise.

    Build one with `Covariance.of`, and nest them with ``+``.

    Parameters
    ----------
    structures
        The spatially correlated parts.
    nugget
        In squared units of the values.

    References
    ----------
    Chilès and Delfiner (2012), Geostatistics: Modeling Spatial Uncertainty, 2nd edition.

    Examples
    --------
    >>> local = Covariance.of("exponential", variance=2, scale=5, nugget=0.5)
    >>> local + Covariance.of("spherical", variance=1, scale=80)
    exponential(variance=2, scale=5) + spherical(variance=1, scale=80) + nugget(0.5)
    >>> local.semivariance([0, 5, 500]).round(2)
    array([0.  , 1.76, 2.5 ])
    """

    structures: tuple[Structure, ...]
    nugget: float = 0.0

    def __post_init__(self) -> None:
        if not self.structures:
            raise InputError("A covariance needs a structure. For pure noise, give it variance 0.")
        if not 0 <= self.nugget < np.inf:
            raise InputError(f"A covariance's nugget must be zero or more, not {self.nugget}.")

    @classmethod
    def of(
        cls,
        family: str,
        *,
        variance: float,
        scale: float,
        nugget: float = 0.0,
        smoothness: float | None = None,
        ratio: float | None = None,
        angle: float | None = None,
    ) -> Covariance:
        """Return a covariance of one structure.

        Parameters
        ----------
        family
            With ``r`` the distance over the scale: ``exponential`` is ``exp(-r)``, ``gaussian`` is
            ``exp(-r²/2)``, ``matern`` runs from the first to the second as its smoothness grows
            from 0.5, and ``spherical`` reaches zero at ``r = 1``.
        variance, nugget
            The partial sill and the nugget, in squared units of the values.
        scale
            The length scale along the major axis: in km for points on the Earth, else in the
            coordinates' unit.
        smoothness
            Of the Matérn family only: from 0.1 to 20, and 0.5 by default.
        ratio, angle
            Geometric anisotropy: the minor scale over the major one, and the major axis in degrees
            anticlockwise from east. Isotropic by default.

        Returns
        -------
        Covariance
            Add others to it for a nested model.

        Examples
        --------
        >>> Covariance.of("spherical", variance=4, scale=30, nugget=1).sill
        5
        """
        given = {"smoothness": smoothness, "ratio": ratio, "angle": angle}
        shape = {name: value for name, value in given.items() if value is not None}
        structure = Structure(family=family, variance=variance, scale=scale, **shape)
        if smoothness is not None and family != "matern":
            raise InputError(f"Only the matern family has a smoothness. Leave it out for {family}.")
        if angle is not None and ratio is None:
            raise InputError("An angle needs a ratio: without one, all directions are alike.")
        return cls((structure,), nugget)

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Covariance:
        """Rebuild a covariance from `to_dict`."""
        return cls(tuple(Structure(**part) for part in plain["structures"]), plain["nugget"])

    def to_dict(self) -> dict[str, Any]:
        """Return the parameters as plain data, fit for JSON."""
        return {"structures": [asdict(part) for part in self.structures], "nugget": self.nugget}

    def __add__(self, other: Covariance) -> Covariance:
        return Covariance(self.structures + other.structures, self.nugget + other.nugget)

    def __repr__(self) -> str:
        return " + ".join([*map(str, self.structures), f"nugget({self.nugget:.4g})"])

    @property
    def sill(self) -> float:
        """The variance of one observation, nugget included."""
        return sum(part.variance for part in self.structures) + self.nugget

    def rescaled(self, *, variance: float = 1.0, distance: float = 1.0) -> Covariance:
        """Return this model with its variances and its scales multiplied by these factors."""
        parts = (
            replace(part, variance=part.variance * variance, scale=part.scale * distance)
            for part in self.structures
        )
        return Covariance(tuple(parts), self.nugget * variance)

    def semivariance(self, distance: ArrayLike, angle: ArrayLike = 0.0) -> np.ndarray:
        """Return the model's variogram.

        Parameters
        ----------
        distance
            In the unit of the scales.
        angle
            In degrees anticlockwise from east.

        Returns
        -------
        numpy.ndarray
            In squared units of the values; 0 at no distance.
        """
        distance = np.asarray(distance, float)
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        total = np.where(distance > 0, self.nugget, 0.0)
        for part in self.structures:
            scaled = distance * np.sqrt(part.metric @ np.array([cos**2, cos * sin, sin**2]))
            total = total + part.variance * (1 - correlation(part.family, scaled, part.smoothness))
        return total

    def between(self, first: ArrayLike, second: ArrayLike | None = None) -> np.ndarray:
        """Return the field's covariance, without nugget, between two sets of ``x, y`` rows."""
        rows = np.array(first, float, order="C")
        columns = rows if second is None else np.array(second, float, order="C")
        if not rows.shape[1:] == columns.shape[1:] == (2,):
            raise InputError("Points must be rows of two coordinates, x and y.")
        out = np.zeros((len(rows), len(columns)))
        fill_covariances(rows, columns, *self.arrays, second is None, out)
        return out

    def matrix(self, points: ArrayLike, counts: ArrayLike = 1.0) -> np.ndarray:
        """Return the covariance of observations at ``points``, nugget included.

        ``counts`` says how many observations each is the mean of.
        """
        out = self.between(points)
        out.flat[:: len(out) + 1] += self.noise(counts)
        return out

    def noise(self, counts: ArrayLike = 1.0) -> np.ndarray:
        """Return the noise variance of means of ``counts`` observations; never quite zero."""
        return self.nugget / np.asarray(counts, float) + JITTER * self.sill

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each structure's variance, metric and correlation table, for compiled code."""
        return (
            np.array([part.variance for part in self.structures], float),
            np.array([part.metric for part in self.structures]),
            np.array([correlation_table(part.family, part.smoothness) for part in self.structures]),
        )
