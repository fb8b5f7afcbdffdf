"""The observations that downscaling aims at."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ecmicro.demand.weather import FAR_KM
from ecmicro.downscaling.koppen import koppen_classes
from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.findings import Finding, finding_if_any
from ecmicro.geometry.projection import centres_lonlat
from ecmicro.io.columns import find_column, key, named_column
from ecmicro.io.fields import Field, field_name, joined, netcdf_fields, table_fields
from ecmicro.io.files import PathLike
from ecmicro.io.netcdf import NETCDF_SUFFIXES, nearest_places
from ecmicro.io.tables import Table, read_each
from ecmicro.io.units import NO_VALUE_CODES, to_celsius, to_millimetres
from ecmicro.io.weather import combine_records
from ecmicro.io.weather_tables import (
    PRECIPITATION,
    TEMPERATURE,
    TMAX,
    TMIN,
    WeatherOptions,
    places_of,
    table_records,
)

if TYPE_CHECKING:
    import geopandas as gpd

# What a climate model calls each kind of target, and the patterns for its column.
VARIABLES = {"tas": TEMPERATURE, "tasmax": TMAX, "tasmin": TMIN, "pr": PRECIPITATION}
COLUMNS = {"tas": "tmean_c", "tasmax": "tmax_c", "tasmin": "tmin_c", "pr": "precip_mm"}


@dataclass(frozen=True, repr=False, eq=False)
class Stations:
    """One variable at some stations.

    Attributes
    ----------
    values
        Days or months by stations: °C, mm in the day or month, or the file's own unit.
    variable
        ``tas``, ``tasmax``, ``tasmin`` or ``pr``; None for anything else, anomalies included.
    about
        By station: whichever of ``lon``, ``lat``, ``zone`` and ``koppen`` are known.
    """

    values: pd.DataFrame
    target: str
    variable: str | None
    about: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    @property
    def lonlat(self) -> pd.DataFrame | None:
        return self.about[["lon", "lat"]] if "lon" in self.about else None

    @property
    def is_daily(self) -> bool:
        return self.values.index.freqstr == "D"

    @property
    def column(self) -> str:
        """What results call the variable."""
        return COLUMNS.get(str(self.variable), self.target)

    @property
    def unit(self) -> str:
        return "" if self.variable is None else "mm" if self.variable == "pr" else "°C"

    def monthly(self) -> Stations:
        """Return monthly means, or for precipitation monthly totals."""
        values = Field(self.values, None).monthly().values
        if self.is_daily and self.variable == "pr":
            values = values.mul(values.index.days_in_month, axis=0)
        return replace(self, values=values)

    def in_zones(self, areas: gpd.GeoDataFrame) -> Stations:
        """Give each station the ``zone`` of the nearest area, unless the file names zones."""
        if "zone" in self.about or self.lonlat is None:
            return self
        km, nearest = nearest_places(centres_lonlat(areas), self.lonlat.to_numpy(), 1)
        zones = areas["zone"].astype(str).iloc[nearest[:, 0]].where(km[:, 0] <= FAR_KM)
        return replace(self, about=self.about.assign(zone=zones.to_numpy()))

    def __repr__(self) -> str:
        times = self.values.index
        return (
            f"{'Daily' if self.is_daily else 'Monthly'} {self.column} at "
            f"{count_of(self.values.shape[1], 'station')} from {times[0]} to {times[-1]}"
        )


def read_stations(
    source: PathLike | pd.DataFrame,
    target: str,
    *,
    unit: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Stations:
    """Read daily or monthly observations from a table or a NetCDF file.

    A table has a date, ``station_id, lon, lat`` unless it is for one place, and perhaps a ``zone``.

    Parameters
    ----------
    target
        The column or variable to downscale.
    unit
        ``C``, ``F``, ``K``, ``mm`` or ``in``, for a table whose heading does not say.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in NETCDF_SUFFIXES:
        return _from_netcdf(Path(source), target)
    sheets = [sheet] if sheet else []
    parts = read_each(
        source, lambda t: _from_table(t, target, unit), sheets=sheets, decimal=decimal
    )
    values = joined(target, [Field(part.values, None) for part in parts]).values
    about = pd.concat([part.about for part in parts]).groupby(level=0).last().loc[values.columns]
    findings = tuple(finding for part in parts for finding in part.findings)
    return replace(parts[0], values=values, about=about, findings=findings)


def _from_netcdf(path: Path, target: str) -> Stations:
    fields, name = dict(netcdf_fields(path)), field_name(target)
    if name not in fields:
        raise InputError(f"{path.name} has no variable {target!r}, only {quote_some(fields, 12)}.")
    values, lonlat = fields[name].values, fields[name].lonlat
    assert lonlat is not None
    if name == "pr" and not fields[name].is_daily:
        values = values.mul(values.index.days_in_month, axis=0)
    return _tidied(Stations(values, target, name if name in VARIABLES else None, lonlat))


def _from_table(table: Table, target: str, unit: str | None) -> Stations:
    table.option = None
    column = named_column(table, target)
    ((_, field),) = table_fields(table, [column])
    values, heading = field.values.mask(field.values.isin(NO_VALUE_CODES)), table.heading(column)
    kinds = (
        v for v, names in VARIABLES.items() if any(re.fullmatch(n, key(column)) for n in names)
    )
    variable = next(kinds, None)
    # Anomalies have no dry days to keep.
    if variable == "pr" and (values < -0.1).sum(axis=None) > 0.1 * values.count().sum():
        variable = None
    if variable == "pr":
        days = 1 if field.is_daily else values.index.days_in_month.to_numpy()[:, None]
        values[:] = to_millimetres(values, table.source, heading, unit, days)
    elif variable:
        all_year = values.index.month.nunique() == 12
        values[:] = to_celsius(
            values, table.source, heading, unit, all_year, is_mean=variable == "tas"
        )
    lost = int((field.values.notna() & values.isna()).sum(axis=None))
    table.findings += finding_if_any(
        "impossible_weather",
        [table.source] * lost,
        "Weather values are impossible, or are codes for a missing value.",
        "They were read as missing.",
    )
    about = pd.DataFrame(index=values.columns) if field.lonlat is None else field.lonlat.copy()
    if about.isna().any(axis=None):
        lacking = about.index[about.isna().any(axis=1)]
        raise InputError(
            f"{table.source}: station {quote_some(lacking)} has no coordinates. Add them."
        )
    findings = tuple(table.findings)
    if zone := find_column(table, "zone", ("zone",)):
        places = places_of(table, {}, table.text(column).ne("").to_numpy())[1]
        about["zone"] = table.text(zone).replace("", None).groupby(places).first()
    # The class needs both temperature and precipitation, which the file need not have.
    with suppress(InputError):
        about["koppen"] = koppen_classes(combine_records([table_records(table, WeatherOptions())]))
    return _tidied(Stations(values, column, variable, about.dropna(axis=1, how="all"), findings))


def _tidied(stations: Stations) -> Stations:
    values = stations.values.dropna(how="all").dropna(axis=1, how="all")
    if values.empty:
        raise InputError(f"{stations.target!r} has no usable value.")
    values = values.rename_axis(index="date", columns="station_id")
    return replace(
        stations, values=values, about=stations.about.loc[values.columns].rename_axis("station_id")
    )
