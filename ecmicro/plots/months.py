"""What the figures of zones by calendar months share."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ecmicro.plots.axes import Target, canvas_of, panels, shared_labels
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import MONTH_INITIALS, MUTED, styled

DIVERGING = "RdBu_r"
RAISES, LOWERS = "#c8553d", "#4a90c2"
MOST_PANELS = 9
MOST_NAMED_ROWS = 60


def name_of(zone: object) -> str:
    """Return what a figure or a sentence calls a zone, or the region that has no zones."""
    return "The region" if zone == "all" else zone_name(zone)[:28]


def zone_panels(
    ax: Target, count: int, label: str, share: bool = True
) -> tuple[Figure, list[Axes]]:
    """Return a figure with ``count`` panels, whose vertical axis is ``label``."""
    columns = 2 if count == 4 else min(count, 3)
    height = 3.0 if count == 1 else 0.6 + 1.9 * -(-count // columns)
    figure, grid = panels(ax, count, columns=columns, height=height, sharey=share)
    shared_labels(canvas_of(ax, figure), grid, "", label)
    return figure, grid


def side_legend(ax: Target, axes: Axes) -> None:
    """Name the lines of a single panel once each: beside a new figure, or inside the caller's."""
    handles, labels = axes.get_legend_handles_labels()
    keys = dict(zip(labels, handles, strict=True))
    if ax is None:
        axes.figure.legend(keys.values(), keys, loc="outside right upper")
    else:
        axes.legend(keys.values(), keys, fontsize="small")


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
def plot_heat(table: pd.DataFrame, label: str, ax: Target = None) -> Figure:
    """Colour a table of zones by the twelve months. An empty cell is grey."""
    figure, (axes,) = panels(ax, height=1 + 0.145 * min(len(table), MOST_NAMED_ROWS))
    limit = max(np.abs(np.nan_to_num(table)).max(), 1)
    image = axes.imshow(table, DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    step = -(-len(table) // MOST_NAMED_ROWS)
    axes.set_yticks(range(0, len(table), step), [name_of(z) for z in table.index[::step]], size=8)
    axes.set_xticks(range(12), MONTH_INITIALS)
    axes.tick_params(length=0, labeltop=True)
    axes.set_facecolor("#b8c4ce")
    axes.spines[:].set_visible(False)
    bar = axes.figure.colorbar(image, ax=axes, label=label, shrink=min(1, 20 / len(table)))
    bar.ax.spines[:].set_visible(False)
    return figure
