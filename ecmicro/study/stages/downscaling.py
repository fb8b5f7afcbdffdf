"""Large-scale weather and climate models, brought down to stations."""

from ecmicro.downscaling import COMPARISON_FILES, FILES
from ecmicro.study.conditions import require_daily_for_lags
from ecmicro.study.workspace import Skipped, Stage, Workspace

PREFIX = "downscaling_"
READING = {"target", "unit", "sheet", "decimal"}


def _downscale(work: Workspace) -> object:
    wanted, seed = work.study.downscaling, work.study.seed
    if not wanted.stations:
        raise Skipped("Name `stations`, with `predictors` or `scenarios`, under [downscaling].")
    from ecmicro.downscaling.analysis import downscale
    from ecmicro.downscaling.comparison import compare_regressors
    from ecmicro.downscaling.predictors import read_model_runs, read_predictors
    from ecmicro.downscaling.stations import read_stations
    from ecmicro.projection.periods import parse_period
    from ecmicro.report.sections.downscaling import downscaling_section

    stations = read_stations(work.input(wanted.stations), **wanted.model_dump(include=READING))
    stations = stations.in_zones(work.zoning.areas)
    around = stations, wanted.indices
    fields = read_predictors(work.files(wanted.predictors), *around) if wanted.predictors else {}
    runs = read_model_runs(work.files(wanted.scenarios), *around) if wanted.scenarios else {}
    require_daily_for_lags(wanted.lags, stations, fields)
    options = wanted.options("stations", "predictors", "scenarios", "period", "compare", *READING)
    period = parse_period(wanted.period) if wanted.period else None
    result = downscale(stations, fields, runs, period=period, seed=seed, **options)
    work.results["downscaling"] = result
    work.findings += result.findings
    result.write(work.out, PREFIX)
    contest = compare_regressors(stations, fields, seed=seed) if wanted.compare else None
    if contest:
        work.results["contest"] = contest
        work.findings += contest.findings
        contest.write(work.out, PREFIX)
    work.sections.append(downscaling_section(result, contest))
    return result.simulations if result.has_weather_scenarios else None


NAMES = tuple(PREFIX + name for name in (*FILES, *COMPARISON_FILES))
STAGES = [Stage("downscaling", "Downscaling", _downscale, NAMES, ("downscaling",))]
