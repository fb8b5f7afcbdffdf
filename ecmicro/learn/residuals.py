"""Checks of a daily model's errors. Series are indexed by date, and may have gaps."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def normal_quantiles(residuals: pd.Series) -> pd.Series:
    """Return the points of a normal quantile-quantile (QQ) plot.

    Parameters
    ----------
    residuals
        In any unit. Gaps are left out.

    Returns
    -------
    pandas.Series
        The sorted standardised residuals, indexed by the quantiles of a normal sample.

    References
    ----------
    Wilk and Gnanadesikan (1968), Probability plotting methods for the analysis of data, Biometrika
    55.

    Examples
    --------
    >>> normal_quantiles(pd.Series([30.0, 10.0])).tolist()
    [-1.0, 1.0]
    """
    values = np.sort(residuals.dropna().to_numpy(float))
    expected = ndtri((np.arange(len(values)) + 0.5) / len(values))
    standardised = (values - values.mean()) / (values.std() or 1)
    return pd.Series(standardised, pd.Index(expected, name="normal"), name=residuals.name)


def autocorrelation(residuals: pd.Series, most_days: int = 14) -> pd.Series:
    """Return the correlation of residuals that lie 1 to ``most_days`` days apart.

    Days are paired by date. Pairing by position would join held-out weeks that are months apart.

    Parameters
    ----------
    residuals
        By date, in any unit.
    most_days
        The longest lag, in days.

    Returns
    -------
    pandas.Series
        From -1 to 1, by ``lag_days``.

    References
    ----------
    Hyndman and Athanasopoulos (2021), Forecasting: Principles and Practice, 3rd edition.

    Examples
    --------
    >>> zigzag = pd.Series([1.0, -1.0] * 5, pd.date_range("2024-01-01", periods=10))
    >>> autocorrelation(zigzag, most_days=2).tolist()
    [-1.0, 1.0]
    """
    daily = residuals.sort_index().asfreq("D")
    daily -= daily.mean()
    lags = pd.RangeIndex(1, most_days + 1, name="lag_days")
    products = pd.Series([(daily * daily.shift(lag)).mean() for lag in lags], lags)
    return (products / ((daily**2).mean() or np.nan)).clip(-1, 1).rename(residuals.name)


def weekly_decomposition(series: pd.Series) -> pd.DataFrame:
    """Split a daily series by classical additive decomposition, with a period of a week.

    Parameters
    ----------
    series
        By date, in any unit.

    Returns
    -------
    pandas.DataFrame
        By date, in that unit: the centred seven-day mean ``trend``, the ``weekly`` cycle and the
        ``remainder``.

    References
    ----------
    Hyndman and Athanasopoulos (2021), Forecasting: Principles and Practice, 3rd edition.

    Examples
    --------
    >>> load = pd.Series(([9.0] * 5 + [2.0] * 2) * 3, pd.date_range("2024-01-01", periods=21))
    >>> weekly_decomposition(load).loc["2024-01-06"].tolist()
    [7.0, -5.0, 0.0]
    """
    daily = series.sort_index().asfreq("D")
    trend = daily.rolling(7, center=True).mean()
    cycle = (daily - trend).groupby(daily.index.day_of_week).mean()
    weekly = (cycle - cycle.mean()).reindex(daily.index.day_of_week).to_numpy()
    return pd.DataFrame({"trend": trend, "weekly": weekly, "remainder": daily - trend - weekly})


def taylor_statistics(observed: pd.Series, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the statistics of a Taylor diagram.

    Parameters
    ----------
    observed, predictions
        The values, and a column for each model, on one index and in one unit.

    Returns
    -------
    pandas.DataFrame
        By model: ``correlation``, ``sd_ratio`` and ``centred_rmse``. The last two are in standard
        deviations of the observations, so regions can share a diagram.

    References
    ----------
    Taylor (2001), Summarizing multiple aspects of model performance in a single diagram, Journal of
    Geophysical Research 106.

    Examples
    --------
    >>> observed = pd.Series([1.0, 2.0, 4.0])
    >>> taylor_statistics(observed, pd.DataFrame({"double": 2 * observed})).round(2)
            correlation  sd_ratio  centred_rmse
    double          1.0       2.0           1.0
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
