"""The forecast command."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ecmicro.cli import common
from ecmicro.cli.common import option
from ecmicro.cli.usage import Reading, reads_usage

if TYPE_CHECKING:
    from ecmicro.demand.monthly.forecast import Forecast
    from ecmicro.findings import Finding


@reads_usage
def forecast(
    files: common.UsageFiles,
    zone_table: Annotated[Path, option("--zone-table", "CSV", "Each area's zone.")],
    weather: Annotated[
        list[str],
        option("--weather", "FILE", "Weather by station, grid, area or zone. Repeatable."),
    ],
    out: Annotated[Path, option("--out", "FILE", "The forecast by zone: .csv, .xlsx, ...")],
    areas: Annotated[
        Path | None, option("--areas", "FILE", "The areas, for weather at stations or on a grid.")
    ] = None,
    months: Annotated[int, option("--months", "N", "How far ahead; 12 by default.")] = 12,
    normal_weather: Annotated[
        bool, typer.Option("--normal-weather", help="Ignore weather later than the use.")
    ] = False,
    scenario: Annotated[
        list[str] | None, option("--scenario", "FILE", "Other weather for the months ahead.")
    ] = None,
    normal_years: Annotated[
        int, option("--normal-years", "N", "The years that make normal weather; 20 by default.")
    ] = 20,
    by_area: Annotated[
        Path | None, option("--by-area", "FILE", "Also write the forecast of each area.")
    ] = None,
    normalised: Annotated[
        Path | None, option("--normalised", "FILE", "Also write the history in normal weather.")
    ] = None,
    response: Annotated[
        Path | None, option("--response", "FILE", "Also write balance points, slopes and lags.")
    ] = None,
    report: Annotated[
        Path | None, option("--report", "HTML", "Also write a report, with a backtest.")
    ] = None,
    weather_columns: Annotated[
        list[str] | None,
        option(
            "--weather-column",
            "ROLE=NAME",
            "The weather's column for station_id, area_id, zone, lon, lat, date, year, month, day, "
            "temperature, tmin, tmax or precipitation.",
        ),
    ] = None,
    temperature_unit: Annotated[
        str | None, option("--temperature-unit", "UNIT", "C, F or K, if the file does not say.")
    ] = None,
    precipitation_unit: Annotated[
        str | None, option("--precipitation-unit", "UNIT", "mm or in, if the file does not say.")
    ] = None,
    weather_sheet: Annotated[
        str | None, option("--weather-sheet", "NAME", "The sheet that holds the weather.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Forecast each zone's monthly use per household, with 95% intervals.

    Months that the weather covers are forecast in that weather, and the rest in normal weather.

    \b
    Example:
      ecmicro forecast usage.csv --areas areas.gpkg --zone-table zones.csv \\
          --weather weather.csv --months 12 --out forecast.csv --report forecast.html
    """
    with common.progress("Reading the files") as step, ExitStack() as stack:
        from ecmicro.demand.history import zone_history
        from ecmicro.demand.monthly.forecast import forecast_demand
        from ecmicro.io.files import expand_paths
        from ecmicro.io.formats import PAGE_FORMATS, TABLE_FORMATS
        from ecmicro.io.output import Output, replacing_files
        from ecmicro.io.pairs import read_zone_table
        from ecmicro.weather.reading import read_weather

        usage_paths, weather_paths = expand_paths(files), expand_paths(weather)
        scenario_paths = expand_paths(scenario) if scenario else []
        inputs: list[Any] = [*usage_paths, *weather_paths, *scenario_paths, zone_table]
        inputs += filter(None, (areas, reading.degree_days))
        outputs = {
            "--out": Output(out, TABLE_FORMATS),
            "--by-area": Output(by_area, TABLE_FORMATS),
            "--normalised": Output(normalised, TABLE_FORMATS),
            "--response": Output(response, TABLE_FORMATS),
            "--report": Output(report, PAGE_FORMATS),
        }
        fresh = stack.enter_context(replacing_files(outputs, inputs))
        places = reading.areas(areas)
        panel = reading.panel(usage_paths, places, step)
        of_weather: dict[str, Any] = {
            "areas": places,
            "columns": common.roles(weather_columns),
            "temperature_unit": temperature_unit,
            "precipitation_unit": precipitation_unit,
            "sheet": weather_sheet,
            "decimal": reading.decimal,
        }
        zones = read_zone_table(zone_table)
        history = zone_history(panel, zones, read_weather(weather_paths, **of_weather), places)
        given = read_weather(scenario_paths, **of_weather) if scenario else None
        step("Fitting the zones")
        future = given or ("normal" if normal_weather else "actual")
        result = forecast_demand(history, months, weather=future, normal_years=normal_years)
        findings = [*panel.findings, *result.findings]
        step("Backtesting" if report else "Writing the forecast")
        conclusions = _write(result, findings, fresh)
    print(result.title)
    common.show_points(conclusions)
    common.show_findings(findings)


def _write(result: Forecast, findings: list[Finding], paths: dict[str, Path]) -> list[str]:
    """Write each output that was asked for, and return the report's conclusions."""
    from ecmicro.io.formats import write_table

    tables = {
        "--out": lambda: result.table,
        "--by-area": result.by_area,
        "--normalised": result.normalised,
        "--response": result.response.to_frame,
    }
    for name in tables.keys() & paths.keys():
        write_table(tables[name](), paths[name])
    if "--report" not in paths:
        return []
    from ecmicro.demand.history import TooShort
    from ecmicro.report.page import write_report
    from ecmicro.report.sections.data import data_section
    from ecmicro.report.sections.forecast import forecast_sections

    backtest = None
    with suppress(TooShort):
        backtest = result.backtest()
    sections = forecast_sections(result, backtest)
    assert result.history.panel is not None
    data = data_section(result.history.panel, findings)
    write_report(paths["--report"], "Demand forecast", result.title, [*sections, data])
    return [sentence for section in sections for sentence in section.conclusions]
