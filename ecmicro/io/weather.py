"""Weather by place and month, with its days where they are known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.findings import Finding, finding_if_any, merge_findings
from ecmicro.geometry.projection import centres_lonlat
from ecmicro.io.columns import require_roles
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.netcdf import NETCDF_SUFFIXES
from ecmicro.io.tables import read_each
from ecmicro.io.weather_grids import netcdf_records
from ecmicro.io.weather_tables import ROLES, Records, WeatherOptions, table_records

if TYPE_CHECKING:
    import geopandas as gpd
    from matplotlib.figure import Figure

# The share of its days that a month needs.
FEWEST_DAYS = 0.8
# How far days scatter about their month's mean where no days are given: about 2 °C on a coast or
# in summer, and 5 °C in a continental winter.
DAILY_SD_C = 3.0


@dataclass(frozen=True, repr=False, eq=False)
class Weather:
    """Weather at stations, grid cells, areas or zones.

    Attributes
    ----------
    tmean_c, precip_mm
        Places by months, with no month left out and NaN where unknown.
    daily_c
        Places by days, if any days were given.
    keyed_by
        ``station`` (grid cells too), ``area``, ``zone``, or ``region`` for a single series.
    lonlat
        ``lon`` and ``lat`` by place, if given.
    """

    tmean_c: pd.DataFrame
    precip_mm: pd.DataFrame
    daily_c: pd.DataFrame | None = None
    keyed_by: str = "zone"
    lonlat: pd.DataFrame | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def places(self) -> pd.Index:
        return self.tmean_c.index

    @property
    def months(self) -> pd.PeriodIndex:
        return self.tmean_c.columns

    @cached_property
    def daily_sd_c(self) -> np.ndarray:
        """The scatter of days about their month's mean, as places by the 12 calendar months."""
        if self.daily_c is None:
            return np.full((len(self.places), 12), DAILY_SD_C)
        squares = pd.DataFrame(np.square(self._departures).mean(axis=2).filled(np.nan).T)
        variance = squares.groupby(self.months.month).mean().reindex(range(1, 13))
        return np.sqrt(variance.fillna(DAILY_SD_C**2).to_numpy().T).clip(0.1)

    def degrees_above(
        self, balance_c: ArrayLike, daily_sd_c: np.ndarray | None = None
    ) -> np.ndarray:
        """Return cooling degree days per day, in °C, as places by months.

        A month's own days are used where it has them. Otherwise they are taken to be normally
        distributed about its mean, with ``daily_sd_c``.

        Parameters
        ----------
        balance_c
            One balance point, or one for each place.
        """
        excess = self.tmean_c.to_numpy() - np.reshape(balance_c, (-1, 1))
        sd = (self.daily_sd_c if daily_sd_c is None else daily_sd_c)[:, self.months.asi8 % 12]
        z = excess / sd
        expected = excess * special.ndtr(z) + sd * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        if self.daily_c is None:
            return expected
        counted = np.maximum(excess[..., None] + self._departures, 0).mean(axis=2)
        return np.where(np.ma.getmaskarray(counted), expected, counted.data)

    def degrees_below(
        self, balance_c: ArrayLike, daily_sd_c: np.ndarray | None = None
    ) -> np.ndarray:
        """Return heating degree days per day, in °C, as places by months."""
        excess = self.tmean_c.to_numpy() - np.reshape(balance_c, (-1, 1))
        return np.maximum(self.degrees_above(balance_c, daily_sd_c) - excess, 0)

    def over(self, months: pd.PeriodIndex) -> Weather:
        """Return these months, with NaN in any that the weather lacks."""
        tmean_c, precip_mm = (f.reindex(columns=months) for f in (self.tmean_c, self.precip_mm))
        return replace(self, tmean_c=tmean_c, precip_mm=precip_mm)

    def at(self, places: pd.Index) -> Weather:
        """Return these places, in this order."""
        if self.places.equals(places):
            return self
        if len(absent := places.difference(self.places)):
            raise InputError(f"The weather lacks {self.keyed_by} {quote_some(absent)}.")
        frames = {
            name: getattr(self, name) for name in ("tmean_c", "precip_mm", "daily_c", "lonlat")
        }
        return replace(self, **{n: f.loc[places] for n, f in frames.items() if f is not None})

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each place and month that has a temperature."""
        columns = {"tmean_c": self.tmean_c.stack(), "precip_mm": self.precip_mm.stack()}
        place = "zone" if self.keyed_by == "zone" else f"{self.keyed_by}_id"
        rows = pd.DataFrame(columns).rename_axis([place, "month"]).dropna(subset="tmean_c")
        rows = rows.reset_index()
        return rows if self.lonlat is None else rows.join(self.lonlat, on=place)

    def plot(self) -> Figure:
        """Draw each place's mean year of temperature."""
        from ecmicro.plots.forecast import plot_weather

        return plot_weather(self)

    def __repr__(self) -> str:
        return (
            f"{'Monthly' if self.daily_c is None else 'Daily'} weather of "
            f"{count_of(len(self.places), self.keyed_by)} from {self.months[0]} to "
            f"{self.months[-1]}, {self.tmean_c.notna().to_numpy().mean():.1%} complete"
        )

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


