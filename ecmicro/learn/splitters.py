"""Ways to hold rows out of a fit.

Every splitter is a function that returns a list of `Split`, which scikit-learn accepts as ``cv``.
Splits refer to positions, so sort rows by their id first if their order may vary.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ecmicro.errors import InputError, count_of


class Split(NamedTuple):
    """The positions of the rows to fit on, and of those to judge the fit on."""

    train: np.ndarray
    test: np.ndarray


def group_folds(groups: ArrayLike, folds: int = 5, seed: int = 0) -> list[Split]:
    """Deal whole groups at random into folds, so that every row is held out once.

    >>> sorted(split.test.tolist() for split in group_folds(["a", "b", "a", "c"], folds=3))
    [[0, 2], [1], [3]]
    """
    names, group = np.unique(np.asarray(groups), return_inverse=True)
    if not 2 <= folds <= len(names):
        raise InputError(
            f"{count_of(len(names), 'row')} or groups cannot be split into "
            f"{count_of(folds, 'fold')}. Use at least 2 folds, and no more than there are groups."
        )
    fold = (np.random.default_rng(seed).permutation(len(names)) % folds)[group]
    return [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]


def random_folds(rows: int, folds: int = 5, seed: int = 0) -> list[Split]:
    """Deal ``rows`` rows at random into folds of equal size. It imitates filling scattered gaps."""
    return group_folds(np.arange(rows), folds, seed)


def spatial_folds(
    points: ArrayLike, folds: int = 5, seed: int = 0, blocks_per_fold: int = 5
) -> list[Split]:
    """Deal compact blocks of ``x, y`` points into folds. It imitates predicting a new district."""
    return group_folds(spatial_blocks(points, folds * blocks_per_fold), folds, seed)


def spatial_blocks(points: ArrayLike, blocks: int) -> np.ndarray:
    """Number the points by rectangular block, each block with nearly the same count of points.

    Equal counts, unlike a grid, keep a dense city from being one block and a desert many.
    """
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise InputError("Spatial blocks need a finite x and y for every row.")
    block = np.zeros(len(points), int)

    def cut(rows: np.ndarray, first: int, count: int) -> None:
        if count <= 1:
            block[rows] = first
            return
        longer = int(points[rows].std(axis=0).argmax())
        rows = rows[np.lexsort([points[rows, 1 - longer], points[rows, longer]])]
        half = count // 2
        at = len(rows) * half // count
        cut(rows[:at], first, half)
        cut(rows[at:], first + half, count - half)

    cut(np.arange(len(points)), 0, min(blocks, len(points)))
    return block
