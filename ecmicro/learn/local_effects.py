"""Accumulated local effects (Apley and Zhu, 2020).

Partial dependence asks a model about rows that cannot occur, such as a hot day with a freezing
night. Here each row moves only a small step from where it was observed, and the steps are added up.
"""

from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.learn.explanation import predict_table
from ecmicro.learn.gam import MOST_LEVELS

DEFAULT_BINS = 20


def accumulated_effects(
    model: Any,
    features: pd.DataFrame,
    column: str,
    *,
    bins: int | None = None,
    categorical: bool | None = None,
) -> pd.DataFrame:
    """Return the accumulated local effect (ALE) of one column.

    Parameters
    ----------
    model
        A fitted regressor.
    features
        The rows to average over, with the columns that the model was fitted on.
    column
        The feature to explain; it may have no gaps.
    bins
        The steps of a numeric column, which hold equal numbers of rows; 20 by default.
    categorical
        Step between the column's levels in their sorted order. It is the default for text, and for
        a column with at most seven values unless ``bins`` is given.

    Returns
    -------
    pandas.DataFrame
        By level or bin edge: the ``effect`` about the mean prediction, in the target's unit, and
        the count of ``rows``.

    References
    ----------
    Apley and Zhu (2020), Visualizing the effects of predictor variables in black box supervised
    learning models, Journal of the Royal Statistical Society B 82.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> features = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 0, 1]})
    >>> model = LinearRegression().fit(features, 2 * features.a + features.b)
    >>> accumulated_effects(model, features, "a").effect.round(2).tolist()
    [-3.0, -1.0, 1.0, 3.0]
    """
    if column not in features or features[column].isna().any():
        raise InputError(f"Name a feature with no gaps, among {quote_some(features, 12)}.")
    values = features[column]
    is_text = not pd.api.types.is_numeric_dtype(values)
    if categorical is None:
        categorical = is_text or (bins is None and values.nunique() <= MOST_LEVELS)
    if is_text and not categorical:
        raise InputError(f"{column!r} is not numeric, so it can only be categorical.")
    if bins is not None and (categorical or bins < 1):
        raise InputError("bins is a count of at least 1, for a column that is not categorical.")

    def predict_at(moved: np.ndarray) -> np.ndarray:
        rows = features.assign(**{column: pd.Series(moved, features.index, values.dtype)})
        return predict_table(model, rows)

    if categorical or values.nunique() < 2:
        levels, level = np.unique(values.to_numpy(), return_inverse=True)
        here = predict_at(levels[level])
        up = predict_at(levels[np.minimum(level + 1, len(levels) - 1)]) - here
        down = here - predict_at(levels[np.maximum(level - 1, 0)])
        # The step between two levels is averaged over the rows of both.
        counts = np.bincount(level)
        steps = np.bincount(level, up)[:-1] + np.bincount(level, down)[1:]
        effect = np.append(0, np.cumsum(steps / (counts[:-1] + counts[1:])))
        effect -= np.average(effect, weights=counts)
        return pd.DataFrame({"effect": effect, "rows": counts}, pd.Index(levels, name=column))
    edges, step = equal_bins(values.to_numpy(), bins or DEFAULT_BINS)
    change = predict_at(edges[step + 1]) - predict_at(edges[step])
    return accumulate(change, edges, step).rename_axis(column)


def equal_bins(values: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges of bins with about equal counts, none empty, and each value's bin."""
    edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="inverted_cdf"))
    return edges, np.maximum(np.searchsorted(edges, values) - 1, 0)


def accumulate(change: np.ndarray, edges: np.ndarray, step: np.ndarray) -> pd.DataFrame:
    """Add up the mean ``change`` of the rows across each bin, and centre the sum."""
    counts = np.bincount(step)
    effect = np.append(0, np.cumsum(np.bincount(step, change) / counts))
    effect -= np.average((effect[:-1] + effect[1:]) / 2, weights=counts)
    return pd.DataFrame({"effect": effect, "rows": np.append(0, counts)}, edges)
