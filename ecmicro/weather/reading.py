"""The one reader of weather, from tables and NetCDF files that may split it in any way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from ecmicro.core.crs import centres_lonlat
from ecmicro.core.errors import InputError
from ecmicro.core.findings import finding_if_any, merge_findings, severity_of
from ecmicro.core.spelling import takes
from ecmicro.io.columns import require_roles
from ecmicro.io.daily_rows import join_split_days
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.hours import MOST_CONFLICTS
from ecmicro.io.tables import Table, read_each
from ecmicro.weather.aggregation import NEAREST_STATIONS, nearest_places
from ecmicro.weather.layouts import provider_tables
from ecmicro.weather.model import Field, Weather
from ecmicro.weather.netcdf import NETCDF_SUFFIXES, netcdf_weather
from ecmicro.weather.options import WEATHER
from ecmicro.weather.runs import Run, gather_runs, netcdf_runs, table_labels
from ecmicro.weather.settings import Reading
from ecmicro.weather.subdaily import Steps, with_split_days
from ecmicro.weather.tables import ROLES, TableWeather, table_weather
from ecmicro.weather.variables import AIR_TEMPERATURES

if TYPE_CHECKING:
    import geopandas as gpd

Sources: TypeAlias = PathLike | Iterable[PathLike] | pd.DataFrame
Part: TypeAlias = tuple[dict[str, str], Weather]
TablePart: TypeAlias = tuple[dict[str, str], TableWeather]
# Files that round differently still agree.
SAME_WITHIN = 0.05


@takes(WEATHER)
def read_weather(
    source: Sources,
    *,
    areas: gpd.GeoDataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    timezone: str | None = None,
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
        ``month``, ``day``, ``hour``, ``temperature``, ``tmin``, ``tmax``, ``dewpoint``,
        ``precipitation``) to the column or variable that plays it, where the usual names do not do.
    temperature_unit, precipitation_unit
        ``C``, ``F`` or ``K``, and ``mm``, ``cm``, ``in`` or a rate such as ``mm/day``, for a file
        that does not name them. Either may be in tenths, as ``tenths C``.
    timezone
        Such as ``America/Los_Angeles``, for hours in UTC. By default days follow the sun.
    sheet, decimal
        The sheet of a workbook, and the decimal mark where a file leaves it open.

    Returns
    -------
    Weather
        Temperature, precipitation and any dew point, humidity, wind, pressure, radiation and cloud.

    Examples
    --------
    >>> rows = pd.DataFrame({"month": ["2020-01", "2020-02"], "tmean_f": [50, 59]})
    >>> read_weather(rows).tmean_c.to_numpy()
    array([[10., 15.]])
    """
    require_roles(columns or {}, ROLES)
    units = temperature_unit, precipitation_unit
    reading = Reading(
        columns or {}, *units, timezone, sheet=sheet, decimal=decimal, cells=cells_around(areas)
    )
    return surface_weather(read_parts(source, reading))


def read_parts(source: Sources, reading: Reading) -> list[Weather]:
    """Return the weather of each file, sheet or archive member."""
    return [weather for _, weather in _parts(source, reading)]


def read_runs(source: Sources, reading: Reading) -> dict[Run, Weather]:
    """Return the weather of each climate-model run."""
    parts = _parts(source, replace(reading, by_run=True))
    runs = gather_runs([(labels, weather.source, weather) for labels, weather in parts])
    return {run: combine(runs[run], one_run=run) for run in sorted(runs)}


def _parts(source: Sources, reading: Reading) -> list[Part]:
    def interpret(table: Table) -> list[TablePart]:
        if not reading.by_run:
            return [({}, table_weather(table, reading))]
        labels, taken = table_labels(table, reading.columns)
        parts: list[TablePart] = []
        for names, rows in labels.groupby(list(labels), sort=False):
            part = replace(table, frame=table.frame.loc[rows.index])
            part.findings = [] if parts else table.findings
            parts.append(
                (dict(zip(labels, names, strict=True)), table_weather(part, reading, taken))
            )
        return parts

    sheets = [reading.sheet] if reading.sheet else []
    read: list[tuple[dict[str, str], Weather | TableWeather, list[Steps]]] = []
    if isinstance(source, pd.Series) and pd.api.types.is_numeric_dtype(source):
        source = source.to_frame()
    elif hasattr(source, "to_netcdf"):
        raise InputError("Weather is read from files or a DataFrame. Save this with to_netcdf.")
    for each in [source] if isinstance(source, pd.DataFrame) else expand_paths(source):
        if isinstance(each, Path) and each.suffix.lower() in NETCDF_SUFFIXES:
            runs = netcdf_runs(each) if reading.by_run else [({}, {})]
            read += [(labels, *netcdf_weather(each, reading, within)) for labels, within in runs]
            continue
        if isinstance(each, pd.DataFrame):
            dated = isinstance(each.index, pd.DatetimeIndex | pd.PeriodIndex)
            each = each.rename_axis("date") if dated and not each.index.name else each
        found = [] if isinstance(each, pd.DataFrame) else [*map(interpret, provider_tables(each))]
        for parts in found or read_each(each, interpret, sheets=sheets, decimal=reading.decimal):
            read += [(labels, weather, []) for labels, weather in parts]
    hours = {
        number: (part.steps.days, frozenset([*labels.items(), *part.steps.units.items()]))
        for number, (labels, part, _) in enumerate(read)
        if isinstance(part, TableWeather) and part.steps
    }
    joined = dict(zip(hours, join_split_days([*hours.values()]), strict=True))
    done = [
        (labels, part if isinstance(part, Weather) else part.weather(joined.get(number)), ends)
        for number, (labels, part, ends) in enumerate(read)
    ]
    return list(zip((labels for labels, *_ in done), with_split_days(done), strict=True))


