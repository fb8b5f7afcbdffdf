"""Figures of daily demand, of what drives it, and of the models' held-out errors."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ecmicro.demand.daily.analysis import DailyDemand
from ecmicro.demand.daily.data import DailyData
from ecmicro.demand.daily.model import DailyModel
from ecmicro.demand.daily.validation import Holdout
from ecmicro.learn.regressors import title_of
from ecmicro.learn.residuals import (
    autocorrelation,
    normal_quantiles,
    taylor_statistics,
    weekly_decomposition,
)
from ecmicro.plots.axes import Target, canvas_of, panels, shared_labels, shared_legend
from ecmicro.plots.months import label_dates, name_of, side_legend, zone_panels
from ecmicro.plots.style import ACCENT, FAINT, INK, MUTED, new_figure, styled, zone_colours

MOST_ZONES, MOST_FEATURES = 4, 6
MODEL_COLOURS = {
    "default": ACCENT,
    "random_forest": "#009E73",
    "gradient_boosting": "#E69F00",
    "mars": "#CC79A7",
    "gam": "#A63A00",
}
FEATURE_NAMES = {
    "tmean_c": "Mean temperature (°C)",
    "tmax_c": "Maximum (°C)",
    "tmin_c": "Minimum (°C)",
    "dewpoint_c": "Dew point (°C)",
    "precip_mm": "Precipitation (mm)",
    "gdp": "GDP",
}

DAYS_DECOMPOSED = 84
MARKERS = "os^Dv<>P"


def model_name(model: str) -> str:
    """Return what a report calls a daily model."""
    return "Default model" if model == "default" else title_of(model)


def feature_name(feature: str) -> str:
    """Return what a report calls a feature."""
    return FEATURE_NAMES.get(feature, feature.replace("_", " ").capitalize()[:26])


@styled
def plot_data(data: DailyData, ax: Target = None) -> Figure:
    """Draw the demand of the first zones, as it was read."""
    zones = list(data.records)[:MOST_ZONES]
    figure, grid = panels(ax, len(zones), height=1.2 + 1.8 * len(zones), sharex=True)
    for axes, zone in zip(grid, zones, strict=True):
        axes.plot(data.records[zone].demand.asfreq("D"), color=INK, linewidth=0.6)
        label_dates(axes, name_of(zone) if len(data.records) > 1 else "")
    shared_labels(canvas_of(ax, figure), grid, "", data.label)
    return figure


@styled
def plot_days(result: DailyDemand, ax: Target = None) -> Figure:
    """Draw the last year of the first zones: hidden from the model, where it was tested on it."""
    zones = list(result.data.records)[:MOST_ZONES]
    figure, grid = panels(ax, len(zones), height=1.2 + 1.8 * len(zones), sharex=True)
    for axes, zone in zip(grid, zones, strict=True):
        if holdout := result.holdouts[zone].get("later"):
            days = holdout.bands.assign(observed=holdout.observed).asfreq("D")
        else:
            days = result.predictions[result.predictions.zone == zone].set_index("date").tail(365)
        axes.fill_between(days.index, days.lower, days.upper, color=ACCENT, alpha=0.2, linewidth=0)
        axes.plot(days["mean"], color=ACCENT, linewidth=0.8, label="Model, with 95% interval")
        axes.plot(days.observed, ".", color=INK, markersize=2.5, label="Observed")
        label_dates(axes, name_of(zone) if len(result.data.records) > 1 else "")
    canvas = canvas_of(ax, figure)
    shared_labels(canvas, grid, "", result.data.label)
    shared_legend(canvas, grid[0], grid[0].get_legend_handles_labels()[0], "upper right")
    return figure


def plot_model(model: DailyModel, ax: Target = None) -> Figure:
    """Draw one model's response to temperature."""
    return plot_response({"all": model.temperature_response()}, "Demand", ax)


