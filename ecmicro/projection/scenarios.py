"""Climate models' temperature and precipitation, one run for each scenario and model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from ecmicro.demand.climate_history import with_zone_column
from ecmicro.demand.weather import weather_by_zone
from ecmicro.errors import InputError, count_of, quote_some
from ecmicro.findings import Finding, merge_findings
from ecmicro.geometry.projection import WGS84, centres_lonlat
from ecmicro.io.columns import key, require_roles
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.ids import match_ids
from ecmicro.io.netcdf import NETCDF_SUFFIXES
from ecmicro.io.runs import HISTORICAL, LABELS, Run, gather_runs, netcdf_labels, table_labels
from ecmicro.io.tables import Table, read_each
from ecmicro.io.weather import Weather, combine_records
from ecmicro.io.weather_grids import netcdf_records
from ecmicro.io.weather_tables import ROLES, Records, WeatherOptions, table_records


@dataclass(frozen=True, repr=False, eq=False)
class Scenarios:
    """The weather of each run. A model's historical run stands in front of its scenarios."""

    runs: Mapping[Run, Weather]
    findings: tuple[Finding, ...] = ()

    def for_zones(self, zones: pd.Index, lonlat: pd.DataFrame | None = None) -> Scenarios:
        """Return every run with one row for each of these zones, in their order.

        ``lonlat`` places the zones, for runs on a grid.
        """
        located = self
        if lonlat is not None and lonlat.reindex(zones).notna().all(axis=None):
            points = gpd.GeoDataFrame(geometry=gpd.points_from_xy(*lonlat.loc[zones].T.values))
            areas = points.set_axis(zones.astype(str)).set_crs(WGS84)
            located = self.over_areas(areas.index.to_series(), None, areas)
        return replace(self, runs={r: _rows_of(r, each, zones) for r, each in located.runs.items()})

    def over_areas(
        self, zones: pd.Series, households: pd.Series | None, areas: gpd.GeoDataFrame | None
    ) -> Scenarios:
        """Bring runs at stations, cells or areas to zones, as `weather_by_zone` does."""
        runs = {
            run: weather_by_zone(weather, zones, households, areas)
            if weather.keyed_by in ("station", "area")
            else weather
            for run, weather in self.runs.items()
        }
        return replace(self, runs=runs)

    def __repr__(self) -> str:
        lines = [f"{run}: {weather!r}" for run, weather in self.runs.items()]
        return "\n".join([count_of(len(self.runs), "climate run"), *lines])


def read_scenarios(
    source: PathLike | Iterable[PathLike] | pd.DataFrame,
    *,
    by: str | None = None,
    areas: gpd.GeoDataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    decimal: str | None = None,
) -> Scenarios:
    """Read daily or monthly climate-model output from tables or CF NetCDF.

    A table names its runs in ``model`` and ``scenario`` columns, and a NetCDF file in its global
    attributes; failing those, the file's name is read.

    Parameters
    ----------
    by
        The column that names the zones, in the tables that have it.
    areas
        Of a grid, only the cells around these are loaded.
    columns
        As for `read_weather`, with the further roles ``scenario``, ``model`` and ``member``.
    """
    options = WeatherOptions(columns or {}, temperature_unit, precipitation_unit)
    require_roles(options.columns, (*LABELS, *ROLES))
    parts: list[tuple[dict[str, str], Records]] = []
    for each in [source] if isinstance(source, pd.DataFrame) else expand_paths(source):
        if not isinstance(each, pd.DataFrame) and each.suffix.lower() in NETCDF_SUFFIXES:
            near = None if areas is None else centres_lonlat(areas)
            parts.append((netcdf_labels(each), netcdf_records(each, options, near)))
        else:
            for found in read_each(each, lambda t: [*_table_runs(t, by, options)], decimal=decimal):
                parts += found
    by_run = gather_runs([(labels, records.source, records) for labels, records in parts])
    if not (futures := sorted(run for run in by_run if run.scenario != HISTORICAL)):
        raise InputError("The scenario files hold only historical runs. Add an RCP or an SSP.")
    runs = {
        run: combine_records(by_run.get(Run(HISTORICAL, run.model), []) + by_run[run])
        for run in futures
    }
    # Runs that share a historical run repeat its findings.
    findings = dict.fromkeys(finding for weather in runs.values() for finding in weather.findings)
    return Scenarios(runs, tuple(merge_findings(findings)))


def _table_runs(
    table: Table, by: str | None, options: WeatherOptions
) -> Iterator[tuple[dict[str, str], Records]]:
    labels, _ = table_labels(table, options.columns)
    if by and any(key(column) == key(by) for column in table.frame):
        table, zone = with_zone_column(table, by)
        options = replace(options, columns={**options.columns, "zone": zone})
    for names, rows in labels.groupby(list(LABELS), sort=False):
        part = replace(table, frame=table.frame.loc[rows.index], findings=table.findings)
        table.findings = []
        yield dict(zip(LABELS, names, strict=True)), table_records(part, options)


def _rows_of(run: Run, weather: Weather, zones: pd.Index) -> Weather:
    names, places = zones.astype(str), weather.places.astype(str)
    matches = match_ids(names, places).reindex(names)
    if len(places) == 1 and (
        weather.keyed_by in ("region", "station") or names.tolist() == ["all"]
    ):
        rows = np.zeros(len(zones), int)
    elif matches.notna().all():
        rows = places.get_indexer(matches)
    elif weather.keyed_by == "station":
        raise InputError(
            f"{run} is at {len(places):,} stations or cells, and the zones have no location. Add "
            "lon and lat columns to the history, or give the scenarios by zone."
        )
    else:
        raise InputError(
            f"{run} has no rows for {quote_some(names[matches.isna()])}; it has "
            f"{quote_some(places)}. Use the same names for the zones in both."
        )
    tmean_c, precip_mm = (
        f.iloc[rows].set_axis(zones) for f in (weather.tmean_c, weather.precip_mm)
    )
    daily_c = None if weather.daily_c is None else weather.daily_c.iloc[rows].set_axis(zones)
    return Weather(tmean_c, precip_mm, daily_c, "zone", None, weather.findings)
