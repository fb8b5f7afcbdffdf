"""The zones' monthly use, and daily demand, under future climates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ecmicro.projection import DAILY_FILES, FILES
from ecmicro.study.stages.impact import require_history
from ecmicro.study.workspace import Skipped, Stage, Workspace

if TYPE_CHECKING:
    from ecmicro.weather.scenarios import Scenarios

READING = {"columns", "temperature_unit", "precipitation_unit"}


def _scenarios(work: Workspace) -> Scenarios:
    """Return the runs that the study names, or else those that it has downscaled."""
    wanted = work.study.projection
    if not wanted.scenarios and work.kept["downscaling"] is None:
        raise Skipped(
            "Name climate-model runs as `scenarios` under [projection], or downscale their "
            "temperature under [downscaling]."
        )
    from ecmicro.weather.scenarios import read_scenarios

    if not wanted.scenarios:
        return read_scenarios(work.kept["downscaling"])
    reading = wanted.model_dump(include=READING)
    return read_scenarios(work.files(wanted.scenarios), areas=work.results["areas"], **reading)


def _scaling(work: Workspace) -> dict[str, Any]:
    from ecmicro.projection.paths import read_paths

    wanted = work.study.projection
    given = wanted.model_dump(include={"periods", "income_elasticity"}, exclude_none=True)
    return given | {"paths": read_paths(work.input(wanted.paths)) if wanted.paths else None}


def _project(work: Workspace) -> object:
    scenarios, history, zoning = _scenarios(work), require_history(work), work.zoning
    from ecmicro.projection.monthly import project_demand
    from ecmicro.report.sections.projection import projection_section

    territory = zoning.territory
    scenarios = scenarios.over_areas(zoning.zones, territory.households, territory.areas)
    method = work.study.projection.model_dump(
        include={"method", "bias", "adapt"}, exclude_none=True
    )
    if work.kept["forecast"] and method.get("method") != "paper":
        method["response"] = work.kept["forecast"]["response"]
    projection = project_demand(
        history, scenarios, seed=work.study.seed, **method, **_scaling(work)
    )
    work.results["projection"] = projection
    work.findings += [found for found in projection.findings if found not in history.findings]
    projection.write(work.out)
    work.sections.append(projection_section(projection, zoning))
    return projection.table if projection.response else None


def _project_daily(work: Workspace) -> None:
    scenarios = _scenarios(work)
    if work.kept["daily"] is None:
        raise Skipped("There is no daily model. Name daily demand as `files` under [daily].")
    from ecmicro.projection.daily import project_daily
    from ecmicro.report.sections.projection import daily_projection_section

    zones, territory = work.zoning.zones, work.zoning.territory
    if work.study.daily.by is None:
        zones = zones.astype(object).map(lambda zone: "all")
    scenarios = scenarios.over_areas(zones, territory.households, territory.areas)
    projection = project_daily(work.kept["daily"], scenarios, **_scaling(work))
    work.results["daily_projection"] = projection
    work.findings += projection.findings
    projection.write(work.out)
    work.sections.append(daily_projection_section(projection))


STAGES = [
    Stage(
        "projection",
        "Projecting monthly use",
        _project,
        FILES,
        ("projection",),
        ("weather", "forecast", "downscaling"),
    ),
    Stage(
        "daily_projection",
        "Projecting daily demand",
        _project_daily,
        DAILY_FILES,
        ("projection",),
        ("zones", "daily", "downscaling"),
    ),
]
