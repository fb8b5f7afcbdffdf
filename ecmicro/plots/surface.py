"""A kriged surface, as a figure and as web-map layers, its variograms, and imputed histories."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.names import as_names
from ecmicro.io.raster import to_web_map
from ecmicro.plots.axes import Target, canvas_of, panels, shared_labels, shared_legend
from ecmicro.plots.layers import ImageLayer
from ecmicro.plots.months import label_dates
from ecmicro.plots.style import ACCENT, FEW_COLOURS, INK, MUTED, styled, zone_colours
from ecmicro.plots.variogram import draw_variogram
from ecmicro.zones.zoning import Zoning, require_zoning

if TYPE_CHECKING:
    import folium

    from ecmicro.zonal.imputation import Imputation
    from ecmicro.zonal.surface import Surface
    from ecmicro.zonal.zone_kriging import ZoneKriging

_LOOKS = {"mean": ("Estimated use", "YlOrRd"), "sd": ("Uncertainty, one sd", "PuBu")}
_LEGEND_STEPS = 6
_EXAMPLES = 3
_MOST_PANELS = 12


def map_layers(surface: Surface) -> list[ImageLayer]:
    """Return the layers of the mean and of its standard deviation."""
    layers = []
    warped, bounds = to_web_map(surface.grid, np.array([surface.bands[band] for band in _LOOKS]))
    for values, (band, (name, palette)) in zip(warped, _LOOKS.items(), strict=True):
        low, high = _limits(surface.bands[band])
        colour_of, image = mpl.colormaps[palette], io.BytesIO()
        imsave(image, colour_of(Normalize(low, high)(values), bytes=True), format="png")
        url = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
        steps = np.linspace(0, 1, _LEGEND_STEPS)
        colours = [to_hex(tuple(colour)) for colour in colour_of(steps)]
        names = [f"{float(f'{low + step * (high - low):.3g}'):,g}" for step in steps]
        layers.append(ImageLayer(f"{name} ({surface.unit})", url, bounds, colours, names))
    return layers


def surface_map(surface: Surface, zoning: Zoning) -> folium.Map:
    """Return the zones' interactive map, with the surface's layers."""
    from ecmicro.plots.webmap import zone_map

    require_zoning(zoning)
    return zone_map(zoning, map_layers(surface))


def plot_variograms(surface: Surface, ax: Target = None) -> Figure:
    """Draw the variograms behind a surface."""
    return plot_zone_variograms(surface.kriging, ax)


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
        draw_variogram(axes, model.variogram(), model.covariance, colour)
        axes.set_ylim(bottom=0)
        families = " + ".join(part.family for part in model.covariance.structures)
        axes.set_title(
            f"{title}\n{families}, {count_of(len(model.predictor.sites), 'place')}", fontsize=9
        )
    distance = "Distance" + " (km)" * bool(kriging.layout_.unit)
    shared_labels(canvas_of(ax, figure), grid, distance, "Semivariance")
    return figure


@styled
def plot_surface(surface: Surface, ax: Target = None) -> Figure:
    """Draw the mean and the standard deviation, with the zones' borders and a scale bar."""
    rows, columns = surface.grid.shape
    height = 1.3 + float(np.clip(3.6 * rows / columns, 1.5, 5))
    figure, grid = panels(ax, 2, columns=2, height=height)
    if ax is None:
        figure.set_layout_engine("compressed")
    borders = _borders(surface.zone_codes)
    for axes, (band, (name, palette)) in zip(grid, _LOOKS.items(), strict=True):
        limits = Normalize(*_limits(surface.bands[band]))
        image = axes.imshow(surface.bands[band], palette, limits, interpolation="nearest")
        axes.add_collection(
            LineCollection(list(borders), colors=INK, linewidths=0.3, capstyle="round")
        )
        axes.figure.colorbar(
            image, location="bottom", label=surface.unit, extend="both", shrink=0.85
        )
        axes.set_title(name)
        axes.set_axis_off()
        _scale_bar(axes, columns, rows, surface.grid.cell / 1000)
    return figure


def _limits(band: np.ndarray) -> tuple[float, float]:
    """A few extreme cells would otherwise leave the rest one colour."""
    low, high = np.nanpercentile(band, [1, 99])
    return float(low), float(max(high, low + 1e-3 * (abs(low) or 1)))


def _borders(codes: np.ndarray) -> np.ndarray:
    """Return the ends of every cell edge between two zones, or at the rim of the territory."""
    padded = np.pad(codes, 1, constant_values=-1)
    edges = []
    for axis, along in [(0, (1, 0)), (1, (0, 1))]:
        end = np.argwhere(np.diff(padded, axis=axis))[:, ::-1] - 0.5
        edges.append(np.stack([end - along, end], axis=1))
    return np.concatenate(edges)


def _scale_bar(axes: Axes, columns: int, rows: int, cell_km: float) -> None:
    km = MaxNLocator(6, steps=[1, 2, 5]).tick_values(0, columns * cell_km)[1]
    axes.plot([0, km / cell_km], [1.03 * rows] * 2, color=INK, lw=1.5)
    axes.text(km / cell_km + 0.02 * columns, 1.03 * rows, f"{km:g} km", va="center", fontsize=8)
    axes.set(xlim=(-0.01 * columns, 1.01 * columns), ylim=(1.06 * rows, -0.01 * rows))


@styled
def plot_imputation(
    imputation: Imputation, ax: Target = None, area_ids: str | Sequence[str] | None = None
) -> Figure:
    """Draw published use as a line, and estimates as dots with their 95% intervals."""
    if area_ids is None:
        shares = imputation.estimated.mean(axis=1)
        area_ids = list((shares - 0.25).abs().where(shares > 0, 1).nsmallest(_EXAMPLES).index)
    area_ids = as_names(area_ids)
    if unknown := [area for area in area_ids if area not in imputation.hec.index]:
        raise InputError(f"The panel has no area {quote_some(unknown)}. Ids are text.")
    figure, grid = panels(ax, len(area_ids), height=0.8 + 1.5 * len(area_ids), sharex=True)
    dates, colour = imputation.hec.columns.to_timestamp(), FEW_COLOURS[2][1]
    for axes, area in zip(grid, area_ids, strict=True):
        estimates = imputation.hec.loc[area].where(imputation.estimated.loc[area])
        axes.plot(
            dates, imputation.panel.hec.loc[area], ".-", color=ACCENT, ms=3, label="Published"
        )
        axes.vlines(
            dates, imputation.lower.loc[area], imputation.upper.loc[area], colour, alpha=0.4
        )
        axes.plot(dates, estimates, "o", color=colour, ms=3, label="Estimate, with 95% interval")
        label_dates(axes, f"Area {area}")
    canvas = canvas_of(ax, figure)
    shared_labels(canvas, grid, "", f"{imputation.panel.unit} per household")
    shared_legend(canvas, grid[0], grid[0].get_legend_handles_labels()[0], "upper right")
    return figure
