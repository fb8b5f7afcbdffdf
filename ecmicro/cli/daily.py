"""The daily command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ecmicro.cli import common, history, results
from ecmicro.cli.common import option


def daily(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Demand by day or hour. Other columns are features."
        ),
    ],
    target: Annotated[str, option("--target", "COL", "The column of demand.")],
    out: common.OutFolder,
    by: history.By = None,
    zones: Annotated[
        list[str] | None, option("--zone", "NAME", "Read only this one of --by. Repeatable.")
    ] = None,
    weather: Annotated[
        list[str] | None, option("--weather", "FILE", "A table or NetCDF of weather. Repeatable.")
    ] = None,
    population: Annotated[
        Path | None, option("--population", "FILE", "Points or a GeoTIFF to weight the weather by.")
    ] = None,
    country: Annotated[
        str | None, option("--country", "CODE", "Such as FR or US-CA, for holidays and activity.")
    ] = None,
    stringency: Annotated[
        Path | None, option("--stringency", "FILE", "Oxford's COVID stringency index.")
    ] = None,
    mobility: Annotated[
        Path | None, option("--mobility", "FILE", "Google's Community Mobility Report.")
    ] = None,
    gdp: Annotated[Path | None, option("--gdp", "FILE", "GDP by quarter.")] = None,
    carbon_intensity: Annotated[
        str | None, option("--carbon-intensity", "COL", "Also model this column, and emissions.")
    ] = None,
    features: Annotated[
        list[str] | None, option("--feature", "COL", "Use only these columns. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, option("--ignore", "COL", "A column not to use. Repeatable.")
    ] = None,
    quantiles: Annotated[
        list[float] | None, option("--quantile", "Q", "0.01 and 0.99 by default. Repeatable.")
    ] = None,
    draws: Annotated[
        int,
        option("--draws", "N", "Candidates for each of four rival models: 10, or 0 for no rivals."),
    ] = 10,
    test: Annotated[
        bool, typer.Option("--test/--no-test", help="Judge the models on hidden days.")
    ] = True,
    scenarios: Annotated[
        list[str] | None,
        option("--scenarios", "FILE...", "Climate-model runs to project demand under."),
    ] = None,
    periods: history.Periods = None,
    paths: history.Paths = None,
    seed: common.Seed = 0,
    scheduler: common.Scheduler = None,
    columns: Annotated[
        list[str] | None,
        option("--column", "ROLE=NAME", "The column for date, hour, temperature, holiday, ..."),
    ] = None,
    unit: Annotated[
        str | None, option("--unit", "UNIT", "Such as MW or MWh, if the header does not say.")
    ] = None,
    temperature_unit: history.TemperatureUnit = None,
    timezone: Annotated[
        str | None, option("--timezone", "ZONE", "Such as Europe/Paris, for times in UTC.")
    ] = None,
    hour_ending: Annotated[
        bool, typer.Option("--hour-ending", help="Times mark the end of their step.")
    ] = False,
    first_day: Annotated[
        str | None, option("--first-day", "DATE", "Leave out earlier days.")
    ] = None,
    last_day: Annotated[str | None, option("--last-day", "DATE", "Leave out later days.")] = None,
    sheet: history.Sheet = None,
    decimal: common.Decimal = None,
) -> None:
    """Model daily demand from weather and activity, and predict every row.

    \b
    Example:
      ecmicro daily france.csv --target demand --country FR --out daily
    """
    with common.progress("Reading the days") as step:
        from ecmicro.demand.daily import FILES, MODEL_FILE
        from ecmicro.demand.daily.analysis import QUANTILES, model_daily
        from ecmicro.demand.daily.reading import read_daily
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_results
        from ecmicro.parallel import cluster
        from ecmicro.projection import DAILY_FILES
        from ecmicro.report.sections.daily import daily_sections

        beside: dict[str, Any] = {
            "population": population,
            "stringency": stringency,
            "mobility": mobility,
            "gdp": gdp,
        }
        reading: dict[str, Any] = {
            "by": by,
            "zones": zones or (),
            "country": country,
            "carbon_intensity": carbon_intensity,
            "features": features or (),
            "ignore": ignore or (),
            "columns": common.roles(columns),
            "unit": unit,
            "temperature_unit": temperature_unit,
            "timezone": timezone,
            "hour_ending": hour_ending,
            "first_day": first_day,
            "last_day": last_day,
            "sheet": sheet,
            "decimal": decimal,
        }
        method: dict[str, Any] = {"quantiles": quantiles or QUANTILES, "draws": draws, "test": test}
        inputs = expand_paths([*files, *(weather or ()), *(scenarios or ())])
        inputs += filter(None, [*beside.values(), paths])
        record = {
            "command": "daily",
            "seed": seed,
            "settings": {"target": target, "periods": periods, **reading, **method},
        }
        names = (*results.SUMMARY_FILES, *FILES, MODEL_FILE, *DAILY_FILES)
        with cluster(scheduler), replacing_results(out, names, inputs, record) as fresh:
            data = read_daily(files, target, weather=weather or (), **(reading | beside))
            result = model_daily(data, seed=seed, progress=step, **method)
            result.models.save(fresh / MODEL_FILE)
            step("Explaining the models")
            sections, findings = daily_sections(result), list(result.findings)
            if scenarios:
                from ecmicro.projection.daily import project_daily
                from ecmicro.projection.paths import read_paths
                from ecmicro.report.sections.projection import daily_projection_section
                from ecmicro.weather.scenarios import read_scenarios

                step("Projecting")
                future = project_daily(
                    result.models,
                    read_scenarios(
                        scenarios, by=by, decimal=decimal, temperature_unit=temperature_unit
                    ),
                    periods or (),
                    paths=read_paths(paths, by=by, decimal=decimal) if paths else None,
                )
                future.write(fresh)
                sections.append(daily_projection_section(future))
                findings += future.findings
            subtitle = repr(data).partition("\n")[0]
            results.write_results(fresh, result.tables(), sections, subtitle, findings)
    results.show_results(out, sections, findings)
