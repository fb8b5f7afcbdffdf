"""Correlation families, and the tables from which compiled code reads them.

A Bessel function costs a hundred times a table look-up, and one table format lets a single
compiled kernel serve every family. A table holds cubic pieces in the squared scaled distance.
The leading bits of that float are the piece's index, so pieces shrink towards zero distance,
where correlations bend most. The error is under 1e-10.
"""

from collections.abc import Callable
from functools import lru_cache

import numba
import numpy as np
from scipy.special import gammaln, kve

from ecmicro.core.kernels import kernel

FAMILIES = ("exponential", "matern", "gaussian", "spherical")

_PIECE_SHIFT = 52 - 7  # Seven mantissa bits: 128 pieces for each doubling.
_FIRST_PIECE = int(np.float64(2.0**-50).view(np.int64)) >> _PIECE_SHIFT
_PIECES = 61 * 128
_BESSEL_POINTS = 400
_KNOTS = ((_FIRST_PIECE + np.arange(_PIECES + 1)) << _PIECE_SHIFT).view(np.float64)


def correlation(family: str, distance: np.ndarray, smoothness: float = 0.5) -> np.ndarray:
    """Return a family's correlation at distances given in units of its scale.

    >>> correlation("spherical", np.array([0, 0.5, 2]))
    array([1.    , 0.3125, 0.    ])
    """
    return _value_and_slope(family, distance, smoothness)[0]


def _log_bessels(order: float, at: np.ndarray) -> np.ndarray:
    """Return the logs of the exponentially scaled Bessel K of this order and of the one below."""
    return np.log([kve(order, at), kve(order - 1, at)])


def _interpolated_log_bessels(order: float, at: np.ndarray) -> np.ndarray:
    """A fit needs a table for each smoothness it tries, and in logs these are nearly straight."""
    from scipy.interpolate import make_interp_spline

    logs = np.log(at)
    few = np.linspace(logs[0], logs[-1], _BESSEL_POINTS)
    return make_interp_spline(few, _log_bessels(order, np.exp(few)), 5, axis=1)(logs)


def _value_and_slope(
    family: str, distance: np.ndarray, smoothness: float, log_bessels: Callable = _log_bessels
) -> tuple[np.ndarray, np.ndarray]:
    if family == "exponential":
        value = np.exp(-distance)
        return value, -value
    if family == "gaussian":
        value = np.exp(-(distance**2) / 2)
        return value, -distance * value
    if family == "spherical":
        within = np.minimum(distance, 1)
        return 1 - 1.5 * within + 0.5 * within**3, 1.5 * (within**2 - 1)
    stretch = np.sqrt(2 * smoothness)
    scaled = np.maximum(stretch * distance, 1e-12)
    front = smoothness * np.log(scaled / 2) + np.log(2) - gammaln(smoothness) - scaled
    value, slope = (np.exp(front + each) for each in log_bessels(smoothness, scaled))
    return np.where(distance > 0, value, 1), -stretch * slope


@lru_cache(maxsize=64)
def correlation_table(family: str, smoothness: float) -> np.ndarray:
    """Return the four coefficients of each cubic piece, for `look_up`."""
    distance = np.sqrt(_KNOTS)
    value, slope = _value_and_slope(family, distance, smoothness, _interpolated_log_bessels)
    slope = slope / (2 * distance)
    width = np.diff(_KNOTS)
    secant = np.diff(value) / width
    square = (3 * secant - 2 * slope[:-1] - slope[1:]) / width
    cube = (slope[:-1] + slope[1:] - 2 * secant) / width**2
    table = np.column_stack([value[:-1], slope[:-1], square, cube])
    # Nearer than the first knot is the same place; past the last, nothing is shared.
    table[0], table[-1] = (1, 0, 0, 0), 0
    return table


@kernel(fastmath=True)
def look_up(tables: np.ndarray, which: int, squared: float) -> tuple[float, float]:
    """Return table ``which`` at a squared scaled distance, and its slope in that square."""
    leading = np.float64(squared).view(np.int64) >> _PIECE_SHIFT
    past = squared - np.int64(leading << _PIECE_SHIFT).view(np.float64)
    # An unsigned index spares the test for negative ones.
    piece = numba.uint64(min(max(leading - _FIRST_PIECE, 0), _PIECES - 1))
    linear, square, cube = tables[which, piece, 1], tables[which, piece, 2], tables[which, piece, 3]
    value = tables[which, piece, 0] + past * (linear + past * (square + past * cube))
    return value, linear + past * (2 * square + 3 * past * cube)


@kernel(fastmath=True)
def fill_covariances(
    first: np.ndarray,
    second: np.ndarray,
    variances: np.ndarray,
    metrics: np.ndarray,
    tables: np.ndarray,
    symmetric: bool,
    out: np.ndarray,
) -> None:
    """Add the covariance of each row of ``first`` with each of ``second`` to ``out``."""
    for s in range(len(variances)):
        xx, xy, yy, variance = metrics[s, 0], metrics[s, 1], metrics[s, 2], variances[s]
        for i in range(len(first)):
            x, y = first[i, 0], first[i, 1]
            for j in range(i + 1 if symmetric else len(second)):
                dx, dy = x - second[j, 0], y - second[j, 1]
                out[i, j] += variance * look_up(tables, s, dx * (xx * dx + xy * dy) + yy * dy**2)[0]
    if symmetric:
        for i in range(len(first)):
            for j in range(i):
                out[j, i] = out[i, j]
