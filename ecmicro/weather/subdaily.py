"""From a grid's steps to local days, also those that begin in one file and end in the next."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ecmicro.weather.calendar import FEWEST_STEPS
from ecmicro.weather.model import Weather


class Steps(NamedTuple):
    """One variable's converted values.

    Attributes
    ----------
    values
        Times by places. Times within a day carry the local time zone.
    per_day
        The steps in a day; 1 for days and months.
    has_extremes
        Whether a day's highest and lowest value are its ``tasmax`` and ``tasmin``.
    """

    name: str
    values: pd.DataFrame
    unit: str | None
    per_day: int
    has_extremes: bool

    def by_period(self, period: str = "D") -> dict[str, pd.DataFrame]:
        """Return the mean and any extremes of each day or month; NaN where it lacks too much."""
        periods = self.values.groupby(self.values.index.tz_localize(None).to_period(period))
        statistics = {self.name: periods.mean()}
        if self.has_extremes:
            statistics |= {"tasmax": periods.max(), "tasmin": periods.min()}
        whole = periods.count() >= FEWEST_STEPS * self.per_day
        return {name: each.where(whole) for name, each in statistics.items()}

    def ends(self) -> Steps:
        """Return the steps of the first and the last local day."""
        days = self.values.index.tz_localize(None).normalize()
        return self._replace(values=self.values[days.isin([days.min(), days.max()])])


def steps_per_day(times: pd.DatetimeIndex) -> int:
    """Return how many steps a whole day has; 1 for days and months."""
    day = pd.Timedelta(days=1)
    if len(times) > 1 and times.max() - times.min() < day:
        # The last file of a download may hold only the hours that complete a local day.
        return round(day / times.sort_values().diff().median())
    return int(times.normalize().value_counts().median())


def with_split_days(
    parts: Sequence[tuple[Mapping[str, str], Weather, Sequence[Steps]]],
) -> list[Weather]:
    """Return each part's weather, with its first and last day made from all parts' steps.

    Archives cut their files at midnight UTC, which is within a local day.

    Parameters
    ----------
    parts
        The labels of its run, its weather, and the `Steps.ends` of its variables.
    """
    series: dict[Hashable, list[tuple[int, Steps]]] = {}
    for number, (labels, _, ends) in enumerate(parts):
        for steps in ends:
            kind = steps.name, steps.unit, steps.per_day, str(steps.values.index.tz)
            where = (*sorted(labels.items()), *steps.values.columns)
            series.setdefault((kind, where), []).append((number, steps))
    daily = [dict(weather.daily) for _, weather, _ in parts]
    changed = set()
    for pieces in (each for each in series.values() if len(each) > 1):
        values = pd.concat([steps.values for _, steps in pieces]).groupby(level=0).last()
        joined = pieces[0][1]._replace(values=values).by_period()
        for number, steps in pieces:
            days = steps.values.index.tz_localize(None).to_period("D").unique()
            for name, whole in joined.items():
                field = daily[number][name]
                # A file may give its extremes itself, and those are not the extremes of its hours.
                if (name == steps.name) == (field.origin is not None):
                    mended = field.values.copy()
                    mended.loc[days] = whole.loc[days]
                    daily[number][name] = replace(field, values=mended)
            changed.add(number)
    return [
        replace(w, daily=days, monthly={**w.monthly, **{n: f.monthly() for n, f in days.items()}})
        if number in changed
        else w
        for number, ((_, w, _), days) in enumerate(zip(parts, daily, strict=True))
    ]