@styled
def plot_response(responses: Mapping[str, pd.Series], label: str, ax: Target = None) -> Figure:
    """Draw what a lasting spell of each temperature adds to demand."""
    figure, (axes,) = panels(ax, height=2.8)
    colours = zone_colours(responses)
    for zone, response in responses.items():
        axes.plot(response, color=colours[zone], label=name_of(zone))
    axes.set(xlabel=FEATURE_NAMES["tmean_c"], ylabel=f"Added to {label[0].lower()}{label[1:]}")
    axes.grid(axis="y")
    if 1 < len(responses) <= 12:
        side_legend(ax, axes)
    return figure


@styled
def plot_importance(importance: pd.DataFrame) -> Figure:
    """Draw the R² that each model loses when each of the leading features is shuffled."""
    shown = importance.head(MOST_FEATURES + 2)
    figure = new_figure(height=1.0 + 0.3 * len(shown))
    axes = figure.subplots()
    for offset, (model, losses) in zip(np.linspace(-0.2, 0.2, 4), shown.items(), strict=False):
        places = np.arange(len(shown)) + offset
        axes.plot(losses, places, "o", color=MODEL_COLOURS[model], ms=4, label=model_name(model))
    axes.set_yticks(range(len(shown)), [feature_name(name) for name in shown.index])
    axes.invert_yaxis()
    axes.set_xlabel("Loss of R² on hidden weeks")
    axes.grid(axis="y")
    figure.legend(loc="outside right upper")
    return figure


@styled
def plot_effects(holdout: Holdout, features: pd.Index, label: str) -> Figure:
    """Draw the accumulated local effects of some features in the best of the paper's models."""
    features, best = features[:MOST_FEATURES], holdout.best_of_paper
    figure, grid = zone_panels(None, len(features), f"Effect on {label[0].lower()}{label[1:]}")
    for axes, feature in zip(grid, features, strict=True):
        effects = holdout.effects(feature, best)
        axes.axhline(0, color=MUTED, linewidth=0.7)
        if effects.rows.iloc[0]:
            names = [f"{level:g}" for level in effects.index]
            if feature == "day_of_week":
                names = ["MTWTFSS"[int(level)] for level in effects.index]
            axes.bar(range(len(effects)), effects.effect, 0.7, color=ACCENT, tick_label=names)
        else:
            axes.plot(effects.effect, color=ACCENT)
        axes.set_title(feature_name(feature))
    return figure


@styled
def plot_residuals(holdout: Holdout) -> Figure:
    """Draw each model's errors against a normal sample, and their correlation over 14 days."""
    figure = new_figure(height=2.9)
    qq, lags = figure.subplots(1, 2)
    qq.axline((0, 0), slope=1, color=MUTED, linewidth=0.7)
    lags.axhline(0, color=MUTED, linewidth=0.7)
    for model, mean in holdout.predictions.items():
        errors, colour = holdout.observed - mean, MODEL_COLOURS[model]
        qq.plot(normal_quantiles(errors), color=colour, linewidth=1.1, label=model_name(model))
        lags.plot(autocorrelation(errors), ".-", color=colour, linewidth=1.1, markersize=3)
    qq.set(xlabel="Normal score", ylabel="Standardised error")
    lags.set(xlabel="Days apart", ylabel="Correlation of errors", xticks=[1, 7, 14])
    figure.legend(loc="outside right upper")
    return figure


@styled
def plot_decomposition(holdout: Holdout, label: str) -> Figure:
    """Draw the trend, weekly cycle and remainder of the last weeks, modelled and observed."""
    figure = new_figure(height=4.4)
    grid = figure.subplots(3, sharex=True)
    series = {"observed": holdout.observed, **dict(holdout.predictions.items())}
    titles = {"trend": "Seven-day mean", "weekly": "Weekly cycle", "remainder": "Remainder"}
    for name, days in series.items():
        parts = weekly_decomposition(days).tail(DAYS_DECOMPOSED)
        look = {"color": INK, "lw": 1.8, "label": "Observed"}
        if name != "observed":
            look = {"color": MODEL_COLOURS[name], "lw": 0.9, "label": model_name(name)}
        for axes, (part, title) in zip(grid, titles.items(), strict=True):
            axes.plot(parts[part], **look)
            label_dates(axes, title)
    figure.supylabel(label, size="medium")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


