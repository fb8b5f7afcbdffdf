"""From longitude and latitude to kilometres, so that degrees never reach distance code."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer

from ecmicro.core.errors import InputError

if TYPE_CHECKING:
    import geopandas as gpd

WGS84 = "EPSG:4326"
EARTH_RADIUS_KM = 6371.0088


def require_degrees(lon: ArrayLike, lat: ArrayLike, source: str) -> None:
    """Refuse coordinates that cannot be longitude and latitude, naming the likely cause."""
    widest_lon, widest_lat = (np.nanmax(np.abs(v), initial=0) for v in (lon, lat))
    if widest_lat <= 90 and widest_lon <= 360:
        return
    if widest_lon <= 90 and widest_lat <= 360:
        raise InputError(
            f"{source}: latitudes reach {widest_lat:.4g} degrees, so longitude and latitude "
            "look swapped. Exchange the two."
        )
    raise InputError(
        f"{source}: coordinates reach {max(widest_lon, widest_lat):,.0f}, so they are not degrees. "
        "State their coordinate system, such as EPSG:3310."
    )


def local_crs(lon: ArrayLike, lat: ArrayLike) -> CRS:
    """Return an azimuthal equidistant plane, in km, centred on the points."""
    # Averaging unit vectors finds the centre of points on both sides of the date line too.
    x, y, z = _unit_vectors(lon, lat).mean(axis=0)
    lon_0, lat_0 = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return CRS(f"+proj=aeqd +lon_0={lon_0:.2f} +lat_0={lat_0:.2f} +datum=WGS84 +units=km")


def project(lon: ArrayLike, lat: ArrayLike, plane: CRS) -> np.ndarray:
    """Return the points' ``x, y`` in ``plane``, one row each."""
    transformer = _transformer_to(plane)
    return np.column_stack(transformer.transform(np.asarray(lon, float), np.asarray(lat, float)))


@lru_cache(maxsize=16)
def _transformer_to(plane: CRS) -> Transformer:
    """Setting one up takes milliseconds, and every fold and field asks for the same."""
    return Transformer.from_crs(WGS84, plane, always_xy=True)


def centres_lonlat(areas: gpd.GeoDataFrame) -> np.ndarray:
    """Return the ``lon, lat`` of each area's centroid, one row each."""
    import shapely

    return shapely.get_coordinates(shapely.centroid(areas.geometry.to_crs(WGS84).to_numpy()))


def plane_of(areas: gpd.GeoDataFrame) -> CRS:
    """Return the plane, in km, in which distances between the areas are measured."""
    return local_crs(*centres_lonlat(areas).T)


def centres_km(areas: gpd.GeoDataFrame) -> np.ndarray:
    """Return the ``x, y`` of each area's centroid in ``plane_of(areas)``, one row each."""
    lon, lat = centres_lonlat(areas).T
    return project(lon, lat, local_crs(lon, lat))


def great_circle_km(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distance between each row of ``lon, lat`` in ``first`` and that in ``second``."""
    chord = np.linalg.norm(_unit_vectors(*first.T) - _unit_vectors(*second.T), axis=1)
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))


def _unit_vectors(lon: ArrayLike, lat: ArrayLike) -> np.ndarray:
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
