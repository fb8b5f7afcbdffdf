"""Figures of projected changes in use."""

from __future__ import annotations

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure

from ecmicro.plots.axes import Target, canvas_of, shared_legend
from ecmicro.plots.layers import NO_VALUE
from ecmicro.plots.months import (
    DIVERGING,
    MOST_PANELS,
    label_months,
    name_of,
    plot_heat,
    zone_panels,
)
from ecmicro.plots.shapes import draw_areas, outlines_of
from ecmicro.plots.style import ACCENT, MUTED, new_figure, styled
from ecmicro.projection.daily import DailyProjection
from ecmicro.projection.monthly import Projection
from ecmicro.zones.zoning import Zoning

CHANGE = "Change in use (%)"
SCENARIO_COLOURS = ["#0072B2", "#009E73", "#E69F00", "#CC79A7", "#A63A00"]


def farthest(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the last period and of the scenario that warms most by then."""
    rows = rows[rows.period == rows.period.max()]
    size = rows.warming_c if "warming_c" in rows else rows.change_pct.abs()
    return rows[rows.scenario == size.groupby(rows.scenario).mean().fillna(0).idxmax()]


@styled
def plot_projection(projection: Projection | DailyProjection, ax: Target = None) -> Figure:
    """Draw the last period: every scenario for a few zones, or the warmest one for many."""
    ensemble = projection.ensemble
    zones = ensemble.zone.unique()
    if len(zones) > MOST_PANELS:
        table = farthest(ensemble).pivot(index="zone", columns="month_of_year", values="change_pct")
        return plot_heat(table.loc[table.mean(axis=1).sort_values().index], CHANGE, ax)
    rows = ensemble[ensemble.period == ensemble.period.max()]
    scenarios = sorted(rows.scenario.unique())
    picks = np.linspace(0, len(SCENARIO_COLOURS) - 1, len(scenarios)).round().astype(int)
    figure, grid = zone_panels(ax, len(zones), CHANGE)
    for axes, zone in zip(grid, zones, strict=True):
        for scenario, pick in zip(scenarios, picks, strict=True):
            months, colour = (
                rows[(rows.zone == zone) & (rows.scenario == scenario)],
                SCENARIO_COLOURS[pick],
            )
            at = months.month_of_year
            axes.fill_between(at, months.lower, months.upper, color=colour, alpha=0.15, linewidth=0)
            axes.plot(at, months.change_pct, ".-", color=colour, markersize=4, label=scenario)
        label_months(axes, name_of(zone))
    lines = grid[0].get_legend_handles_labels()[0]
    shared_legend(canvas_of(ax, figure), grid[0], lines, "upper right")
    return figure


@styled
def plot_maps(zoning: Zoning, ensemble: pd.DataFrame) -> Figure:
    """Map the change in January and July, in the last period of the warmest scenario."""
    table = farthest(ensemble).pivot(index="zone", columns="month_of_year", values="change_pct")
    table = table.reindex(zoning.labels.astype(str))[[1, 7]]
    limit = max(np.abs(np.nan_to_num(table)).max(), 1)
    scale = ScalarMappable(Normalize(-limit, limit), mpl.colormaps[DIVERGING])
    figure = new_figure(
        height=float(np.clip(3.3 * outlines_of(zoning.territory.areas).aspect, 2, 4.6))
    )
    grid = figure.subplots(1, 2)
    for axes, changes, title in zip(grid, table.to_numpy().T, ("January", "July"), strict=True):
        colours = [NO_VALUE if np.isnan(c) else to_hex(tuple(scale.to_rgba(c))) for c in changes]
        draw_areas(axes, zoning.territory.areas, colours, zoning.codes)
        axes.set_title(title)
    figure.colorbar(scale, ax=grid, label=CHANGE, shrink=0.8).ax.spines[:].set_visible(False)
    return figure


@styled
def plot_bias(bias: pd.DataFrame) -> Figure:
    """Draw each raw run's error in each calendar month: its mean and its range over the zones."""
    labels = {"bias_tmean_c": "Temperature (°C)", "bias_precip_mm": "Precipitation (mm)"}
    labels = {name: label for name, label in labels.items() if bias[name].notna().any()}
    figure = new_figure(height=2.5)
    grid = figure.subplots(1, len(labels), squeeze=False)[0]
    for axes, (name, label) in zip(grid, labels.items(), strict=True):
        months = bias.groupby("month_of_year")[name]
        axes.fill_between(range(1, 13), months.min(), months.max(), color=MUTED, alpha=0.15, lw=0)
        by_model = bias.groupby(["month_of_year", "model"])[name].mean().unstack()
        axes.plot(by_model, color=ACCENT, linewidth=1.2)
        label_months(axes, label)
    grid[0].set_ylabel("Model less observed")
    return figure
