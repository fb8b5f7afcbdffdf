"""The log-normal back-transform, for predictions made in log10."""

import numpy as np
import pandas as pd

from ecmicro.core.statistics import Z_95
from ecmicro.geostat.coordinates import geometry_of, with_geometry


def from_log10(predicted: pd.DataFrame) -> pd.DataFrame:
    """Turn normal predictions of a log10 into predictions of the quantity itself.

    Ten to the predicted log is the median. The mean lies above it, and totals of medians fall
    short.

    Parameters
    ----------
    predicted
        Rows of ``mean, sd``, in log10 units.

    Returns
    -------
    pandas.DataFrame
        ``mean, sd, lower, upper, median`` in the quantity's unit, with the same index and any
        geometry.

    References
    ----------
    Aitchison and Brown (1957), The Lognormal Distribution.

    Examples
    --------
    >>> from_log10(pd.DataFrame({"mean": [3.0], "sd": [0.2]})).round()
         mean     sd  lower   upper  median
    0  1112.0  540.0  406.0  2466.0  1000.0
    """
    centre, spread = np.log(10) * predicted["mean"], np.log(10) * predicted["sd"]
    mean = np.exp(centre + spread**2 / 2)
    table = pd.DataFrame(
        {
            "mean": mean,
            "sd": mean * np.sqrt(np.expm1(spread**2)),
            "lower": np.exp(centre - Z_95 * spread),
            "upper": np.exp(centre + Z_95 * spread),
            "median": np.exp(centre),
        }
    )
    return with_geometry(table, geometry_of(predicted))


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
