"""The stages that bring weather to the zones, forecast, measure climate's impact and model days."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ecmicro.core.spelling import about
from ecmicro.core.stage import Need, Skipped, Stage, Workspace
from ecmicro.demand import daily, impact
from ecmicro.demand.options import COVARIATES, DAILY_MODEL, DAYS, FORECAST, HISTORY, IMPACT
from ecmicro.weather.options import WEATHER

if TYPE_CHECKING:
    from pathlib import Path

    from ecmicro.demand.history import History
    from ecmicro.weather.model import Weather


def _read_weather(work: Workspace, files: list[Path] | None = None) -> Weather:
    from ecmicro.weather.reading import read_weather

    options = work.given(WEATHER)
    observed = options.pop("files")
    with about(WEATHER):
        return read_weather(files or observed, areas=work.results["zoned_areas"], **options)


def _bring_weather(work: Workspace, _: None = None) -> None:
    from ecmicro.demand.history import zone_history

    results = work.results
    results["weather"] = weather = _read_weather(work)
    panel = results["zoning"].panel if "zoning" in results else results["panel"]
    history = zone_history(panel, results["zones"], weather, results["zoned_areas"])
    work.publish("zone_history", history)


def _read_history(work: Workspace) -> None:
    from ecmicro.demand.history_tables import read_history

    options = work.given(HISTORY) | work.given(COVARIATES)
    work.results["zone_history"] = history = read_history(options.pop("file"), **options)
    work.findings += history.findings


def _forecast(work: Workspace) -> dict[str, Any]:
    from ecmicro.demand.history import TooShort
    from ecmicro.demand.monthly.forecast import forecast_demand

    history, options = work.result("zone_history", "weather"), work.given(FORECAST)
    if options.pop("normal_weather", False):
        options["weather"] = "normal"
    if files := options.pop("scenario", None):
        options["weather"] = _read_weather(work, files)
    try:
        forecast = forecast_demand(history, **options)
    except TooShort as error:
        raise Skipped(str(error)) from None
    work.publish("forecast", forecast)
    if work.reports:
        with suppress(TooShort):
            work.publish("backtest", forecast.backtest())
    return {"normalised": forecast.normalised(), "response": forecast.response}


def long_history(work: Workspace) -> History:
    """Return the use and weather, or skip the stage if they are too short to show a climate."""
    from ecmicro.demand.history import TooShort

    history: History = work.result("zone_history", "weather")
    try:
        history.for_climate()
    except TooShort as error:
        raise Skipped(str(error)) from None
    return history


def _estimate_impact(work: Workspace) -> None:
    history = long_history(work)
    from ecmicro.demand.impact.analysis import climate_impact

    result = climate_impact(history, seed=work.seed, progress=work.progress, **work.given(IMPACT))
    work.publish("impact", result)


def _model_days(work: Workspace) -> object:
    from ecmicro.demand.daily.analysis import model_daily
    from ecmicro.demand.daily.reading import read_daily

    options = work.given(DAYS)
    data = read_daily(options.pop("files"), **options)
    result = model_daily(data, seed=work.seed, progress=work.progress, **work.given(DAILY_MODEL))
    work.publish("daily", result)
    return result.models


NEEDS_WEATHER = Need("daily or monthly weather", WEATHER["files"], HISTORY["file"])

BRING_WEATHER = Stage(
    "weather",
    "Bringing weather to the zones",
    _bring_weather,
    [WEATHER],
    [NEEDS_WEATHER],
    files=("zone_history.csv",),
    restore=_bring_weather,
)
READ_HISTORY = Stage(
    "weather",
    "Reading the history",
    _read_history,
    [HISTORY, COVARIATES],
    [NEEDS_WEATHER],
    after=(),
)
FORECAST_DEMAND = Stage(
    "forecast",
    "Forecasting demand",
    _forecast,
    [FORECAST],
    [NEEDS_WEATHER],
    after=("weather",),
    files=(
        "forecast.csv", "forecast_by_area.csv", "normalised_history.csv", "weather_response.csv",
        "backtest.csv",
    ),
)  # fmt: skip
CLIMATE_IMPACT = Stage(
    "impact",
    "Measuring the impact of climate",
    _estimate_impact,
    [IMPACT],
    [NEEDS_WEATHER],
    after=("weather",),
    files=impact.FILES,
)
NEEDS_DAYS = Need("daily or hourly demand", DAYS["files"])
MODEL_DAYS = Stage(
    "daily",
    "Modelling daily demand",
    _model_days,
    [DAYS, DAILY_MODEL],
    [NEEDS_DAYS],
    after=(),
    files=(*daily.FILES, daily.MODEL_FILE),
    prefix="daily_",
)
