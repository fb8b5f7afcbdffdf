"""Figures of zones: where they are, and how their years differ."""

import geopandas as gpd
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from ecmicro.plots.layers import Layer, confidence_layer, zone_layer, zone_name
from ecmicro.plots.shapes import draw_areas, outlines_of
from ecmicro.plots.style import MONTH_INITIALS, MUTED, new_figure, styled, zone_colours
from ecmicro.zones.comparing import ZoneComparison
from ecmicro.zones.zoning import Zoning

MOST_LEGEND_ENTRIES = 20


@styled
def plot_zoning(zoning: Zoning) -> Figure:
    """Draw the map beside the annual cycles."""
    figure = new_figure(10, 4.2)
    left, right = figure.subplots(1, 2)
    layer = zone_layer(zoning.zones)
    draw_areas(left, zoning.territory.areas, layer.colours, layer.classes)
    _draw_cycles(right, zoning)
    return figure


@styled
def plot_layer(areas: gpd.GeoDataFrame, layer: Layer) -> Figure:
    """Draw one map, with its legend beside it."""
    figure = new_figure(7.5, float(np.clip(6 * outlines_of(areas).aspect, 2.8, 5.6)))
    axes = figure.subplots()
    draw_areas(axes, areas, layer.colours, layer.classes)
    _legend(
        axes, layer, loc="center left", bbox_to_anchor=(1, 0.5), title=layer.title, alignment="left"
    )
    return figure


def plot_zone_map(zoning: Zoning) -> Figure:
    """Draw the zones."""
    return plot_layer(zoning.territory.areas, zone_layer(zoning.zones, ""))


def plot_confidence(zoning: Zoning) -> Figure:
    """Draw how sure each area's zone is."""
    return plot_layer(zoning.territory.areas, confidence_layer(zoning))


@styled
def plot_cycles(zoning: Zoning) -> Figure:
    """Draw each zone's mean year."""
    figure = new_figure(7.5, 3.6)
    _draw_cycles(figure.subplots(), zoning)
    return figure


@styled
def plot_side_by_side(comparison: ZoneComparison) -> Figure:
    """Draw the two zonings of a comparison."""
    areas = comparison.zoning.territory.areas
    layers = [
        zone_layer(comparison.zoning.zones, "ecmicro"),
        zone_layer(comparison.other, str(comparison.other.name)),
    ]
    figure = new_figure(7.5, float(np.clip(3.7 * outlines_of(areas).aspect, 2, 4.6)) + 1.1)
    figure.set_layout_engine("compressed")
    for axes, layer in zip(figure.subplots(1, 2), layers, strict=True):
        draw_areas(axes, areas, layer.colours, layer.classes)
        axes.set_title(layer.title)
        _legend(
            axes,
            layer,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=4,
            fontsize=8,
            columnspacing=1,
        )
    return figure


def _legend(axes: Axes, layer: Layer, **placement: object) -> None:
    entries = list(zip(layer.colours, layer.names, strict=True))
    if len(entries) <= MOST_LEGEND_ENTRIES:
        handles = [Patch(facecolor=colour, edgecolor=MUTED, linewidth=0.4) for colour, _ in entries]
        axes.legend(handles, [name[:28] for _, name in entries], handlelength=1.1, **placement)  # type: ignore[call-overload]


def _draw_cycles(axes: Axes, zoning: Zoning) -> None:
    cycles = zoning.cycles.reindex(columns=range(1, 13))
    axes.axhline(0, color=MUTED, linewidth=0.7)
    lines = [
        axes.plot(
            cycles.columns, cycles.loc[zone], color=colour, linewidth=2, marker="o", markersize=3
        )[0]
        for zone, colour in zone_colours(zoning.labels).items()
    ]
    axes.set_xticks(range(1, 13), MONTH_INITIALS)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+g}%" if value else "0"))
    axes.set_ylabel("Daily use against the zone's own average")
    axes.grid(axis="y")
    if len(lines) <= MOST_LEGEND_ENTRIES:
        names = [zone_name(zone)[:28] for zone in zoning.labels]
        axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5))
