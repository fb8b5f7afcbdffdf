"""The project command."""

from pathlib import Path
from typing import Annotated, Any

from ecmicro.cli import common, history, results
from ecmicro.cli.common import option


def project(
    file: history.MonthlyFile,
    target: Annotated[str, option("--target", "COL", "The column of use.")],
    scenarios: Annotated[
        list[str], option("--scenarios", "FILE...", "Climate-model runs, as tables or NetCDF.")
    ],
    out: common.OutFolder,
    periods: history.Periods = None,
    by: history.By = None,
    method: Annotated[
        str, option("--method", "NAME", "response (the default) extrapolates; paper does not.")
    ] = "response",
    bias: Annotated[
        str, option("--bias", "HOW", "mean (the default), quantile, delta or none.")
    ] = "mean",
    adapt: Annotated[
        list[str] | None,
        option("--adapt", "ZONE=HOTTER", "Take on a hotter zone's cooling, or auto. Repeatable."),
    ] = None,
    paths: history.Paths = None,
    income_elasticity: Annotated[
        float, option("--income-elasticity", "E", "Of use to GDP per head; 0.3 by default.")
    ] = 0.3,
    response: Annotated[
        Path | None, option("--response", "ZIP", "A saved weather response, in place of a new fit.")
    ] = None,
    seed: common.Seed = 0,
    per_household: history.PerHousehold = None,
    columns: history.Columns = None,
    unit: common.Unit = None,
    temperature_unit: history.TemperatureUnit = None,
    precipitation_unit: history.PrecipitationUnit = None,
    sheet: history.Sheet = None,
    decimal: common.Decimal = None,
) -> None:
    """Project monthly use under climate scenarios.

    \b
    Example:
      ecmicro project states.csv --target kwh --by state \\
          --scenarios runs.csv --period 2036-2045 --out future
    """
    with common.progress("Reading the history") as step:
        from ecmicro.demand.history_tables import read_history
        from ecmicro.demand.monthly.response import WeatherResponse
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_results
        from ecmicro.projection import FILES
        from ecmicro.projection.monthly import project_demand
        from ecmicro.projection.paths import read_paths
        from ecmicro.projection.periods import parse_periods
        from ecmicro.report.sections.projection import projection_section
        from ecmicro.weather.scenarios import read_scenarios

        shared: dict[str, Any] = {
            "by": by,
            "temperature_unit": temperature_unit,
            "precipitation_unit": precipitation_unit,
            "decimal": decimal,
        }
        reading: dict[str, Any] = {
            "per_household": per_household,
            "columns": common.roles(columns),
            "unit": unit,
            "sheet": sheet,
        }
        wanted: dict[str, Any] = {
            "periods": [str(years) for years in parse_periods(periods or ())],
            "method": method,
            "bias": bias,
            "adapt": "auto" if adapt == ["auto"] else common.roles(adapt),
            "income_elasticity": income_elasticity,
        }
        settings = {"target": target, **shared, **reading, **wanted}
        record = {"command": "project", "seed": seed, "settings": settings}
        inputs = [file, *expand_paths(scenarios), *filter(None, (paths, response))]
        with replacing_results(out, (*results.SUMMARY_FILES, *FILES), inputs, record) as fresh:
            past = read_history(file, target, **shared, **reading)
            step("Reading the scenarios")
            result = project_demand(
                past,
                read_scenarios(scenarios, **shared),
                paths=read_paths(paths, by=by, decimal=decimal) if paths else None,
                response=WeatherResponse.load(response) if response else None,
                seed=seed,
                progress=step,
                **wanted,
            )
            step("Writing the report")
            result.write(fresh)
            sections = [projection_section(result)]
            results.write_results(fresh, {}, sections, f"From {past.title}", result.findings)
    results.show_results(out, sections, result.findings)
