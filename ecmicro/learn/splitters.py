"""Ways to hold rows out of a fit.

Every splitter is a function that returns a list of `Split`, which scikit-learn accepts as ``cv``.
Splits refer to positions, so sort rows by their id first if their order may vary.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, count_of


class Split(NamedTuple):
    """The positions of the training rows, and of the held-out rows."""

    train: np.ndarray
    test: np.ndarray


def as_splits(splits: Split | Iterable[tuple[ArrayLike, ArrayLike]]) -> list[Split]:
    """Return one split, or any pairs of positions, as the list of those that hold rows out."""
    pairs = [splits] if isinstance(splits, Split) else splits
    usable = [Split(np.asarray(train), np.asarray(test)) for train, test in pairs if np.size(test)]
    if not usable:
        raise InputError("None of the splits holds any rows out.")
    return usable


def group_folds(groups: ArrayLike, folds: int = 5, seed: int = 0) -> list[Split]:
    """Assign whole groups at random to folds, so that every row is held out once.

    Parameters
    ----------
    groups
        A label for each row.
    folds
        At least 2, and no more than there are groups.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each fold.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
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
    """Assign rows at random to folds of equal size: k-fold cross-validation.

    It imitates filling scattered gaps.

    Parameters
    ----------
    rows
        How many rows there are.
    folds
        From 2 to ``rows``.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each fold.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd edition,
    chapter 7.

    Examples
    --------
    >>> [len(split.test) for split in random_folds(7, folds=3)]
    [3, 2, 2]
    """
    return group_folds(np.arange(rows), folds, seed)


def leave_one_out(rows: int) -> list[Split]:
    """Hold out each row in turn.

    Parameters
    ----------
    rows
        How many rows there are.

    Returns
    -------
    list of Split
        In the order of the rows.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, 2nd edition,
    chapter 7.

    Examples
    --------
    >>> leave_one_out(3)[1]
    Split(train=array([0, 2]), test=array([1]))
    """
    return sorted(random_folds(rows, rows), key=lambda split: split.test[0])


def hold_out(groups: ArrayLike, share: float = 0.25, seed: int = 0) -> Split:
    """Hold out a random share of whole groups: at least one, and not all.

    Parameters
    ----------
    groups
        A label for each row, such as `week_blocks` or `year_blocks` gives.
    share
        Of the groups, between 0 and 1.
    seed
        The same seed gives the same result.

    Returns
    -------
    Split
        The one split.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
    >>> len(hold_out([1, 1, 2, 2, 3, 3, 4, 4], share=0.25).test)
    2
    """
    names, group = np.unique(np.asarray(groups), return_inverse=True)
    if len(names) < 2 or not 0 < share < 1:
        raise InputError("Holding out needs at least 2 groups, and a share between 0 and 1.")
    count = np.clip(round(share * len(names)), 1, len(names) - 1)
    held = (np.random.default_rng(seed).permutation(len(names)) < count)[group]
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def week_blocks(dates: ArrayLike) -> np.ndarray:
    """Number the dates by week, from Monday to Sunday.

    Parameters
    ----------
    dates
        A date or a period for each row.

    Returns
    -------
    numpy.ndarray
        A number for each row, which rises by one each Monday.

    Examples
    --------
    >>> np.diff(week_blocks(["2024-01-06", "2024-01-07", "2024-01-08"]))
    array([0, 1])
    """
    return _periods(dates, "W").asi8


def year_blocks(dates: ArrayLike) -> np.ndarray:
    """Number the dates by year of twelve months, counted back from the last month.

    So a record from July to June has whole years. A first year with under half the rows of the
    second joins it.

    Parameters
    ----------
    dates
        A date or a period for each row.

    Returns
    -------
    numpy.ndarray
        A number for each row, from 0 for the first year.

    Examples
    --------
    >>> year_blocks(["2022-07", "2023-06", "2023-07", "2024-06"])
    array([0, 0, 1, 1])
    """
    months = _periods(dates, "M").asi8
    years_back = (months.max() - months) // 12
    found, counts = np.unique(years_back, return_counts=True)
    if len(found) > 1 and counts[-1] < counts[-2] / 2:
        years_back = np.minimum(years_back, found[-2])
    return years_back.max() - years_back


def week_folds(dates: ArrayLike, folds: int = 5, seed: int = 0) -> list[Split]:
    """Assign whole weeks to folds, so that a day is not predicted from the days beside it.

    Parameters
    ----------
    dates
        A date or a period for each row.
    folds
        At least 2, and no more than there are weeks.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each fold.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
    >>> days = pd.date_range("2024-01-01", periods=28)
    >>> [len(split.test) for split in week_folds(days, folds=2)]
    [14, 14]
    """
    return group_folds(week_blocks(dates), folds, seed)


