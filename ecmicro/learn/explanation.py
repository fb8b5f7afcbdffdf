"""What a fitted model has learnt: partial dependence, ICE curves and permutation importance."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import ensemble, tree

from ecmicro.errors import InputError, quote_some
from ecmicro.learn.scores import loss_named
from ecmicro.learn.tree_models import AdaBoost, TreeModel
from ecmicro.learn.trees import LEAF, Trees, mean_over_grid

ROWS_PER_BATCH = 50_000
MOST_CELLS_WALKED = 1_000_000
NO_COLUMN = -2


def grid_of(values: ArrayLike, points: int = 100) -> np.ndarray:
    """Return evenly spaced values over the observed range, or the distinct values if fewer."""
    distinct = np.unique(np.asarray(values, float))
    return distinct if len(distinct) <= points else np.linspace(distinct[0], distinct[-1], points)


def partial_dependence(
    model: Any, features: pd.DataFrame, grids: Mapping[str, ArrayLike]
) -> pd.Series:
    """Return the mean prediction with some columns set to each point of a grid.

    The other columns keep their observed values, as in scikit-learn's brute method. For a sum of
    trees, ours or scikit-learn's, the same values come from one walk of each tree.

    Parameters
    ----------
    grids
        The values for each column to set. The result is indexed by their product, so
        ``.unstack()`` turns two columns into a surface.
    """
    _positions(features, [*grids])
    axes = [np.unique(np.asarray(values, float)) for values in grids.values()]
    index = pd.MultiIndex.from_product(axes, names=[*grids])
    if (means := _walked(model, features, [*grids], axes)) is None:
        means = _predicted_at(model, features, index.to_frame(index=False))
    means = means.ravel()
    return pd.Series(means, index if len(axes) > 1 else index.get_level_values(0), name="mean")


def mean_prediction_at(model: Any, features: pd.DataFrame, points: pd.DataFrame) -> pd.Series:
    """Return the partial dependence at any points, whose columns are among the features'."""
    _positions(features, points.columns)
    axes, at = zip(
        *(np.unique(v, return_inverse=True) for v in points.to_numpy(float).T), strict=True
    )
    small = math.prod(map(len, axes)) <= MOST_CELLS_WALKED
    grid = _walked(model, features, points.columns, axes) if small else None
    means = _predicted_at(model, features, points) if grid is None else grid[at]
    return pd.Series(means, points.index, name="mean")


def individual_curves(
    model: Any, features: pd.DataFrame, column: str, grid: ArrayLike | None = None
) -> pd.DataFrame:
    """Return each row's prediction as one column moves over a grid: its ICE curve.

    The result has the features' index and a column for each grid value. Its mean over rows is the
    partial dependence.
    """
    _positions(features, [column])
    values = pd.Index(grid_of(features[column]) if grid is None else grid, name=column)
    each = _predict_crossed(model, features, features.to_numpy(float), values.to_frame())
    return pd.DataFrame(each.T, features.index, values)


