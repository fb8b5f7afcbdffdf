"""The observations that downscaling aims at, and their Köppen-Geiger classes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.crs import centres_lonlat
from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.findings import Finding
from ecmicro.core.spelling import takes
from ecmicro.io.columns import key, named_column
from ecmicro.io.tables import Table
from ecmicro.weather.aggregation import FAR_KM, nearest_places
from ecmicro.weather.calendar import is_daily, monthly_climatology
from ecmicro.weather.model import Field, Weather
from ecmicro.weather.providers import readings
from ecmicro.weather.reading import Sources, combine, read_parts, with_mean_temperature
from ecmicro.weather.settings import Reading
from ecmicro.weather.tables import known_columns
from ecmicro.weather.units import DEPTH_UNITS, named_unit
from ecmicro.weather.variables import AIR_TEMPERATURES, COLUMNS, ROLES, variable_name

if TYPE_CHECKING:
    import geopandas as gpd

# The targets that a climate model has its own version of.
VARIABLES = (*AIR_TEMPERATURES, "pr")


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

    @classmethod
    def of(cls, weather: Weather, target: str, name: str | None = None) -> Stations:
        """Pick the target, or the variable of this ``name``, out of any weather."""
        name = name or (target if target in weather else variable_name(target))
        if name not in weather:
            raise InputError(
                f"{weather.source} has no variable {target!r}, only {quote_some(weather, 12)}."
            )
        field = weather[name]
        values = field.values.dropna(how="all").dropna(axis=1, how="all")
        if values.empty:
            raise InputError(f"{target!r} has no usable value.")
        variable = name if name in VARIABLES and field.unit else None
        if variable == "pr" and not field.is_daily:
            values = values.mul(values.index.days_in_month, axis=0).round(10)
        about = pd.DataFrame(field.lonlat).reindex(values.columns)
        if len(lacking := about.index[about.isna().any(axis=1)]):
            raise InputError(
                f"{weather.source}: station {quote_some(lacking)} has no coordinates. Add them."
            )
        about = about.join(weather.sites.filter(["zone"]))
        # The class needs both temperature and precipitation, which the weather need not have.
        with suppress(InputError):
            about["koppen"] = koppen_classes(weather)
        about = about.dropna(axis=1, how="all").rename_axis("station_id")
        values = values.rename_axis(index="date", columns="station_id")
        return cls(values, target, variable, about, weather.findings)

    @property
    def lonlat(self) -> pd.DataFrame | None:
        return self.about[["lon", "lat"]] if "lon" in self.about else None

    @property
    def is_daily(self) -> bool:
        return is_daily(self.values.index)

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


@takes()
def read_stations(
    source: Sources,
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
    source
        Tables, NetCDF files, globs or a DataFrame.
    target
        The column or variable to downscale.
    unit
        ``C``, ``F``, ``K``, ``mm`` or ``in``, for a table whose heading does not say. It also marks
        a target of any name as a temperature or as precipitation.
    sheet, decimal
        The sheet of a workbook, and the decimal mark where a file leaves it open.

    Returns
    -------
    Stations
        The target in °C, in mm or in its own unit.

    Examples
    --------
    >>> rows = pd.DataFrame({"month": ["2020-01", "2020-02"], "gauge": [1, 2]})
    >>> read_stations(rows, "gauge", unit="in").values["all"].tolist()
    [25.4, 50.8]
    """
    name, is_depth = variable_name(target), bool(unit and named_unit(unit, DEPTH_UNITS))
    role = None if name in VARIABLES or not unit else "precipitation" if is_depth else "temperature"
    name = ROLES[role] if role else name
    if unit and is_depth != (name == "pr"):
        raise InputError(f"{unit!r} is not a unit of {target!r}. Use C, F or K, or mm or in.")
    needed = AIR_TEMPERATURES if name == "tas" else (name,)

    def choose(table: Table, free: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
        nonlocal name, target
        known = known_columns(table, free, chosen)
        derived = name in known or (name == "tas" and {"tasmax", "tasmin"} <= known.keys())
        if not derived or any(key(column) == key(target) for column in table.frame):
            target = named_column(table, target)
            name = next((n for n in VARIABLES if known.get(n) == target), name)
            known[name] = target
            if name == "tas":
                known = {n: column for n, column in known.items() if n in ("tas", "pr")}
        columns = {n: column for n, column in known.items() if n in needed or n == name}
        # Temperature and precipitation beside the target give the Köppen class, if they can.
        for other in (n for n in VARIABLES if n in known):
            with suppress(InputError):
                readings(table, known[other])
                columns[other] = known[other]
        return columns

    reading = Reading(
        {role: target} if role else {},
        temperature_unit=None if is_depth else unit,
        precipitation_unit=unit if is_depth else None,
        sheet=sheet,
        decimal=decimal,
        wanted=needed.__contains__,
        choose=choose,
        required=needed if name in VARIABLES else (),
        to_pascals=False,
        option=None,
    )
    weather = with_mean_temperature(combine(read_parts(source, reading)))
    return Stations.of(weather, target, name)


def koppen_classes(weather: Weather) -> pd.Series:
    """Return each place's class; None where its year of temperature or rain has a gap."""
    if "tas" not in weather or not weather["tas"].unit:
        return pd.Series(dtype=object)
    tmean_c, precip_mm = (
        monthly_climatology(frame, weather.months.month)
        for frame in (weather.tmean_c, weather.precip_mm)
    )
    classes = [
        koppen_class(t, p) if np.isfinite(t + p).all() else None
        for t, p in zip(tmean_c, precip_mm, strict=True)
    ]
    return pd.Series(classes, weather.places, dtype=object)


def koppen_class(tmean_c: np.ndarray, precip_mm: np.ndarray) -> str:
    """Return the class of twelve monthly means, from January.

    >>> koppen_class(np.full(12, 27.0), np.full(12, 180.0))
    'Af'
    """
    summer = np.isin(np.arange(12), range(3, 9))
    summer ^= tmean_c[summer].mean() < tmean_c[~summer].mean()
    total, coldest, hottest = precip_mm.sum(), tmean_c.min(), tmean_c.max()
    in_summer = precip_mm[summer].sum() / (total or 1)
    aridity = 10 * (2 * tmean_c.mean() + (28 if in_summer >= 0.7 else 14 * (in_summer > 0.3)))
    if total < aridity:
        return f"B{'W' if total < aridity / 2 else 'S'}{'h' if tmean_c.mean() >= 18 else 'k'}"
    if hottest <= 10:
        return "ET" if hottest > 0 else "EF"
    if coldest >= 18:
        driest = precip_mm.min()
        return "Af" if driest >= 60 else "Am" if driest >= 100 - total / 25 else "Aw"
    wet_summer, wet_winter = precip_mm[summer], precip_mm[~summer]
    dry_summer = wet_summer.min() < min(40, wet_winter.max() / 3)
    dry_winter = wet_winter.min() < wet_summer.max() / 10
    rain = "w" if dry_winter and (in_summer > 0.5 or not dry_summer) else "s" if dry_summer else "f"
    heat = "a" if hottest >= 22 else "b" if (tmean_c > 10).sum() >= 4 else "cd"[int(coldest < -38)]
    return f"{'C' if coldest > 0 else 'D'}{rain}{heat}"
