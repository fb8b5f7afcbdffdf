"""Use against income, zone by zone."""

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ecmicro.plots.axes import Target, panels
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import INK, styled, zone_colours
from ecmicro.zonal.regression import ALL, Regression

MOST_POINTS = 8_000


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
        areas = data if zone == ALL else data[data.zone == zone]
        slopes = terms.set_index("term").estimate
        ends = np.array([areas[name].min(), areas[name].max()])
        means = pd.concat(
            [pd.Series({"intercept": 1.0}), areas[list(regression.covariates)].mean()]
        )
        heights = slopes @ means + slopes[name] * (ends - means[name])
        look = (
            {"color": INK, "linestyle": "--", "zorder": 3}
            if zone == ALL
            else {"color": colours[zone]}
        )
        lines += axes.plot(ends, heights, linewidth=2, **look)
        label = "All areas" if zone == ALL else zone_name(zone)[:24]
        names.append(f"{label}: {slopes[name]:#.2g}")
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
