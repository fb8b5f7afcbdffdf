"""Ways to hold rows out of a fit.

Every splitter is a function that returns a list of `Split`, which scikit-learn accepts as ``cv``.
Splits refer to positions, so sort rows by their id first if their order may vary.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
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


def leave_one_out(rows: int) -> list[Split]:
    """Hold out each of ``rows`` rows in turn."""
    return sorted(random_folds(rows, rows), key=lambda split: split.test[0])


def hold_out(groups: ArrayLike, share: float = 0.25, seed: int = 0) -> Split:
    """Hold out a random share of whole groups, such as `week_blocks`; at least one, and not all."""
    names, group = np.unique(np.asarray(groups), return_inverse=True)
    if len(names) < 2 or not 0 < share < 1:
        raise InputError("Holding out needs at least 2 groups, and a share between 0 and 1.")
    count = np.clip(round(share * len(names)), 1, len(names) - 1)
    held = (np.random.default_rng(seed).permutation(len(names)) < count)[group]
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def week_blocks(dates: ArrayLike) -> np.ndarray:
    """Number the dates by week, from Monday to Sunday."""
    return _periods(dates, "W").asi8


def year_blocks(dates: ArrayLike) -> np.ndarray:
    """Number the dates by year of twelve months, counted back from the last month.

    So a record from July to June has whole years.
    A first year with under half the rows of the second joins it.
    """
    months = _periods(dates, "M").asi8
    years_back = (months.max() - months) // 12
    found, counts = np.unique(years_back, return_counts=True)
    if len(found) > 1 and counts[-1] < counts[-2] / 2:
        years_back = np.minimum(years_back, found[-2])
    return years_back.max() - years_back


def week_folds(dates: ArrayLike, folds: int = 5, seed: int = 0) -> list[Split]:
    """Deal whole weeks into folds, so that a day is not predicted from the days beside it."""
    return group_folds(week_blocks(dates), folds, seed)


def year_folds(dates: ArrayLike, folds: int = 10, seed: int = 0) -> list[Split]:
    """Deal whole years into folds. With fewer years than folds, each year is a fold."""
    years = year_blocks(dates)
    if years.max() == 0:
        raise InputError("Holding out whole years needs at least 2 years of data.")
    return group_folds(years, min(folds, len(np.unique(years))), seed)


def rolling_origin(times: ArrayLike, horizon: int, folds: int = 5, gap: int = 0) -> list[Split]:
    """Predict each of the last ``folds`` stretches of ``horizon`` distinct times from before it.

    ``gap`` times before each stretch are left out. Rows that share a time stay together.

    >>> [split.test.tolist() for split in rolling_origin(range(7), horizon=2, folds=2)]
    [[3, 4], [5, 6]]
    """
    distinct, step = np.unique(np.asarray(times), return_inverse=True)
    first = len(distinct) - folds * horizon
    if min(horizon, folds) < 1 or gap < 0 or first - gap < 1:
        raise InputError(
            f"{count_of(len(distinct), 'time step')} leave nothing to fit on before "
            f"{count_of(folds, 'fold')} of {horizon}. Use fewer folds or a shorter horizon."
        )
    return [
        Split(
            np.flatnonzero(step < origin - gap),
            np.flatnonzero((step >= origin) & (step < origin + horizon)),
        )
        for origin in range(first, len(distinct), horizon)
    ]


def group_bootstrap(groups: ArrayLike, draws: int = 100, seed: int = 0) -> list[Split]:
    """Draw whole groups with replacement. ``test`` is the rows not drawn, and may be empty."""
    members, rng = _members(groups), np.random.default_rng(seed)
    picks = rng.integers(len(members), size=(draws, len(members)))
    return [_drawn([members[k] for k in picked], members) for picked in picks]


def month_bootstrap(dates: ArrayLike, draws: int = 100, seed: int = 0) -> list[Split]:
    """Draw rows with replacement within each calendar month, so every sample keeps the seasons."""
    members, rng = _members(_periods(dates, "M").month), np.random.default_rng(seed)
    return [
        _drawn([rng.choice(rows, len(rows)) for rows in members], members) for _ in range(draws)
    ]


def _members(groups: ArrayLike) -> list[np.ndarray]:
    _, group, counts = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return np.split(np.argsort(group, kind="stable"), counts.cumsum()[:-1])


def _drawn(parts: list[np.ndarray], members: list[np.ndarray]) -> Split:
    train = np.sort(np.concatenate(parts))
    return Split(train, np.setdiff1d(np.concatenate(members), train))


def _periods(dates: ArrayLike, length: str) -> pd.PeriodIndex:
    index = pd.Index(dates)
    if not len(index) or index.hasnans or pd.api.types.is_numeric_dtype(index):
        raise InputError("Splitting by time needs a date for every row.")
    if isinstance(index, pd.PeriodIndex):
        return index.asfreq(length)
    return pd.DatetimeIndex(index).tz_localize(None).to_period(length)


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
