"""Each model's cross-validated scores, without zones and with them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ecmicro.plots.style import ACCENT, FAINT, MUTED, new_figure, styled
from ecmicro.zonal.comparison import MODEL_NAMES, VALIDATION_NAMES

if TYPE_CHECKING:
    from ecmicro.zonal.comparison import ModelComparison

TITLES = {"rmse": "RMSE (log10)", "crps": "CRPS (log10)", "coverage": "In the 95% interval"}


@styled
def plot_comparison(comparison: ModelComparison) -> Figure:
    """Draw a row of panels for each way of holding areas out, and a column for each score."""
    table = comparison.table
    figure = new_figure(height=1.6 + 0.75 * table.model.nunique())
    grid = figure.subplots(2, 3, sharex="col", sharey=True)
    for row, (validation, scores) in zip(
        grid, table.groupby("validation", sort=False), strict=True
    ):
        plain, zoned = scores[scores.scope == "global"], scores[scores.scope == "per_zone"]
        places = np.arange(len(plain))
        for axes, score in zip(row, TITLES, strict=True):
            axes.hlines(places, plain[score], zoned[score], color=FAINT, linewidth=4, zorder=1)
            axes.scatter(plain[score], places, 60, "white", edgecolors=MUTED, label="Without zones")
            axes.scatter(zoned[score], places, 24, ACCENT, label="Per zone")
            axes.locator_params(axis="x", nbins=3)
        row[0].set_yticks(places, [_capitalised(MODEL_NAMES[model]) for model in plain.model])
        row[0].set_ylabel(VALIDATION_NAMES[validation].replace(" held", "\nheld"), color=MUTED)
        row[2].axvline(0.95, color=MUTED, linewidth=0.7, linestyle=":", zorder=0)
    grid[0, 0].set_ylim(table.model.nunique() - 0.4, -0.6)
    for axes, (score, title) in zip(grid[0], TITLES.items(), strict=True):
        axes.set_title(title)
        axes.set_xlim(0, 1.1 * table[score].max() or 1)
    grid[0, 2].set_xlim(min(0.85, table.coverage.min() - 0.03), 1.005)
    grid[0, 2].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def _capitalised(name: str) -> str:
    return name[0].upper() + name[1:]
