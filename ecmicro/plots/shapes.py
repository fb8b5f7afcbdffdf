"""Areas' outlines, thinned for display, and static maps of them."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.path import Path

from ecmicro.core.crs import WGS84, plane_of, project
from ecmicro.plots.style import INK, MUTED

MOST_VERTICES = 600_000
VERTICES_PER_AREA = 12
AREAS_PER_PATH = 2_000


@dataclass(frozen=True, eq=False)
class Outlines:
    """The rings of all areas, end to end. An area that is a point has a ring of one vertex.

    Attributes
    ----------
    lonlat, km
        The vertices. Holes run the other way round from the rings that enclose them.
    ring_starts
        Where each ring starts among the vertices, and where the last ends.
    ring_areas
        The position of each ring's area.
    """

    lonlat: np.ndarray
    km: np.ndarray
    ring_starts: np.ndarray
    ring_areas: np.ndarray

    @property
    def aspect(self) -> float:
        """Height over width."""
        width, height = np.ptp(self.km, axis=0) + 1e-6
        return float(height / width)


# Every figure of a report draws the same areas. A frame cannot be a key, so its identity is.
_OUTLINES: dict[int, Outlines] = {}


def outlines_of(areas: gpd.GeoDataFrame) -> Outlines:
    """Return the areas with as much detail as a screen and a file of some MB hold."""
    if id(areas) not in _OUTLINES:
        weakref.finalize(areas, _OUTLINES.pop, id(areas), None)
        thinned = areas.geometry.copy()
        thinned[:] = _thinned(thinned.to_numpy())
        parts, part_areas = shapely.get_parts(thinned.to_crs(WGS84).to_numpy(), return_index=True)
        is_polygon = shapely.get_dimensions(parts) == 2
        rings, ring_parts = shapely.get_rings(
            shapely.orient_polygons(parts[is_polygon]), return_index=True
        )
        rings = np.concatenate([rings, shapely.centroid(parts[~is_polygon])])
        lonlat = shapely.get_coordinates(rings)
        _OUTLINES[id(areas)] = Outlines(
            lonlat,
            project(lonlat[:, 0], lonlat[:, 1], plane_of(areas)),
            np.concatenate([[0], np.cumsum(shapely.get_num_coordinates(rings))]),
            np.concatenate([part_areas[is_polygon][ring_parts], part_areas[~is_polygon]]),
        )
    return _OUTLINES[id(areas)]


def _thinned(shapes: np.ndarray) -> np.ndarray:
    """Simplify each shape by a share of its own width, so that small downtown areas survive."""
    budget = max(MOST_VERTICES, VERTICES_PER_AREA * len(shapes))
    width = np.sqrt(shapely.area(shapes))
    for share in 0.002 * 2.0 ** np.arange(8):
        if shapely.get_num_coordinates(shapes).sum() <= budget:
            break
        simpler = shapely.simplify(shapes, share * width, preserve_topology=False)
        shapes = np.where(shapely.is_empty(simpler), shapely.envelope(shapes), simpler)
    return shapes


def draw_areas(
    axes: Axes, areas: gpd.GeoDataFrame, colours: Sequence[str], classes: np.ndarray
) -> None:
    """Draw each area in the colour of its class, on a map with a scale bar."""
    outlines = outlines_of(areas)
    lengths = np.diff(outlines.ring_starts)
    rgba = to_rgba_array(colours)
    codes = np.full(len(outlines.km), Path.LINETO, np.uint8)
    codes[outlines.ring_starts[:-1]] = Path.MOVETO
    # One path for many areas of a class draws far faster than one for each.
    ring_group = classes[outlines.ring_areas] + len(rgba) * (outlines.ring_areas // AREAS_PER_PATH)
    group = np.where(lengths > 1, ring_group, -1).repeat(lengths)
    order = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
    groups, firsts = np.unique(group[order], return_index=True)
    paths = [
        Path(outlines.km[rows], codes[rows]) for rows in np.split(order, firsts[1:]) if len(rows)
    ]
    faces = rgba[groups % len(rgba)]
    few = len(classes) <= 3_000
    edges = faces * [0.75, 0.75, 0.75, 1] + [0.25, 0.25, 0.25, 0] if few else faces
    axes.add_collection(PathCollection(paths, facecolors=faces, edgecolors=edges, linewidths=0.25))
    if (points := lengths == 1).any():
        x, y = outlines.km[outlines.ring_starts[:-1][points]].T
        size = np.clip(20_000 / points.sum(), 0.3, 40)
        axes.scatter(x, y, size, rgba[classes[outlines.ring_areas[points]]], linewidths=0)
    _frame(axes, outlines.km)


def _frame(axes: Axes, km: np.ndarray) -> None:
    low, high = km.min(axis=0), km.max(axis=0)
    span = max(*(high - low), 1e-3)
    axes.set(xlim=(low[0] - 0.02 * span, high[0] + 0.02 * span), aspect="equal")
    axes.set_ylim(low[1] - 0.07 * span, high[1] + 0.02 * span)
    axes.set_axis_off()
    power = 10 ** np.floor(np.log10(span / 4))
    length = max(step * power for step in (1, 2, 5) if step * power <= span / 4)
    y = low[1] - 0.04 * span
    axes.add_collection(
        LineCollection([[(low[0], y), (low[0] + length, y)]], colors=INK, linewidths=1.5)
    )
    axes.text(
        low[0] + length + 0.015 * span, y, f"{length:g} km", va="center", color=MUTED, size=8.5
    )
