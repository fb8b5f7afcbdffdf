"""Which function draws each result. `Result.plot` looks here, so no result imports a plot."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# From "package.Class" to "module.function" in this package. Each takes the result, then `ax=`.
PLOTS = {
    "zones.Zoning": "zones.plot_zoning",
    "zones.Borders": "zones.plot_borders",
    "zones.ZoneComparison": "zones.plot_side_by_side",
    "zones.ZoneCountCurve": "zones.plot_zone_count",
    "zones.PieceTradeOff": "zones.plot_trade_off",
    "zones.ClimateEvidence": "zones.plot_evidence",
    "panel.Panel": "panel.plot_history",
    "rates.RateDesign": "rates.plot_impacts",
    "zonal.Regression": "regression.plot_regression",
    "zonal.ZoneCurves": "regression.plot_curves",
    "zonal.FieldTests": "zonal_checks.plot_pairs",
    "zonal.ModelComparison": "zonal_checks.plot_model_comparison",
    "zonal.Surface": "surface.plot_surface",
    "zonal.Imputation": "surface.plot_imputation",
    "geostat.Variogram": "variogram.plot_variogram",
    "weather.Weather": "forecast.plot_weather",
    "weather.Scenarios": "forecast.plot_scenarios",
    "learn.Comparison": "learning.plot_comparison",
    "learn.Tuning": "learning.plot_tuning",
    "demand.History": "forecast.plot_history",
    "demand.Forecast": "forecast.plot_forecast",
    "demand.Backtest": "forecast.plot_backtest",
    "demand.WeatherResponse": "forecast.plot_response",
    "demand.ClimateImpact": "impact.plot_impact",
    "demand.ZoneImpact": "impact.plot_zone_impact",
    "demand.DailyData": "daily.plot_data",
    "demand.DailyDemand": "daily.plot_days",
    "demand.DailyModel": "daily.plot_model",
    "downscaling.Downscaling": "downscaling.plot_downscaling",
    "downscaling.RegressorComparison": "downscaling.plot_regressors",
    "projection.Projection": "projection.plot_projection",
    "projection.DailyProjection": "projection.plot_projection",
}
# The interactive maps behind `.explore()`.
MAPS = {"zones.Zoning": "webmap.zone_map", "zonal.Surface": "surface.surface_map"}
VARIOGRAMS = {"zonal.Surface": "surface.plot_variograms"}


def function_behind(result: type, method: str) -> Callable[..., Any]:
    """Return the function that draws a class of result, or its nearest base class."""
    table = {"plot": PLOTS, "explore": MAPS, "plot_variograms": VARIOGRAMS}[method]
    for base in result.__mro__:
        package = base.__module__.removeprefix("ecmicro.").partition(".")[0]
        if target := table.get(f"{package}.{base.__name__}"):
            module, _, function = target.partition(".")
            return getattr(import_module(f"ecmicro.plots.{module}"), function)
    raise NotImplementedError(f"{result.__name__} has no figure. Its tables() hold the numbers.")
