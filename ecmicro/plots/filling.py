"""Areas' histories with the estimates that fill their gaps."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from ecmicro.errors import InputError, quote_some
from ecmicro.plots.months import label_dates
from ecmicro.plots.style import ACCENT, FEW_COLOURS, new_figure, styled

if TYPE_CHECKING:
    from ecmicro.zonal.filling import Filling

_EXAMPLES = 3


@styled
def plot_filling(filling: Filling, area_ids: list[str] | None = None) -> Figure:
    """Draw published use as a line, and estimates as dots with their 95% intervals."""
    if area_ids is None:
        shares = filling.estimated.mean(axis=1)
        area_ids = list((shares - 0.25).abs().where(shares > 0, 1).nsmallest(_EXAMPLES).index)
    if unknown := [area for area in area_ids if area not in filling.hec.index]:
        raise InputError(f"The panel has no area {quote_some(unknown)}. Ids are text.")
    figure = new_figure(height=0.8 + 1.5 * len(area_ids))
    dates, colour = filling.hec.columns.to_timestamp(), FEW_COLOURS[2][1]
    panels = np.ravel(figure.subplots(len(area_ids), sharex=True))
    for axes, area in zip(panels, area_ids, strict=True):
        estimates = filling.hec.loc[area].where(filling.estimated.loc[area])
        axes.plot(dates, filling.panel.hec.loc[area], ".-", color=ACCENT, ms=3, label="Published")
        axes.vlines(dates, filling.lower.loc[area], filling.upper.loc[area], colour, alpha=0.4)
        axes.plot(dates, estimates, "o", color=colour, ms=3, label="Estimate, with 95% interval")
        label_dates(axes, f"Area {area}")
    figure.supylabel(f"{filling.panel.unit} per household", fontsize=9.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
