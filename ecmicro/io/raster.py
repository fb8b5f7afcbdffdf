"""Grids of square cells on the Earth, and writing them as GeoTIFF."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj import CRS, Transformer
from rasterio.io import MemoryFile
from rasterio.transform import Affine

from ecmicro.core.crs import WGS84
from ecmicro.io.formats import GEOTIFF_FORMATS, format_of

_MOST_WEB_PIXELS = 1200
# Points may be this share of a cell off its centre, since files round their coordinates.
_OFF_CENTRE = 0.02
# Any whole numbers lie on some grid, so one that is nearly empty is no grid.
_MOST_CELLS_FOR_A_POINT = 20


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


@dataclass(frozen=True, eq=False)
class PointGrid:
    """Points at the centres of a regular grid's cells, which may be oblong, and some empty."""

    crs: CRS | None
    transform: Affine
    shape: tuple[int, int]
    cells: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, crs: CRS | None) -> "PointGrid | None":
        """Return the grid that the points lie on, each in a cell of its own, if there is one."""
        across, down = _steps_along(x), _steps_along(-y)
        if across is None or down is None:
            return None
        (columns, width), (rows, height) = across, down
        shape = int(rows.max()) + 1, int(columns.max()) + 1
        if shape[0] * shape[1] > _MOST_CELLS_FOR_A_POINT * len(x):
            return None
        if len(np.unique(rows * shape[1] + columns)) < len(x):
            return None
        transform = Affine(width, 0, x.min() - width / 2, 0, -height, y.max() + height / 2)
        return cls(crs, transform, shape, (rows, columns))

    def band(self, values: np.ndarray) -> np.ndarray:
        """Lay out one value for each point."""
        band = np.full(self.shape, np.nan)
        band[self.cells] = values
        return band


def _steps_along(positions: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return each position's number of even steps from the least, and the length of a step."""
    if not np.isfinite(positions).all() or not (span := np.ptp(positions)):
        return None
    gaps = np.diff(np.sort(positions))
    gaps = gaps[gaps > 1e-6 * span]
    # Counted gap by gap, the rounding of the shortest does not add up along the axis.
    step = span / np.round(gaps / gaps.min()).sum()
    steps = (positions - positions.min()) / step
    even = np.abs(steps - steps.round()).max() <= _OFF_CENTRE
    return (steps.round().astype(int), step) if even else None


def write_geotiff(
    path: Path, grid: Grid | PointGrid, bands: Mapping[str, np.ndarray], unit: str
) -> None:
    """Write named bands of 32-bit floats, with NaN where there is no value."""
    format_of(path, GEOTIFF_FORMATS)
    height, width = grid.shape
    # On a full disk GDAL only prints a complaint, and leaves a broken file. Python raises.
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            height=height,
            width=width,
            count=len(bands),
            dtype="float32",
            crs=grid.crs and grid.crs.to_wkt(),
            transform=grid.transform,
            nodata=np.nan,
            compress="deflate",
            predictor=3,
        ) as file:
            file.write(np.array(list(bands.values()), np.float32))
            file.descriptions = tuple(bands)
            file.units = (unit,) * len(bands)
        path.write_bytes(memory.read())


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
