"""The stages of a study in their order, each with the part of the report that shows it."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from ecmicro.core.stage import Stage
from ecmicro.demand import stage as demand
from ecmicro.downscaling import stage as downscaling
from ecmicro.panel import stage as panel
from ecmicro.projection import stage as projection
from ecmicro.rates import stage as rates
from ecmicro.zonal import stage as zonal
from ecmicro.zones import stage as zones


def _calling(function: str, *names: str) -> Callable[[Mapping[str, Any]], list[Any]]:
    def call(results: Mapping[str, Any]) -> list[Any]:
        # Imported on use, since help lists the stages' options and must not wait for Matplotlib.
        made = resolve_name(f"ecmicro.{function}")(*map(results.get, names))
        return made if isinstance(made, list) else [made]

    return call


def shown(stage: Stage, section: str, *results: str) -> Stage:
    """Give a stage its function in ``report/sections``, and the results to call that with."""
    return stage._replace(sections=_calling(f"report.sections.{section}", *results))


STAGES = [
    panel.READ_AREAS,
    panel.READ_USAGE,
    shown(zones.DRAW_ZONES, "zones:zones_section", "zoning", "snapping"),
    shown(zones.RELIABILITY, "zones:reliability_section", "zoning", "trade_off"),
    shown(zones.BORDERS, "zones:borders_section", "borders"),
    shown(zones.COMPARE_ZONES, "zones:comparison_section", "comparison"),
    shown(zones.CLIMATE_EVIDENCE, "climate:evidence_section", "climate"),
    shown(zonal.REGRESSION, "regression:regression_section", "regression", "weighted_regression"),
    shown(zonal.GP, "regression:curves_section", "curves"),
    shown(zonal.FIELD_TESTS, "kriging:fields_section", "fields"),
    shown(zonal.KRIGING, "kriging:surface_section", "surface", "filling")._replace(
        map_layers=_calling("plots.surface:map_layers", "surface")
    ),
    shown(zonal.MODEL_COMPARISON, "kriging:model_comparison_section", "models"),
    demand.BRING_WEATHER,
    shown(demand.FORECAST_DEMAND, "forecast:forecast_sections", "forecast", "backtest"),
    shown(demand.CLIMATE_IMPACT, "impact:impact_section", "impact"),
    shown(demand.MODEL_DAYS, "daily:daily_sections", "daily"),
    shown(
        downscaling.DOWNSCALE,
        "downscaling:downscaling_section",
        "downscaling",
        "regressor_comparison",
    ),
    shown(projection.PROJECT_MONTHS, "projection:projection_section", "projection", "zoning"),
    shown(projection.PROJECT_DAYS, "projection:daily_projection_section", "daily_projection"),
    shown(rates.DESIGN_RATES, "rates:rates_sections", "rates", "zoned_areas"),
]
