"""Regression trees as plain arrays: growing them, their predictions and their partial dependence.

Whole ensembles grow in compiled code. The columns are sorted once for all trees, and no Python runs
between trees. On the few hundred to few thousand rows of a climate study, those two costs are most
of scikit-learn's time.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ecmicro.core.kernels import kernel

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
def _add_tree(trees: Trees, root: int, rows: np.ndarray, total: np.ndarray) -> None:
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
        _add_tree(trees, root, rows, total)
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
        _add_tree(trees, root, rows, predictions)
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
    stack = [(root, 0, len(rows), 0, len(down), 0, len(across)) for root in trees.roots]
    while stack:
        node, start, end, top, bottom, west, east = stack.pop()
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
            stack.append((left, start, end, top, min(bottom, cut), west, east))
            stack.append((right, start, end, max(top, cut), bottom, west, east))
        elif feature == second:
            cut = np.searchsorted(across, threshold, "right")
            stack.append((left, start, end, top, bottom, west, min(east, cut)))
            stack.append((right, start, end, top, bottom, max(west, cut), east))
        else:
            cut = start
            for at in range(start, end):
                if rows[members[at], feature] <= threshold:
                    members[cut], members[at] = members[at], members[cut]
                    cut += 1
            stack.append((left, start, cut, top, bottom, west, east))
            stack.append((right, cut, end, top, bottom, west, east))
    for i in range(len(down)):
        running = 0.0
        for j in range(len(across)):
            running += corners[i, j]
            corners[i, j] = running + (corners[i - 1, j] if i else 0.0)
    return corners[:-1, :-1]


class TreeParameters(NamedTuple):
    """How each tree grows. ``random_thresholds`` draws one for each column, as extra trees do."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    max_features: int
    random_thresholds: bool


class SortedSample(NamedTuple):
    """Training data, with each column's values and its rows in ascending order."""

    rows: np.ndarray
    columns: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "SortedSample":
        columns = rows.T.copy()
        return cls(rows, columns, np.argsort(columns, axis=1, kind="stable").astype(np.uint32))


