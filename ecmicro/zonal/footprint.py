"""The grid of a surface, and the area that each of its cells belongs to."""

import json

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS
from rasterio.features import rasterize
from scipy import ndimage
from scipy.spatial import KDTree

from ecmicro.errors import InputError
from ecmicro.geometry.projection import centres_lonlat, local_crs
from ecmicro.io.raster import Grid
from ecmicro.limits import MOST_PREDICTION_CELLS, require_at_most

_DEFAULT_CELLS = 250_000
_WIDEST_FOR_UTM = 18.0
"""Degrees of longitude. Over three zones' width UTM stretches distances by about 1%."""


def lay_grid(areas: gpd.GeoDataFrame, cell_km: float | None) -> tuple[Grid, np.ndarray]:
    """Return a grid, and for each cell the position of its area, or -1 outside the territory.

    The territory is the areas, the holes that they enclose and the narrow gaps between them. A
    cell in a hole or gap belongs to the nearest area.
    """
    if cell_km is not None and not cell_km > 0:
        raise InputError(f"The cell size must be above zero, not {cell_km} km.")
    crs = _map_crs(areas)
    shapes = areas.geometry.to_crs(crs).to_numpy()
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    places = np.unique(centres, axis=0)
    spacing = KDTree(places).query(centres, [min(4, len(places))])[0][:, 0]
    # A point stands for the ground around it, but a remote one not for a whole desert.
    radii = np.minimum(spacing, 3 * np.median(spacing))
    is_point = shapely.area(shapes) == 0
    shapes = np.where(is_point, shapely.buffer(shapes, is_point * radii, quad_segs=4), shapes)

    grid = _grid_around(crs, shapely.total_bounds(shapes), cell_km)
    numbered = [(json.loads(text), at) for at, text in enumerate(shapely.to_geojson(shapes))]
    owner = np.full(grid.shape, -1, np.int32)
    # Touched cells first, so that an area smaller than a cell is covered; then each cell's centre.
    for all_touched in (True, False):
        rasterize(numbered, out=owner, transform=grid.transform, all_touched=all_touched)
    in_disc = (owner >= 0) & is_point[owner]
    owner[in_disc] = KDTree(centres).query(grid.centres(in_disc))[1]
    return grid, _without_gaps(owner, np.median(spacing) / grid.cell / 2)


def _map_crs(areas: gpd.GeoDataFrame) -> CRS:
    """Return a plane in metres: UTM, which every GIS knows by name, where it fits."""
    lon, lat = centres_lonlat(areas).T
    if np.ptp(lon) < _WIDEST_FOR_UTM and np.abs(lat).max() < 80:
        zone = int((lon.min() + lon.max() + 360) / 2 % 360 // 6) + 1
        return CRS.from_epsg((32600 if lat.mean() >= 0 else 32700) + zone)
    return CRS(local_crs(lon, lat).srs.replace("+units=km", "+units=m"))


def _grid_around(crs: CRS, bounds: np.ndarray, cell_km: float | None) -> Grid:
    if cell_km is None:
        ideal = np.sqrt(np.prod(bounds[2:] - bounds[:2]) / _DEFAULT_CELLS)
        round_sizes = 10 ** np.floor(np.log10(ideal)) * np.array([1, 1.5, 2, 2.5, 4, 5, 7.5, 10])
        cell = float(round_sizes[round_sizes >= ideal][0])
    else:
        cell = 1000 * cell_km
    west, south, east, north = (int(edge) for edge in np.floor(bounds / cell))
    shape = (north - south + 1, east - west + 1)
    require_at_most(shape[0] * shape[1], MOST_PREDICTION_CELLS, "grid cells", "Use larger cells.")
    return Grid(crs, west * cell, (north + 1) * cell, cell, shape)


def _without_gaps(owner: np.ndarray, reach: float) -> np.ndarray:
    """Give holes, and gaps under twice ``reach`` cells wide, to the nearest area."""
    margin = int(reach) + 2
    padded = np.pad(owner, margin, constant_values=-1)
    distance, nearest = ndimage.distance_transform_edt(padded < 0, return_indices=True)
    closed = ndimage.distance_transform_edt(distance <= reach) > reach
    inside = ndimage.binary_fill_holes(closed | (padded >= 0))
    return np.where(inside, padded[tuple(nearest)], -1)[margin:-margin, margin:-margin]
