"""A coarse-to-fine order of points, and each point's nearest predecessors in it."""

import numpy as np
from scipy.spatial import KDTree

from ecmicro.parallel import core_count

_FINEST_LEVEL = 30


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
