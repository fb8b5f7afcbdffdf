"""Checks of a daily model's errors. Series are indexed by date, and may have gaps."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def normal_quantiles(residuals: pd.Series) -> pd.Series:
    """Return the sorted standardised residuals, indexed by what a normal sample would give."""
    values = np.sort(residuals.dropna().to_numpy(float))
    expected = ndtri((np.arange(len(values)) + 0.5) / len(values))
    standardised = (values - values.mean()) / (values.std() or 1)
    return pd.Series(standardised, pd.Index(expected, name="normal"), name=residuals.name)


def autocorrelation(residuals: pd.Series, most_days: int = 14) -> pd.Series:
    """Return the correlation of residuals that lie 1 to ``most_days`` days apart.

    Days are paired by date. Pairing by position would join held-out weeks that are months apart.
    """
    daily = residuals.sort_index().asfreq("D")
    daily -= daily.mean()
    lags = pd.RangeIndex(1, most_days + 1, name="lag_days")
    products = pd.Series([(daily * daily.shift(lag)).mean() for lag in lags], lags)
    return (products / ((daily**2).mean() or np.nan)).clip(-1, 1).rename(residuals.name)


def weekly_decomposition(series: pd.Series) -> pd.DataFrame:
    """Split a series into a seven-day mean ``trend``, a ``weekly`` cycle and a ``remainder``."""
    daily = series.sort_index().asfreq("D")
    trend = daily.rolling(7, center=True).mean()
    cycle = (daily - trend).groupby(daily.index.day_of_week).mean()
    weekly = (cycle - cycle.mean()).reindex(daily.index.day_of_week).to_numpy()
    return pd.DataFrame({"trend": trend, "weekly": weekly, "remainder": daily - trend - weekly})


def taylor_statistics(observed: pd.Series, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each column's ``correlation``, ``sd_ratio`` and ``centred_rmse`` (Taylor, 2001).

    The last two are in standard deviations of the observations, so regions can share a diagram.
    """
    spread = observed.std(ddof=0) or np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = predictions.corrwith(observed)
    return pd.DataFrame(
        {
            "correlation": correlation,
            "sd_ratio": predictions.std(ddof=0) / spread,
            "centred_rmse": predictions.sub(observed, axis=0).std(ddof=0) / spread,
        }
    )
