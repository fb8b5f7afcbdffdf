"""Use against income, zone by zone: linear regression, and GP regression with its bands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.plots.axes import Target, canvas_of, panels, shared_labels, shared_legend
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import INK, MUTED, short_tick, styled, zone_colours
from ecmicro.zonal.design import ALL, WITHIN

if TYPE_CHECKING:
    from ecmicro.zonal.gp import ZoneCurves
    from ecmicro.zonal.regression import Regression

MOST_POINTS = 8_000
MOST_DOTS = 2_000
POOLED = {ALL: ("All areas", ":"), WITHIN: ("Within zones", "--")}


@styled
def plot_regression(regression: Regression, ax: Target = None) -> Figure:
    """Draw the areas and each fitted line, with further covariates at their mean."""
    figure, (axes,) = panels(ax, height=4.2)
    name, data = regression.covariates[0], regression.data
    colours = zone_colours(regression.zoning.labels)
    shown = data.iloc[:: len(data) // MOST_POINTS + 1]
    size = np.clip(9_000 / len(shown), 3, 22)
    axes.scatter(
        shown[name], shown.level, size, list(shown.zone.map(colours)), alpha=0.5, linewidths=0
    )
    lines, names = [], []
    for zone, terms in regression.table.groupby("zone", sort=False):
        areas = data if zone in POOLED else data[data.zone == zone]
        slope = terms.set_index("term").estimate[name]
        weights = areas.households if regression.weighted else None
        # A least-squares line passes through the means.
        x, y = np.average(areas[[name, "level"]], axis=0, weights=weights)
        ends = np.array([areas[name].min(), areas[name].max()])
        label, style = POOLED.get(zone, (zone_name(zone)[:24], "-"))
        look = {"color": INK, "zorder": 3} if zone in POOLED else {"color": colours[zone]}
        lines += axes.plot(ends, y + slope * (ends - x), linewidth=2, linestyle=style, **look)
        names.append(f"{label}: {slope:#.2g}")
    label_log_axis(axes.yaxis, f"Mean {regression.zoning.panel.unit} per household a month")
    if name.startswith("log_"):
        label_log_axis(axes.xaxis, name.removeprefix("log_").capitalize())
    else:
        axes.set_xlabel(name)
    axes.grid()
    axes.legend(
        lines[:20],
        names[:20],
        title="Slope",
        alignment="left",
        loc="center left",
        bbox_to_anchor=(1, 0.5),
    )
    return figure


def label_log_axis(axis: Axis, label: str) -> None:
    """Mark an axis that holds log10 values with round numbers in the original unit."""
    low, high = axis.get_view_interval()
    powers = 10.0 ** np.arange(np.floor(low), np.ceil(high))
    for steps in ([1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], np.arange(1, 10), np.arange(1, 10, 0.25)):
        ticks = np.log10(np.outer(powers, steps).ravel())
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        if len(ticks) >= 4:
            break
    if len(ticks) >= 2:
        axis.set_ticks(ticks)
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{float(f'{10**value:.3g}'):,.10g}"))
    axis.set_label_text(f"{label} (log scale)")


@styled
def plot_curves(curves: ZoneCurves, ax: Target = None, term: str | None = None) -> Figure:
    """Draw a panel for all areas and for each zone, against ``term`` or the first covariate."""
    term = term or curves.covariates[0]
    if term not in curves.covariates:
        raise InputError(f"{term!r} was not fitted. Use one of {quote_some(curves.covariates, 9)}.")
    table = curves.table[curves.table.term == term]
    # A zone of the user's may itself be called "all", so curves are told apart by position.
    fits = [table.iloc[rows] for rows in np.array_split(range(len(table)), len(curves.by_zone) + 1)]
    colours = zone_colours(curves.labels)
    columns = 2 if len(fits) == 4 else min(len(fits), 3 if len(fits) < 10 else 4)
    rows = -(-len(fits) // columns)
    height = 0.9 + rows * (2.6 if columns < 3 else 2.0)
    figure, grid = panels(ax, len(fits), columns=columns, height=height, sharex=True, sharey=True)
    canvas = canvas_of(ax, figure)
    logged = term.startswith("log_")

    for axes, zone, fit in zip(grid, [None, *curves.by_zone], fits, strict=True):
        areas = curves.areas if zone is None else curves.areas[curves.areas.zone == zone]
        dots = areas.iloc[:: len(areas) // MOST_DOTS + 1]
        x = 10 ** dots[term] if logged else dots[term]
        size = np.clip(1500 / len(dots), 2, 10)
        axes.scatter(x, 10**dots.level, size, color=MUTED, alpha=0.5, linewidths=0, zorder=2)
        _draw_bands(axes, fit, logged, INK if zone is None else colours[zone])
        axes.tick_params(labelsize=7.5 if columns > 3 else 9)
        name = ALL.title() if zone is None else f"Zone {zone}"
        axes.set_title(f"{name[:20]}: {count_of(len(areas), 'area')}")
        _label_axes(axes, curves.areas.level, curves.areas[term] if logged else None)
    for axes in grid[-columns:]:
        axes.tick_params(labelbottom=True)

    others = " (other covariates at the zone's medians)" * (len(curves.covariates) > 1)
    covariate = term.removeprefix("log_").capitalize() + others
    shared_labels(canvas, grid, covariate, f"{curves.unit} per household a month")
    keys = [
        Line2D([], [], color=INK, label="Curve"),
        Patch(color=INK, alpha=0.2, linewidth=0, label="Two standard errors"),
        Line2D([], [], color=INK, linestyle=":", linewidth=1, label="95% of areas of median size"),
    ]
    shared_legend(canvas, grid[0], keys, "upper center")
    return figure


def _draw_bands(axes: Axes, fit: pd.DataFrame, logged: bool, colour: str) -> None:
    x = 10**fit.value if logged else fit.value
    low, high = 10**fit.curve_lower, 10**fit.curve_upper
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    # Lines, since either band may be the wider.
    axes.plot(x, 10 ** fit[["lower", "upper"]], color=colour, linestyle=":", linewidth=1)
    axes.plot(x, 10 ** fit["mean"], color=colour, linewidth=1.6, zorder=3)


def _label_axes(axes: Axes, levels: pd.Series, logs: pd.Series | None) -> None:
    """Show logarithms as the quantities that they stand for."""
    axes.set_yscale("log")
    margin = 0.1 * np.ptp(levels) + 0.01
    axes.set_ylim(10 ** (levels.min() - margin), 10 ** (levels.max() + margin))
    scaled: list[tuple[Axis, float]] = [(axes.yaxis, np.ptp(levels))]
    if logs is not None:
        axes.set_xscale("log")
        scaled.append((axes.xaxis, np.ptp(logs)))
    for axis, decades in scaled:
        steps = (1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2.5 else (1,)
        axis.set_major_locator(LogLocator(subs=steps) if decades > 0.6 else MaxNLocator(4))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(short_tick)
