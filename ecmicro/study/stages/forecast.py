"""Weather by zone, and the forecast."""

from ecmicro.demand.weather_history import zone_history
from ecmicro.io.files import expand_paths
from ecmicro.io.weather import Weather, read_weather
from ecmicro.study.workspace import Skipped, Stage, Workspace


def _read(work: Workspace, names: list[str]) -> Weather:
    files = expand_paths(map(work.path, names))
    work.inputs += files
    return read_weather(
        files, areas=work.zoning.territory.areas, **work.study.weather.options("files")
    )


def _bring_weather(work: Workspace) -> None:
    if not work.study.weather.files:
        raise Skipped("Name daily or monthly weather as `files` under [weather].")
    zoning, weather = work.zoning, _read(work, work.study.weather.files)
    history = zone_history(zoning.panel, zoning.zones, weather, zoning.territory.areas)
    work.results.update(weather=weather, demand_history=history, zone_history=history.to_frame())
    work.findings += history.findings
    work.write_table("zone_history.csv", work.results["zone_history"])


STAGES = [Stage("weather", "Bringing weather to the zones", _bring_weather, ("zone_history.csv",))]
