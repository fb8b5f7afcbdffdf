"""What a fitted model has learnt: partial dependence, ICE curves and permutation importance."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import ensemble, tree

from ecmicro.core.errors import InputError, quote_some
from ecmicro.learn.scores import loss_named
from ecmicro.learn.tree_models import AdaBoost, TreeModel
from ecmicro.learn.trees import LEAF, Trees, mean_over_grid

ROWS_PER_BATCH = 50_000
MOST_RECURSION_CELLS = 1_000_000
NO_COLUMN = -2


def grid_of(values: ArrayLike, points: int = 100) -> np.ndarray:
    """Return evenly spaced values over the observed range, or the distinct values if fewer.

    Parameters
    ----------
    values
        A column's values.
    points
        The most grid points.

    Returns
    -------
    numpy.ndarray
        Ascending, in the unit of the values.

    Examples
    --------
    >>> grid_of([0, 1, 7, 10], points=3)
    array([ 0.,  5., 10.])
    """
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
    model
        A fitted regressor.
    features
        The rows to average over, with the columns that the model was fitted on.
    grids
        By column, the values to set it to, in its own unit.

    Returns
    -------
    pandas.Series
        In the target's unit, indexed by the grids' product, so ``.unstack()`` turns two columns
        into a surface.

    References
    ----------
    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of
    Statistics 29.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> features = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 0, 1]})
    >>> model = LinearRegression().fit(features, 2 * features.a + features.b)
    >>> partial_dependence(model, features, {"a": [0, 10]}).round(2).tolist()
    [0.5, 20.5]
    """
    _positions(features, [*grids])
    axes = [np.unique(np.asarray(values, float)) for values in grids.values()]
    index = pd.MultiIndex.from_product(axes, names=[*grids])
    if (means := _by_recursion(model, features, [*grids], axes)) is None:
        means = _by_brute_force(model, features, index.to_frame(index=False))
    means = means.ravel()
    return pd.Series(means, index if len(axes) > 1 else index.get_level_values(0), name="mean")


def mean_prediction_at(model: Any, features: pd.DataFrame, points: pd.DataFrame) -> pd.Series:
    """Return the partial dependence at any points, which need not form a grid.

    Parameters
    ----------
    model
        A fitted regressor.
    features
        The rows to average over, with the columns that the model was fitted on.
    points
        Rows of values for some of the features' columns.

    Returns
    -------
    pandas.Series
        In the target's unit, on the points' index.

    References
    ----------
    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of
    Statistics 29.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> features = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 0, 1]})
    >>> model = LinearRegression().fit(features, 2 * features.a + features.b)
    >>> mean_prediction_at(model, features, pd.DataFrame({"a": [5]})).round(2).tolist()
    [10.5]
    """
    _positions(features, points.columns)
    axes, at = zip(
        *(np.unique(v, return_inverse=True) for v in points.to_numpy(float).T), strict=True
    )
    small = math.prod(map(len, axes)) <= MOST_RECURSION_CELLS
    grid = _by_recursion(model, features, points.columns, axes) if small else None
    means = _by_brute_force(model, features, points) if grid is None else grid[at]
    return pd.Series(means, points.index, name="mean")


def individual_curves(
    model: Any, features: pd.DataFrame, column: str, grid: ArrayLike | None = None
) -> pd.DataFrame:
    """Return individual conditional expectation (ICE) curves: each row's prediction over a grid.

    Parameters
    ----------
    model
        A fitted regressor.
    features
        A curve is drawn for each of these rows.
    column
        The feature that moves.
    grid
        Its values; by default `grid_of` the observed ones.

    Returns
    -------
    pandas.DataFrame
        In the target's unit, with the features' index and a column for each grid value. Its mean
        over rows is the partial dependence.

    References
    ----------
    Goldstein, Kapelner, Bleich and Pitkin (2015), Peeking inside the black box, Journal of
    Computational and Graphical Statistics 24.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> features = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 0, 1]})
    >>> model = LinearRegression().fit(features, 2 * features.a + features.b)
    >>> individual_curves(model, features, "a", [1, 2]).loc[0].round(2).tolist()
    [3.0, 5.0]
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
    groups: Mapping[str, str | Sequence[str]] | None = None,
    score: str = "r2",
    repeats: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """Return how much worse the score gets when a column is shuffled.

    Parameters
    ----------
    model
        A fitted regressor.
    features, target
        Held-out rows, and their values.
    groups
        By the name of a group, the column or columns to shuffle together; each column alone by
        default.
    score
        One of ``r2, mse, rmse, mae, median_ae, mape``.
    repeats
        How many shuffles to average.
    seed
        The same seed gives the same result.

    Returns
    -------
    pandas.DataFrame
        ``importance`` in the score's unit, and its ``sd`` over the repeats; the most important
        first.

    References
    ----------
    Breiman (2001), Random forests, Machine Learning 45.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> features = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 0, 1]})
    >>> model = LinearRegression().fit(features, 2 * features.a + features.b)
    >>> permutation_importance(model, features, model.predict(features)).index.tolist()
    ['a', 'b']
    """
    if repeats < 1:
        raise InputError(f"Importance needs at least one repeat, not {repeats}.")
    loss, rng = loss_named(score), np.random.default_rng(seed)
    rows = features.to_numpy(float)
    baseline = loss(target, _predict(model, features, rows))
    orders = [rng.permutation(len(rows)) for _ in range(repeats)]
    losses = {}
    for name, columns in (groups or {column: [column] for column in features}).items():
        positions, shuffled = _positions(features, columns), np.tile(rows, (repeats, 1))
        shuffled[:, positions] = rows[np.concatenate(orders)][:, positions]
        means = _predict(model, features, shuffled).reshape(repeats, -1)
        losses[name] = [loss(target, mean) - baseline for mean in means]
    table = pd.DataFrame(losses).agg(["mean", "std"]).T.set_axis(["importance", "sd"], axis=1)
    return table.rename_axis("feature").sort_values("importance", ascending=False, kind="stable")


def _positions(features: pd.DataFrame, columns: str | Sequence[str]) -> np.ndarray:
    columns = [columns] if isinstance(columns, str) else columns
    positions = features.columns.get_indexer(columns)
    if not len(positions) or (positions < 0).any():
        raise InputError(
            f"Name some of the features, {quote_some(features, 12)}, not [{quote_some(columns)}]."
        )
    return positions


def _by_recursion(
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


def _by_brute_force(model: Any, features: pd.DataFrame, points: pd.DataFrame) -> np.ndarray:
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


def predict_table(model: Any, table: pd.DataFrame) -> np.ndarray:
    """Predict with the columns as the model was fitted: by name, or else as an array."""
    names = getattr(model, "feature_names_in_", None)
    return np.ravel(model.predict(table.to_numpy() if names is None else table[names]))


def _predict(model: Any, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    return predict_table(model, pd.DataFrame(rows, columns=features.columns, copy=False))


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