def allocate_trees(count: int, rows: int, parameters: TreeParameters) -> Trees:
    """Return arrays that are large enough for ``count`` trees."""
    leaves = min(max(rows // parameters.min_samples_leaf, 1), 2 ** min(parameters.max_depth, 40))
    nodes = count * (2 * leaves - 1)
    feature, left, right = np.zeros((3, nodes), np.int64)
    return Trees(np.zeros(count, np.int64), feature, np.zeros(nodes), left, right, np.zeros(nodes))


@kernel()
def grow_forest(
    trees: Trees,
    sample: SortedSample,
    target: np.ndarray,
    parameters: TreeParameters,
    draws: int,
    rng: Generator,
) -> int:
    """Grow trees whose sum is their average, each on ``draws`` drawn rows or, if 0, on all.

    Returns the number of nodes used.
    """
    counts, used = np.ones(len(target)), int(np.int64(0))
    shares = target / len(trees.roots)
    for tree in range(len(trees.roots)):
        if draws:
            counts[:] = 0
            for _ in range(draws):
                counts[int(rng.random() * len(target))] += 1
        trees.roots[tree] = used
        used = _grow(trees, used, sample, shares, counts, parameters, rng)
    return used


@kernel()
def grow_boosted(
    trees: Trees,
    sample: SortedSample,
    target: np.ndarray,
    parameters: TreeParameters,
    rate: float,
    draws: int,
    rng: Generator,
) -> int:
    """Grow each tree on what the earlier ones left, from ``draws`` rows drawn without replacement.

    Returns the number of nodes used.
    """
    size, used = len(target), int(np.int64(0))
    counts, fitted, step = np.ones(size), np.zeros(size), np.empty(size)
    for tree in range(len(trees.roots)):
        wanted = draws
        for row in range(size):
            step[row] = rate * (target[row] - fitted[row])
            if draws < size:
                counts[row] = rng.random() * (size - row) < wanted
                wanted -= int(counts[row])
        trees.roots[tree] = used
        used = _grow(trees, used, sample, step, counts, parameters, rng)
        _add_tree(trees, trees.roots[tree], sample.rows, fitted)
    return used


@kernel()
def grow_adaboost(
    trees: Trees,
    sample: SortedSample,
    target: np.ndarray,
    parameters: TreeParameters,
    rate: float,
    rng: Generator,
) -> tuple[int, np.ndarray]:
    """Grow trees by AdaBoost.R2 with linear loss.

    Returns the number of nodes used, and the weight of each tree that was kept.
    """
    size, used = len(target), int(np.int64(0))
    row_weights, tree_weights = np.ones(size), np.ones(len(trees.roots))
    for tree in range(len(trees.roots)):
        cumulative, counts, errors = np.cumsum(row_weights), np.zeros(size), np.zeros(size)
        for _ in range(size):
            counts[np.searchsorted(cumulative, rng.random() * cumulative[-1])] += 1
        trees.roots[tree] = used
        used = _grow(trees, used, sample, target, counts, parameters, rng)
        _add_tree(trees, trees.roots[tree], sample.rows, errors)
        worst = loss = 0.0
        for row in range(size):
            errors[row] = abs(errors[row] - target[row])
            row_weights[row] /= cumulative[-1]
            worst = max(worst, errors[row])
            loss += row_weights[row] * errors[row]
        if loss <= 0:
            return used, tree_weights[: tree + 1]
        if loss >= worst / 2:
            return used, tree_weights[: max(tree, 1)]
        beta = loss / (worst - loss)
        tree_weights[tree] = -rate * np.log(beta)
        for row in range(size):
            row_weights[row] *= beta ** (rate * (1 - errors[row] / worst))
    return used, tree_weights


@kernel()
def _grow(
    trees: Trees,
    root: int,
    sample: SortedSample,
    target: np.ndarray,
    counts: np.ndarray,
    parameters: TreeParameters,
    rng: Generator,
) -> int:
    """Grow one tree on rows taken ``counts`` times each, and return the next free node."""
    columns = sample.columns
    width, size = columns.shape
    # A node owns the same stretch of every column's order, so nothing is sorted again.
    order, spare = np.empty((width, size), np.uint32), np.empty(size, np.uint32)
    goes_left, features = np.empty(size, np.uint8), np.arange(width)
    drawn = 0
    for feature in range(width):
        drawn = 0
        for at in range(size):
            order[feature, drawn] = sample.order[feature, at]
            drawn += counts[sample.order[feature, at]] > 0
    stack, free = [(root, 0, drawn, 0)], root + 1
    while stack:
        node, start, end, depth = stack.pop()
        weight = total = 0.0
        varies = False
        for at in range(start, end):
            row = order[0, at]
            weight += counts[row]
            total += counts[row] * target[row]
            varies |= target[row] != target[order[0, start]]
        mean = total / weight
        trees.feature[node], trees.value[node] = LEAF, mean
        if (
            not varies
            or depth >= parameters.max_depth
            or end - start < parameters.min_samples_split
        ):
            continue
        best_gain, best_feature, best_at, threshold, tried = -1.0, LEAF, 0, 0.0, 0
        for turn in range(width):
            # A random order of columns also keeps ties from always going to the first.
            other = turn + int(rng.random() * (width - turn))
            features[turn], features[other] = features[other], features[turn]
            feature = features[turn]
            low, high = (
                columns[feature, order[feature, start]],
                columns[feature, order[feature, end - 1]],
            )
            if low == high:
                continue
            cut = low + rng.random() * (high - low) if parameters.random_thresholds else 0.0
            left_weight = excess = 0.0
            for at in range(start, end - parameters.min_samples_leaf):
                row = order[feature, at]
                left_weight += counts[row]
                excess += counts[row] * (target[row] - mean)
                here, beyond = columns[feature, row], columns[feature, order[feature, at + 1]]
                if here == beyond or at + 1 - start < parameters.min_samples_leaf:
                    continue
                if parameters.random_thresholds and not here <= cut < beyond:
                    continue
                balance = left_weight * (weight - left_weight)
                # The margin keeps rounding from deciding a tie.
                if excess * excess > best_gain * balance * (1 + 1e-9):
                    best_gain, best_feature, best_at = excess * excess / balance, feature, at + 1
                    threshold = cut if parameters.random_thresholds else here / 2 + beyond / 2
                    threshold = threshold if threshold < beyond else here
            tried += 1
            if tried >= parameters.max_features:
                break
        if best_feature == LEAF:
            continue
        for at in range(start, end):
            goes_left[order[best_feature, at]] = at < best_at
        # Leaves need only their rows, which the first column's order lists.
        for feature in range(1 if depth + 1 >= parameters.max_depth else width):
            kept, moved = start, 0
            for at in range(start, end):
                row = order[feature, at]
                order[feature, kept] = spare[moved] = row
                kept += goes_left[row]
                moved += 1 - goes_left[row]
            for at in range(moved):
                order[feature, kept + at] = spare[at]
        trees.feature[node], trees.threshold[node] = best_feature, threshold
        trees.left[node], trees.right[node] = free, free + 1
        stack.append((free, start, best_at, depth + 1))
        stack.append((free + 1, best_at, end, depth + 1))
        free += 2
    return free
