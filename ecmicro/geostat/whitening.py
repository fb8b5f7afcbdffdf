"""Turning correlated observations into independent ones: exactly when few, else by Vecchia."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from ecmicro.geostat import vecchia
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.ordering import earlier_neighbours
from ecmicro.parallel import core_count, map_parallel

MOST_EXACT = 1000
"""Up to this many points, kriging and simulation use the whole covariance matrix."""

NEIGHBOURS = 30
"""Predecessors that each point is conditioned on, as in Guinness (2018)."""

Outcome = TypeVar("Outcome")


def map_batches(work: Callable[[np.ndarray], Outcome], rows: np.ndarray) -> list[Outcome]:
    """Share neighbourhoods among the cores, in batches of `vecchia.LANES` padded with -1 rows."""
    padding = np.full((-len(rows) % vecchia.LANES, rows.shape[1]), -1, rows.dtype)
    batches = np.concatenate([rows, padding]).reshape(-1, vecchia.LANES, rows.shape[1])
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
    noise, size = covariance.noise(counts), neighbours.shape[1]

    def weigh(batches: np.ndarray) -> np.ndarray:
        work = vecchia.Workspace.sized(size, 0, len(covariance.structures), 0)
        weights = np.empty(batches.shape)
        for batch, out in zip(batches, weights, strict=True):
            vecchia.whiten_batch(work, batch, points, noise, *covariance.arrays)
            out[:] = work.weights.T
        return weights.reshape(-1, size)

    weights = np.concatenate(map_batches(weigh, neighbours))[: len(points)]
    real = neighbours >= 0
    starts = np.append(0, np.cumsum(real.sum(axis=1))).astype(np.int32)
    return sparse.csr_array((weights[real], neighbours[real], starts), shape=(len(points),) * 2)
