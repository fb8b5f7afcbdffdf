"""Microclimate zones from utility billing data, and models of each zone."""

from importlib import import_module
from typing import Any

from ecmicro.home import ensure_home

__version__ = "0.1.0"

ensure_home()

# Each name is imported on first use, so that the command starts at once.
_HOMES = {
    "InputError": "errors",
    "Finding": "findings",
    "findings_table": "findings",
    "read_areas": "io.areas",
    "join_attributes": "io.areas",
    "read_zone_table": "io.pairs",
    "cluster": "parallel",
    "Panel": "panel.panel",
    "read_usage": "panel.reading",
    "Zoning": "zones.zoning",
    "find_zones": "zones.regionalisation",
    "assign_zones": "zones.existing",
    "snap_zones": "zones.snapping",
    "compare_zones": "zones.existing",
    "climate_evidence": "zones.evidence",
    "seasonal_profiles": "zones.profiles",
    "regress": "zonal.regression",
    "assess_fields": "zonal.field_tests",
    "fit_curves": "zonal.gp",
    "compare_zone_models": "zonal.model_comparison",
    "krige_surface": "zonal.surface",
    "fill_panel": "zonal.imputation",
    "Covariance": "geostat.covariance",
    "fit_kriging": "geostat.kriging",
    "Kriging": "geostat.kriging.estimator",
    "GPRegression": "geostat.gp",
    "Weather": "weather.model",
    "read_weather": "weather.reading",
    "weather_by_zone": "weather.aggregation",
    "History": "demand.history",
    "zone_history": "demand.history",
    "forecast_demand": "demand.monthly.forecast",
    "WeatherResponse": "demand.monthly.response",
    "read_history": "demand.history_tables",
    "climate_impact": "demand.impact.analysis",
    "read_daily": "demand.daily.reading",
    "model_daily": "demand.daily.analysis",
    "DailyModel": "demand.daily.model",
    "DailyModels": "demand.daily.analysis",
    "read_stations": "downscaling.stations",
    "read_predictors": "downscaling.predictors",
    "read_model_runs": "downscaling.predictors",
    "downscale": "downscaling.analysis",
    "compare_regressors": "downscaling.comparison",
    "DownscalingModel": "downscaling.model",
    "adjust_bias": "weather.bias",
    "delta_change": "weather.bias",
    "read_scenarios": "weather.scenarios",
    "read_paths": "projection.paths",
    "project_demand": "projection.monthly",
    "project_daily": "projection.daily",
    "Tariff": "rates.tariff",
    "read_tariff": "rates.tariff",
    "design_rates": "rates.design",
    "simulate_city": "sample.simulation",
    "simulate_bills": "sample.bills",
    "simulate_days": "sample.daily",
    "write_sample": "sample.writing",
    "init_study": "study.starting",
    "run_study": "study.running",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ecmicro' has no attribute {name!r}")
    return getattr(import_module(f"ecmicro.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
