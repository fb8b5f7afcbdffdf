"""Climate models' temperature and precipitation, one run for each scenario and model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.crs import WGS84
from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.findings import Finding, merge_findings
from ecmicro.core.result import Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.io.columns import require_roles
from ecmicro.io.ids import match_ids
from ecmicro.io.tidy import stack_tables
from ecmicro.weather.aggregation import weather_by_zone
from ecmicro.weather.model import Weather
from ecmicro.weather.options import WEATHER
from ecmicro.weather.reading import Sources, cells_around, read_runs, surface_weather
from ecmicro.weather.runs import HISTORICAL, LABELS, Run
from ecmicro.weather.settings import Reading
from ecmicro.weather.tables import ROLES
from ecmicro.weather.variables import AIR_TEMPERATURES

if TYPE_CHECKING:
    import geopandas as gpd


@dataclass(frozen=True, repr=False, eq=False)
class Scenarios(Result):
    """The weather of each run. A model's historical run stands in front of its scenarios."""

    runs: Mapping[Run, Weather]
    findings: tuple[Finding, ...] = ()

    def for_zones(self, zones: pd.Index, lonlat: pd.DataFrame | None = None) -> Scenarios:
        """Return every run with one row for each of these zones, in their order.

        ``lonlat`` places the zones, for runs on a grid.
        """
        import geopandas as gpd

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

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``monthly_scenarios.csv`` and, if there are days, ``daily_scenarios.csv``.

        They are the tables of each run's `Weather`, under its ``scenario`` and ``model``.
        `read_scenarios` reads them.
        """
        by_name: dict[str, dict[Run, pd.DataFrame]] = {}
        for run, weather in self.runs.items():
            for name, table in weather.tables().items():
                by_name.setdefault(name.replace("weather", "scenarios"), {})[run] = table
        return {name: stack_tables(parts, *Run._fields) for name, parts in by_name.items()}

    def _summary(self) -> Summary:
        lines = [f"{run}: {weather.title}" for run, weather in self.runs.items()]
        return [count_of(len(self.runs), "climate run"), *lines]


@takes(WEATHER)
def read_scenarios(
    source: Sources,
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
    source
        Tables, NetCDF files, globs or a DataFrame.
    by
        The column that names the zones, in the tables that have it.
    areas
        Of a grid, only the cells around these are loaded.
    columns
        As for `read_weather`, with the further roles ``scenario``, ``model`` and ``member``.
    temperature_unit, precipitation_unit, decimal
        As for `read_weather`.

    Returns
    -------
    Scenarios
        Its ``runs`` map each scenario and model to a `Weather`.

    Examples
    --------
    >>> rows = pd.DataFrame({"month": ["2050-07"], "tmean_c": 27, "scenario": "SSP2-4.5"})
    >>> list(read_scenarios(rows).runs)
    [Run(scenario='ssp245', model='model')]
    """
    require_roles(columns or {}, (*LABELS, *ROLES))
    reading = Reading(
        columns or {},
        temperature_unit,
        precipitation_unit,
        decimal=decimal,
        by=by,
        wanted=(*AIR_TEMPERATURES, "pr").__contains__,
        cells=cells_around(areas),
    )
    by_run = read_runs(source, reading)
    if not (futures := sorted(run for run in by_run if run.scenario != HISTORICAL)):
        raise InputError("The scenario files hold only historical runs. Add an RCP or an SSP.")
    runs = {}
    for run in futures:
        parts = [by_run[each] for each in (Run(HISTORICAL, run.model), run) if each in by_run]
        runs[run] = replace(surface_weather(parts), source=str(run))
    # Runs that share a historical run repeat its findings.
    findings = dict.fromkeys(finding for weather in runs.values() for finding in weather.findings)
    return Scenarios(runs, tuple(merge_findings(findings)))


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
    return weather.at(weather.places[rows], labels=zones)
