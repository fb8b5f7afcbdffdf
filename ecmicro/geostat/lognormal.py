"""Predictions as a table, and their way back from logarithms."""

import numpy as np
import pandas as pd

Z_95 = 1.959963984540054


def normal_table(mean: np.ndarray, sd: np.ndarray, index: pd.Index | None = None) -> pd.DataFrame:
    """Return ``mean, sd, lower, upper``, the last two bounding a 95% interval."""
    columns = {"mean": mean, "sd": sd, "lower": mean - Z_95 * sd, "upper": mean + Z_95 * sd}
    return pd.DataFrame(columns, index, copy=False)


def from_log10(predicted: pd.DataFrame) -> pd.DataFrame:
    """Turn normal predictions of a log10 into ``mean, sd, lower, upper, median`` of the quantity.

    Ten to the predicted log is the median. The mean lies above it, and totals of medians fall
    short.

    >>> from_log10(pd.DataFrame({"mean": [3.0], "sd": [0.2]})).round()
         mean     sd  lower   upper  median
    0  1112.0  540.0  406.0  2466.0  1000.0
    """
    centre, spread = np.log(10) * predicted["mean"], np.log(10) * predicted["sd"]
    mean = np.exp(centre + spread**2 / 2)
    return pd.DataFrame(
        {
            "mean": mean,
            "sd": mean * np.sqrt(np.expm1(spread**2)),
            "lower": np.exp(centre - Z_95 * spread),
            "upper": np.exp(centre + Z_95 * spread),
            "median": np.exp(centre),
        }
    )


def log10_of_average(
    mean: np.ndarray, covariance: np.ndarray, noise: np.ndarray
) -> tuple[float, float]:
    """Return the mean and variance of log10 of the average of ``10**value`` over normal values.

    The average is taken as lognormal with its true first two moments (Fenton's approximation).
    Independent ``noise`` raises the average but, averaging out, adds nothing to its variance.
    """
    ln10 = np.log(10)
    expected = np.exp(ln10 * mean + ln10**2 * (covariance.diagonal() + noise) / 2)
    shares = expected / expected.sum()
    variance = np.log1p(shares @ np.expm1(ln10**2 * covariance) @ shares)
    return (np.log(expected.mean()) - variance / 2) / ln10, variance / ln10**2
