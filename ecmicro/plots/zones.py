"""Figures of zones: maps, annual cycles, the choice of their number, and climate by zone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter, ScalarFormatter

from ecmicro.core.crs import plane_of
from ecmicro.plots.axes import Target, panels
from ecmicro.plots.layers import Layer, confidence_layer, zone_layer, zone_name
from ecmicro.plots.shapes import draw_areas, outlines_of
from ecmicro.plots.style import ACCENT, INK, MONTH_INITIALS, MUTED, styled, zone_colours
from ecmicro.zones.borders import SLOPE, STEP, TOO_NOISY, Borders
from ecmicro.zones.evidence import ClimateEvidence
from ecmicro.zones.existing import ZoneComparison
from ecmicro.zones.selection import PieceTradeOff, ZoneCountCurve
from ecmicro.zones.zoning import Zoning

MOST_LEGEND_ENTRIES = 20
SECOND = "#D55E00"
MOST_PANELS = 4
# Colour and width, which differ enough to tell apart in grey too.
BORDER_LINES = {STEP: ("#000000", 2.6), SLOPE: ("#B5179E", 1.6), TOO_NOISY: ("#00796B", 1.1)}
OTHER_BORDERS = ("#616e7c", 0.9)


@styled
def plot_zoning(zoning: Zoning, ax: Target = None) -> Figure:
    """Draw the map beside the annual cycles."""
    figure, (left, right) = panels(ax, 2, columns=2, width=10, height=4.2)
    layer = zone_layer(zoning.zones)
    draw_areas(left, zoning.territory.areas, layer.colours, layer.classes)
    _draw_cycles(right, zoning)
    return figure


@styled
def plot_layer(areas: gpd.GeoDataFrame, layer: Layer, ax: Target = None) -> Figure:
    """Draw one map, with its legend beside it."""
    figure, (axes,) = panels(ax, height=_map_height(areas))
    draw_areas(axes, areas, layer.colours, layer.classes)
    _legend(
        axes, layer, loc="center left", bbox_to_anchor=(1, 0.5), title=layer.title, alignment="left"
    )
    return figure


def plot_zone_map(zoning: Zoning, ax: Target = None) -> Figure:
    """Draw the zones."""
    return plot_layer(zoning.territory.areas, zone_layer(zoning.zones, ""), ax)


def plot_confidence(zoning: Zoning, ax: Target = None) -> Figure:
    """Draw how sure each area's zone is."""
    return plot_layer(zoning.territory.areas, confidence_layer(zoning), ax)


@styled
def plot_cycles(zoning: Zoning, ax: Target = None) -> Figure:
    """Draw each zone's mean year."""
    figure, (axes,) = panels(ax, height=3.6)
    _draw_cycles(axes, zoning)
    return figure


@styled
def plot_side_by_side(comparison: ZoneComparison, ax: Target = None) -> Figure:
    """Draw the two zonings of a comparison."""
    areas = comparison.zoning.territory.areas
    layers = [
        zone_layer(comparison.zoning.zones, "ecmicro" if comparison.zoning.settings else "Given"),
        zone_layer(comparison.other, str(comparison.other.name)),
    ]
    height = float(np.clip(3.7 * outlines_of(areas).aspect, 2, 4.6)) + 1.1
    figure, grid = panels(ax, 2, columns=2, height=height)
    if ax is None:
        figure.set_layout_engine("compressed")
    for axes, layer in zip(grid, layers, strict=True):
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


