"""Figures of the monthly impact of climate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecmicro.demand.impact.analysis import ClimateImpact
from ecmicro.demand.impact.zone import ZoneImpact
from ecmicro.plots.axes import Target
from ecmicro.plots.learning import draw_ranking
from ecmicro.plots.months import (
    DIVERGING,
    LOWERS,
    MOST_PANELS,
    RAISES,
    label_months,
    name_of,
    plot_heat,
    zone_panels,
)
from ecmicro.plots.style import ACCENT, INK, MUTED, new_figure, short_tick, styled

IMPACT = "Impact (% of mean use)"
LABELS = {"tmean_c": "Temperature (°C)", "precip_mm": "Precipitation (mm)", "year": "Year"}
SHORT_LABELS = {"use": "Use", "tmean_c": "Temp.", "precip_mm": "Precip."}
SURFACE_POINTS = 40
MOST_CURVES = 60


def plot_impact(impact: ClimateImpact, ax: Target = None) -> Figure:
    """Draw the impact of each calendar month in each zone."""
    return _plot_months(list(impact.zones.values()), ax)


def plot_zone_impact(zone: ZoneImpact, ax: Target = None) -> Figure:
    """Draw the impact of each calendar month in one zone."""
    return _plot_months([zone], ax)


@styled
def _plot_months(zones: Sequence[ZoneImpact], ax: Target) -> Figure:
    """Draw each calendar month's impact: as bars with intervals, or for many zones as colours."""
    if len(zones) > MOST_PANELS:
        table = pd.DataFrame({zone.zone: zone.months.impact_pct for zone in zones}).T
        order = np.argsort([summer_excess(zone) for zone in zones], kind="stable")
        return plot_heat(table.iloc[order], IMPACT, ax)
    figure, grid = zone_panels(ax, len(zones), IMPACT)
    for axes, zone in zip(grid, zones, strict=True):
        months = zone.months
        colours = np.where(months.impact > 0, RAISES, LOWERS).tolist()
        axes.bar(months.index, months.impact_pct, 0.75, color=colours)
        axes.vlines(months.index, months.lower_pct, months.upper_pct, INK, linewidth=0.8)
        label_months(axes, f"{name_of(zone.zone)}: {zone.summary['shape']}")
    return figure


def summer_excess(zone: ZoneImpact) -> float:
    """Return the warmest month's impact less the coldest's, which puts zones in order."""
    by_warmth = zone.months.sort_values("tmean_c").impact_pct
    return by_warmth.iloc[-1] - by_warmth.iloc[0]


@styled
def plot_choice(impact: ClimateImpact) -> Figure:
    """Draw the regressors' errors and ranks, beside the winners' reserved months."""
    models = impact.models
    relative = 100 * models.rmse / models.zone.map(impact.summary.mean_use)
    means = models.assign(error=relative).groupby("model")[["error", "rank"]].mean()
    means = means.sort_values("error")
    figure = new_figure(height=max(2.8, 0.8 + 0.27 * len(means)))
    left, right = figure.subplots(1, 2, width_ratios=[1.15, 1])
    draw_ranking(left, means.error, means["rank"], "Cross-validated RMSE (% of mean use)")
    reserved = pd.concat([100 * z.validation / z.mean_use for z in impact.zones.values()])
    right.axline((100, 100), slope=1, color=MUTED, linewidth=0.7)
    size = np.clip(2_000 / len(reserved), 4, 18)
    right.scatter(reserved.observed, reserved["mean"], size, ACCENT, alpha=0.6, linewidths=0)
    right.set(xlabel="Observed (% of mean use)", ylabel="Predicted")
    return figure


@styled
def plot_surfaces(zones: Sequence[ZoneImpact]) -> Figure:
    """Draw the joint impact of temperature and precipitation, with the path of the usual year."""
    figure, grid = zone_panels(None, len(zones), LABELS["precip_mm"], share=False)
    surfaces = [100 * zone.surface(SURFACE_POINTS) / zone.mean_use for zone in zones]
    limit = max(max(surface.abs().max(axis=None) for surface in surfaces), 1)
    for axes, zone, surface in zip(grid, zones, surfaces, strict=True):
        mesh = axes.pcolormesh(
            surface.index, surface.columns, surface.T, cmap=DIVERGING, vmin=-limit, vmax=limit
        )
        year = zone.months.iloc[[*range(12), 0]]
        axes.plot(year.tmean_c, year.precip_mm, ".-", color=INK, linewidth=0.7, markersize=4)
        for month, name in {1: "Jan", 4: "Apr", 7: "Jul", 10: "Oct"}.items():
            at = zone.months.tmean_c[month], zone.months.precip_mm[month]
            axes.annotate(name, at, (0, 4), textcoords="offset points", ha="center", size=8)
        axes.set(title=name_of(zone.zone), xlabel=LABELS["tmean_c"])
    figure.colorbar(mesh, ax=grid, label=IMPACT, aspect=25).ax.spines[:].set_visible(False)
    return figure


@styled
def plot_curves(zones: Sequence[ZoneImpact]) -> Figure:
    """Draw ICE curves and partial dependence: a row for each zone, a column for each feature."""
    features = list(dict.fromkeys(name for zone in zones for name in zone.features))
    figure = new_figure(height=0.6 + 1.45 * len(zones))
    grid = figure.subplots(len(zones), len(features), sharey="row", squeeze=False)
    for row, zone in zip(grid, zones, strict=True):
        row[0].set_title(name_of(zone.zone))
        for axes, feature in zip(row, features, strict=True):
            if feature in zone.features:
                _draw_curves(axes, 100 * zone.curves(feature, 30) / zone.mean_use)
    for axes, feature in zip(grid[-1], features, strict=True):
        axes.set_xlabel(LABELS.get(feature, feature[:24].capitalize()), labelpad=12)
    figure.supylabel(IMPACT, size="medium")
    return figure


def _draw_curves(axes: Axes, curves: pd.DataFrame) -> None:
    shown = curves.iloc[:: -(-len(curves) // MOST_CURVES)].to_numpy()
    lines = [np.column_stack([curves.columns, curve]) for curve in shown]
    axes.add_collection(LineCollection(lines, colors="#9aa5b1", linewidths=0.4, alpha=0.5))
    axes.plot(curves.columns, curves.mean(), color=ACCENT, linewidth=2)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    axes.xaxis.set_major_formatter(short_tick)
    axes.yaxis.set_major_locator(MaxNLocator(4))


@styled
def plot_correlations(zones: Sequence[ZoneImpact]) -> Figure:
    """Draw each zone's correlations: the whole year below the diagonal, the cold season above."""
    figure = new_figure(height=min(0.9 + 6 / len(zones), 3))
    for axes, zone in zip(figure.subplots(1, len(zones), squeeze=False)[0], zones, strict=True):
        both = zone.correlations()
        size = both.shape[1]
        cells = np.where(np.tri(size, dtype=bool), both.loc["year"], both.loc["cold"])
        np.fill_diagonal(cells, np.nan)
        axes.imshow(cells, cmap=DIVERGING, vmin=-1.5, vmax=1.5)
        for row, column in np.argwhere(np.isfinite(cells)):
            axes.text(column, row, f"{cells[row, column]:.2f}", ha="center", va="center", size=7.5)
        names = [SHORT_LABELS.get(name, name[:10].capitalize()) for name in both.columns]
        axes.set_xticks(range(size), names, size=8, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(size), names, size=8)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(name_of(zone.zone))
    return figure
