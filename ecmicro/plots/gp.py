"""Each zone's GP regression, with its bands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ecmicro.errors import count_of
from ecmicro.plots.style import INK, MUTED, new_figure, short_tick, styled, zone_colours
from ecmicro.zonal.inputs import ALL

if TYPE_CHECKING:
    import pandas as pd

    from ecmicro.zonal.gp import ZoneCurves

MOST_DOTS = 2_000


@styled
def plot_curves(curves: ZoneCurves, term: str) -> Figure:
    """Draw one panel for all areas and one for each zone, on shared axes."""
    table = curves.table[curves.table.term == term]
    # A zone of the user's may itself be called "all", so curves are told apart by position.
    fits = [table.iloc[rows] for rows in np.array_split(range(len(table)), len(curves.by_zone) + 1)]
    colours = zone_colours(curves.labels)
    columns = 2 if len(fits) == 4 else min(len(fits), 3 if len(fits) < 10 else 4)
    rows = -(-len(fits) // columns)
    figure = new_figure(height=0.9 + rows * (2.6 if columns < 3 else 2.0))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    logged = term.startswith("log_")

    for axes, zone, fit in zip(grid, [None, *curves.by_zone], fits, strict=False):
        areas = curves.areas if zone is None else curves.areas[curves.areas.zone == zone]
        dots = areas.iloc[:: len(areas) // MOST_DOTS + 1]
        x = 10 ** dots[term] if logged else dots[term]
        size = np.clip(1500 / len(dots), 2, 10)
        axes.scatter(x, 10**dots.level, size, color=MUTED, alpha=0.5, linewidths=0, zorder=2)
        _draw_bands(axes, fit, logged, INK if zone is None else colours[zone])
        axes.tick_params(labelsize=7.5 if columns > 3 else 9)
        name = ALL.title() if zone is None else f"Zone {zone}"
        axes.set_title(f"{name[:20]}: {count_of(len(areas), 'area')}")
    for position in range(len(fits), len(grid)):
        grid[position].remove()
        grid[position - columns].tick_params(labelbottom=True)

    _label_axes(grid[0], curves.areas.level, curves.areas[term] if logged else None)
    others = " (other covariates at the zone's medians)" * (len(curves.covariates) > 1)
    figure.supxlabel(term.removeprefix("log_").capitalize() + others, fontsize="medium")
    figure.supylabel(f"{curves.unit} per household a month", fontsize="medium")
    keys = [
        Line2D([], [], color=INK, label="Curve"),
        Patch(color=INK, alpha=0.35, linewidth=0, label="Two standard errors"),
        Patch(color=INK, alpha=0.1, linewidth=0, label="95% of areas of median size"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)
    return figure


def _draw_bands(axes: Axes, fit: pd.DataFrame, logged: bool, colour: str) -> None:
    x = 10**fit.value if logged else fit.value
    for low, high, alpha in [("lower", "upper", 0.12), ("curve_lower", "curve_upper", 0.35)]:
        axes.fill_between(
            x, 10 ** fit[low], 10 ** fit[high], color=colour, alpha=alpha, linewidth=0
        )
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
