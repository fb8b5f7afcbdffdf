"""The one form of weather: any variables, at any places, by day or by month."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.io.tidy import long_table
from ecmicro.weather.calendar import FEWEST_DAYS, is_daily, monthly_climatology, monthly_means
from ecmicro.weather.units import CELSIUS, MM_A_DAY
from ecmicro.weather.variables import COLUMNS

ONE_PLACE = "all"
# How far days scatter about their month's mean where no days are given: about 2 °C on a coast or
# in summer, and 5 °C in a continental winter.
DAILY_SD_C = 3.0


class Origin(NamedTuple):
    """How a file gave a variable.

    Attributes
    ----------
    name, stated
        Of the column or variable, and its heading or units attribute.
    read_as
        The unit that the values were converted from, with what the provider's conventions add.
    steps_a_day
        0 for months.
    """

    name: str
    stated: str
    read_as: str
    steps_a_day: int


@dataclass(frozen=True, eq=False)
class Field:
    """One variable over time and places.

    Attributes
    ----------
    values
        Days or months by places.
    lonlat
        By place; None for series that have no location.
    unit
        ``°C``, ``mm/day`` or ``Pa``; None for values that are as the file gave them.
    origin
        None unless the values come straight from a file.
    """

    values: pd.DataFrame
    lonlat: pd.DataFrame | None
    unit: str | None = None
    origin: Origin | None = None

    @property
    def is_daily(self) -> bool:
        return is_daily(self.values.index)

    def monthly(self) -> Field:
        """Return the means of the months that have most of their days."""
        if not self.is_daily:
            return self
        return replace(self, values=monthly_means(self.values).dropna(how="all"))

    def at(self, places: pd.Index) -> Field:
        """Return these places, with NaN at any that the field lacks."""
        lonlat = None if self.lonlat is None else self.lonlat.reindex(places)
        return replace(self, values=self.values.reindex(columns=places), lonlat=lonlat)


@dataclass(frozen=True, repr=False, eq=False)
class Weather(Result, Mapping[str, Field]):
    """Weather at stations, grid cells, areas or zones.

    It maps the name of each variable to its `Field` at the finest step. Names are those of CMIP:
    ``tas``, ``tasmax`` and ``tasmin`` for air temperature, and ``pr`` for precipitation.

    Attributes
    ----------
    monthly, daily
        Every variable by month, and by day those that have days.
    keyed_by
        ``station`` (grid cells too), ``area``, ``zone``, or ``region`` for a single series.
    sites
        By place: whichever of ``lon``, ``lat``, ``elevation``, ``zone`` and ``population`` a table
        gives.
    source
        What messages call the weather.

    Examples
    --------
    >>> import ecmicro as ec
    >>> rows = pd.DataFrame({"month": ["2020-01", "2020-02"], "temp_f": [41, 50]})
    >>> ec.read_weather(rows).tables()["monthly_weather.csv"].tmean_c.tolist()
    [5.0, 10.0]
    """

    monthly: Mapping[str, Field]
    daily: Mapping[str, Field] = field(default_factory=dict)
    keyed_by: str = "zone"
    sites: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: tuple[Finding, ...] = ()
    source: str = "The weather"

    @classmethod
    def from_fields(
        cls,
        fields: Mapping[str, Field],
        keyed_by: str,
        sites: pd.DataFrame,
        findings: list[Finding],
        source: str,
    ) -> Weather:
        """Build weather from variables at either step."""
        monthly = {name: each.monthly() for name, each in fields.items()}
        daily = {name: each for name, each in fields.items() if each.is_daily}
        return cls(monthly, daily, keyed_by, sites, tuple(findings), source)

    @classmethod
    def from_frames(
        cls,
        tmean_c: pd.DataFrame,
        precip_mm: pd.DataFrame | None = None,
        daily_c: pd.DataFrame | None = None,
    ) -> Weather:
        """Build zones' weather from tables like the attributes of these names."""
        daily = {} if daily_c is None else {"tas": Field(daily_c.T, None, CELSIUS)}
        return cls({}, daily).with_monthly(tmean_c, precip_mm)

    def with_monthly(
        self, tmean_c: pd.DataFrame | None = None, precip_mm: pd.DataFrame | None = None
    ) -> Weather:
        """Return zones' weather with other values, as zones by months."""
        monthly = dict(self.monthly)
        if tmean_c is not None:
            monthly["tas"] = Field(tmean_c.T, None, CELSIUS)
        if precip_mm is not None:
            rates = precip_mm / precip_mm.columns.days_in_month.to_numpy()
            monthly["pr"] = Field(rates.T, None, MM_A_DAY)
        return replace(self, monthly=monthly)

    def __getitem__(self, name: str) -> Field:
        return self.daily.get(name) or self.monthly[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.monthly)

    def __len__(self) -> int:
        return len(self.monthly)

    @property
    def places(self) -> pd.Index:
        return self._lead.values.columns

    @property
    def months(self) -> pd.PeriodIndex:
        return self._lead.values.index

    @property
    def lonlat(self) -> pd.DataFrame | None:
        """``lon`` and ``lat`` by place, if given."""
        return self._lead.lonlat

    def require_temperature(self) -> Field:
        """Return the monthly mean temperature, or say that the weather has none."""
        if "tas" not in self.monthly or self.monthly["tas"].values.empty:
            raise InputError(
                f"{self.source}: no month has a mean temperature, or a minimum and a maximum, on "
                f"{FEWEST_DAYS:.0%} of its days. The variables are {quote_some(self, 12)}. If "
                "another holds it, name that with --weather-column temperature=NAME."
            )
        return self.monthly["tas"]

    @cached_property
    def tmean_c(self) -> pd.DataFrame:
        """Mean temperature as places by months, with NaN where unknown."""
        return self.require_temperature().values.T

    @cached_property
    def precip_mm(self) -> pd.DataFrame:
        """Total precipitation as places by months, with NaN where unknown."""
        if "pr" not in self.monthly or self.monthly["pr"].unit != MM_A_DAY:
            return pd.DataFrame(np.nan, self.places, self.months)
        rates = self.monthly["pr"].values.reindex(self.months, columns=self.places).T
        # Rounding returns a total exactly as it was given.
        return (rates * self.months.days_in_month.to_numpy()).round(10)

    @cached_property
    def daily_c(self) -> pd.DataFrame | None:
        """Mean temperature as places by days, if any days were given."""
        return self.daily["tas"].at(self.places).values.T if "tas" in self.daily else None

    @cached_property
    def daily_sd_c(self) -> np.ndarray:
        """The scatter of days about their month's mean, as places by the 12 calendar months."""
        if self.daily_c is None:
            return np.full((len(self.places), 12), DAILY_SD_C)
        squares = np.square(self._departures).mean(axis=2).filled(np.nan)
        variance = monthly_climatology(squares, self.months.month)
        return np.sqrt(np.nan_to_num(variance, nan=DAILY_SD_C**2)).clip(0.1)

    def cooling_degree_days(
        self, balance_c: ArrayLike, daily_sd_c: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the mean cooling degree days of a day, in °C, as places by months.

        A month's own days are used where it has them. Otherwise they are taken to be normally
        distributed about its mean, with ``daily_sd_c``.

        Parameters
        ----------
        balance_c
            In °C: one balance point, or one for each place.
        daily_sd_c
            In °C, as places by calendar months; by default the weather's own.

        References
        ----------
        Thom (1954), The rational relationship between heating degree days and temperature, Monthly
        Weather Review 82.
        """
        excess = self.tmean_c.to_numpy() - np.reshape(balance_c, (-1, 1))
        sd = (self.daily_sd_c if daily_sd_c is None else daily_sd_c)[:, self.months.asi8 % 12]
        z = excess / sd
        expected = excess * special.ndtr(z) + sd * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        if self.daily_c is None:
            return expected
        counted = np.maximum(excess[..., None] + self._departures, 0).mean(axis=2)
        return np.where(np.ma.getmaskarray(counted), expected, counted.data)

    def heating_degree_days(
        self, balance_c: ArrayLike, daily_sd_c: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the mean heating degree days of a day, in °C, as places by months."""
        excess = self.tmean_c.to_numpy() - np.reshape(balance_c, (-1, 1))
        return np.maximum(self.cooling_degree_days(balance_c, daily_sd_c) - excess, 0)

    def over(self, months: pd.PeriodIndex) -> Weather:
        """Return these months, with NaN in any that the weather lacks."""
        monthly = {n: replace(f, values=f.values.reindex(months)) for n, f in self.monthly.items()}
        return replace(self, monthly=monthly)

    def at(self, places: pd.Index, labels: pd.Index | None = None) -> Weather:
        """Return these places, in this order, and under these ``labels`` as zones if given."""
        if self.places.equals(places) and labels is None:
            return self
        if len(absent := places.difference(self.places)):
            raise InputError(f"The weather lacks {self.keyed_by} {quote_some(absent)}.")
        chosen = self.map_fields(lambda each: each.at(places))
        if labels is None:
            return chosen

        def relabelled(each: Field) -> Field:
            lonlat = None if each.lonlat is None else each.lonlat.set_axis(labels)
            return Field(each.values.set_axis(labels, axis=1), lonlat, each.unit)

        return replace(chosen.map_fields(relabelled), keyed_by="zone", sites=pd.DataFrame())

    def map_fields(self, change: Callable[[Field], Field]) -> Weather:
        """Return the weather with every field changed, at both steps."""
        monthly, daily = ({n: change(f) for n, f in s.items()} for s in (self.monthly, self.daily))
        return replace(self, monthly=monthly, daily=daily)

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each place and month that has a temperature."""
        place = self._place_column
        columns = {"tmean_c": self.tmean_c, "precip_mm": self.precip_mm}
        rows = long_table(columns, **{place: self.places, "month": self.months})
        rows = rows.dropna(subset="tmean_c", ignore_index=True)
        return rows if self.lonlat is None else rows.join(self.lonlat, on=place)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``monthly_weather.csv`` and, if there are days, ``daily_weather.csv``.

        Each has a row for each place and time, and a column for each variable. `read_weather`
        reads them.
        """
        steps = {"monthly_weather.csv": self.monthly, "daily_weather.csv": self.daily}
        return {name: self._rows(fields) for name, fields in steps.items() if fields}

    @property
    def title(self) -> str:
        """One line on the places, the months and the variables."""
        if not self or self._lead.values.empty:
            return f"Weather without a whole month: {', '.join(self)}"
        return (
            f"{'Daily' if self.daily else 'Monthly'} weather of "
            f"{count_of(len(self.places), self.keyed_by)} from {self.months[0]} to "
            f"{self.months[-1]}, {self._lead.values.notna().to_numpy().mean():.1%} complete: "
            + ", ".join(self)
        )

    def _summary(self) -> Summary:
        return [self.title]

    def _rows(self, fields: Mapping[str, Field]) -> pd.DataFrame:
        columns = {}
        for name, each in fields.items():
            values = each.values
            if each.unit == MM_A_DAY and not each.is_daily:
                values = values.mul(values.index.days_in_month, axis=0).round(10)
            # A heading names a unit only where the unit is known.
            heading = COLUMNS.get(name, name) if each.unit else name
            columns[heading] = values.T.stack().dropna()
        time = "date" if each.is_daily else "month"
        rows = pd.DataFrame(columns).rename_axis([self._place_column, time]).reset_index()
        located = [each.lonlat for each in fields.values() if each.lonlat is not None]
        if not located:
            return rows
        return rows.join(pd.concat(located).groupby(level=0).first(), on=self._place_column)

    @property
    def _place_column(self) -> str:
        return "zone" if self.keyed_by == "zone" else f"{self.keyed_by}_id"

    @property
    def _lead(self) -> Field:
        """The variable whose places and months stand for the whole."""
        return self.monthly.get("tas") or next(iter(self.monthly.values()))

    @cached_property
    def _departures(self) -> np.ma.MaskedArray:
        """Each day less its month's mean, as places by months by 31 days."""
        assert self.daily_c is not None
        days = self.daily_c.columns
        month = self.months.get_indexer(days.asfreq("M"))
        cube = np.full((*self.tmean_c.shape, 31), np.nan)
        cube[:, month[month >= 0], days.day[month >= 0] - 1] = self.daily_c.loc[:, month >= 0]
        known = np.isfinite(cube).sum(axis=2) / self.months.days_in_month.to_numpy()
        cube[known < FEWEST_DAYS] = np.nan
        masked = np.ma.masked_invalid(cube)
        return masked - masked.mean(axis=2, keepdims=True)
