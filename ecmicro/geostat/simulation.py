"""Drawing Gaussian random fields."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky

from ecmicro.core.errors import InputError
from ecmicro.core.limits import MOST_PREDICTION_CELLS, require_at_most
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.vecchia import MOST_EXACT, coarse_to_fine, whitening_matrix

Seed = int | np.random.Generator


def simulate_field(
    covariance: Covariance, points: ArrayLike, draws: int = 1, *, seed: Seed = 0
) -> np.ndarray:
    """Draw unconditional Gaussian random fields of mean zero.

    They are exact up to 1,000 places and follow the Vecchia approximation beyond. Points at one
    place share the field's value there, and each has its own nugget noise.

    Parameters
    ----------
    covariance
        Of the field.
    points
        Rows of ``x, y``, in the unit of its scales.
    draws
        How many fields.
    seed
        The same seed gives the same fields.

    Returns
    -------
    numpy.ndarray
        Points by draws.

    References
    ----------
    Vecchia (1988), Estimation and model identification for continuous spatial processes, Journal of
    the Royal Statistical Society B 50.

    Examples
    --------
    >>> smooth = Covariance.of("gaussian", variance=1, scale=10)
    >>> simulate_field(smooth, [[0, 0], [1, 0], [50, 0]], draws=2).shape
    (3, 2)
    """
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise InputError("Points must be rows of two finite coordinates, x and y.")
    require_draws(len(points), draws)
    random = np.random.default_rng(seed)
    noise = covariance.nugget**0.5 * random.standard_normal((len(points), draws))
    field = Covariance(covariance.structures)
    if field.sill == 0 or not len(points):
        return noise

    places, place_of = np.unique(points, axis=0, return_inverse=True)
    order = coarse_to_fine(places)
    white = random.standard_normal((len(places), draws))
    if len(places) <= MOST_EXACT:
        ordered = cholesky(field.matrix(places[order]), lower=True) @ white
    else:
        from scipy.sparse.linalg import spsolve_triangular

        whitening = whitening_matrix(places[order], field, np.ones(len(places)))
        ordered = spsolve_triangular(whitening, white)
    return ordered[np.argsort(order)[place_of]] + noise


def require_draws(points: int, draws: int) -> None:
    """Refuse a number of draws that is not positive or would not fit in memory."""
    if draws < 1:
        raise InputError(f"The number of draws must be 1 or more, not {draws}.")
    require_at_most(
        points * draws, MOST_PREDICTION_CELLS, "simulated values", "Draw fewer fields at a time."
    )
