"""The stage that brings large-scale weather and climate models down to stations."""

from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Stage, Workspace
from ecmicro.downscaling import COMPARISON_FILES, FILES
from ecmicro.downscaling.options import DOWNSCALING, STATIONS


def _downscale(work: Workspace) -> object:
    from ecmicro.downscaling.analysis import downscale
    from ecmicro.downscaling.comparison import compare_regressors
    from ecmicro.downscaling.predictors import read_model_runs, read_predictors
    from ecmicro.downscaling.stations import read_stations

    reading, options = work.given(STATIONS), work.given(DOWNSCALING)
    stations = read_stations(reading.pop("stations"), **reading)
    if zoning := work.results.get("zoning"):
        stations = stations.in_zones(zoning.areas)
    predictors, scenarios = options.pop("predictors", None), options.pop("scenarios", None)
    indices, compare = options.get("indices", ()), options.pop("compare", False)
    with about(DOWNSCALING):
        fields = read_predictors(predictors, stations, indices) if predictors else {}
        runs = read_model_runs(scenarios, stations, indices) if scenarios else {}
    result = downscale(stations, fields, runs, seed=work.seed, progress=work.progress, **options)
    work.publish("downscaling", result)
    if compare:
        work.publish("regressor_comparison", compare_regressors(stations, fields, seed=work.seed))
    return result.simulations if result.has_weather_scenarios else None


DOWNSCALE = Stage(
    "downscaling",
    "Downscaling",
    _downscale,
    [STATIONS, DOWNSCALING],
    [Need("the stations' observations", STATIONS["stations"])],
    files=(*FILES, *COMPARISON_FILES),
    prefix="downscaling_",
)
