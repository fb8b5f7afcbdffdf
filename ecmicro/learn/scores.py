"""How good predictions were, judged against values that the model did not see."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ecmicro.errors import InputError


def rmse(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the root of the mean squared error, in the unit of the values.

    >>> rmse([1, 5], [2, 4])
    1.0
    """
    return mse(observed, mean) ** 0.5


def mse(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean squared error, in the square of the values' unit."""
    observed, mean = _paired(observed, mean)
    return float(np.mean((observed - mean) ** 2))


def mae(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean absolute error, in the unit of the values."""
    observed, mean = _paired(observed, mean)
    return float(np.mean(np.abs(observed - mean)))


def median_ae(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the median absolute error, in the unit of the values."""
    observed, mean = _paired(observed, mean)
    return float(np.median(np.abs(observed - mean)))


def mape(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return the mean absolute error in percent of each value; NaN if a value is zero.

    >>> mape([100, 200], [110, 200])
    5.0
    """
    observed, mean = _paired(observed, mean)
    return float(100 * np.mean(np.abs((observed - mean) / observed))) if observed.all() else np.nan


def r2(observed: ArrayLike, mean: ArrayLike) -> float:
    """Return R², which is also the Nash-Sutcliffe efficiency; NaN if the values do not vary."""
    observed, mean = _paired(observed, mean)
    return 1 - mse(observed, mean) / float(np.var(observed)) if np.ptp(observed) else np.nan


SCORES: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {
    score.__name__: score for score in (r2, mse, rmse, mae, median_ae, mape)
}


def point_scores(observed: ArrayLike, mean: ArrayLike) -> dict[str, float]:
    """Return every score in `SCORES`."""
    return {name: score(observed, mean) for name, score in SCORES.items()}


def loss_named(score: str) -> Callable[[ArrayLike, ArrayLike], float]:
    """Return a score as a function for which lower is better: R² changes its sign."""
    if score not in SCORES:
        raise InputError(f"{score!r} is not a score. The scores are {', '.join(SCORES)}.")
    return (lambda observed, mean: -r2(observed, mean)) if score == "r2" else SCORES[score]


def crps(observed: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> float:
    """Return the mean continuous ranked probability score of normal predictions.

    It is in the unit of the values, and lower is better. It rewards an honest ``sd`` as well as a
    close ``mean``, and equals the mean absolute error when ``sd`` is zero.
    """
    observed, mean, sd = _paired(observed, mean, sd)
    if (sd < 0).any():
        raise InputError("A predicted standard deviation is negative, so it cannot be scored.")
    error = np.abs(observed - mean)
    z = error / np.maximum(sd, 1e-100)
    twice_density = np.sqrt(2 / np.pi) * np.exp(-(np.minimum(z, 30) ** 2) / 2)
    return float(np.mean(error * (2 * ndtr(z) - 1) + sd * (twice_density - np.pi**-0.5)))


def coverage(observed: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """Return the share of the values that lie within their intervals."""
    observed, lower, upper = _paired(observed, lower, upper)
    return float(np.mean((lower <= observed) & (observed <= upper)))


def score_predictions(predictions: pd.DataFrame) -> dict[str, float]:
    """Return ``rmse, crps, coverage`` of rows with ``observed, mean, sd, lower, upper``."""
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
