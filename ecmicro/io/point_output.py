"""Writing predictions at target points: as a table, a layer of shapes or a raster."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.formats import GEOTIFF_FORMATS, SHAPE_FORMATS, TABLE_FORMATS, format_of, write_table
from ecmicro.io.points import Points

if TYPE_CHECKING:
    import geopandas as gpd

FORMATS = (*TABLE_FORMATS, *SHAPE_FORMATS, *GEOTIFF_FORMATS)
TYPED_FORMATS = (".parquet", ".xlsx", *SHAPE_FORMATS)


def target_writer(targets: Points, path: Path, crs: str | None) -> Callable[[pd.DataFrame], None]:
    """Return what writes predictions to ``path``, or refuse a format that the targets cannot take.

    ``crs`` is the one that the targets were read with.
    """
    extension = format_of(path, FORMATS)
    if extension not in (*TYPED_FORMATS, *GEOTIFF_FORMATS):
        return lambda predicted: write_table(_beside(targets.rows, predicted), path)
    shapes = _shapes(targets, crs if crs and is_in_crs(targets, crs) else None)
    if extension in GEOTIFF_FORMATS:
        return _raster_writer(shapes, path)
    if extension == ".geojson" and shapes.crs is None:
        raise InputError(
            f"{path.name}: GeoJSON is in degrees, and the targets' x, y have no coordinate system. "
            "Give --crs, or write .gpkg."
        )
    rows = _with_numbers(targets, shapes)
    return lambda predicted: write_table(_beside(rows, predicted), path, shapes)


def is_in_crs(points: Points, crs: str) -> bool:
    """Say whether a file's own coordinates are in the system that it was read with."""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS(crs)
    except CRSError:
        return False
    if hasattr(points.places, "crs"):
        return system.equals(points.places.crs, ignore_axis_order=True)
    if system.is_geographic:
        return True
    # Projected coordinates became degrees on reading, which no column of the file then holds.
    return not (_columns_of(points, points.places.lon) and _columns_of(points, points.places.lat))


def _shapes(targets: Points, crs: str | None) -> gpd.GeoSeries:
    """Return the targets in their file's own coordinates."""
    import geopandas as gpd

    places = targets.places
    if isinstance(places, gpd.GeoDataFrame):
        return places.geometry
    in_degrees = "lon" in places
    axes = places[["lon", "lat"] if in_degrees else ["x", "y"]]
    shapes = gpd.GeoSeries.from_xy(*axes.T.to_numpy(), index=places.index)
    shapes = shapes.mask(axes.isna().any(axis=1), None)
    return shapes.set_crs("EPSG:4326").to_crs(crs or "EPSG:4326") if in_degrees else shapes


def _raster_writer(shapes: gpd.GeoSeries, path: Path) -> Callable[[pd.DataFrame], None]:
    from ecmicro.io.raster import PointGrid, write_geotiff

    are_points = shapes.geom_type.eq("Point").all()
    grid = are_points and PointGrid.of(shapes.x.to_numpy(), shapes.y.to_numpy(), shapes.crs)
    if not grid:
        raise InputError(
            f"{path.name}: a GeoTIFF needs targets that are points on a regular grid, and these "
            "are not. Write .gpkg or .csv."
        )
    return lambda predicted: write_geotiff(
        path, grid, {name: grid.band(cells.to_numpy()) for name, cells in predicted.items()}, ""
    )


def _with_numbers(targets: Points, shapes: gpd.GeoSeries) -> pd.DataFrame:
    """Return the rows with coordinates and covariates as numbers. The rest may be ids."""
    measured = [cells for _, cells in targets.places.select_dtypes("number").items()]
    measured += [shapes.bounds.minx, shapes.bounds.miny]
    names = {name for values in measured for name in _columns_of(targets, values)}
    return targets.rows.assign(**{name: _numbers(targets.rows[name]) for name in names})


def _columns_of(points: Points, values: pd.Series) -> list[str]:
    """Return the columns of the file that hold these values, wherever they are known."""
    sample = values.dropna()[:1_000]
    return [
        name
        for name, cells in points.rows.loc[sample.index].items()
        if len(sample) and np.allclose(_numbers(cells), sample, rtol=1e-7, atol=1e-6)
    ]


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce").astype(float)


def _beside(rows: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """Join predictions to the targets, whose own columns of those names get a prefix."""
    names = {}
    for name in rows.columns.intersection(predicted.columns):
        names[name] = f"input_{name}"
        while names[name] in rows:
            names[name] = f"input_{names[name]}"
    return rows.rename(columns=names).join(predicted)
