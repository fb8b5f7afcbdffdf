"""The downscale command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ecmicro.cli import common, history, results
from ecmicro.cli.common import option


def downscale(
    stations: Annotated[
        Path, typer.Argument(metavar="STATIONS", help="Observations: station_id, lon, lat, date.")
    ],
    target: Annotated[str, option("--target", "COL", "The column to downscale.")],
    out: common.OutFolder,
    predictors: Annotated[
        list[str] | None, option("--predictors", "FILE...", "A reanalysis, as NetCDF or tables.")
    ] = None,
    scenarios: Annotated[
        list[str] | None,
        option("--scenarios", "FILE...", "Climate-model runs, the historical ones included."),
    ] = None,
    period: Annotated[
        str | None, option("--period", "YEARS", "For the change; a run's last thirty by default.")
    ] = None,
    regressor: Annotated[
        str | None, option("--regressor", "NAME", "ridge_plus_kernel by default.")
    ] = None,
    cells: Annotated[
        int | None, option("--cells", "N", "The nearest cells of each field; 16 by default.")
    ] = None,
    radius_km: Annotated[
        float | None, option("--radius-km", "KM", "Also each field's mean within this distance.")
    ] = None,
    components: Annotated[
        int | None, option("--components", "N", "Also each field's principal components.")
    ] = None,
    indices: Annotated[
        list[str] | None,
        option("--index", "NAME", "Also NAO, EA, SCAN, EAWR or FIELD:W,E,S,N. Repeatable."),
    ] = None,
    lags: Annotated[
        int | None, option("--lags", "N", "Days before and after to use too; 1 by default.")
    ] = None,
    selection: Annotated[
        str | None,
        option(
            "--select", "HOW", "mutual_information, correlation, recursive, tree or sequential."
        ),
    ] = None,
    keep: Annotated[
        int | None, option("--keep", "N", "The predictors that selection keeps; 6 by default.")
    ] = None,
    change: Annotated[
        str | None,
        option("--change", "FROM", "A run's warming: its own (model, the default) or regression."),
    ] = None,
    detrend: Annotated[
        bool, typer.Option("--detrend", help="Learn from departures from the trend.")
    ] = False,
    impute: Annotated[
        bool, typer.Option("--impute", help="Fill gaps in the observations, not drop them.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also compare ten common regressors.")
    ] = False,
    bias: Annotated[
        str, option("--bias", "HOW", "Without predictors: quantile (the default), mean or delta.")
    ] = "quantile",
    seed: common.Seed = 0,
    scheduler: common.Scheduler = None,
    unit: Annotated[
        str | None, option("--unit", "UNIT", "C, F, K, mm or in, if the header does not say.")
    ] = None,
    sheet: history.Sheet = None,
    decimal: common.Decimal = None,
) -> None:
    """Bring large-scale weather and climate models down to stations.

    \b
    Example:
      ecmicro downscale stations.csv --target tmean_c --predictors ncep_*.nc \\
          --scenarios cnrm_*.nc --out downscaled
    """
    with common.progress("Reading the files") as step:
        from ecmicro.downscaling import COMPARISON_FILES, FILES, analysis
        from ecmicro.downscaling.comparison import compare_regressors
        from ecmicro.downscaling.predictors import read_model_runs, read_predictors
        from ecmicro.downscaling.stations import read_stations
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_results
        from ecmicro.parallel import cluster
        from ecmicro.projection.periods import parse_period
        from ecmicro.report.sections.downscaling import downscaling_section
        from ecmicro.study.conditions import require_daily_for_lags

        given: dict[str, Any] = {
            "regressor": regressor,
            "cells": cells,
            "radius_km": radius_km,
            "components": components,
            "indices": indices,
            "lags": lags,
            "selection": selection,
            "keep": keep,
            "change": change,
            "detrend": detrend,
            "impute": impute,
            "bias": bias,
            "period": period and parse_period(period),
        }
        options = {name: value for name, value in given.items() if value is not None}
        settings = {"target": target, "unit": unit, **options}
        record = {"command": "downscale", "seed": seed, "settings": settings}
        inputs = expand_paths([stations, *(predictors or ()), *(scenarios or ())])
        names = (*results.SUMMARY_FILES, *FILES, *COMPARISON_FILES)
        with cluster(scheduler), replacing_results(out, names, inputs, record) as fresh:
            observed = read_stations(stations, target, unit=unit, sheet=sheet, decimal=decimal)
            fields = read_predictors(predictors, observed, indices or ()) if predictors else {}
            runs = read_model_runs(scenarios, observed, indices or ()) if scenarios else {}
            require_daily_for_lags(lags, observed, fields)
            result = analysis.downscale(observed, fields, runs, seed=seed, progress=step, **options)
            contest = compare_regressors(observed, fields, seed=seed) if compare else None
            step("Writing the results")
            result.write(fresh)
            if contest:
                contest.write(fresh)
            sections = [downscaling_section(result, contest)]
            findings = [*result.findings, *(contest.findings if contest else ())]
            results.write_results(fresh, {}, sections, repr(result.stations), findings)
    results.show_results(out, sections, findings)