@styled
def plot_validation_curves(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw R² on fitted and on held-out weeks as each model grows."""
    figure = new_figure(height=2.4)
    grid = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axes, (model, curve) in zip(grid, curves.items(), strict=True):
        places = np.arange(len(curve))
        axes.plot(places, curve.training, ".-", color=MUTED, label="Fitted weeks")
        axes.errorbar(
            places,
            curve.validation,
            curve.validation_sd,
            fmt=".-",
            c=ACCENT,
            label="Held-out weeks",
        )
        axes.set_xticks(places, [str(value) for value in curve.index])
        axes.set(title=model_name(model), xlabel=curve.index.name)
    grid[0].set_ylabel("R²")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


@styled
def plot_taylor(holdouts: Mapping[str, Holdout]) -> Figure:
    """Draw every model of every zone by its correlation with, and spread beside, the observed."""
    tables = {zone: taylor_statistics(t.observed, t.predictions) for zone, t in holdouts.items()}
    every = pd.concat(tables).fillna(0)
    # The observations lie at 1, and a model's distance from them is its error.
    places = every.sd_ratio * np.exp(1j * np.arccos(every.correlation.clip(-1, 1)))
    limit = max(1.25 * every.centred_rmse.max(), 0.1)
    figure = new_figure(height=3.4)
    axes = figure.subplots()
    axes.set(xlim=(1 - limit, 1 + 0.7 * limit), ylim=(0, limit), aspect="equal", yticks=[])
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Standard deviation, over the observed")
    _draw_taylor_grid(axes, limit)
    markers = {zone: MARKERS[number % len(MARKERS)] for number, zone in enumerate(tables)}
    for (zone, model), place in places.items():
        axes.plot(place.real, place.imag, markers[zone], color=MODEL_COLOURS[model])
    keys = [
        Line2D([], [], color=MODEL_COLOURS[model], marker="o", ls="", label=model_name(model))
        for model in every.index.unique(1)
    ]
    if 1 < len(tables) <= len(MARKERS):
        keys += [
            Line2D([], [], color=MUTED, marker=marker, ls="", label=name_of(zone))
            for zone, marker in markers.items()
        ]
    figure.legend(handles=keys, loc="outside right upper")
    return figure


def _draw_taylor_grid(axes: Axes, limit: float) -> None:
    turn = np.exp(1j * np.linspace(0, np.pi, 300))
    for error in MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, limit)[1:-1]:
        axes.plot(1 + error * turn.real, error * turn.imag, "--", color=MUTED, linewidth=0.5)
        axes.text(
            1,
            error,
            f"error {error:.2g}",
            ha="center",
            va="bottom",
            clip_on=True,
            size=8,
            color=MUTED,
        )
    for ratio in MaxNLocator(5).tick_values(max(1 - limit, 0), 1 + limit):
        axes.plot(ratio * turn.real, ratio * turn.imag, color=FAINT, zorder=0)
    last = 0.0
    for correlation in (0.999, 0.995, 0.99, 0.98, 0.95, 0.9, 0.8, 0.6):
        slope, right = np.tan(np.arccos(correlation)), axes.get_xlim()[1]
        if last + 0.1 * limit < slope * right < limit:
            last = slope * right
            axes.axline((0, 0), slope=slope, color=FAINT, zorder=0)
            axes.text(right, last, f" r = {correlation:g}", va="center", size=8, color=MUTED)
    axes.plot(1, 0, "*", color=INK, markersize=11, clip_on=False)
