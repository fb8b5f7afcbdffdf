"""Empirical variograms under the covariances fitted to them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecmicro.errors import count_of
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.variogram import COMPASS, Variogram
from ecmicro.plots.axes import Target, panels
from ecmicro.plots.style import ACCENT, FEW_COLOURS, MUTED, styled, zone_colours

if TYPE_CHECKING:
    from ecmicro.zonal.zone_kriging import ZoneKriging

_DIRECTION_NAMES = dict(zip(COMPASS, ["E–W", "NE–SW", "N–S", "NW–SE"], strict=True))
_DIRECTION_COLOURS = [FEW_COLOURS[6][position] for position in (0, 4, 2, 5, 3, 1)]
_MOST_PANELS = 12


@styled
def plot_variogram(
    variogram: Variogram, covariance: Covariance | None = None, ax: Axes | None = None
) -> Figure:
    """Draw each direction's bins, sized by their pairs, and the covariance's curves."""
    figure, (axes,) = panels(ax)
    table = variogram.table
    if table["angle"].isna().all():
        _draw(axes, variogram, covariance, ACCENT)
    else:
        for position, (angle, bins) in enumerate(table.groupby("angle")):
            colour, name = (
                _DIRECTION_COLOURS[position % 6],
                _DIRECTION_NAMES.get(angle, f"{angle:g}°"),
            )
            _draw(axes, Variogram(bins), covariance, colour, name)
        axes.legend(title="Direction", loc="lower right", ncols=2)
    axes.set_ylim(bottom=0)
    unit = f" ({variogram.unit})" if variogram.unit else ""
    axes.set(xlabel=f"Distance{unit}", ylabel="Semivariance")
    if ax is None:
        figure.suptitle("Variogram (larger dots rest on more pairs)", x=0.01, ha="left")
    if covariance is not None:
        axes.set_title(
            repr(covariance).replace(" + ", "\n+ ", len(covariance.structures) - 1),
            fontsize=8.5,
            color=MUTED,
        )
    return figure


@styled
def plot_zone_variograms(kriging: ZoneKriging, ax: Target = None) -> Figure:
    """Draw a panel for each zone with its own covariance, and one for those that borrow."""
    summary = kriging.summary_
    colours = zone_colours(summary.index)
    largest = summary["places"][~summary["borrows"]].nlargest(_MOST_PANELS - 1).index
    shown = [
        (f"Zone {zone}" if len(summary) > 1 else "All areas", kriging.models_[zone], colours[zone])
        for zone in summary.index.intersection(largest, sort=False)
    ]
    if borrowers := int(summary["borrows"].sum()):
        shown.append(
            (f"Global, for {count_of(borrowers, 'small zone')}", kriging.global_model_, MUTED)
        )
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = -(-len(shown) // columns)
    figure, grid = panels(ax, len(shown), columns=columns, height=0.7 + 2.1 * rows)
    for axes, (title, model, colour) in zip(grid, shown, strict=True):
        _draw(axes, model.variogram(), model.covariance, colour)
        axes.set_ylim(bottom=0)
        families = " + ".join(part.family for part in model.covariance.structures)
        axes.set_title(
            f"{title}\n{families}, {count_of(len(model.predictor.sites), 'place')}", fontsize=9
        )
    distance = "Distance" + " (km)" * bool(kriging.layout_.unit)
    if ax is None:
        figure.supxlabel(distance, fontsize=9.5)
        figure.supylabel("Semivariance", fontsize=9.5)
    else:
        for axes in grid:
            axes.set(xlabel=distance, ylabel="Semivariance")
    return figure


def _draw(
    axes: Axes, variogram: Variogram, covariance: Covariance | None, colour: str, name: str = ""
) -> None:
    bins = variogram.table
    if bins.empty:
        return
    sizes = 8 + 45 * bins["pairs"] / bins["pairs"].max()
    axes.scatter(bins["distance"], bins["semivariance"], sizes, colour, label=name, alpha=0.8, lw=0)
    longest = 1.04 * bins["distance"].max()
    if covariance is not None:
        distance = np.linspace(0, longest, 400)[1:]
        angles = bins["angle"].dropna().unique() if name else np.arange(0, 180, 15)
        curve = np.mean([covariance.semivariance(distance, angle) for angle in angles], axis=0)
        axes.plot(distance, curve, color=colour, lw=1.3)
    axes.set_xlim(0, max(longest, axes.get_xlim()[1]))
    axes.grid(axis="y")
