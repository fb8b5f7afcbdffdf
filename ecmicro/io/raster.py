"""Grids of square cells on the Earth, and writing them as GeoTIFF."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from pyproj import CRS, Transformer
from rasterio.transform import Affine

from ecmicro.geometry.projection import WGS84

_MOST_WEB_PIXELS = 1200


@dataclass(frozen=True)
class Grid:
    """Rows run from north to south. Lengths are in metres, the unit of ``crs``."""

    crs: CRS
    west: float
    north: float
    cell: float
    shape: tuple[int, int]

    @property
    def transform(self) -> Affine:
        return Affine(self.cell, 0, self.west, 0, -self.cell, self.north)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        height, width = (count * self.cell for count in self.shape)
        return self.west, self.north - height, self.west + width, self.north

    def centres(self, cells: np.ndarray) -> np.ndarray:
        """Return the ``x, y`` of the cells that are true, row by row."""
        rows, columns = np.nonzero(cells)
        return np.column_stack(
            [self.west + (columns + 0.5) * self.cell, self.north - (rows + 0.5) * self.cell]
        )


def write_geotiff(path: Path, grid: Grid, bands: Mapping[str, np.ndarray], unit: str) -> None:
    """Write named bands of 32-bit floats, with NaN where there is no value."""
    height, width = grid.shape
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        height=height,
        width=width,
        count=len(bands),
        dtype="float32",
        crs=grid.crs.to_wkt(),
        transform=grid.transform,
        nodata=np.nan,
        compress="deflate",
        predictor=3,
    ) as file:
        file.write(np.array(list(bands.values()), np.float32))
        file.descriptions = tuple(bands)
        file.units = (unit,) * len(bands)


def to_web_map(grid: Grid, bands: np.ndarray) -> tuple[np.ndarray, list[list[float]]]:
    """Return stacked bands in Web Mercator, and their ``[[south, west], [north, east]]``.

    A web map stretches an image between its corners, so any other projection would be misplaced.
    """
    to_degrees = Transformer.from_crs(grid.crs, WGS84, always_xy=True)
    west, south, east, north = to_degrees.transform_bounds(*grid.bounds)
    # Across the date line, a web map continues eastwards past 180 degrees.
    east += 360 * (east < west)
    bottom, top = np.arcsinh(np.tan(np.radians([south, north])))
    sides = np.array([top - bottom, np.radians(east - west)])
    height, width = np.ceil(sides / sides.max() * min(2 * max(grid.shape), _MOST_WEB_PIXELS))
    lon = west + (east - west) * (np.arange(width) + 0.5) / width
    lat = np.degrees(np.arctan(np.sinh(top - sides[0] * (np.arange(height) + 0.5) / height)))
    lons, lats = np.meshgrid(lon, lat)
    x, y = to_degrees.transform(lons, lats, direction="INVERSE")
    bordered = np.pad(bands, [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    rows = np.clip((grid.north - y) / grid.cell + 1, 0, grid.shape[0] + 1).astype(int)
    columns = np.clip((x - grid.west) / grid.cell + 1, 0, grid.shape[1] + 1).astype(int)
    return bordered[:, rows, columns], [[south, west], [north, east]]
