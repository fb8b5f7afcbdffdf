"""A tariff's seasons, which share out the days of the year."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.dates import month_of_year

ALL = "all"
_LEAP_YEAR = pd.date_range("2000-01-01", "2000-12-31")


def season_of_days(
    seasons: Mapping[str, object], days: pd.DatetimeIndex = _LEAP_YEAR
) -> np.ndarray:
    """Return each day's position among the seasons; 0 throughout if there are none.

    >>> season_of_days({"summer": "05-15/10-31", "winter": "11-01/05-14"})[[134, 135]].tolist()
    [1, 0]
    """
    if not seasons:
        return np.zeros(len(days), int)
    members = np.array([_days_of(name, spelling) for name, spelling in seasons.items()])
    if (wrong := members.sum(axis=0) != 1).any():
        problem = "two seasons" if members[:, wrong.argmax()].any() else "no season"
        raise InputError(
            f"{_LEAP_YEAR[wrong.argmax()]:%B %d} is in {problem}. Every day needs one."
        )
    by_date = pd.Series(members.argmax(axis=0), _LEAP_YEAR.month * 100 + _LEAP_YEAR.day)
    return by_date[days.month * 100 + days.day].to_numpy()


def _days_of(name: str, spelling: object) -> np.ndarray:
    if isinstance(spelling, list) and all(month_of_year(str(month)) for month in spelling):
        return _LEAP_YEAR.month.isin([month_of_year(str(month)) for month in spelling])
    span = re.fullmatch(r"(\d\d?)-(\d\d?) *(?:/|to) *(\d\d?)-(\d\d?)", str(spelling).strip())
    if not span:
        raise InputError(
            f"The season {name!r} is a list of months, such as [6, 7, 8], or its first and last "
            'day, such as "05-01/10-31".'
        )
    date = _LEAP_YEAR.month * 100 + _LEAP_YEAR.day
    first, last = (100 * int(span[k]) + int(span[k + 1]) for k in (1, 3))
    last += last == 228
    return (date >= first) & (date <= last) if first <= last else (date >= first) | (date <= last)
