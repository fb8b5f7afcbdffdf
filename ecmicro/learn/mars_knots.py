"""The search for the best knot, which is where MARS spends its time."""

import numpy as np

from ecmicro.kernels import kernel

# A candidate with less than this share of its length outside the model adds only rounding error.
NEW_SHARE = 1e-8
# While the model is small, a hinge must differ clearly from it, or knots crowd around the first.
EARLY_TERMS, EARLY_SHARE, LATE_SHARE = 15, 1e-2, 1e-5


@kernel(fastmath=True)
def best_knot(
    basis: np.ndarray,
    used: int,
    residual: np.ndarray,
    parent: np.ndarray,
    column: np.ndarray,
    descending: np.ndarray,
    min_span: int,
    end_span: int,
) -> tuple[float, int]:
    """Return the fall in squared error from the best pair of hinges, and the row of their knot.

    The pair spans the same space as the straight term ``parent * column`` and one hinge. Moving
    the knot down updates running sums, so all knots together cost one pass over the rows. The row
    is -1 if no hinge improves on the straight term.

    Parameters
    ----------
    basis
        Rows by terms. The first ``used`` terms are orthonormal, and the next is scratch space.
    descending
        The rows from the largest value of ``column`` down.
    """
    size = len(descending)
    overlap, length, along = np.zeros(used + 1), 0.0, 0.0
    for row in range(size):
        value = parent[row] * column[row]
        length += value * value
        along += value * residual[row]
        for term in range(used):
            overlap[term] += value * basis[row, term]
    outside = length - (overlap * overlap).sum()
    scale = 1 / np.sqrt(outside) if outside > NEW_SHARE * length else 0.0
    along *= scale
    for row in range(size):
        value = parent[row] * column[row]
        for term in range(used):
            value -= overlap[term] * basis[row, term]
        basis[row, used] = value * scale

    # The candidate knots are evenly spaced in rank, and centred between the two ends.
    room = max(size - 2 * end_span, 0)
    spare = room if room <= min_span else (room % min_span or min_span)
    first = max(end_span + spare // 2, 1)
    slope, overlap = np.zeros(used + 1), np.zeros(used + 1)
    weight = moment = length = pull = cross = best = 0.0
    best_row, wait = -1, first
    share = EARLY_SHARE if used + (scale > 0) < EARLY_TERMS else LATE_SHARE
    for at in range(1, size - end_span):
        above, row = descending[at - 1], descending[at]
        step, value = column[above] - column[row], parent[above]
        weight += value * value
        length += step * (2 * moment + step * weight)
        moment += step * weight
        pull += value * (residual[above] - along * basis[above, used])
        cross += step * pull
        for term in range(used + 1):
            slope[term] += value * basis[above, term]
            overlap[term] += step * slope[term]
        wait -= value != 0
        if wait == 0:
            wait, spread = min_span, length - overlap[0] * overlap[0]
            outside = spread
            for term in range(1, used + 1):
                outside -= overlap[term] * overlap[term]
            if outside > share * spread > 0 and cross * cross > best * outside * (1 + 1e-9):
                best, best_row = cross * cross / outside, row
    return along * along + best, best_row
