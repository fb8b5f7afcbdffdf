"""Empirical variograms under the covariances fitted to them."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.variogram import COMPASS, Variogram
from ecmicro.plots.axes import panels
from ecmicro.plots.style import ACCENT, FEW_COLOURS, MUTED, styled

_DIRECTION_NAMES = dict(zip(COMPASS, ["E–W", "NE–SW", "N–S", "NW–SE"], strict=True))
_DIRECTION_COLOURS = [FEW_COLOURS[6][position] for position in (0, 4, 2, 5, 3, 1)]


@styled
def plot_variogram(
    variogram: Variogram, covariance: Covariance | None = None, ax: Axes | None = None
) -> Figure:
    """Draw each direction's bins, sized by their pairs, and the covariance's curves."""
    figure, (axes,) = panels(ax)
    table = variogram.table
    if table["angle"].isna().all():
        draw_variogram(axes, variogram, covariance, ACCENT)
    else:
        for position, (angle, bins) in enumerate(table.groupby("angle")):
            colour, name = (
                _DIRECTION_COLOURS[position % 6],
                _DIRECTION_NAMES.get(angle, f"{angle:g}°"),
            )
            draw_variogram(axes, Variogram(bins), covariance, colour, name)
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


def draw_variogram(
    axes: Axes, variogram: Variogram, covariance: Covariance | None, colour: str, name: str = ""
) -> None:
    """Draw the bins, sized by their pairs, and the covariance's curve."""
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
