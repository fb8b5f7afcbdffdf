"""Figures of weather, the response to it, forecasts and backtests."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecmicro.demand.history import History
from ecmicro.demand.monthly.backtest import Backtest
from ecmicro.demand.monthly.forecast import Forecast
from ecmicro.demand.monthly.response import WeatherResponse
from ecmicro.plots.axes import Target, panels
from ecmicro.plots.months import label_dates, name_of, side_legend, zone_panels
from ecmicro.plots.style import (
    ACCENT,
    INK,
    MONTH_INITIALS,
    MUTED,
    styled,
    zone_colours,
)
from ecmicro.weather.calendar import monthly_climatology
from ecmicro.weather.model import Weather
from ecmicro.weather.scenarios import Scenarios

MOST_PANELS = 12
MOST_IN_LEGEND = 16
MONTHS_SHOWN = 36
METHOD_COLOURS = {
    "model": ACCENT,
    "normal_weather": "#56B4E9",
    "without_zones": "#009E73",
    "degree_days": "#E69F00",
    "last_year": MUTED,
}


@styled
def plot_weather(weather: Weather, ax: Target = None) -> Figure:
    """Draw each place's mean temperature in each calendar month."""
    figure, (axes,) = panels(ax, height=3.2)
    normals = pd.DataFrame(
        monthly_climatology(weather.tmean_c, weather.months.month).T, range(1, 13), weather.places
    )
    colours = zone_colours(weather.places)
    few = len(weather.places) <= MOST_IN_LEGEND
    for place in weather.places[:: len(weather.places) // 200 + 1]:
        colour, alpha = (colours[place], 1.0) if few else (ACCENT, 0.25)
        axes.plot(normals[place], color=colour, alpha=alpha, label=name_of(place))
    axes.set_xticks(range(1, 13), MONTH_INITIALS)
    axes.set_ylabel("Mean temperature (°C)")
    axes.grid(axis="y")
    if few:
        side_legend(ax, axes)
    return figure


@styled
def plot_scenarios(scenarios: Scenarios, ax: Target = None) -> Figure:
    """Draw each run's temperature in each whole year, averaged over its places."""
    figure, (axes,) = panels(ax, height=3.2)
    names = pd.Index(dict.fromkeys(run.scenario for run in scenarios.runs))
    colours, lines = zone_colours(names), {}
    for run, weather in scenarios.runs.items():
        years = weather.tmean_c.mean().groupby(weather.months.year)
        annual = years.mean().where(years.count() == 12)
        (lines[run.scenario],) = axes.plot(annual, color=colours[run.scenario], linewidth=0.9)
    for name, line in lines.items():
        line.set_label(name)
    axes.set_ylabel("Annual mean temperature (°C)")
    axes.locator_params(axis="x", integer=True)
    axes.grid(axis="y")
    side_legend(ax, axes)
    return figure


@styled
def plot_history(history: History, ax: Target = None) -> Figure:
    """Draw each month's use against its mean temperature: the zones' energy signatures."""
    figure, (axes,) = panels(ax, height=3.4)
    colours = zone_colours(history.labels)
    for zone, rows in history.table.groupby("zone", sort=False):
        axes.scatter(rows.tmean_c, rows.use, 10, colours[zone], linewidths=0, label=name_of(zone))
    axes.set(xlabel="Mean temperature of the month (°C)", ylabel=history.measure)
    axes.grid(axis="y")
    if 1 < len(colours) <= MOST_IN_LEGEND:
        side_legend(ax, axes)
    return figure


@styled
def plot_response(response: WeatherResponse, ax: Target = None) -> Figure:
    """Draw what heating and cooling add to base use, over the temperatures that each zone saw."""
    figure, (axes,) = panels(ax, height=3.4)
    colours = zone_colours(response.zones)
    seen = response.observed_c.to_numpy()
    for zone, (coldest, warmest) in zip(response.zones, seen, strict=True):
        tmean_c = np.linspace(coldest, warmest, 60)
        added = 100 * response.curve(zone, tmean_c)
        axes.plot(tmean_c, added, color=colours[zone], label=name_of(zone))
    axes.set(xlabel="Mean temperature of the month (°C)", ylabel="Added to base use (%)")
    axes.set_ylim(0, max(axes.get_ylim()[1], 5))
    axes.grid(axis="y")
    if len(response.zones) <= MOST_IN_LEGEND:
        side_legend(ax, axes)
    return figure


@styled
def plot_forecast(forecast: Forecast, ax: Target = None) -> Figure:
    """Draw the last three years and the forecast, for the zones with most households."""
    hec = forecast.model.hec
    zones = hec.index[hec.index.isin(forecast.households.nlargest(MOST_PANELS).index)]
    figure, grid = zone_panels(
        ax, len(zones), f"{forecast.history.unit or 'Use'} per household", share=False
    )
    colours = zone_colours(hec.index)
    for axes, zone in zip(grid, zones, strict=True):
        past, rows = hec.loc[zone].tail(MONTHS_SHOWN), forecast.table[forecast.table.zone == zone]
        ahead = pd.PeriodIndex(rows.month).to_timestamp()
        axes.plot(past.index.to_timestamp(), past, color=INK, linewidth=0.9)
        axes.fill_between(ahead, rows.lower, rows.upper, color=colours[zone], alpha=0.3, lw=0)
        axes.plot(ahead, rows.hec, color=colours[zone], marker="." if len(rows) < 3 else "")
        label_dates(axes, name_of(zone))
    return figure


@styled
def plot_backtest(backtest: Backtest, ax: Target = None) -> Figure:
    """Draw each method's error overall, and by how many months ahead it looked."""
    errors, by_lead = backtest.errors(), backtest.errors("months_ahead").sort_index()
    figure, (left, right) = panels(ax, 2, columns=2, height=2.7)
    colours = [METHOD_COLOURS[method] for method in errors.index]
    bars = left.barh(
        [backtest.title(method) for method in errors.index], errors, 0.7, color=colours
    )
    left.bar_label(bars, fmt="%.1f%%", padding=3)
    left.invert_yaxis()
    left.margins(x=0.2)
    left.set_xlabel("Mean absolute error (%)")
    for method, colour in zip(errors.index, colours, strict=True):
        right.plot(by_lead[method], ".-", color=colour, linewidth=1.2, markersize=3)
    right.set(xlabel="Months ahead", ylabel="Error (%)", ylim=(0, None))
    right.locator_params(axis="x", integer=True)
    right.grid(axis="y")
    return figure
