"""The stages that project monthly use and daily demand under future climates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Skipped, Stage, Workspace
from ecmicro.demand.options import DAYS
from ecmicro.demand.stage import NEEDS_DAYS, NEEDS_WEATHER, long_history
from ecmicro.downscaling.options import DOWNSCALING
from ecmicro.projection import DAILY_FILES, FILES
from ecmicro.projection.options import MONTHLY_PROJECTION, PROJECTION, SCENARIOS

if TYPE_CHECKING:
    import geopandas as gpd

    from ecmicro.weather.scenarios import Scenarios


def _scenarios(
    work: Workspace, as_one_zone: bool = False, around: gpd.GeoDataFrame | None = None
) -> Scenarios:
    """Return the runs that are named, or else those that were downscaled, over any zones.

    With places to read a grid ``around``, the runs are left at its cells.
    """
    from ecmicro.weather.scenarios import read_scenarios

    options = work.given(SCENARIOS)
    if files := options.pop("scenarios", None):
        areas = work.results.get("areas") if around is None else around
        scenarios = read_scenarios(files, areas=areas, **options)
    elif work.kept.get("downscaling") is not None:
        scenarios = read_scenarios(work.kept["downscaling"])
    else:
        raise Skipped("No temperature was downscaled. Name climate-model runs with --scenarios.")
    by_area = any(
        run.keyed_by == "area" or (run.keyed_by == "station" and run.lonlat is None)
        for run in scenarios.runs.values()
    )
    if (zoning := work.results.get("zoning")) is None or (around is not None and not by_area):
        return scenarios
    zones = zoning.zones.astype(object).map(lambda zone: "all") if as_one_zone else zoning.zones
    return scenarios.over_areas(zones, zoning.territory.households, zoning.territory.areas)


def _periods_and_paths(work: Workspace) -> dict[str, Any]:
    from ecmicro.projection.paths import read_paths

    options = {"periods": (), **work.given(PROJECTION)}
    if "paths" in options:
        shared = [SCENARIOS["by"], SCENARIOS["decimal"]]
        given = work.given(SCENARIOS)
        with about(shared):
            options["paths"] = read_paths(
                options["paths"], **{each.name: given.get(each.name) for each in shared}
            )
    return options


def _project(work: Workspace) -> object:
    history, options = long_history(work), work.given(MONTHLY_PROJECTION)
    from ecmicro.demand.monthly.response import WeatherResponse
    from ecmicro.projection.monthly import project_demand

    if "response" in options:
        options["response"] = WeatherResponse.load(options["response"])
    elif work.kept.get("forecast") and options.get("method") != "paper":
        # A study has one weather response, and the forecast has fitted it.
        options["response"] = work.kept["forecast"]["response"]
    options |= _periods_and_paths(work)
    projection = project_demand(
        history, _scenarios(work), seed=work.seed, progress=work.progress, **options
    )
    work.publish("projection", projection)
    return projection.table if projection.response else None


def _project_days(work: Workspace) -> None:
    if (models := work.kept.get("daily")) is None:
        raise Skipped("It needs the stage `daily`, which did not run.")
    from ecmicro.projection.daily import project_daily, weather_places

    scenarios = _scenarios(work, not work.is_given(DAYS["by"]), weather_places(models))
    work.publish("daily_projection", project_daily(models, scenarios, **_periods_and_paths(work)))


NEEDS_RUNS = Need("climate-model runs", SCENARIOS["scenarios"], DOWNSCALING["scenarios"])

PROJECT_MONTHS = Stage(
    "projection",
    "Projecting monthly use",
    _project,
    [SCENARIOS, PROJECTION, MONTHLY_PROJECTION],
    [NEEDS_RUNS, NEEDS_WEATHER],
    after=("weather", "forecast", "downscaling"),
    files=FILES,
)
PROJECT_DAYS = Stage(
    "daily_projection",
    "Projecting daily demand",
    _project_days,
    [SCENARIOS, PROJECTION],
    [NEEDS_RUNS, NEEDS_DAYS],
    after=("zones", "daily", "downscaling"),
    files=DAILY_FILES,
)
