"""Time steps and monthly climatologies."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# The share of its days that a month needs, and of its steps that a day needs.
FEWEST_DAYS = 0.8
FEWEST_STEPS = 0.75


def is_daily(times: pd.Index | pd.Series, places: ArrayLike = 0) -> bool:
    """Say whether times are days or finer, and not months.

    Periods say so themselves. Dates are daily if a place's month typically has several.

    >>> is_daily(pd.to_datetime(["2020-01-15", "2020-02-15"]))
    False
    """
    if isinstance(times, pd.PeriodIndex):
        return times.freqstr == "D"
    days = pd.DataFrame({"day": np.asarray(times, "datetime64[D]"), "place": places})
    days = days.dropna().drop_duplicates()
    months = days.assign(day=days.day.to_numpy("datetime64[M]")).drop_duplicates()
    return len(days) > 1.5 * len(months)


def monthly_climatology(values: ArrayLike, month_of_year: ArrayLike) -> np.ndarray:
    """Return the mean of each row in each calendar month; NaN where it has no value.

    Parameters
    ----------
    values
        Places by days or months.
    month_of_year
        Of each column, from 1 to 12.

    Examples
    --------
    >>> monthly_climatology([[1.0, 5.0, 3.0]], [1, 2, 1])[0, :3].tolist()
    [2.0, 5.0, nan]
    """
    values = np.asarray(values, float)
    members = (np.asarray(month_of_year)[:, None] == np.arange(1, 13)).astype(float)
    counts = np.isfinite(values) @ members
    return np.nan_to_num(values) @ members / np.where(counts > 0, counts, np.nan)


def monthly_means(days: pd.DataFrame) -> pd.DataFrame:
    """Return days by places as months by places; NaN where a month lacks too many days."""
    months = days.groupby(days.index.asfreq("M"))
    means = months.mean()
    return means.where(months.count().ge(FEWEST_DAYS * means.index.days_in_month, axis=0))


def solar_timezone(lon: ArrayLike) -> str:
    """Return the nautical time zone of the middle of these longitudes.

    >>> solar_timezone([-118.2, -122.4])
    'Etc/GMT+8'
    """
    middle = np.degrees(np.angle(np.nanmean(np.exp(1j * np.radians(lon)))))
    return f"Etc/GMT{-round(middle / 15):+d}"
