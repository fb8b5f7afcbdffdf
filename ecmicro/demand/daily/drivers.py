"""The features that drive demand: their normals, gaps and thermal memory, on consecutive days."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.limits import require_at_most
from ecmicro.demand.daily.calendar import picked_by, public_holidays, recurring_holidays
from ecmicro.weather import units
from ecmicro.weather.variables import COLUMNS, variable_name

TEMPERATURE, HOLIDAY = "tmean_c", "holiday"
# What these are when nothing is said of them: no pandemic.
NO_PANDEMIC = {"stringency": 0.0, "workplaces": 0.0}
YEAR_DAYS = 365.25
# Days after which a temperature has lost half its weight: air and furniture, walls, the habit of
# heating, and the ground.
HALF_LIVES = (1, 3, 10, 30)
LEAD_IN_DAYS = 365
# The effective temperature, under the key that saved models have.
EFFECTIVE = "felt"

MOST_DAYS, MOST_COLUMNS = 120_000, 60


def temperatures(columns: pd.Index) -> list[str]:
    """Return the columns that are temperatures, which is those that end in ``_c``."""
    return [name for name in columns if name.endswith("_c")]


def warmed(features: pd.DataFrame, degrees: float | np.ndarray) -> pd.DataFrame:
    """Return the features with every temperature raised."""
    return features.assign(**{c: features[c] + degrees for c in temperatures(features.columns)})


def harmonics(dates: pd.DatetimeIndex, first: int, last: int, decay: float = 0.0) -> np.ndarray:
    """Return sines and cosines with ``first`` to ``last`` cycles a year, damped by their order."""
    phase = 2 * np.pi * (dates.day_of_year.to_numpy() - 1) / (365 + dates.is_leap_year)
    cycles = np.arange(first, last + 1)
    angles, damping = np.outer(phase, cycles), (first / cycles) ** decay
    return np.hstack([np.sin(angles) * damping, np.cos(angles) * damping])


def normal_values(observed: pd.Series, dates: pd.DatetimeIndex) -> np.ndarray:
    """Return what a column usually is at these times of year."""
    known = observed.dropna()
    if observed.name in NO_PANDEMIC:
        return np.full(len(dates), NO_PANDEMIC[str(observed.name)])
    # An economic series has no normal to return to.
    if observed.name == "gdp":
        return np.interp(day_numbers(dates), day_numbers(known.index), known)
    waves = harmonics(known.index, 1, 3, decay=1)
    weights = np.linalg.solve(waves.T @ waves + np.eye(6), waves.T @ (known - known.mean()))
    usual = known.mean() + harmonics(dates, 1, 3, decay=1) @ weights
    return usual.clip(known.min(), known.max())


def filled(given: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps in consecutive days, by the normals and the persistence of ``observed``.

    A short gap is bridged from its two sides, and a long one relaxes to the normal.
    """
    complete, day = given.copy(), pd.Series(np.arange(len(given), dtype=float), given.index)
    for name in given.columns[given.isna().any()]:
        past = observed[name] - normal_values(observed[name], observed.index)
        keeps = np.nan_to_num((past * past.shift()).mean() / ((past**2).mean() or 1)).clip(0, 0.99)
        normal = normal_values(observed[name], given.index)
        anomaly, known = given[name] - normal, day.where(given[name].notna())
        before, after = (
            keeps ** (day - s).abs().fillna(np.inf) for s in (known.ffill(), known.bfill())
        )
        # The expected value of a first-order autoregression between two known days.
        bridged = before * (1 - after**2) * anomaly.ffill().fillna(0)
        bridged += after * (1 - before**2) * anomaly.bfill().fillna(0)
        bridged /= np.maximum(1 - (before * after) ** 2, 1e-12)
        complete[name] = given[name].fillna(normal + bridged)
    return complete


def exponential_mean(values: np.ndarray, half_life: float) -> np.ndarray:
    """Return the exponentially weighted mean of each day and those before it."""
    kept = 0.5 ** (1 / half_life)
    return lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def thermal_memory(today: np.ndarray) -> dict[str, np.ndarray]:
    """Return the effective temperature, the lagged ones and their exponential means."""
    padded = np.pad(today, (2, 0), "edge")
    return {
        EFFECTIVE: 0.4 * today + 0.6 * exponential_mean(today, 1.5),
        "today": today,
        "yesterday": padded[1:-1],
        "two days ago": padded[:-2],
        **{f"{days} days": exponential_mean(today, days) for days in HALF_LIVES},
    }


def day_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    """Return the days since 1970."""
    return dates.to_numpy("datetime64[D]").astype(np.int64)


@dataclass(frozen=True, eq=False)
class TrainingDays:
    """The features as they were given, on consecutive days.

    Attributes
    ----------
    holiday_rules
        The rules that give the holidays of other years, where no country is known.
    format_1
        Whether ecmicro 0.1 read the days. It named some columns otherwise than today's reader.
    """

    days: pd.DataFrame
    country: str | None
    holiday_rules: list[str]
    format_1: bool = False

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
        features = _as_format_1(features, self.days) if self.format_1 else features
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

    def temperature_sd(self, features: pd.DataFrame, dates: pd.DatetimeIndex) -> np.ndarray:
        """Return the standard deviation of each date's temperature: 0 where it is known."""
        if TEMPERATURE not in self.days:
            return np.zeros(len(dates))
        past = self.days[TEMPERATURE]
        given = features.reindex(dates, columns=[TEMPERATURE])[TEMPERATURE]
        unknown = (given.isna() & past.reindex(dates).isna()).to_numpy()
        return unknown * (past - normal_values(past, past.index)).std()


def _as_format_1(features: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """Add the fitted columns that the features hold under today's names, in their fitted units."""
    unused = features.columns.difference(fitted.columns)
    by_variable = {variable_name(column): features[column] for column in unused}
    found = {}
    for name in fitted.columns.difference(features.columns):
        variable = variable_name(name.removesuffix("_c"))
        if variable not in COLUMNS or (values := by_variable.get(variable)) is None:
            continue
        if variable == "pr" and values.name == COLUMNS["pr"]:
            values = values / units.mm_per_unit(name)
        elif variable != "pr" and values.name == COLUMNS[variable] and not name.endswith("_c"):
            named = units.named_unit(name, units.TEMPERATURE_UNITS)
            unit = name if named else units.only_possible_unit(fitted[name].to_numpy(), True)
            values = units.from_celsius(values, unit or "C")
        found[name] = values
    return features.assign(**found)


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
