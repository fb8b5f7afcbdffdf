"""Figures of bill impacts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ecmicro.plots.axes import Target, panels
from ecmicro.plots.layers import Layer, with_no_value
from ecmicro.plots.months import DIVERGING, LOWERS, RAISES
from ecmicro.plots.style import MUTED, styled

if TYPE_CHECKING:
    from ecmicro.rates.design import RateDesign

AXES = {"zone": "Zone", "decile": "Decile of use", "area income": "Fifth of area income"}


@styled
def plot_impacts(design: RateDesign, ax: Target = None) -> Figure:
    """Draw each group's change in its bill, and its shares of winners and losers."""
    groups = {by: design.impacts[design.impacts.by == by] for by in AXES}
    groups = {by: rows for by, rows in groups.items() if len(rows)}
    widths = [min(len(rows), 14) + 2 for rows in groups.values()]
    figure, axes = panels(
        ax, 2 * len(groups), columns=len(groups), sharex="col", sharey="row", width_ratios=widths
    )
    grid = np.array(axes, object).reshape(2, -1)
    for (top, bottom), (by, rows) in zip(grid.T, groups.items(), strict=True):
        places, step = np.arange(len(rows)), len(rows) // 16 + 1
        top.bar(places, rows.change_pct, 0.7, color=np.where(rows.change_pct > 0, RAISES, LOWERS))
        top.axhline(0, color=MUTED, linewidth=0.7)
        top.grid(axis="y")
        bottom.bar(places, rows.winners_pct, 0.7, color=LOWERS, label="Pay less")
        bottom.bar(
            places, rows.losers_pct, 0.7, 100 - rows.losers_pct, color=RAISES, label="Pay more"
        )
        names = [name.rpartition(", ")[2][:12] for name in rows.group[::step]]
        bottom.set_xticks(places[::step], names, rotation=90 * (max(map(len, names)) > 3))
        bottom.set(xlabel=AXES[by], ylim=(0, 100))
    grid[0, 0].set_ylabel("Change in bill (%)")
    grid[1, 0].set_ylabel("Accounts (%)")
    handles = grid[1, 0].get_legend_handles_labels()
    grid[0, -1].legend(*handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return figure


def change_layer(change_pct: pd.Series) -> Layer:
    """Colour areas by the change in their mean bill: blue for less, red for more."""
    extent = max(change_pct.abs().quantile(0.95), 0.1)
    edges = MaxNLocator(6, steps=[1, 2, 5], symmetric=True).tick_values(-extent, extent)[1:-1]
    classes = np.where(change_pct.notna(), np.digitize(change_pct, edges), -1)
    colours = [to_hex(c) for c in mpl.colormaps[DIVERGING](np.linspace(0.1, 0.9, len(edges) + 1))]
    spelled = [f"{edge:+.3g}%" if abs(edge) > 1e-9 else "0" for edge in edges]
    middle = [f"{spelled[k]} to {spelled[k + 1]}" for k in range(len(edges) - 1)]
    names = [f"below {spelled[0]}", *middle, f"above {spelled[-1]}"]
    return with_no_value("Change in bill", classes, colours, names, "not shown")
