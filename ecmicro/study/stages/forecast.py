"""Weather by zone, and the forecast."""

from contextlib import suppress

from ecmicro.demand.history import TooShort, zone_history
from ecmicro.study.workspace import Skipped, Stage, Workspace
from ecmicro.weather.model import Weather
from ecmicro.weather.reading import read_weather


def _read(work: Workspace, names: list[str]) -> Weather:
    files = work.files(names)
    return read_weather(
        files, areas=work.zoning.territory.areas, **work.study.weather.options("files")
    )


def _load_weather(work: Workspace, _: None = None) -> None:
    zoning, weather = work.zoning, _read(work, work.study.weather.files)
    history = zone_history(zoning.panel, zoning.zones, weather, zoning.territory.areas)
    work.results.update(weather=weather, zone_history=history)


def _bring_weather(work: Workspace) -> None:
    if not work.study.weather.files:
        raise Skipped("Name daily or monthly weather as `files` under [weather].")
    _load_weather(work)
    work.findings += work.results["zone_history"].findings
    work.write_table("zone_history.csv", work.results["zone_history"].to_frame())


def _forecast(work: Workspace) -> dict[str, object]:
    from ecmicro.demand.monthly.forecast import forecast_demand
    from ecmicro.report.sections.forecast import forecast_sections

    wanted = work.study.forecast
    if "zone_history" not in work.results:
        raise Skipped("The zones have no weather. Name its `files` under [weather].")
    future = "normal" if wanted.normal_weather else "actual"
    try:
        forecast = forecast_demand(
            work.results["zone_history"],
            wanted.months,
            weather=_read(work, wanted.scenario) if wanted.scenario else future,
            normal_years=wanted.normal_years,
        )
    except TooShort as error:
        raise Skipped(str(error)) from None
    work.results["forecast"] = forecast
    work.findings += [f for f in forecast.findings if f not in forecast.history.findings]
    work.write_table("forecast.csv", forecast.table)
    work.write_table("forecast_by_area.csv", forecast.by_area())
    work.write_table("normalised_history.csv", normalised := forecast.normalised())
    work.write_table("weather_response.csv", forecast.response.to_frame())
    backtest = None
    with suppress(TooShort):
        backtest = work.results["backtest"] = forecast.backtest()
        work.write_table("backtest.csv", backtest.rows)
    work.sections += forecast_sections(forecast, backtest)
    return {"normalised": normalised, "response": forecast.response}


FORECAST_FILES = (
    "forecast.csv", "forecast_by_area.csv", "normalised_history.csv", "weather_response.csv",
    "backtest.csv",
)  # fmt: skip
STAGES = [
    Stage(
        "weather",
        "Bringing weather to the zones",
        _bring_weather,
        ("zone_history.csv",),
        ("weather",),
        restore=_load_weather,
    ),
    Stage("forecast", "Forecasting demand", _forecast, FORECAST_FILES, ("forecast",), ("weather",)),
]
