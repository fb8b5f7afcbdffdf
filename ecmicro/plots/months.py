"""What the figures of zones by calendar months share."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import MONTH_INITIALS, MUTED, new_figure, styled

DIVERGING = "RdBu_r"
RAISES, LOWERS = "#c8553d", "#4a90c2"
MOST_PANELS = 9
MOST_NAMED_ROWS = 60


def name_of(zone: object) -> str:
    """Return what a figure or a sentence calls a zone, or the region that has no zones."""
    return "The region" if zone == "all" else zone_name(zone)[:28]


def panels(count: int, label: str, share: bool = True) -> tuple[Figure, list[Axes]]:
    """Return a figure with ``count`` panels, whose vertical axis is ``label``."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(height=3.0 if count == 1 else 0.6 + 1.9 * rows)
    grid = figure.subplots(rows, columns, sharey=share, squeeze=False).ravel()
    for spare in grid[count:]:
        spare.remove()
    figure.supylabel(label, size="medium")
    return figure, list(grid[:count])


def label_months(axes: Axes, title: str) -> None:
    """Finish a panel that runs over the months 1 to 12 about a line of zero."""
    axes.axhline(0, color=MUTED, linewidth=0.7)
    axes.set_xticks(range(1, 13), MONTH_INITIALS)
    axes.tick_params(axis="x", length=0)
    axes.grid(axis="y")
    axes.set_title(title)


def label_dates(axes: Axes, title: str) -> None:
    """Finish a panel that runs over dates."""
    locator = AutoDateLocator(minticks=2, maxticks=6)
    axes.xaxis.set(
        major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False)
    )
    axes.grid(axis="y")
    axes.set_title(title)


@styled
def plot_heat(table: pd.DataFrame, label: str) -> Figure:
    """Colour a table of zones by the twelve months. An empty cell is grey."""
    figure = new_figure(height=1 + 0.145 * min(len(table), MOST_NAMED_ROWS))
    axes = figure.subplots()
    limit = max(np.abs(np.nan_to_num(table)).max(), 1)
    image = axes.imshow(table, DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    step = -(-len(table) // MOST_NAMED_ROWS)
    axes.set_yticks(range(0, len(table), step), [name_of(z) for z in table.index[::step]], size=8)
    axes.set_xticks(range(12), MONTH_INITIALS)
    axes.tick_params(length=0, labeltop=True)
    axes.set_facecolor("#b8c4ce")
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(image, label=label, shrink=min(1, 20 / len(table)))
    bar.ax.spines[:].set_visible(False)
    return figure