@styled
def plot_borders(borders: Borders, ax: Target = None) -> Figure:
    """Draw each border by its verdict, over the zones in pale colours."""
    zoning = borders.zoning
    areas, layer = zoning.territory.areas, zone_layer(zoning.zones, "")
    pale = [to_hex(0.6 + 0.4 * np.array(to_rgb(colour))) for colour in layer.colours]
    figure, (axes,) = panels(ax, height=_map_height(areas))
    draw_areas(axes, areas, pale, layer.classes)
    ends = [areas.index.get_indexer(borders.crossings[end]) for end in ("area_id", "other_area_id")]
    edges = _shared_edges(areas, zoning.territory.neighbours.centres, np.column_stack(ends))
    verdicts = borders.table.verdict.to_numpy()[borders.crossings.border]
    keys = []
    for verdict in sorted(set(verdicts), key=lambda name: (name != STEP, name)):
        colour, width = BORDER_LINES.get(verdict, OTHER_BORDERS)
        # The finer the areas, the more a border winds, and the thinner its line must be.
        width *= 1 if len(areas) < 500 else 0.7
        lines = map(shapely.get_coordinates, shapely.get_parts(edges[verdicts == verdict]))
        axes.add_collection(
            LineCollection([*lines], color=colour, lw=width, capstyle="round", zorder=2 + width)
        )
        keys.append(Line2D([], [], color=colour, linewidth=width, label=verdict.capitalize()))
    _legend(axes, replace(layer, colours=pale), keys, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _shared_edges(areas: gpd.GeoDataFrame, centres: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the line, in km, between each pair: their common edge, or for points, their cells'."""
    if not len(pairs):
        return np.empty(0, object)
    used, ends = np.unique(pairs, return_inverse=True)
    ends = ends.reshape(-1, 2)
    edges = _common_edges(areas.geometry.iloc[used].to_crs(plane_of(areas)).to_numpy(), ends)
    spots, spot_of = np.unique(centres[used].round(3), axis=0, return_inverse=True)
    if np.mean(shapely.length(edges) > 0) >= 0.5 or len(spots) < 2:
        return edges
    land = shapely.convex_hull(shapely.multipoints(centres)).buffer(0.02 * np.ptp(spots, 0).max())
    cells = shapely.voronoi_polygons(shapely.multipoints(spots), extend_to=land, ordered=True)
    cells = shapely.intersection(shapely.get_parts(cells), land)[spot_of]
    return shapely.intersection(*shapely.boundary(cells)[ends.T])


def _common_edges(shapes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    # Outlines that were simplified one by one miss each other a little.
    slack = 0.03 * np.sqrt(shapely.area(shapes))
    shapes = shapely.simplify(shapes, slack / 3)
    smaller, larger = np.take_along_axis(pairs, slack[pairs].argsort(axis=1), axis=1).T
    grown = shapely.buffer(shapes, slack, quad_segs=1)
    return shapely.intersection(shapely.boundary(shapes)[larger], grown[smaller])


def _map_height(areas: gpd.GeoDataFrame) -> float:
    return float(np.clip(6 * outlines_of(areas).aspect, 2.8, 5.6))


def _legend(axes: Axes, layer: Layer, lines: Sequence[Line2D] = (), **placement: object) -> None:
    """List the lines, and then the layer's classes unless they are too many."""
    classes = [
        Patch(facecolor=colour, edgecolor=MUTED, linewidth=0.4, label=name[:28])
        for colour, name in zip(layer.colours, layer.names, strict=True)
    ]
    if keys := [*lines, *(classes if len(classes) <= MOST_LEGEND_ENTRIES else ())]:
        axes.legend(keys, [key.get_label() for key in keys], handlelength=1.1, **placement)  # type: ignore[call-overload]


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


@styled
def plot_zone_count(curve: ZoneCountCurve, ax: Target = None) -> Figure:
    """Draw held-out fit and stability against the number of zones."""
    figure, (axes,) = panels(ax, height=3.2)
    table = curve.table
    axes.plot(table.n_zones, table.fit, "o-", color=ACCENT, label="Held-out fit")
    axes.plot(table.n_zones, table.stability, "s--", color=SECOND, label="Stability")
    axes.axvline(curve.chosen, color=MUTED, linewidth=0.8, label="Chosen")
    axes.set(
        xlabel="Number of zones",
        ylabel="Score (1 is perfect)",
        xticks=table.n_zones,
        ylim=(None, 1.04),
    )
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@styled
def plot_trade_off(trade_off: PieceTradeOff, ax: Target = None) -> Figure:
    """Draw held-out fit against the number of pieces."""
    figure, (axes,) = panels(ax, height=3.0)
    table = trade_off.table
    capped = table[table.method == "spatial"].drop_duplicates("pieces").sort_values("pieces")
    free = table[table.method != "spatial"]
    axes.plot(capped.pieces, capped.fit, "o-", color=ACCENT, label="Connected zones")
    axes.plot(free.pieces, free.fit, "s", color=SECOND, label="k-means, with no cap")
    axes.set(xscale="log", xlabel="Pieces on the map", ylabel="Held-out fit")
    axes.set_xticks([*capped.pieces, *free.pieces])
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.tick_params(axis="x", which="minor", length=0)
    axes.set_ylim(max(0, table.fit.min() - 0.1), min(1, table.fit.max() + 0.1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@styled
def plot_evidence(evidence: ClimateEvidence, ax: Target = None) -> Figure:
    """Draw each variable's values at the sites in each zone, with the zone's mean."""
    colours = zone_colours(evidence.zones)
    variables = evidence.table.variable[:MOST_PANELS]
    figure, grid = panels(ax, len(variables), columns=len(variables), height=2.9)
    jitter = np.random.default_rng(0)
    for axes, name in zip(grid, variables, strict=True):
        sites = evidence.values[evidence.values.variable == name]
        for position, (zone, colour) in enumerate(colours.items()):
            values = sites.value[sites.zone == zone]
            x = position + jitter.uniform(-0.22, 0.22, len(values))
            axes.scatter(x, values, 14 if len(sites) < 500 else 3, colour, linewidths=0)
            axes.hlines(values.mean(), position - 0.38, position + 0.38, color=INK, linewidth=1.2)
        axes.set_xticks(range(len(colours)), [str(zone)[:8] for zone in colours])
        axes.set(
            title=name[:1].upper() + name[1:], xlabel="Zone", ylabel=evidence.units.get(name, name)
        )
        axes.grid(axis="y")
    return figure
