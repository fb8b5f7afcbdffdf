"""The compiled core of the Vecchia approximation: many small Gaussian regressions at once.

Each point is conditioned on a few predecessors only, which leaves one small Cholesky factorisation
a point. One such matrix is too small to fill a vector unit, so the last axis of every work array
runs over `LANES` neighbourhoods, and so do the innermost loops. Triangular matrices are packed by
rows. Unsigned indices spare the test for negative ones, which would stop the vectorising. The
derivatives follow Guinness (2021).
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ecmicro.geostat.correlation import look_up
from ecmicro.kernels import kernel

LANES = 64

_compiled = kernel(fastmath=True, error_model="numpy")


class Workspace(NamedTuple):
    """The arrays of one batch of neighbourhoods, in which each point comes last."""

    x: np.ndarray
    y: np.ndarray
    noise: np.ndarray
    columns: np.ndarray
    correlations: np.ndarray
    slopes: np.ndarray
    factor: np.ndarray
    weights: np.ndarray
    changes: np.ndarray

    @classmethod
    def sized(cls, size: int, columns: int, structures: int, parameters: int) -> "Workspace":
        packed = size * (size + 1) // 2
        shapes = [(size,)] * 3 + [(columns, size), (structures, packed), (structures, packed)]
        shapes += [(packed,), (size,), (parameters, size)]
        return cls(*(np.zeros((*shape, LANES)) for shape in shapes))


@_compiled
def _fill(work: Workspace, variances: np.ndarray, metrics: np.ndarray, tables: np.ndarray) -> None:
    """Set each structure's correlations and their slopes, and the covariance matrix."""
    x, y, correlations, slopes, matrix = work.x, work.y, work.correlations, work.slopes, work.factor
    size, lanes = x.shape
    for i in range(size):
        for j in range(i + 1):
            at = uint64(i * (i + 1) // 2 + j)
            for lane in range(lanes):
                matrix[at, lane] = work.noise[i, lane] * (i == j)
            for s in range(len(variances)):
                xx, xy, yy, variance = metrics[s, 0], metrics[s, 1], metrics[s, 2], variances[s]
                for lane in range(lanes):
                    dx, dy = x[i, lane] - x[j, lane], y[i, lane] - y[j, lane]
                    slopes[s, at, lane] = dx * (xx * dx + xy * dy) + yy * dy * dy
                for lane in range(lanes):
                    value, slope = look_up(tables, s, slopes[s, at, lane])
                    correlations[s, at, lane], slopes[s, at, lane] = value, slope
                    matrix[at, lane] += variance * value


@_compiled
def _factorise(matrix: np.ndarray, size: int) -> None:
    """Overwrite the matrix with its Cholesky factor, whose diagonal is stored inverted."""
    lanes = matrix.shape[1]
    for i in range(size):
        for j in range(i + 1):
            row, other = i * (i + 1) // 2, j * (j + 1) // 2
            at, pivot = uint64(row + j), uint64(other + j)
            for k in range(j):
                for lane in range(lanes):
                    matrix[at, lane] -= (
                        matrix[uint64(row + k), lane] * matrix[uint64(other + k), lane]
                    )
            if i == j:
                for lane in range(lanes):
                    matrix[at, lane] = 1 / np.sqrt(matrix[at, lane])
            else:
                for lane in range(lanes):
                    matrix[at, lane] *= matrix[pivot, lane]


@_compiled
def _solve(factor: np.ndarray, sides: np.ndarray) -> None:
    """Overwrite each right-hand side with the inverse factor times it."""
    count, size, lanes = sides.shape
    for i in range(size):
        row = i * (i + 1) // 2
        for side in range(count):
            for k in range(i):
                for lane in range(lanes):
                    sides[side, i, lane] -= factor[uint64(row + k), lane] * sides[side, k, lane]
            for lane in range(lanes):
                sides[side, i, lane] *= factor[uint64(row + i), lane]


@_compiled
def _invert_last_row(factor: np.ndarray, weights: np.ndarray) -> None:
    """Set the weights that turn a neighbourhood into its last point's standardised surprise."""
    size, lanes = weights.shape
    for i in range(size):
        for lane in range(lanes):
            weights[i, lane] = i == size - 1
    for step in range(size):
        i = size - 1 - step
        row = i * (i + 1) // 2
        for lane in range(lanes):
            weights[uint64(i), lane] *= factor[uint64(row + i), lane]
        for k in range(i):
            for lane in range(lanes):
                weights[k, lane] -= factor[uint64(row + k), lane] * weights[uint64(i), lane]


@_compiled
def _add_change(work: Workspace, parameter: int, s: int, rates: np.ndarray) -> None:
    """Add the derivative of structure ``s``, times the weights, to a parameter's changes."""
    x, y, weights, changes = work.x, work.y, work.weights, work.changes
    size, lanes = x.shape
    level, xx, xy, yy = rates[0], rates[1], rates[2], rates[3]
    entry = np.empty(lanes)
    for i in range(size):
        for j in range(i):
            at = uint64(i * (i + 1) // 2 + j)
            for lane in range(lanes):
                dx, dy = x[i, lane] - x[j, lane], y[i, lane] - y[j, lane]
                stretch = dx * (xx * dx + xy * dy) + yy * dy * dy
                entry[lane] = (
                    level * work.correlations[s, at, lane] + stretch * work.slopes[s, at, lane]
                )
            for lane in range(lanes):
                changes[parameter, i, lane] += entry[lane] * weights[j, lane]
            for lane in range(lanes):
                changes[parameter, j, lane] += entry[lane] * weights[i, lane]


@_compiled
def whiten_batch(
    work: Workspace,
    rows: np.ndarray,
    points: np.ndarray,
    noise: np.ndarray,
    variances: np.ndarray,
    metrics: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Factorise the `LANES` neighbourhoods in ``rows`` and set their weights."""
    lanes, size = rows.shape
    for lane in range(lanes):
        for i in range(size):
            point = rows[lane, i]
            # A neighbour that does not exist stands so far off that it explains nothing.
            work.x[i, lane] = points[point, 0] if point >= 0 else 1e30 * (i + 1)
            work.y[i, lane] = points[point, 1]
            work.noise[i, lane] = noise[point]
    _fill(work, variances, metrics, tables)
    _factorise(work.factor, size)
    _invert_last_row(work.factor, work.weights)


@_compiled
def differentiate_batch(
    work: Workspace,
    rows: np.ndarray,
    columns: np.ndarray,
    diagonal_rates: np.ndarray,
    rates: np.ndarray,
    products: np.ndarray,
) -> None:
    """After `whiten_batch`, whiten the data ``columns`` and each parameter's changes.

    ``diagonal_rates[parameter, point]`` is the derivative of a point's variance.
    ``rates[parameter, structure]`` are those of the structure's variance and, times that variance,
    of its metric. ``products[parameter, column]`` receives each neighbourhood's inner products.
    """
    lanes, size = rows.shape
    whitened, changes = work.columns, work.changes
    for i in range(size):
        for lane in range(lanes):
            point = rows[lane, i]
            for column in range(len(whitened)):
                whitened[column, i, lane] = columns[point, column] * (point >= 0)
            for parameter in range(len(changes)):
                changes[parameter, i, lane] = (
                    diagonal_rates[point, parameter] * work.weights[i, lane]
                )
    for parameter in range(len(changes)):
        for s in range(rates.shape[1]):
            rate = rates[parameter, s]
            if rate[0] != 0 or rate[1] != 0 or rate[2] != 0 or rate[3] != 0:
                _add_change(work, parameter, s, rate)
    _solve(work.factor, whitened)
    _solve(work.factor, changes)
    for parameter in range(len(changes)):
        for column in range(len(whitened)):
            for i in range(size):
                for lane in range(lanes):
                    products[parameter, column, lane] += (
                        changes[parameter, i, lane] * whitened[column, i, lane]
                    )
