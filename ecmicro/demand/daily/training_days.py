"""The days that a model was fitted on, from which it completes the days that it is asked about."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecmicro.demand.daily.calendar import picked_by, public_holidays, recurring_holidays
from ecmicro.demand.daily.drivers import HOLIDAY, LEAD_IN_DAYS, TEMPERATURE, filled, normal_values
from ecmicro.errors import InputError, quote_some
from ecmicro.limits import require_at_most

MOST_DAYS, MOST_COLUMNS = 120_000, 60


@dataclass(frozen=True, eq=False)
class TrainingDays:
    """The features as they were given, on consecutive days.

    Attributes
    ----------
    holiday_rules
        The rules that give the holidays of other years, where no country is known.
    """

    days: pd.DataFrame
    country: str | None
    holiday_rules: list[str]

    @classmethod
    def of(cls, features: pd.DataFrame, country: str | None) -> TrainingDays:
        days = by_date(features).dropna(axis=1, how="all").asfreq("D")
        require_at_most(days.shape[1], MOST_COLUMNS, "features", "Choose some with --feature.")
        if HOLIDAY not in days:
            days[HOLIDAY] = public_holidays(country, days.index) if country else 0.0
        return cls(days, country, recurring_holidays(days[HOLIDAY].dropna()))

    def around(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return every column for consecutive days, from a year before the features to past them.

        A value that the features lack is the history's, and failing that is filled in.
        """
        first, last = features.index[[0, -1]]
        dates = pd.date_range(first - pd.Timedelta(days=LEAD_IN_DAYS), last + pd.Timedelta(days=2))
        days = features.reindex(dates, columns=self.days.columns).fillna(self.days.reindex(dates))
        usual = (
            public_holidays(self.country, dates)
            if self.country
            else picked_by(self.holiday_rules, dates).any(axis=1)
        )
        days[HOLIDAY] = days[HOLIDAY].fillna(pd.Series(usual, dates, float)).gt(0).astype(float)
        return filled(days, self.days)

    def temperature_doubt(self, features: pd.DataFrame, dates: pd.DatetimeIndex) -> np.ndarray:
        """Return the standard deviation of each date's temperature: 0 where it is known."""
        if TEMPERATURE not in self.days:
            return np.zeros(len(dates))
        past = self.days[TEMPERATURE]
        given = features.reindex(dates, columns=[TEMPERATURE])[TEMPERATURE]
        unknown = (given.isna() & past.reindex(dates).isna()).to_numpy()
        return unknown * (past - normal_values(past, past.index)).std()


def by_date(features: pd.DataFrame) -> pd.DataFrame:
    """Return features as numbers, indexed by their dates in order."""
    days = features.drop(columns="date", errors="ignore").rename(columns=str)
    days = days.set_axis(dates_of(features)).sort_index()
    if days.index.has_duplicates:
        twice = days.index[days.index.duplicated()].strftime("%Y-%m-%d")
        raise InputError(
            f"Dates such as {quote_some(twice)} occur more than once. read_daily brings hours and "
            "repeats to one row a day."
        )
    span = (days.index[-1] - days.index[0]).days
    require_at_most(span, MOST_DAYS, "days from first to last", "Check the years of the dates.")
    if text := [name for name in days if not pd.api.types.is_numeric_dtype(days[name])]:
        raise InputError(f"{quote_some(text)} must be numbers. read_daily encodes text.")
    return days.astype(float).replace([np.inf, -np.inf], np.nan)


def dates_of(features: pd.DataFrame) -> pd.DatetimeIndex:
    """Return the day of each row, from a ``date`` column or the index."""
    given = pd.Index(features["date"]) if "date" in features else features.index
    try:
        if pd.api.types.is_numeric_dtype(given) or given.hasnans or not len(given):
            raise ValueError
        dates = given.to_timestamp() if isinstance(given, pd.PeriodIndex) else given
        dates = pd.to_datetime(dates, format="ISO8601")
    except (ValueError, TypeError, NotImplementedError):
        raise InputError(
            "A daily model needs a date for every row, as the index or in a column named date. "
            "read_daily reads other spellings than YYYY-MM-DD."
        ) from None
    return dates.tz_localize(None).normalize().as_unit("us").rename("date")