def year_folds(dates: ArrayLike, folds: int = 10, seed: int = 0) -> list[Split]:
    """Assign whole years, as `year_blocks` counts them, to folds.

    Parameters
    ----------
    dates
        A date or a period for each row.
    folds
        At least 2. With fewer years than folds, each year is a fold.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each fold.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
    >>> months = pd.period_range("2020-07", periods=36, freq="M")
    >>> [len(split.test) for split in year_folds(months)]
    [12, 12, 12]
    """
    years = year_blocks(dates)
    if years.max() == 0:
        raise InputError("Holding out whole years needs at least 2 years of data.")
    return group_folds(years, min(folds, len(np.unique(years))), seed)


def rolling_origin(times: ArrayLike, horizon: int, folds: int = 5, gap: int = 0) -> list[Split]:
    """Predict each of the last stretches of time from the times before it.

    Parameters
    ----------
    times
        Anything that sorts, one for each row. Rows that share a time stay together.
    horizon
        The length of a stretch, in distinct times.
    folds
        How many stretches.
    gap
        How many distinct times before each stretch are left out of its training rows.

    Returns
    -------
    list of Split
        The earliest stretch first.

    References
    ----------
    Tashman (2000), Out-of-sample tests of forecasting accuracy: an analysis and review,
    International Journal of Forecasting 16.

    Examples
    --------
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
    """Draw whole groups with replacement: the cluster bootstrap.

    Parameters
    ----------
    groups
        A label for each row.
    draws
        How many samples to draw.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each draw. ``train`` may repeat rows; ``test`` is the rows not drawn, and may be
        empty.

    References
    ----------
    Field and Welsh (2007), Bootstrapping clustered data, Journal of the Royal Statistical Society B
    69.

    Examples
    --------
    >>> [len(split.train) for split in group_bootstrap([1, 1, 2, 2, 3, 3], draws=2)]
    [6, 6]
    """
    members, rng = _members(groups), np.random.default_rng(seed)
    picks = rng.integers(len(members), size=(draws, len(members)))
    return [_drawn([members[k] for k in picked], members) for picked in picks]


def month_bootstrap(dates: ArrayLike, draws: int = 100, seed: int = 0) -> list[Split]:
    """Draw rows with replacement within each calendar month: a stratified bootstrap.

    Every sample keeps the seasons.

    Parameters
    ----------
    dates
        A date or a period for each row.
    draws
        How many samples to draw.
    seed
        The same seed gives the same result.

    Returns
    -------
    list of Split
        One for each draw. ``train`` may repeat rows; ``test`` is the rows not drawn, and may be
        empty.

    References
    ----------
    Efron and Tibshirani (1993), An Introduction to the Bootstrap.

    Examples
    --------
    >>> months = pd.period_range("2020-01", periods=36, freq="M")
    >>> (split,) = month_bootstrap(months, draws=1)
    >>> int((months[split.train].month == 7).sum())
    3
    """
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
    """Assign compact blocks of points to folds. It imitates predicting a new district.

    Parameters
    ----------
    points
        Rows of plane ``x, y``, in any one unit; not degrees.
    folds
        At least 2.
    seed
        The same seed gives the same result.
    blocks_per_fold
        More blocks are smaller, so held-out points lie nearer to training points.

    Returns
    -------
    list of Split
        One for each fold.

    References
    ----------
    Roberts et al. (2017), Cross-validation strategies for data with temporal, spatial,
    hierarchical, or phylogenetic structure, Ecography 40.

    Examples
    --------
    >>> points = np.random.default_rng(0).random((100, 2))
    >>> [len(split.test) for split in spatial_folds(points, folds=2)]
    [50, 50]
    """
    return group_folds(spatial_blocks(points, folds * blocks_per_fold), folds, seed)


def spatial_blocks(points: ArrayLike, blocks: int) -> np.ndarray:
    """Number the points by rectangular block, each block with nearly the same count of points.

    Equal counts, unlike a grid, keep a dense city from being one block and a desert many.

    Parameters
    ----------
    points
        Rows of plane ``x, y``, in any one unit; not degrees.
    blocks
        How many; at most one for each point is made.

    Returns
    -------
    numpy.ndarray
        Each point's block, from 0.

    Examples
    --------
    >>> spatial_blocks([[0, 0], [9, 0], [1, 0], [8, 1]], blocks=2)
    array([0, 1, 0, 1])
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
