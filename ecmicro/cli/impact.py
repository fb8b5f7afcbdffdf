"""The impact command."""

from typing import Annotated, Any

from ecmicro.cli import common, history, results
from ecmicro.cli.common import option


def impact(
    file: history.MonthlyFile,
    target: Annotated[str, option("--target", "COL", "The column of use.")],
    out: common.OutFolder,
    by: history.By = None,
    covariates: history.Covariates = None,
    protocol: Annotated[
        str,
        option("--protocol", "NAME", "years (the default) holds out years; paper, random months."),
    ] = "years",
    models: history.Models = None,
    repeats: Annotated[
        int | None, option("--repeats", "N", "Of the cross-validation: 3, or 100 for paper.")
    ] = None,
    draws: Annotated[
        int, option("--draws", "N", "Resamples behind the intervals: 50 by default, 0 for none.")
    ] = 50,
    cold_months: Annotated[
        list[int] | None,
        option("--cold-month", "N", "1 to 12; the four coldest by default. Repeatable."),
    ] = None,
    seed: common.Seed = 0,
    scheduler: common.Scheduler = None,
    per_household: history.PerHousehold = None,
    columns: history.Columns = None,
    unit: common.Unit = None,
    temperature_unit: history.TemperatureUnit = None,
    precipitation_unit: history.PrecipitationUnit = None,
    sheet: history.Sheet = None,
    decimal: common.Decimal = None,
) -> None:
    """Find how each calendar month's climate moves use.

    \b
    Example:
      ecmicro impact states.csv --target kwh --by state --out impact
    """
    with common.progress("Reading the history") as step:
        from ecmicro.demand.history_tables import read_history
        from ecmicro.demand.impact import FILES
        from ecmicro.demand.impact.analysis import climate_impact
        from ecmicro.io.output import replacing_results
        from ecmicro.parallel import cluster
        from ecmicro.report.sections.impact import impact_section

        reading: dict[str, Any] = {
            "by": by,
            "covariates": covariates or None,
            "per_household": per_household,
            "columns": common.roles(columns),
            "unit": unit,
            "temperature_unit": temperature_unit,
            "precipitation_unit": precipitation_unit,
            "sheet": sheet,
            "decimal": decimal,
        }
        method: dict[str, Any] = {
            "protocol": protocol,
            "models": models,
            "repeats": repeats,
            "draws": draws,
            "cold_months": cold_months,
        }
        settings = {"target": target, **reading, **method}
        record = {"command": "impact", "seed": seed, "settings": settings}
        with (
            cluster(scheduler),
            replacing_results(out, (*results.SUMMARY_FILES, *FILES), [file], record) as fresh,
        ):
            past = read_history(file, target, **reading)
            result = climate_impact(past, seed=seed, progress=step, **method)
            step("Writing the report")
            sections = [impact_section(result)]
            results.write_results(fresh, result.tables(), sections, past.title, result.findings)
    results.show_results(out, sections, result.findings)
