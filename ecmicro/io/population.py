"""Where people live, as points with weights."""

from pathlib import Path

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.geometry.projection import require_degrees
from ecmicro.io.columns import LAT, LON, find_column, key, missing_column
from ecmicro.io.files import PathLike
from ecmicro.io.ids import read_ids
from ecmicro.io.tables import Table, read_each

PEOPLE = (r"(total)?(population|pop|people|households|customers|weight)(count|\d{4})?",)
# Far finer than any weather grid.
MOST_RASTER_CELLS = 250_000


def read_population(source: PathLike | pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Read ``lon, lat, population`` and any ``zone``, from a table or a GeoTIFF of counts."""
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() in (".tif", ".tiff"):
        people = _raster_cells(Path(source))
    else:
        people = pd.concat(read_each(source, lambda table: _points(table, by)))
    people = people[people.population > 0].dropna()
    if people.empty:
        raise InputError("The population has no place with coordinates and a count above 0.")
    return people


def _points(table: Table, by: str | None) -> pd.DataFrame:
    table.option = None
    columns = {}
    for role, patterns in {"lon": LON, "lat": LAT, "population": PEOPLE}.items():
        if (column := find_column(table, role, patterns)) is None:
            raise missing_column(table, role, role)
        columns[role] = table.numbers(column)
    require_degrees(columns["lon"], columns["lat"], table.source)
    if zone := find_column(table, "zone", (key(by or "zone"), "zone")):
        columns["zone"] = read_ids(table, zone).astype(str)
    return pd.DataFrame(columns)


def _raster_cells(path: Path) -> pd.DataFrame:
    import rasterio
    from pyproj import Transformer

    try:
        with rasterio.open(path, driver="GTiff") as raster:
            counts, crs, transform = (
                raster.read(1, masked=True).filled(0),
                raster.crs,
                raster.transform,
            )
    except rasterio.RasterioIOError:
        raise InputError(f"{path.name}: cannot be read as a GeoTIFF.") from None
    if crs is None:
        raise InputError(f"{path.name} names no coordinate system. Assign one to it.")
    step = int(np.sqrt(counts.size / MOST_RASTER_CELLS)) + 1
    counts = np.nan_to_num(counts).clip(0)
    for axis in (0, 1):
        counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], step), axis, float)
    rows, columns = np.nonzero(counts)
    x, y = rasterio.transform.xy(
        transform, (rows + 0.5) * step, (columns + 0.5) * step, offset="ul"
    )
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    return pd.DataFrame({"lon": lon, "lat": lat, "population": counts[rows, columns]})
