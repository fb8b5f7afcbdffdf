"""Choosing a few columns of many. Call it on training rows only."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma

from ecmicro.core.errors import InputError
from ecmicro.core.kernels import kernel
from ecmicro.core.statistics import column_sd
from ecmicro.learn.regressors import name_among
from ecmicro.learn.tree_models import ExtraTrees
from ecmicro.learn.trees import split_gains

NEIGHBOURS = 3


def mutual_information(rows: np.ndarray, target: np.ndarray, seed: int = 0) -> np.ndarray:
    """Estimate each column's mutual information with the target, from nearest neighbours.

    Parameters
    ----------
    rows, target
        A table of numbers in any units, and a value for each row.
    seed
        Of the slight noise that breaks ties.

    Returns
    -------
    numpy.ndarray
        One for each column, in nats.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004), Estimating mutual information, Physical Review E 69.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> mutual_information(rows, rows[:, 1] ** 2) > 0.5
    array([False,  True])
    """
    both = _standardised(np.column_stack([rows, target]))
    # Ties would put a row at no distance from its neighbours.
    both += 1e-10 * np.random.default_rng(seed).standard_normal(both.shape)
    y, scores = both[:, -1], []
    for x in both.T[:-1]:
        order = np.argsort(x)
        radius = _neighbour_distances(x[order], y[order], min(NEIGHBOURS, len(y) - 1))
        radius *= 1 - 1e-5
        counts = [
            np.searchsorted(ranked, values + radius, "right")
            - np.searchsorted(ranked, values - radius)
            for values, ranked in ((x[order], x[order]), (y[order], np.sort(y)))
        ]
        scores.append(digamma(len(y)) + digamma(NEIGHBOURS) - digamma(counts).sum(axis=0).mean())
    return np.maximum(scores, 0)


@kernel()
def _neighbour_distances(x: np.ndarray, y: np.ndarray, rank: int) -> np.ndarray:
    """Return the Chebyshev distance to each row's ``rank``-th neighbour; ``x`` is sorted."""
    distances, nearest = np.empty(len(x)), np.empty(rank)
    for row in range(len(x)):
        nearest[:] = np.inf
        for step in (-1, 1):
            other = row + step
            while 0 <= other < len(x) and abs(x[other] - x[row]) < nearest[-1]:
                distance, at = max(abs(x[other] - x[row]), abs(y[other] - y[row])), rank - 1
                if distance < nearest[at]:
                    while at and nearest[at - 1] > distance:
                        nearest[at] = nearest[at - 1]
                        at -= 1
                    nearest[at] = distance
                other += step
        distances[row] = nearest[-1]
    return distances


def _by_information(rows: np.ndarray, target: np.ndarray, count: int, seed: int) -> np.ndarray:
    return np.argsort(-mutual_information(rows, target, seed), kind="stable")[:count]


def _by_correlation(rows: np.ndarray, target: np.ndarray, count: int, seed: int) -> np.ndarray:
    return np.argsort(-np.abs(target @ rows), kind="stable")[:count]


def _by_elimination(rows: np.ndarray, target: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Drop the column with the smallest ridge coefficient, and fit again."""
    inverse = np.linalg.inv(rows.T @ rows + 0.01 * len(rows) * np.eye(rows.shape[1]))
    cross, kept = rows.T @ target, np.ones(rows.shape[1], bool)
    while kept.sum() > count:
        weakest = np.where(kept, np.abs(inverse @ cross), np.inf).argmin()
        inverse -= np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        kept[weakest] = False
    return np.argsort(-np.where(kept, np.abs(inverse @ cross), -1), kind="stable")[:count]


def _by_trees(rows: np.ndarray, target: np.ndarray, count: int, seed: int) -> np.ndarray:
    forest = ExtraTrees(max_depth=8, max_features=0.3, min_samples_leaf=5, random_state=seed)
    return np.argsort(-split_gains(forest.fit(rows, target).trees_, rows), kind="stable")[:count]


def _by_addition(rows: np.ndarray, target: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Add the column that most lowers the least-squares error of those chosen so far."""
    chosen: list[int] = []
    for _ in range(count):
        sizes = np.square(rows).sum(axis=0)
        gains = (target @ rows) ** 2 / np.maximum(sizes, 1e-9 * len(rows))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        unit = rows[:, chosen[-1]] / np.sqrt(max(sizes[chosen[-1]], 1e-12))
        rows = rows - np.outer(unit, unit @ rows)
    return np.array(chosen)


SELECTORS = {
    "mutual_information": _by_information,
    "correlation": _by_correlation,
    "recursive": _by_elimination,
    "tree": _by_trees,
    "sequential": _by_addition,
}


def select_columns(
    method: str, rows: ArrayLike, target: ArrayLike, count: int, seed: int = 0
) -> np.ndarray:
    """Choose the most useful columns. Call it on training rows only.

    Parameters
    ----------
    method
        ``mutual_information``, ``correlation``, ``recursive`` (elimination by ridge coefficient),
        ``tree`` (importance in extra trees) or ``sequential`` (forward, by least squares).
    rows, target
        A table of numbers in any units, and a value for each row; no gaps.
    count
        How many to keep; all, if there are no more.
    seed
        The same seed gives the same result.

    Returns
    -------
    numpy.ndarray
        Their positions, the best first.

    References
    ----------
    Guyon and Elisseeff (2003), An introduction to variable and feature selection, Journal of
    Machine Learning Research 3.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(50, 4))
    >>> select_columns("sequential", rows, 3 * rows[:, 2] - rows[:, 0], count=2)
    array([2, 0])
    """
    selector = SELECTORS[name_among(method, SELECTORS, "selection methods")]
    if count < 1:
        raise InputError(f"Selection keeps at least one predictor, not {count}.")
    rows, target = np.asarray(rows, float), np.asarray(target, float)
    count = min(count, rows.shape[1])
    return selector(_standardised(rows), target - target.mean(), count, seed)


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=0)) / column_sd(rows)
