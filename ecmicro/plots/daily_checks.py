"""Figures that check daily models against days that they did not see."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ecmicro.learn.residuals import (
    autocorrelation,
    normal_quantiles,
    taylor_statistics,
    weekly_decomposition,
)
from ecmicro.plots.daily import MODEL_COLOURS, model_name
from ecmicro.plots.months import label_dates, name_of
from ecmicro.plots.style import ACCENT, FAINT, INK, MUTED, new_figure, styled

if TYPE_CHECKING:
    from ecmicro.demand.daily.trials import Trial

DAYS_DECOMPOSED = 84
MARKERS = "os^Dv<>P"


@styled
def plot_residuals(trial: Trial) -> Figure:
    """Draw each model's errors against a normal sample, and their correlation over 14 days."""
    figure = new_figure(height=2.9)
    qq, lags = figure.subplots(1, 2)
    qq.axline((0, 0), slope=1, color=MUTED, linewidth=0.7)
    lags.axhline(0, color=MUTED, linewidth=0.7)
    for model, mean in trial.predictions.items():
        errors, colour = trial.observed - mean, MODEL_COLOURS[model]
        qq.plot(normal_quantiles(errors), color=colour, linewidth=1.1, label=model_name(model))
        lags.plot(autocorrelation(errors), ".-", color=colour, linewidth=1.1, markersize=3)
    qq.set(xlabel="Normal score", ylabel="Standardised error")
    lags.set(xlabel="Days apart", ylabel="Correlation of errors", xticks=[1, 7, 14])
    figure.legend(loc="outside right upper")
    return figure


@styled
def plot_decomposition(trial: Trial, label: str) -> Figure:
    """Draw the trend, weekly cycle and remainder of the last weeks, modelled and observed."""
    figure = new_figure(height=4.4)
    grid = figure.subplots(3, sharex=True)
    series = {"observed": trial.observed, **dict(trial.predictions.items())}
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
def plot_taylor(trials: Mapping[str, Trial]) -> Figure:
    """Draw every model of every zone by its correlation with, and spread beside, the observed."""
    tables = {zone: taylor_statistics(t.observed, t.predictions) for zone, t in trials.items()}
    every = pd.concat(tables).fillna(0)
    # The observations lie at 1, and a model's distance from them is its error.
    places = every.sd_ratio * np.exp(1j * np.arccos(every.correlation.clip(-1, 1)))
    reach = max(1.25 * every.centred_rmse.max(), 0.1)
    figure = new_figure(height=3.4)
    axes = figure.subplots()
    axes.set(xlim=(1 - reach, 1 + 0.7 * reach), ylim=(0, reach), aspect="equal", yticks=[])
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Standard deviation, over the observed")
    _draw_taylor_grid(axes, reach)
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


def _draw_taylor_grid(axes: Axes, reach: float) -> None:
    turn = np.exp(1j * np.linspace(0, np.pi, 300))
    for error in MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, reach)[1:-1]:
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
    for ratio in MaxNLocator(5).tick_values(max(1 - reach, 0), 1 + reach):
        axes.plot(ratio * turn.real, ratio * turn.imag, color=FAINT, zorder=0)
    last = 0.0
    for correlation in (0.999, 0.995, 0.99, 0.98, 0.95, 0.9, 0.8, 0.6):
        slope, right = np.tan(np.arccos(correlation)), axes.get_xlim()[1]
        if last + 0.1 * reach < slope * right < reach:
            last = slope * right
            axes.axline((0, 0), slope=slope, color=FAINT, zorder=0)
            axes.text(right, last, f" r = {correlation:g}", va="center", size=8, color=MUTED)
    axes.plot(1, 0, "*", color=INK, markersize=11, clip_on=False)
