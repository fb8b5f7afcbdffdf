"""Fitted regression trees as plain arrays: their predictions and their partial dependence."""

from typing import NamedTuple

import numpy as np

from ecmicro.kernels import kernel

LEAF = -1


class Trees(NamedTuple):
    """The nodes of several trees, end to end. Values up to the threshold go left.

    Attributes
    ----------
    roots
        The first node of each tree.
    feature
        The column that each node splits on, or `LEAF`.
    value
        What each leaf predicts.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@kernel()
def add_tree(trees: Trees, root: int, rows: np.ndarray, total: np.ndarray) -> None:
    """Add one tree's prediction for each row to ``total``."""
    _, feature, threshold, left, right, value = trees
    for row in range(len(rows)):
        node = root
        while feature[node] != LEAF:
            node = left[node] if rows[row, feature[node]] <= threshold[node] else right[node]
        total[row] += value[node]


@kernel()
def sum_of_trees(trees: Trees, rows: np.ndarray) -> np.ndarray:
    """Return the sum of the trees' predictions for each row."""
    total = np.zeros(len(rows))
    for root in trees.roots:
        add_tree(trees, root, rows, total)
    return total


@kernel()
def split_gains(trees: Trees, rows: np.ndarray) -> np.ndarray:
    """Return how much of the rows' squared error the splits on each column remove."""
    roots, feature, threshold, left, right, value = trees
    gains = np.zeros(rows.shape[1])
    for root in roots:
        for row in range(len(rows)):
            node = root
            while feature[node] != LEAF:
                child = left[node] if rows[row, feature[node]] <= threshold[node] else right[node]
                gains[feature[node]] += (value[child] - value[node]) ** 2
                node = child
    return gains


def median_of_trees(trees: Trees, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the weighted median of the trees' predictions for each row."""
    each = np.zeros((len(trees.roots), len(rows)))
    for root, predictions in zip(trees.roots, each, strict=True):
        add_tree(trees, root, rows, predictions)
    order = np.argsort(each.T, axis=1)
    middle = (weights[order].cumsum(axis=1) >= weights.sum() / 2).argmax(axis=1)
    positions = np.arange(len(rows))
    return each[order[positions, middle], positions]


@kernel()
def mean_over_grid(
    trees: Trees, rows: np.ndarray, first: int, second: int, down: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """Return the mean sum of the trees over ``rows``, with two columns set to each grid point.

    A leaf covers one rectangle of the grid for one set of rows, so one walk of each tree gives what
    predicting every row at every point would.

    Parameters
    ----------
    first, second
        The columns that take the ascending values ``down`` and ``across``.
    """
    corners = np.zeros((len(down) + 1, len(across) + 1))
    members = np.arange(len(rows))
    waiting = [(root, 0, len(rows), 0, len(down), 0, len(across)) for root in trees.roots]
    while waiting:
        node, start, end, top, bottom, west, east = waiting.pop()
        if start >= end or top >= bottom or west >= east:
            continue
        feature, threshold = trees.feature[node], trees.threshold[node]
        left, right = trees.left[node], trees.right[node]
        if feature == LEAF:
            share = trees.value[node] * (end - start) / len(rows)
            corners[top, west] += share
            corners[top, east] -= share
            corners[bottom, west] -= share
            corners[bottom, east] += share
        elif feature == first:
            cut = np.searchsorted(down, threshold, "right")
            waiting.append((left, start, end, top, min(bottom, cut), west, east))
            waiting.append((right, start, end, max(top, cut), bottom, west, east))
        elif feature == second:
            cut = np.searchsorted(across, threshold, "right")
            waiting.append((left, start, end, top, bottom, west, min(east, cut)))
            waiting.append((right, start, end, top, bottom, max(west, cut), east))
        else:
            cut = start
            for at in range(start, end):
                if rows[members[at], feature] <= threshold:
                    members[cut], members[at] = members[at], members[cut]
                    cut += 1
            waiting.append((left, start, cut, top, bottom, west, east))
            waiting.append((right, cut, end, top, bottom, west, east))
    for i in range(len(down)):
        running = 0.0
        for j in range(len(across)):
            running += corners[i, j]
            corners[i, j] = running + (corners[i - 1, j] if i else 0.0)
    return corners[:-1, :-1]
