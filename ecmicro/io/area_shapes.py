"""Checking and mending the areas' shapes."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from ecmicro.core.crs import WGS84, require_degrees
from ecmicro.core.errors import InputError
from ecmicro.core.findings import finding_if_any
from ecmicro.io.tables import Table

SOUTHERNMOST_TOWN = -56.0


def with_sound_shapes(areas: gpd.GeoDataFrame, table: Table, crs: str | None) -> gpd.GeoDataFrame:
    """Return one valid shape for each id, and add what was done to the table's findings."""
    areas = _located(_with_id_and_shape(areas, table), table, crs)
    return _without_whole_region(_one_row_per_id(_repaired(areas, table), table), table)


def _with_id_and_shape(areas: gpd.GeoDataFrame, table: Table) -> gpd.GeoDataFrame:
    shapeless = ~np.isfinite(areas.bounds.to_numpy()).all(axis=1)
    unusable = shapeless | (areas.index == "")
    if unusable.all():
        raise InputError(f"{table.source}: no row has both an id and a location.")
    table.findings += finding_if_any(
        "area_without_id_or_shape",
        [f"{table.source}, row {number}" for number in table.frame.index[unusable]],
        "Rows of the area file lack an id or a location.",
        "They were left out.",
    )
    return areas[~unusable]


def _located(areas: gpd.GeoDataFrame, table: Table, crs: str | None) -> gpd.GeoDataFrame:
    """Give the areas a coordinate system, and refuse coordinates that cannot be in it."""
    if crs is not None:
        try:
            areas = areas.set_crs(crs, allow_override=True)
        except pyproj.exceptions.CRSError:
            raise InputError(f"{crs!r} is not a coordinate system such as EPSG:3310.") from None
    if areas.crs is None or areas.crs.is_engineering:
        areas = areas.set_crs(WGS84, allow_override=True)
    west, south, east, north = areas.total_bounds
    if areas.crs.is_geographic:
        require_degrees([west, east], [south, north], table.source)
        if north < SOUTHERNMOST_TOWN:
            raise InputError(
                f"{table.source}: the areas lie in Antarctica, so longitude and latitude look "
                "swapped. Exchange the two."
            )
    elif not np.isfinite(
        gpd.points_from_xy([west, east], [south, north], crs=areas.crs).to_crs(WGS84).x
    ).any():
        raise InputError(f"{table.source}: the coordinates lie outside {areas.crs.name}.")
    return areas


def _repaired(areas: gpd.GeoDataFrame, table: Table) -> gpd.GeoDataFrame:
    shapes = shapely.force_2d(areas.geometry.to_numpy())
    invalid = ~shapely.is_valid(shapes)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    broken = shapes[invalid | mixed]
    mended = shapely.make_valid(broken, method="structure", keep_collapsed=False)
    # A buffer of nothing keeps the polygons among stray lines and points.
    mended = shapely.buffer(mended, 0)
    shapes[invalid | mixed] = np.where(shapely.is_empty(mended), shapely.centroid(broken), mended)
    table.findings += finding_if_any(
        "invalid_polygon",
        areas.index[invalid],
        "Polygons cross themselves or are otherwise invalid.",
        "They were repaired.",
    )
    return areas.set_geometry(gpd.GeoSeries(shapes, areas.index, crs=areas.crs))


def _without_whole_region(areas: gpd.GeoDataFrame, table: Table) -> gpd.GeoDataFrame:
    """Leave out a row for the whole city or county, which would be every area's neighbour."""
    shapes = areas.geometry.to_numpy()
    largest = shapely.area(shapes).argmax()
    others = np.delete(shapes, largest)[:: len(shapes) // 200 + 1]
    covered = shapely.contains(shapes[largest], shapely.point_on_surface(others))
    if shapely.area(shapes[largest]) == 0 or covered.sum() <= max(1, len(others) / 2):
        return areas
    table.findings += finding_if_any(
        "whole_region",
        [areas.index[largest]],
        "One shape covers most of the others, so it stands for the whole region.",
        "It was left out.",
    )
    return areas.drop(areas.index[largest])


def _one_row_per_id(areas: gpd.GeoDataFrame, table: Table) -> gpd.GeoDataFrame:
    repeated = areas.index.duplicated(keep=False)
    if not repeated.any():
        return areas
    joined = areas[repeated].dissolve("area_id")
    table.findings += finding_if_any(
        "area_in_parts",
        joined.index,
        "Areas have several rows in the area file.",
        "Their shapes were joined, with the attributes of the first row.",
    )
    return pd.concat([areas[~repeated], joined]).loc[areas.index.unique()]
