"""Which observations each target is kriged from, when there are too many to use them all.

Targets in one tile share their observations, and so one factorisation. That makes it affordable to
use hundreds: the nearest, and ever sparser ones farther out that carry the long-range structure
across gaps. Tiles depend on the observations alone, so a prediction does not change with the other
targets that are asked for.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from ecmicro.parallel import core_count

_NEAREST = 144
_PER_COARSER_LEVEL = 32
_THINNING = 4
_MARGIN = 1.25
"""The nearest observations reach at least this many tile widths from the tile's centre."""
_FINEST_LEVEL = 26
_TILES_AT_ONCE = 2048


class Neighbourhoods:
    """Searches among points that are in `coarse_to_fine` order."""

    def __init__(self, points: np.ndarray) -> None:
        self._corner = points.min(axis=0)
        self._width = np.ptp(points, axis=0).max()
        self._trees = [KDTree(points, balanced_tree=False)]
        while (size := self._trees[-1].n // _THINNING) >= _PER_COARSER_LEVEL:
            self._trees.append(KDTree(points[:size], balanced_tree=False))

    def groups(self, targets: np.ndarray) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
        """Yield lists of tiles, each as the positions of its targets and of its observations."""
        centres, members = self._tiles(targets)
        counts = [_NEAREST] + [_PER_COARSER_LEVEL] * (len(self._trees) - 1)
        for start in range(0, len(centres), _TILES_AT_ONCE):
            some = slice(start, start + _TILES_AT_ONCE)
            found = [
                tree.query(centres[some], count, workers=core_count())[1]
                for tree, count in zip(self._trees, counts, strict=True)
            ]
            yield list(zip(members[some], map(np.unique, np.hstack(found)), strict=True))

    def _tiles(self, targets: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Quarter the plane until each tile is small beside the reach of its observations."""
        # Far outside the region every tile would choose the same observations.
        unit = np.clip((targets - self._corner) / self._width, -4, 4) + 4
        pending = np.arange(len(targets))
        centres, members = [], []
        for level in range(_FINEST_LEVEL + 1):
            cell = (unit[pending] * 2**level).astype(np.int64)
            key = cell[:, 0] << 31 | cell[:, 1]
            order = np.argsort(key, kind="stable")
            pending, starts = pending[order], np.flatnonzero(np.diff(key[order], prepend=-1))
            ends = np.append(starts[1:], len(pending))
            centre = ((cell[order[starts]] + 0.5) / 2**level - 4) * self._width + self._corner
            reach = self._trees[0].query(centre, [_NEAREST], workers=core_count())[0][:, 0]
            done = (reach >= _MARGIN * self._width / 2**level) | (level == _FINEST_LEVEL)
            centres.append(centre[done])
            members += [pending[a:b] for a, b in zip(starts[done], ends[done], strict=True)]
            pending = pending[np.repeat(~done, ends - starts)]
            if not len(pending):
                break
        return np.concatenate(centres), members
