"""How good predictions were, scored against values that the model did not see."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ecmicro.core.errors import InputError


def rmse(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the root mean squared error.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        In the unit of the values.

    Examples
    --------
    >>> rmse([1, 5], [2, 4])
    1.0
    """
    return mse(observed, mean) ** 0.5


def mse(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean squared error.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        In the square of the values' unit.

    Examples
    --------
    >>> mse([1, 5], [3, 5])
    2.0
    """
    observed, mean = _paired(observed, mean)
    return float(np.mean((observed - mean) ** 2))


def mae(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean absolute error.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        In the unit of the values.

    Examples
    --------
    >>> mae([1, 5], [4, 4])
    2.0
    """
    observed, mean = _paired(observed, mean)
    return float(np.mean(np.abs(observed - mean)))


def median_ae(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the median absolute error.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        In the unit of the values.

    Examples
    --------
    >>> median_ae([1, 5, 9], [2, 6, 0])
    1.0
    """
    observed, mean = _paired(observed, mean)
    return float(np.median(np.abs(observed - mean)))


def mape(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean absolute percentage error.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        In percent; NaN if a value is zero.

    Examples
    --------
    >>> mape([100, 200], [110, 200])
    5.0
    """
    observed, mean = _paired(observed, mean)
    return float(100 * np.mean(np.abs((observed - mean) / observed))) if observed.all() else np.nan


def r2(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return R², which is also the Nash-Sutcliffe efficiency.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    float
        1 for exact predictions and 0 for the values' mean; NaN if the values do not vary.

    References
    ----------
    Nash and Sutcliffe (1970), River flow forecasting through conceptual models, part I, Journal of
    Hydrology 10.

    Examples
    --------
    >>> r2([0, 4], [1, 3])
    0.75
    """
    observed, mean = _paired(observed, mean)
    return 1 - mse(observed, mean) / float(np.var(observed)) if np.ptp(observed) else np.nan


SCORES: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {
    score.__name__: score for score in (r2, mse, rmse, mae, median_ae, mape)
}


def point_scores(observed: ArrayLike, mean: ArrayLike) -> dict[str, float]:
    """Return every score of point predictions.

    Parameters
    ----------
    observed, mean
        The values and their predictions, in one unit, of one shape and without gaps.

    Returns
    -------
    dict
        ``r2, mse, rmse, mae, median_ae, mape``, each as the function of that name gives it.

    Examples
    --------
    >>> point_scores([0, 4], [1, 3])["rmse"]
    1.0
    """
    return {name: score(observed, mean) for name, score in SCORES.items()}


def loss_named(score: str) -> Callable[[ArrayLike, ArrayLike], float]:
    """Return a score as a function for which lower is better: R² changes its sign."""
    if score not in SCORES:
        raise InputError(f"{score!r} is not a score. The scores are {', '.join(SCORES)}.")
    return (lambda observed, mean: -r2(observed, mean)) if score == "r2" else SCORES[score]


def crps(observed: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> float:
    """Return the mean continuous ranked probability score (CRPS) of normal predictions.

    It rewards a calibrated ``sd`` as well as a close ``mean``.

    Parameters
    ----------
    observed, mean, sd
        The values, and the mean and standard deviation predicted for each, in one unit.

    Returns
    -------
    float
        In the unit of the values; lower is better. With ``sd`` of zero it is the mean absolute
        error.

    References
    ----------
    Gneiting and Raftery (2007), Strictly proper scoring rules, prediction, and estimation, Journal
    of the American Statistical Association 102.

    Examples
    --------
    >>> round(crps([0], [0], [1]), 3)
    0.234
    """
    observed, mean, sd = _paired(observed, mean, sd)
    if (sd < 0).any():
        raise InputError("A predicted standard deviation is negative, so it cannot be scored.")
    error = np.abs(observed - mean)
    z = error / np.maximum(sd, 1e-100)
    twice_density = np.sqrt(2 / np.pi) * np.exp(-(np.minimum(z, 30) ** 2) / 2)
    return float(np.mean(error * (2 * ndtr(z) - 1) + sd * (twice_density - np.pi**-0.5)))


def coverage(observed: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """Return the share of the values that lie within their intervals.

    Parameters
    ----------
    observed, lower, upper
        The values and the ends of their intervals, in one unit. An end counts as inside.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> coverage([1, 9], [0, 0], [2, 2])
    0.5
    """
    observed, lower, upper = _paired(observed, lower, upper)
    return float(np.mean((lower <= observed) & (observed <= upper)))


def score_predictions(predictions: pd.DataFrame) -> dict[str, float]:
    """Score predictions and their uncertainty.

    Parameters
    ----------
    predictions
        Rows of ``observed, mean, sd, lower, upper``, in one unit.

    Returns
    -------
    dict
        ``rmse`` and ``crps`` in that unit, and ``coverage`` from 0 to 1.

    Examples
    --------
    >>> rows = pd.DataFrame([{"observed": 1, "mean": 2, "sd": 0, "lower": 2, "upper": 2}])
    >>> score_predictions(rows)
    {'rmse': 1.0, 'crps': 1.0, 'coverage': 0.0}
    """
    observed = predictions["observed"]
    return {
        "rmse": rmse(observed, predictions["mean"]),
        "crps": crps(observed, predictions["mean"], predictions["sd"]),
        "coverage": coverage(observed, predictions["lower"], predictions["upper"]),
    }


def _paired(*columns: ArrayLike) -> list[np.ndarray]:
    """Refuse what would be scored wrongly in silence: broadcasting, and gaps."""
    arrays = [np.asarray(column, float) for column in columns]
    if len({array.shape for array in arrays}) > 1 or not arrays[0].size:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"Scores need one prediction for each value, but the shapes are {shapes}.")
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("Some values or predictions are missing. Drop those rows before scoring.")
    return arrays
