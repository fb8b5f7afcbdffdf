"""A kriged surface and its uncertainty, as a figure and as layers of a web map."""

from __future__ import annotations

import base64
import io
from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from ecmicro.io.raster import to_web_map
from ecmicro.plots.layers import ImageLayer
from ecmicro.plots.style import INK, new_figure, styled

if TYPE_CHECKING:
    from ecmicro.zonal.surface import Surface

_LOOKS = {"mean": ("Estimated use", "YlOrRd"), "sd": ("Uncertainty, one sd", "PuBu")}
_LEGEND_STEPS = 6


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


@styled
def plot_surface(surface: Surface) -> Figure:
    """Draw the mean and the standard deviation, with the zones' borders and a scale bar."""
    rows, columns = surface.grid.shape
    figure = new_figure(height=1.3 + float(np.clip(3.6 * rows / columns, 1.5, 5)))
    figure.set_layout_engine("compressed")
    borders = _borders(surface.zone_codes)
    for axes, (band, (name, palette)) in zip(figure.subplots(1, 2), _LOOKS.items(), strict=True):
        limits = Normalize(*_limits(surface.bands[band]))
        image = axes.imshow(surface.bands[band], palette, limits, interpolation="nearest")
        axes.add_collection(
            LineCollection(list(borders), colors=INK, linewidths=0.3, capstyle="round")
        )
        figure.colorbar(image, location="bottom", label=surface.unit, extend="both", shrink=0.85)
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
