# The public names. Type checkers and editors read this file, and so does the lazy loader.
from .core.errors import InputError
from .core.findings import Finding, findings_table
from .core.parallel import cluster
from .demand.daily.analysis import DailyModels, model_daily
from .demand.daily.model import DailyModel
from .demand.daily.reading import read_daily
from .demand.history import History, zone_history
from .demand.history_tables import read_history
from .demand.impact.analysis import climate_impact
from .demand.monthly.forecast import forecast_demand
from .demand.monthly.response import WeatherResponse
from .downscaling.analysis import downscale
from .downscaling.comparison import compare_regressors
from .downscaling.model import DownscalingModel
from .downscaling.predictors import read_model_runs, read_predictors
from .downscaling.stations import read_stations
from .geostat.covariance import Covariance
from .geostat.gp import GPRegression
from .geostat.kriging import fit_kriging
from .geostat.kriging.estimator import Kriging
from .io.areas import join_attributes, read_areas
from .io.pairs import read_zone_table
from .panel.panel import Panel
from .panel.reading import read_usage
from .projection.daily import project_daily
from .projection.monthly import project_demand
from .projection.paths import read_paths
from .rates.design import design_rates
from .rates.tariff import Tariff, read_tariff
from .sample.bills import simulate_bills
from .sample.daily import simulate_days
from .sample.simulation import simulate_city
from .sample.writing import write_sample
from .study.running import run_study
from .study.starting import init_study
from .weather.aggregation import weather_by_zone
from .weather.bias import adjust_bias, delta_change
from .weather.model import Weather
from .weather.reading import read_weather
from .weather.scenarios import read_scenarios
from .zonal.field_tests import assess_fields
from .zonal.gp import fit_curves
from .zonal.imputation import fill_panel
from .zonal.model_comparison import compare_zone_models
from .zonal.regression import regress
from .zonal.surface import krige_surface
from .zones.borders import assess_borders
from .zones.evidence import climate_evidence
from .zones.existing import assign_zones, compare_zones
from .zones.profiles import seasonal_profiles
from .zones.regionalisation import find_zones
from .zones.snapping import snap_zones
from .zones.zoning import Zoning

__version__: str
__all__ = [
    "Covariance",
    "DailyModel",
    "DailyModels",
    "DownscalingModel",
    "Finding",
    "GPRegression",
    "History",
    "InputError",
    "Kriging",
    "Panel",
    "Tariff",
    "Weather",
    "WeatherResponse",
    "Zoning",
    "adjust_bias",
    "assess_borders",
    "assess_fields",
    "assign_zones",
    "climate_evidence",
    "climate_impact",
    "cluster",
    "compare_regressors",
    "compare_zone_models",
    "compare_zones",
    "delta_change",
    "design_rates",
    "downscale",
    "fill_panel",
    "find_zones",
    "findings_table",
    "fit_curves",
    "fit_kriging",
    "forecast_demand",
    "init_study",
    "join_attributes",
    "krige_surface",
    "model_daily",
    "project_daily",
    "project_demand",
    "read_areas",
    "read_daily",
    "read_history",
    "read_model_runs",
    "read_paths",
    "read_predictors",
    "read_scenarios",
    "read_stations",
    "read_tariff",
    "read_usage",
    "read_weather",
    "read_zone_table",
    "regress",
    "run_study",
    "seasonal_profiles",
    "simulate_bills",
    "simulate_city",
    "simulate_days",
    "snap_zones",
    "weather_by_zone",
    "write_sample",
    "zone_history",
]
