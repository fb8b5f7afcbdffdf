"""The options of downscaling."""

from dataclasses import replace

from ecmicro.core.options import Files, Names, Option, Options, Years
from ecmicro.io.options import DECIMAL, SHEET

STATIONS = Options(
    "downscaling",
    Option("stations", Files, "Observations: station_id, lon, lat, date.", "STATIONS"),
    Option(
        "target", str, "The column to downscale.", "COL", required=True, study_default="tmean_c"
    ),
    Option("unit", str, "C, F, K, mm or in, if the header does not say.", "UNIT"),
    SHEET,
    DECIMAL,
)
_OF_THE_REGRESSION = (
    Option(
        "regressor",
        str,
        "What to fit at each station.",
        default="ridge_plus_kernel",
        check="learn.regressors:regressor_name",
    ),
    Option("cells", int, "The nearest cells of each field.", default=16, at_least=0),
    Option("radius_km", float, "Also each field's mean within this distance.", "KM", at_least=0),
    Option("components", int, "Also each field's principal components.", default=0, at_least=0),
    Option("indices", Names, "Also NAO, EA, SCAN, EAWR or FIELD:W,E,S,N.", flag="--index"),
    Option("lags", int, "Days before and after to use too.", default=1, at_least=0),
    Option(
        "selection",
        str,
        "Select among the predictors.",
        flag="--select",
        choices=("mutual_information", "correlation", "recursive", "tree", "sequential"),
    ),
    Option("detrend", bool, "Learn from departures from the trend.", default=False),
    Option("impute", bool, "Fill gaps in the observations, not drop them.", default=False),
    Option("compare", bool, "Also compare ten common regressors.", default=False),
)
DOWNSCALING = Options(
    "downscaling",
    Option("predictors", Files, "A reanalysis, as NetCDF or tables."),
    Option("scenarios", Files, "Climate-model runs, the historical ones too.", keyword="runs"),
    Option(
        "period",
        Years,
        "For the change; a run's last thirty by default.",
        "YEARS",
        needs=("scenarios",),
    ),
    *(replace(option, needs=("predictors",)) for option in _OF_THE_REGRESSION),
    Option(
        "keep",
        int,
        "The predictors that selection keeps.",
        default=6,
        at_least=1,
        needs=("selection",),
    ),
    Option(
        "change",
        str,
        "Where a run's warming comes from.",
        default="model",
        choices=("model", "regression"),
        needs=("predictors", "scenarios"),
    ),
    Option(
        "bias",
        str,
        "Without predictors: how to adjust each run.",
        default="quantile",
        choices=("quantile", "mean", "delta"),
        excludes=("predictors",),
    ),
)
