"""Growing whole ensembles of least-squares trees in compiled code.

The columns are sorted once for all trees, and no Python runs between trees. On the few hundred to
few thousand rows of a climate study, those two costs are most of an ensemble's time.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ecmicro.kernels import kernel
from ecmicro.learn.trees import LEAF, Trees, add_tree


class Rules(NamedTuple):
    """How each tree grows. ``random_cuts`` draws one threshold a column, as extra trees do."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    max_features: int
    random_cuts: bool


class Sample(NamedTuple):
    """Training data, with each column's values and its rows in ascending order."""

    rows: np.ndarray
    columns: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Sample":
        columns = rows.T.copy()
        return cls(rows, columns, np.argsort(columns, axis=1, kind="stable").astype(np.uint32))


def room_for_trees(count: int, rows: int, rules: Rules) -> Trees:
    """Return arrays that are large enough for ``count`` trees."""
    leaves = min(max(rows // rules.min_samples_leaf, 1), 2 ** min(rules.max_depth, 40))
    nodes = count * (2 * leaves - 1)
    feature, left, right = np.zeros((3, nodes), np.int64)
    return Trees(np.zeros(count, np.int64), feature, np.zeros(nodes), left, right, np.zeros(nodes))


@kernel()
def grow_forest(
    trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, draws: int, rng: Generator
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
        used = _grow(trees, used, sample, shares, counts, rules, rng)
    return used


@kernel()
def grow_boosted(
    trees: Trees,
    sample: Sample,
    target: np.ndarray,
    rules: Rules,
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
        used = _grow(trees, used, sample, step, counts, rules, rng)
        add_tree(trees, trees.roots[tree], sample.rows, fitted)
    return used


@kernel()
def grow_adaptive(
    trees: Trees, sample: Sample, target: np.ndarray, rules: Rules, rate: float, rng: Generator
) -> tuple[int, np.ndarray]:
    """Grow trees by AdaBoost.R2 with linear loss.

    Returns the number of nodes used, and the weight of each tree that was kept.
    """
    size, used = len(target), int(np.int64(0))
    chances, votes = np.ones(size), np.ones(len(trees.roots))
    for tree in range(len(trees.roots)):
        cumulative, counts, errors = np.cumsum(chances), np.zeros(size), np.zeros(size)
        for _ in range(size):
            counts[np.searchsorted(cumulative, rng.random() * cumulative[-1])] += 1
        trees.roots[tree] = used
        used = _grow(trees, used, sample, target, counts, rules, rng)
        add_tree(trees, trees.roots[tree], sample.rows, errors)
        worst = loss = 0.0
        for row in range(size):
            errors[row] = abs(errors[row] - target[row])
            chances[row] /= cumulative[-1]
            worst = max(worst, errors[row])
            loss += chances[row] * errors[row]
        if loss <= 0:
            return used, votes[: tree + 1]
        if loss >= worst / 2:
            return used, votes[: max(tree, 1)]
        odds = loss / (worst - loss)
        votes[tree] = -rate * np.log(odds)
        for row in range(size):
            chances[row] *= odds ** (rate * (1 - errors[row] / worst))
    return used, votes


@kernel()
def _grow(
    trees: Trees,
    root: int,
    sample: Sample,
    target: np.ndarray,
    counts: np.ndarray,
    rules: Rules,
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
    waiting, free = [(root, 0, drawn, 0)], root + 1
    while waiting:
        node, start, end, depth = waiting.pop()
        weight = total = 0.0
        varies = False
        for at in range(start, end):
            row = order[0, at]
            weight += counts[row]
            total += counts[row] * target[row]
            varies |= target[row] != target[order[0, start]]
        mean = total / weight
        trees.feature[node], trees.value[node] = LEAF, mean
        if not varies or depth >= rules.max_depth or end - start < rules.min_samples_split:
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
            cut = low + rng.random() * (high - low) if rules.random_cuts else 0.0
            left_weight = excess = 0.0
            for at in range(start, end - rules.min_samples_leaf):
                row = order[feature, at]
                left_weight += counts[row]
                excess += counts[row] * (target[row] - mean)
                here, beyond = columns[feature, row], columns[feature, order[feature, at + 1]]
                if here == beyond or at + 1 - start < rules.min_samples_leaf:
                    continue
                if rules.random_cuts and not here <= cut < beyond:
                    continue
                balance = left_weight * (weight - left_weight)
                # The margin keeps rounding from deciding a tie.
                if excess * excess > best_gain * balance * (1 + 1e-9):
                    best_gain, best_feature, best_at = excess * excess / balance, feature, at + 1
                    threshold = cut if rules.random_cuts else here / 2 + beyond / 2
                    threshold = threshold if threshold < beyond else here
            tried += 1
            if tried >= rules.max_features:
                break
        if best_feature == LEAF:
            continue
        for at in range(start, end):
            goes_left[order[best_feature, at]] = at < best_at
        # Leaves need only their rows, which the first column's order lists.
        for feature in range(1 if depth + 1 >= rules.max_depth else width):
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
        waiting.append((free, start, best_at, depth + 1))
        waiting.append((free + 1, best_at, end, depth + 1))
        free += 2
    return free
