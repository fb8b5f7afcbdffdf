"""Figures of daily demand and of what drives it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecmicro.learn.regressors import title_of
from ecmicro.plots.months import label_dates, name_of, panels
from ecmicro.plots.style import ACCENT, INK, MUTED, new_figure, styled, zone_colours

if TYPE_CHECKING:
    from ecmicro.demand.daily.analysis import DailyDemand
    from ecmicro.demand.daily.trials import Trial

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


def model_name(model: str) -> str:
    """Return what a report calls a daily model."""
    return "Default model" if model == "default" else title_of(model)


def feature_name(feature: str) -> str:
    """Return what a report calls a feature."""
    return FEATURE_NAMES.get(feature, feature.replace("_", " ").capitalize()[:26])


@styled
def plot_days(result: DailyDemand) -> Figure:
    """Draw the last year of the first zones: hidden from the model, where it was tested on it."""
    zones = list(result.data.records)[:MOST_ZONES]
    figure = new_figure(height=1.2 + 1.8 * len(zones))
    grid = figure.subplots(len(zones), sharex=True, squeeze=False)[:, 0]
    for axes, zone in zip(grid, zones, strict=True):
        if trial := result.trials[zone].get("later"):
            days = trial.bands.assign(observed=trial.observed).asfreq("D")
        else:
            days = result.predictions[result.predictions.zone == zone].set_index("date").tail(365)
        axes.fill_between(days.index, days.lower, days.upper, color=ACCENT, alpha=0.2, linewidth=0)
        axes.plot(days["mean"], color=ACCENT, linewidth=0.8, label="Model, with 95% interval")
        axes.plot(days.observed, ".", color=INK, markersize=2.5, label="Observed")
        label_dates(axes, name_of(zone) if len(result.data.records) > 1 else "")
    figure.supylabel(result.data.label, size="medium")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


@styled
def plot_response(responses: Mapping[str, pd.Series], label: str) -> Figure:
    """Draw what a lasting spell of each temperature adds to demand."""
    figure = new_figure(height=2.8)
    axes, colours = figure.subplots(), zone_colours(responses)
    for zone, response in responses.items():
        axes.plot(response, color=colours[zone], label=name_of(zone))
    axes.set(xlabel=FEATURE_NAMES["tmean_c"], ylabel=f"Added to {label[0].lower()}{label[1:]}")
    axes.grid(axis="y")
    if 1 < len(responses) <= 12:
        figure.legend(loc="outside right upper")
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
def plot_effects(trial: Trial, features: pd.Index, label: str) -> Figure:
    """Draw the accumulated local effects of some features in the best of the paper's models."""
    features, best = features[:MOST_FEATURES], trial.best_of_paper
    figure, grid = panels(len(features), f"Effect on {label[0].lower()}{label[1:]}")
    for axes, feature in zip(grid, features, strict=True):
        effects = trial.effects(feature, best)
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