def cells_around(
    places: gpd.GeoDataFrame | np.ndarray | None,
) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return `Reading.cells` for the cells nearest to some areas or rows of ``lon, lat``."""
    if places is None:
        return None
    points = places if isinstance(places, np.ndarray) else centres_lonlat(places)
    return lambda cells: np.unique(nearest_places(cells, points, NEAREST_STATIONS)[1])


def surface_weather(parts: Sequence[Weather]) -> Weather:
    """Combine weather of one kind of place, with the places in order and no month left out."""
    kinds = {part.keyed_by: part.source for part in parts}
    if len(kinds) > 1:
        (first, one), (second, other) = list(kinds.items())[:2]
        raise InputError(f"{one} has weather by {first} but {other} by {second}. Give one kind.")
    weather = with_mean_temperature(combine([with_mean_temperature(part) for part in parts]))
    if (tas := weather.monthly.get("tas")) is None or tas.values.empty:
        return weather
    known = tas.values.dropna(how="all").dropna(axis=1, how="all")
    months = pd.period_range(known.index.min(), known.index.max(), name="month")
    tas = replace(tas, values=known.reindex(months)).at(known.columns.sort_values())
    return replace(weather, monthly={**weather.monthly, "tas": tas})


def with_mean_temperature(weather: Weather) -> Weather:
    """Fill gaps in the mean temperature with the midpoint of the minimum and the maximum."""

    def midpoint(fields: Mapping[str, Field]) -> dict[str, Field]:
        units = {fields[name].unit for name in AIR_TEMPERATURES if name in fields}
        if not {"tasmax", "tasmin"} <= fields.keys() or len(units) > 1:
            return {}
        high, low = fields["tasmax"], fields["tasmin"]
        middle = replace(high, values=(high.values + low.values) / 2, origin=None)
        return {"tas": overlay([middle, fields["tas"]]) if "tas" in fields else middle}

    daily, monthly = midpoint(weather.daily), midpoint(weather.monthly)
    if daily:
        monthly["tas"] = overlay([monthly["tas"], daily["tas"].monthly()])
    return replace(
        weather, monthly={**weather.monthly, **monthly}, daily={**weather.daily, **daily}
    )


def combine(parts: Sequence[Weather], one_run: Run | None = None) -> Weather:
    """Join weather that is split by variable, time or place. Where parts overlap, the later wins.

    Parts that are said to be ``one_run`` of a climate model must agree where they overlap.
    """
    if len(parts) == 1:
        return replace(parts[0], findings=tuple(merge_findings(parts[0].findings)))
    monthly, daily, differing, shares = {}, {}, [], []
    for name in dict.fromkeys(name for part in parts for name in part):
        having = [part for part in parts if name in part]
        if (
            len({part[name].unit for part in having if part[name].values.notna().any(axis=None)})
            > 1
        ):
            bare = next(part.source for part in having if part[name].unit is None)
            raise InputError(f"{bare} names no unit for {name!r}, and other files do. Add it.")
        steps = []
        for by_day in (False, True):
            if alike := [part for part in having if part[name].is_daily == by_day]:
                changed: list[float] = []
                steps.append(overlay([part[name] for part in alike], changed))
                differing += [p.source for p, share in zip(alike, changed, strict=True) if share]
                shares += changed
                if one_run and max(changed) > MOST_CONFLICTS:
                    raise InputError(
                        f"{alike[np.argmax(changed)].source} and another file are both {one_run}, "
                        f"but give different {name!r} for the same times. Tell them apart with a "
                        "model column, a source_id attribute or a name such as cnrm_rcp85_tas.nc."
                    )
        if steps[-1].is_daily:
            daily[name] = steps[-1]
        # A month that has its days is made from them.
        monthly[name] = overlay([each.monthly() for each in steps])
    findings = [finding for part in parts for finding in part.findings] + finding_if_any(
        "conflicting_weather_files",
        dict.fromkeys(differing),
        "Files give different weather for the same place and time.",
        "The later file was used.",
        severity_of(*shares),
    )
    sites = pd.concat([part.sites for part in parts]).groupby(level=0).last()
    first = parts[0]
    return Weather(
        monthly, daily, first.keyed_by, sites, (*merge_findings(findings),), first.source
    )


def overlay(fields: Sequence[Field], changed: list[float] | None = None) -> Field:
    """Lay each field over the earlier ones. ``changed`` gains the share of each that disagrees."""
    frames = [each.values for each in fields]
    places = frames[0].columns.append([frame.columns for frame in frames[1:]]).unique()
    times = frames[0].index.append([frame.index for frame in frames[1:]]).unique().sort_values()
    values = np.full((len(times), len(places)), np.nan)
    for each in fields:
        cells = np.ix_(
            times.get_indexer(each.values.index), places.get_indexer(each.values.columns)
        )
        old, new = values[cells], each.values.to_numpy(float)
        if changed is not None:
            differs = np.abs(new - old) > (SAME_WITHIN if each.unit else 1e-3 * np.abs(old))
            changed.append(differs.sum() / max(1, np.isfinite(new).sum()))
        values[cells] = np.where(np.isnan(new), old, new)
    located = [each.lonlat for each in fields if each.lonlat is not None]
    lonlat = pd.concat(located).groupby(level=0).last().reindex(places) if located else None
    unit = next((each.unit for each in fields if each.unit), None)
    return Field(pd.DataFrame(values, times, places), lonlat, unit, fields[-1].origin)
