"""The panel over time."""

import numpy as np
from matplotlib.figure import Figure

from ecmicro.panel.panel import Panel
from ecmicro.plots.axes import Target, panels
from ecmicro.plots.style import ACCENT, styled


@styled
def plot_history(panel: Panel, ax: Target = None) -> Figure:
    """Draw the median area's use, and the band that holds eight areas in ten."""
    figure, (axes,) = panels(ax, height=2.8)
    low, median, high = panel.use.quantile([0.1, 0.5, 0.9]).to_numpy()
    dates = panel.months.to_timestamp()
    axes.fill_between(
        dates, low, high, color=ACCENT, alpha=0.18, linewidth=0, label="8 areas in 10"
    )
    axes.plot(dates, median, color=ACCENT, label="Median area")
    axes.set(ylabel=f"{panel.measure} a month", ylim=(np.nanmin([0, *low]), None))
    axes.margins(x=0.01)
    axes.grid(axis="y")
    axes.legend(loc="lower right", ncols=2)
    return figure
