"""Empirical variograms, and covariances fitted to them by weighted least squares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.result import draw
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.reml import CovarianceForm
from ecmicro.geostat.kriging.sites import Sites, read_sites

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COMPASS = (0.0, 45.0, 90.0, 135.0)

_DEFAULT_TOLERANCE = 22.5
_MOST_POINTS = 5000
_ROWS_AT_ONCE = 250


@dataclass(frozen=True, repr=False)
class Variogram:
    """Half the mean squared difference between values, by how far apart they are.

    Attributes
    ----------
    table
        ``angle, distance, semivariance, pairs`` for each bin that has pairs. The distance is the
        bin's mean. The angle is in degrees anticlockwise from east, and NaN for all directions.
    unit
        Of distance: ``km``, or empty for the coordinates' own.
    """

    table: pd.DataFrame
    unit: str = ""

    def __repr__(self) -> str:
        shown = self.table.dropna(axis=1).to_string(index=False, float_format="{:.4g}".format)
        return f"Variogram of {count_of(int(self.table['pairs'].sum()), 'pair')}\n{shown}"

    def fit(self, family: str = "auto") -> Covariance:
        """Fit a covariance by least squares, weighted by pairs over squared distance as in gstat.

        Parameters
        ----------
        family
            ``auto`` takes the better of exponential and spherical. A Gaussian model fitted in this
            way often makes kriging unstable, so it has to be asked for.

        Returns
        -------
        Covariance
            Anisotropic if the variogram has three directions or more.

        References
        ----------
        Pebesma (2004), Multivariable geostatistics in S: the gstat package, Computers & Geosciences
        30.
        """
        families = ("exponential", "spherical") if family == "auto" else (family,)
        return min((self._fit(name) for name in families), key=lambda fit: fit[0])[1]

    def plot(self, covariance: Covariance | None = None, ax: Axes | None = None) -> Figure:
        """Draw the bins.

        Parameters
        ----------
        covariance
            A model whose curve to draw through them.
        ax
            Where to draw; by default on a new figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn on.
        """
        return draw(self, "plot", covariance, ax)

    def _fit(self, family: str) -> tuple[float, Covariance]:
        from scipy.optimize import least_squares, nnls

        bins = self.table
        distance, angle = bins["distance"].to_numpy(), bins["angle"].fillna(0).to_numpy()
        form = CovarianceForm((family,), anisotropic=bins["angle"].nunique() >= 3)
        unit = Covariance.of(family, variance=1, scale=distance.max(), nugget=1)
        start = form.vector(unit)[2:]
        if len(bins) < len(start) + 2 or not bins["semivariance"].any():
            raise InputError(
                f"The variogram has {count_of(len(bins), 'bin')} with pairs, too few or too flat "
                "to fit. Raise the cutoff, or use the likelihood engine, which needs no bins."
            )
        weight = np.sqrt(bins["pairs"].to_numpy()) / distance
        wanted = weight * bins["semivariance"].to_numpy()
        size = np.linalg.norm(wanted)

        def solve(shape: np.ndarray) -> tuple[np.ndarray, Covariance]:
            """Nugget and sill enter linearly, so only the shape needs a search."""
            field = Covariance(form.covariance(np.append([0, 0], shape)).structures)
            basis = weight[:, None] * np.column_stack(
                [np.ones(len(bins)), field.semivariance(distance, angle)]
            )
            nugget, variance = map(float, nnls(basis, wanted)[0])
            fitted = Covariance(field.rescaled(variance=variance).structures, nugget)
            return (basis @ [nugget, variance] - wanted) / size, fitted

        starts = [
            np.append(start[0] + np.log(share), start[1:]) for share in np.geomspace(0.02, 3, 12)
        ]
        best = min(starts, key=lambda shape: np.linalg.norm(solve(shape)[0]))
        found = least_squares(
            lambda shape: solve(shape)[0], best, bounds=(start - 5, start + 3), gtol=1e-12
        )
        return found.cost, solve(found.x)[1]


def empirical_variogram(
    points: Any,
    values: ArrayLike,
    *,
    drift: str = "constant",
    bins: int = 15,
    cutoff: float | None = None,
    angles: float | Sequence[float] = (),
    tolerance: float | None = None,
) -> Variogram:
    """Return the variogram of the values about their least-squares trend.

    Over 5,000 places, a fixed random sample of that many is used.

    Parameters
    ----------
    points, values, drift
        As for `fit_kriging`.
    bins, cutoff
        Equal bins run to the cutoff, in km or the coordinates' unit; by default a third of the
        region's diagonal, as in gstat.
    angles
        One or more directions, in degrees anticlockwise from east. With none, all directions are
        pooled.
    tolerance
        How far a pair may point from a direction, in degrees; 22.5 by default.

    Returns
    -------
    Variogram
        Semivariances are in squared units of the values.

    References
    ----------
    Matheron (1963), Principles of geostatistics, Economic Geology 58.

    Examples
    --------
    >>> line = [[0, 0], [1, 0], [2, 0]]
    >>> empirical_variogram(line, [0, 2, 4], bins=2, cutoff=2).table.semivariance.round(2).tolist()
    [2.0, 8.0]
    """
    layout, sites = read_sites(points, values, drift)
    return Variogram(bin_pairs(sites, bins, cutoff, angles, tolerance), layout.unit)


def bin_pairs(
    sites: Sites,
    bins: int = 15,
    cutoff: float | None = None,
    angles: float | Sequence[float] = (),
    tolerance: float | None = None,
) -> pd.DataFrame:
    """Return the `Variogram` table of sites, holding only a strip of the pairs at a time."""
    cutoff = sites.extent / 3 if cutoff is None else cutoff
    if bins < 1 or not cutoff > 0:
        raise InputError(f"Bins and cutoff must be above zero, not {bins} and {cutoff}.")
    angles = [float(angle) for angle in np.atleast_1d(angles)]
    if tolerance is not None and not (angles and 0 < tolerance <= 90):
        raise InputError("A tolerance needs angles, and is above 0 and at most 90 degrees.")
    tolerance = tolerance or _DEFAULT_TOLERANCE
    some = np.random.default_rng(0).permutation(len(sites))[:_MOST_POINTS]
    place, value = sites.points[some] @ [1, 1j], sites.ols_residuals[some]
    directions = angles or [np.nan]
    sums = np.zeros((3, len(directions), bins))
    for start in range(0, len(some), _ROWS_AT_ONCE):
        strip = slice(start, start + _ROWS_AT_ONCE)
        lags = place[start:] - place[strip, None]
        distances = np.abs(lags)
        within = np.triu(distances <= cutoff, 1)
        lag, distance = lags[within], distances[within]
        half_squares = (value[start:] - value[strip, None])[within] ** 2 / 2
        index = np.clip(np.ceil(distance * bins / cutoff).astype(int) - 1, 0, bins - 1)
        bearing = np.degrees(np.angle(lag)) if angles else 0
        for row, angle in enumerate(directions):
            along = np.abs((bearing - angle + 90) % 180 - 90) <= tolerance if angles else ...
            for total, weights in zip(
                sums, (distance[along], half_squares[along], None), strict=True
            ):
                total[row] += np.bincount(index[along], weights, bins)
    filled = sums[2] > 0
    distance, half_squares, pairs = sums[:, filled]
    return pd.DataFrame(
        {
            "angle": np.array(directions, float)[np.nonzero(filled)[0]],
            "distance": distance / pairs,
            "semivariance": half_squares / pairs,
            "pairs": pairs.astype(int),
        }
    )