def permutation_importance(
    model: Any,
    features: pd.DataFrame,
    target: ArrayLike,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    score: str = "r2",
    repeats: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Return how much worse the score gets when a column is shuffled. Give it held-out rows.

    Parameters
    ----------
    groups
        Columns to shuffle together, by the name of the group; each column alone by default.

    Returns
    -------
    ``importance`` and its ``sd`` over the repeats, the most important first.
    """
    loss, rng = loss_named(score), np.random.default_rng(seed)
    rows = features.to_numpy(float)
    intact = loss(target, _predict(model, features, rows))
    orders = [rng.permutation(len(rows)) for _ in range(repeats)]
    worse = {}
    for name, columns in (groups or {column: [column] for column in features}).items():
        positions, shuffled = _positions(features, columns), np.tile(rows, (repeats, 1))
        shuffled[:, positions] = rows[np.concatenate(orders)][:, positions]
        means = _predict(model, features, shuffled).reshape(repeats, -1)
        worse[name] = [loss(target, mean) - intact for mean in means]
    table = pd.DataFrame(worse).agg(["mean", "std"]).T.set_axis(["importance", "sd"], axis=1)
    return table.rename_axis("feature").sort_values("importance", ascending=False, kind="stable")


def _positions(features: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    positions = features.columns.get_indexer(columns)
    if not len(positions) or (positions < 0).any():
        raise InputError(
            f"Name some of the features, {quote_some(features, 12)}, not [{quote_some(columns)}]."
        )
    return positions


def _walked(
    model: Any, features: pd.DataFrame, columns: Sequence[str], axes: Sequence[np.ndarray]
) -> np.ndarray | None:
    """Return the partial dependence on a grid of one or two columns, if the model sums trees."""
    if len(axes) > 2 or (summed := _as_sum_of_trees(model)) is None:
        return None
    trees, baseline, precision = summed
    fitted = _as_fitted(model, features)
    rows, down, across = (
        np.array(np.asarray(values, precision), float, order="C")
        for values in [fitted, *axes, [0]][:3]
    )
    first, second = [*_positions(fitted, columns), NO_COLUMN][:2]
    means = baseline + mean_over_grid(trees, rows, first, second, down, across)
    return means.reshape([len(axis) for axis in axes])


def _predicted_at(model: Any, features: pd.DataFrame, points: pd.DataFrame) -> np.ndarray:
    rows = features.to_numpy(float, copy=True)
    rows[:, _positions(features, points.columns)] = 0
    # Yearly columns leave only a few distinct rows to predict.
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return _predict_crossed(model, features, distinct, points) @ counts / len(rows)


def _as_fitted(model: Any, features: pd.DataFrame) -> pd.DataFrame:
    """Put the columns in the order that the model was fitted with."""
    names = getattr(model, "feature_names_in_", features.columns)
    if len(names) != model.n_features_in_ or features.isna().any(axis=None):
        raise InputError(f"The model needs {model.n_features_in_} columns, with no gaps.")
    return features.iloc[:, _positions(features, names)]


def _predict(model: Any, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    if not hasattr(model, "feature_names_in_"):
        return np.ravel(model.predict(rows))
    table = pd.DataFrame(rows, columns=features.columns, copy=False)
    return np.ravel(model.predict(table[model.feature_names_in_]))


def _predict_crossed(
    model: Any, features: pd.DataFrame, rows: np.ndarray, points: pd.DataFrame
) -> np.ndarray:
    """Predict every row at every point, in batches. The result has a row for each point."""
    positions, values = _positions(features, points.columns), points.to_numpy(float)
    step, parts = max(ROWS_PER_BATCH // len(rows), 1), []
    for start in range(0, len(values), step):
        batch = values[start : start + step]
        crossed = np.tile(rows, (len(batch), 1))
        crossed[:, positions] = np.repeat(batch, len(rows), axis=0)
        parts.append(_predict(model, features, crossed).reshape(len(batch), -1))
    return np.concatenate(parts)


def _as_sum_of_trees(model: Any) -> tuple[Trees, float, type] | None:
    """Return the trees, their baseline and the precision that they compare values in, if any."""
    if isinstance(model, TreeModel) and not isinstance(model, AdaBoost):
        return model.trees_, model.baseline_, np.float64
    baseline = 0.0
    if type(model) is ensemble.GradientBoostingRegressor and model.init is None:
        members, weight = model.estimators_.ravel(), model.learning_rate
        baseline = model.init_.constant_.item()
    elif type(model) in (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor):
        members, weight = model.estimators_, 1 / len(model.estimators_)
    elif type(model) is tree.DecisionTreeRegressor:
        members, weight = [model], 1.0
    else:
        return None
    parts = [member.tree_ for member in members]
    sizes = np.array([part.node_count for part in parts], np.int64)
    roots = sizes.cumsum() - sizes
    feature, threshold, left, right, value = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("feature", "threshold", "children_left", "children_right", "value")
    )
    offset = np.repeat(roots, sizes)
    feature = np.where(left < 0, LEAF, feature)
    trees = Trees(roots, feature, threshold, left + offset, right + offset, weight * value[:, 0, 0])
    return trees, baseline, np.float32