def read_weather(
    source: PathLike | Iterable[PathLike] | pd.DataFrame,
    *,
    areas: gpd.GeoDataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Weather:
    """Read hourly, daily or monthly weather, and convert it to °C and mm.

    Parameters
    ----------
    source
        Tables, NetCDF files, globs or a DataFrame. Rows are keyed by station (with coordinates),
        by area, by zone or by nothing. Where files overlap, the later one wins.
    areas
        Of a grid, only the cells around these are loaded.
    columns
        From a role (``station_id``, ``area_id``, ``zone``, ``lon``, ``lat``, ``date``, ``year``,
        ``month``, ``day``, ``temperature``, ``tmin``, ``tmax``, ``precipitation``) to the column
        or variable that plays it, where the usual names do not do.
    temperature_unit, precipitation_unit
        ``C``, ``F`` or ``K``, and ``mm``, ``cm``, ``in`` or a rate such as ``mm/day``, for a file
        that does not name them.
    """
    options = WeatherOptions(columns or {}, temperature_unit, precipitation_unit)
    require_roles(options.columns, ROLES)
    parts: list[Records] = []
    for each in [source] if isinstance(source, pd.DataFrame) else expand_paths(source):
        if not isinstance(each, pd.DataFrame) and each.suffix.lower() in NETCDF_SUFFIXES:
            parts.append(
                netcdf_records(each, options, None if areas is None else centres_lonlat(areas))
            )
        else:
            sheets = [sheet] if sheet else []
            parts += read_each(
                each, lambda t: table_records(t, options), sheets=sheets, decimal=decimal
            )
    return combine_records(parts)


def combine_records(parts: list[Records]) -> Weather:
    """Join the records of several tables or files. Where they overlap, the later one wins."""
    kinds = {part.keyed_by: part.source for part in parts}
    if len(kinds) > 1:
        (first, one), (second, other) = list(kinds.items())[:2]
        raise InputError(f"{one} has weather by {first} but {other} by {second}. Give one kind.")
    tmean_c, daily_c, overruled = _monthly(parts, "tmean_c")
    if tmean_c is None or tmean_c.isna().all(axis=None):
        raise InputError(
            f"{parts[0].source}: no month has a mean temperature, or one on {FEWEST_DAYS:.0%} of "
            "its days. If a column holds it, name that with --weather-column temperature=NAME."
        )
    tmean_c = tmean_c.dropna(how="all").dropna(axis=1, how="all").sort_index()
    months = pd.period_range(tmean_c.columns.min(), tmean_c.columns.max(), name="month")
    tmean_c = tmean_c.reindex(columns=months)
    precip_mm = _monthly(parts, "precip_mm")[0]
    precip_mm = tmean_c * np.nan if precip_mm is None else precip_mm.reindex_like(tmean_c)
    located = [part.lonlat for part in parts if part.lonlat is not None]
    lonlat = pd.concat(located).groupby(level=0).last().reindex(tmean_c.index) if located else None
    daily_c = None if daily_c is None else daily_c.reindex(tmean_c.index)
    findings = merge_findings([f for part in parts for f in part.findings] + overruled)
    return Weather(tmean_c, precip_mm, daily_c, parts[0].keyed_by, lonlat, tuple(findings))


def _monthly(
    parts: list[Records], name: str
) -> tuple[pd.DataFrame | None, pd.DataFrame | None, list[Finding]]:
    """Return one variable by month and by day. Months that have their days are made from them."""
    given = [(part.source, part.values[name]) for part in parts if name in part.values]
    merged, findings = {}, []
    for frequency in ("M", "D"):
        frames = [pair for pair in given if pair[1].columns.freqstr == frequency]
        if frames:
            merged[frequency], differing = _overlaid(frames)
            findings += finding_if_any(
                "conflicting_weather_files",
                differing,
                "Files give different weather for the same place and time.",
                "The later file was used.",
            )
    if (daily := merged.get("D")) is None:
        return merged.get("M"), None, findings
    by_month = daily.T.groupby(daily.columns.asfreq("M"))
    means = by_month.mean().T
    length = means.columns.days_in_month.to_numpy()
    means = means.where(by_month.count().T.ge(FEWEST_DAYS * length))
    means *= length if name == "precip_mm" else 1
    return means.combine_first(merged["M"]) if "M" in merged else means, daily, findings


def _overlaid(frames: list[tuple[str, pd.DataFrame]]) -> tuple[pd.DataFrame, list[str]]:
    """Lay each frame over the earlier ones, and name the files that changed a value."""
    places = pd.Index(np.concatenate([frame.index for _, frame in frames])).unique()
    periods = (
        frames[0][1]
        .columns.append([frame.columns for _, frame in frames[1:]])
        .unique()
        .sort_values()
    )
    values, differing = np.full((len(places), len(periods)), np.nan), []
    for source, frame in frames:
        cells = np.ix_(places.get_indexer(frame.index), periods.get_indexer(frame.columns))
        old, new = values[cells], frame.to_numpy(float)
        differing += [source] * bool((np.abs(new - old) > 0.05).any())
        values[cells] = np.where(np.isnan(new), old, new)
    return pd.DataFrame(values, places, periods), differing
