"""The Vecchia approximation: ordering points, finding their neighbours, and whitening.

Each point is conditioned on a few predecessors only, which leaves one small Cholesky factorisation
a point. One such matrix is too small to fill a vector unit, so the last axis of every work array
runs over `LANES` neighbourhoods, and so do the innermost loops. Triangular matrices are packed by
rows. Unsigned indices spare the test for negative ones, which would stop the vectorising. The
derivatives follow Guinness (2021).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numba import uint64
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial import KDTree

from ecmicro.core.kernels import kernel
from ecmicro.core.parallel import core_count, map_parallel
from ecmicro.geostat.correlation import look_up
from ecmicro.geostat.covariance import Covariance

MOST_EXACT = 1000
"""Up to this many points, kriging and simulation use the whole covariance matrix."""

NEIGHBOURS = 30
"""Predecessors that each point is conditioned on, as in Guinness (2018)."""

LANES = 64
_FINEST_LEVEL = 30

Outcome = TypeVar("Outcome")
_compiled = kernel(fastmath=True, error_model="numpy")


def coarse_to_fine(points: np.ndarray) -> np.ndarray:
    """Return an order in which every leading run of points covers the region evenly.

    It stands in for the max-min order of Guinness (2018) at a fraction of the cost: on ever finer
    grids, each cell that has no point yet takes the one nearest its centre.
    """
    unit = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() * 1.000001 or 1)
    # A fixed shuffle within each level keeps a part of a level from being one side of the map.
    shuffle = np.random.default_rng(0)
    taken = np.zeros(len(points), bool)
    runs = []
    for level in range(_FINEST_LEVEL):
        position = unit * 2**level
        corner = np.floor(position)
        cell = corner[:, 0].astype(np.int64) << level | corner[:, 1].astype(np.int64)
        free = np.flatnonzero(~taken)
        free = free[~np.isin(cell[free], cell[taken])]
        off_centre = ((position[free] - corner[free] - 0.5) ** 2).sum(axis=1)
        free = free[np.argsort(off_centre, kind="stable")]
        chosen = free[np.unique(cell[free], return_index=True)[1]]
        taken[chosen] = True
        runs.append(shuffle.permutation(chosen))
        if taken.all():
            break
    return np.concatenate([*runs, np.flatnonzero(~taken)])


def earlier_neighbours(points: np.ndarray, count: int) -> np.ndarray:
    """Return, for each point, its ``count`` nearest predecessors and then itself.

    The nearest come last, so a row's tail is a smaller neighbourhood. The first points have too
    few predecessors, and their rows start with -1.
    """
    rows = np.full((len(points), count + 1), -1, np.int32)
    rows[:, -1] = np.arange(len(points))
    end = len(points)
    while end > 1:
        start = max(int(end * 0.7), 1) if end > 4 * count else 1
        tree = KDTree(points[:end], balanced_tree=False)
        pending, asked = np.arange(start, end), count * 3 // 2
        while len(pending):
            asked = max(min(asked, end), count, 2)
            workers = core_count() if len(pending) > 500 else 1
            found = tree.query(points[pending], asked, workers=workers)[1]
            earlier = found < pending[:, None]
            rank = np.cumsum(earlier, axis=1)
            row, column = np.nonzero(earlier & (rank <= count))
            rows[pending[row], count - rank[row, column]] = found[row, column]
            pending, asked = pending[rank[:, -1] < np.minimum(count, pending)], asked * 2
        end = start
    return rows


def map_batches(
    work: Callable[[np.ndarray], Outcome], rows: np.ndarray, threads: bool = True
) -> list[Outcome]:
    """Share neighbourhoods among the cores, in batches of `LANES` padded with -1 rows."""
    padding = np.full((-len(rows) % LANES, rows.shape[1]), -1, rows.dtype)
    batches = np.concatenate([rows, padding]).reshape(-1, LANES, rows.shape[1])
    if not threads:
        return [work(batches)]
    # Starting threads costs about as much as a few batches.
    return map_parallel(work, np.array_split(batches, min(core_count(), len(batches) // 8 + 1)))


def whitening_matrix(
    points: np.ndarray,
    covariance: Covariance,
    counts: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray | sparse.csr_array:
    """Return the lower triangular ``W`` for which ``W @ observations`` is white noise.

    Parameters
    ----------
    points
        Distinct ``x, y`` rows, in `coarse_to_fine` order.
    counts
        How many observations each point is the mean of.
    rows
        The points' `earlier_neighbours`, where they are already known.
    """
    if len(points) <= MOST_EXACT:
        factor = cholesky(covariance.matrix(points, counts), lower=True)
        return solve_triangular(factor, np.eye(len(points)), lower=True)
    neighbours = earlier_neighbours(points, NEIGHBOURS) if rows is None else rows
    return sparse_whitening(points, covariance, counts, neighbours)


def sparse_whitening(
    points: np.ndarray,
    covariance: Covariance,
    counts: np.ndarray,
    neighbours: np.ndarray,
    threads: bool = True,
) -> sparse.csr_array:
    """Return Vecchia's `whitening_matrix`, however few the points are."""
    noise, size = covariance.noise(counts), neighbours.shape[1]

    def weigh(batches: np.ndarray) -> np.ndarray:
        work = Workspace.sized(size, 0, len(covariance.structures), 0)
        weights = np.empty(batches.shape)
        for batch, out in zip(batches, weights, strict=True):
            whiten_batch(work, batch, points, noise, *covariance.arrays)
            out[:] = work.weights.T
        return weights.reshape(-1, size)

    weights = np.concatenate(map_batches(weigh, neighbours, threads))[: len(points)]
    real = neighbours >= 0
    starts = np.append(0, np.cumsum(real.sum(axis=1))).astype(np.int32)
    return sparse.csr_array((weights[real], neighbours[real], starts), shape=(len(points),) * 2)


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
    def sized(cls, size: int, columns: int, structures: int, parameters: int) -> Workspace:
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
    """Set the weights that turn a neighbourhood into its last point's standardised innovation."""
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
def _add_change(work: Workspace, parameter: int, s: int, derivatives: np.ndarray) -> None:
    """Add the derivative of structure ``s``, times the weights, to a parameter's changes."""
    x, y, weights, changes = work.x, work.y, work.weights, work.changes
    size, lanes = x.shape
    level, xx, xy, yy = derivatives[0], derivatives[1], derivatives[2], derivatives[3]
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
    diagonal_derivatives: np.ndarray,
    derivatives: np.ndarray,
    products: np.ndarray,
) -> None:
    """After `whiten_batch`, whiten the data ``columns`` and each parameter's changes.

    ``diagonal_derivatives[parameter, point]`` is the derivative of a point's variance.
    ``derivatives[parameter, structure]`` are those of the structure's variance and, times that
    variance, of its metric. ``products[parameter, column]`` receives each neighbourhood's inner
    products.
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
                    diagonal_derivatives[point, parameter] * work.weights[i, lane]
                )
    for parameter in range(len(changes)):
        for s in range(derivatives.shape[1]):
            derivative = derivatives[parameter, s]
            if derivative[0] != 0 or derivative[1] != 0 or derivative[2] != 0 or derivative[3] != 0:
                _add_change(work, parameter, s, derivative)
    _solve(work.factor, whitened)
    _solve(work.factor, changes)
    for parameter in range(len(changes)):
        for column in range(len(whitened)):
            for i in range(size):
                for lane in range(lanes):
                    products[parameter, column, lane] += (
                        changes[parameter, i, lane] * whitened[column, i, lane]
                    )
