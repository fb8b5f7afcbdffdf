"""From the days' columns to the standardised series that the model's terms are built on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.core.statistics import least_squares
from ecmicro.demand.daily.calendar import picked_by, recurring_holidays
from ecmicro.demand.daily.drivers import (
    EFFECTIVE,
    HOLIDAY,
    TEMPERATURE,
    day_numbers,
    exponential_mean,
    harmonics,
    temperatures,
    thermal_memory,
)

SKEWED = 2.0
STATISTICS = ("mean", "sd", "low", "high", "first_knot", "last_knot")


@dataclass(frozen=True)
class Signals:
    """Some days, as the model sees them.

    Attributes
    ----------
    values
        Each series in standard deviations about its fitted mean, within its fitted range.
    beyond
        How far the effective temperature lay above (+) or below (-) that range, in °C.
    weekday
        Turned so that the local weekend is 5 and 6.
    holiday
        Days by the holiday flag of the day 2 before to 2 after.
    """

    dates: pd.DatetimeIndex
    values: dict[str, np.ndarray]
    beyond: np.ndarray
    weekday: np.ndarray
    holiday: np.ndarray

    def is_holiday(self, shift: int = 0) -> np.ndarray:
        return self.holiday[:, 2 + shift]

    def is_lost_workday(self, shift: int = 0) -> np.ndarray:
        return self.is_holiday(shift) * ((self.weekday + shift) % 7 < 5)

    def is_workday(self, shift: int = 0) -> np.ndarray:
        return (1 - self.is_holiday(shift)) * ((self.weekday + shift) % 7 < 5)

    @property
    def is_bridge(self) -> np.ndarray:
        """A lone working day between two days off."""
        return self.is_workday() * (1 - self.is_workday(-1)) * (1 - self.is_workday(1))


@dataclass(frozen=True)
class Layout:
    """What the fitted days fix about the model before any coefficient is estimated.

    Attributes
    ----------
    main
        The column with a building's memory: the temperature, or else the strongest driver.
    others, rooted
        The remaining columns, and those of them, like rain, whose square root is taken.
    statistics
        `STATISTICS` for each series.
    holidays, unlisted
        The rules of the listed holidays that recur, and of days that only behave like holidays.
    first_day, last_day
        Of the demand that was fitted, in days since 1970.
    """

    main: str | None
    others: list[str]
    rooted: list[str]
    statistics: dict[str, list[float]]
    week_start: int
    holidays: list[str]
    unlisted: list[str]
    first_day: int
    last_day: int

    @classmethod
    def learn(cls, days: pd.DataFrame, target: pd.Series) -> Layout:
        """Lay a model out for consecutive, complete ``days``, of which ``target`` has some."""
        seen = days.loc[target.index].drop(columns=HOLIDAY)
        seen = seen.loc[:, seen.nunique() > 1]
        main = TEMPERATURE if TEMPERATURE in seen else _strongest(seen, target)
        others = [name for name in seen if name != main]
        rooted = [
            name
            for name in others
            if seen[name].min() >= 0 and seen[name].skew() > SKEWED and not name.endswith("_c")
        ]
        first, last = day_numbers(target.index)[[0, -1]].tolist()
        rules = recurring_holidays(days[HOLIDAY].loc[target.index[0] : target.index[-1]])
        layout = cls(main, others, rooted, {}, _week_start(target), rules, [], first, last)
        rows = days.index.get_indexer(target.index)
        statistics = {name: _statistics(v[rows]) for name, v in layout._series(days).items()}
        return replace(layout, statistics=statistics)

    def signals(self, days: pd.DataFrame, dates: pd.DatetimeIndex) -> Signals:
        """Return the signals of some dates, from the consecutive, complete ``days`` around them."""
        rows = days.index.get_indexer(dates)
        series = {name: values[rows] for name, values in self._series(days).items()}
        beyond = np.zeros(len(dates))
        if self.main == TEMPERATURE:
            # A day past the range is cooled or warmed, memory and all, to the nearest known one.
            beyond = series[EFFECTIVE] - series[EFFECTIVE].clip(*self.statistics[EFFECTIVE][2:4])
            series |= {name: series[name] - beyond for name in series if ":" not in name}
        values = {}
        for name, raw in series.items():
            mean, sd, low, high, *_ = self.statistics[name]
            values[name] = (raw.clip(low, high) - mean) / sd
        holiday = days[HOLIDAY].to_numpy()
        if self.unlisted:
            holiday = np.maximum(holiday, picked_by(self.unlisted, days.index).any(axis=1))
        around = np.pad(holiday, 2)[rows[:, None] + np.arange(5)]
        weekday = (dates.day_of_week.to_numpy() - self.week_start) % 7
        return Signals(dates, values, beyond, weekday, around)

    def knots(self, name: str, count: int) -> np.ndarray:
        """Return evenly spaced standardised values over the bulk of a series."""
        mean, sd, *_, first, last = self.statistics[name]
        return (np.linspace(first, last, count) - mean) / sd

    def _series(self, days: pd.DataFrame) -> dict[str, np.ndarray]:
        series = thermal_memory(days[self.main].to_numpy()) if self.main else {}
        for name in self.others:
            values = days[name].to_numpy()
            if name in self.rooted:
                values = np.sqrt(values.clip(0))
            # What a maximum or a dew point adds is its distance from the mean, which warming keeps.
            if self.main == TEMPERATURE and name in temperatures(days.columns):
                values = values - days[TEMPERATURE].to_numpy()
            series[f"{name}: today"] = values
            series[f"{name}: days"] = exponential_mean(values, 1.5)
            series[f"{name}: weeks"] = exponential_mean(values, 7)
        return series


def _statistics(values: np.ndarray) -> list[float]:
    low, first, last, high = np.quantile(values, [0, 0.03, 0.97, 1]).tolist()
    if high - low <= 1e-9 * max(abs(high), 1):
        return [low, 1.0, low, low, low - 1, low + 1]
    first, last = (first, last) if last > first else (low, high)
    return [float(values.mean()), float(values.std()), low, high, first, last]


def _strongest(features: pd.DataFrame, target: pd.Series) -> str | None:
    """Return the continuous column whose parabola explains most, beside the season and a trend."""
    time = np.linspace(-1, 1, len(target))
    known = np.column_stack([time**0, time, harmonics(target.index, 1, 1)])

    def error(name: str) -> float:
        x = ((features[name] - features[name].mean()) / features[name].std()).to_numpy()
        design = np.column_stack([known, x, x * x])
        return float(np.var(least_squares(design, target.to_numpy()).residuals))

    return min(features.columns[features.nunique() > 10], key=error, default=None)


def _week_start(target: pd.Series) -> int:
    """Return the day after the two neighbouring days that differ most from the rest of the week."""
    about_week = target - target.rolling("7D", center=True).mean()
    cycle = about_week.groupby(target.index.day_of_week).median().reindex(range(7)).fillna(0)
    contrast = np.abs(np.roll(cycle, 1) + np.roll(cycle, 2) - 2 * cycle.mean())
    # Saturday and Sunday are kept unless another pair clearly stands out more.
    return int(contrast.argmax()) if contrast.max() > 1.5 * contrast[0] else 0
