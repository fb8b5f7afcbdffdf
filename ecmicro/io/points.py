"""Reading the points that kriging starts from, and the targets that it predicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io import columns as names
from ecmicro.io.files import PathLike
from ecmicro.io.tables import NotThisTable, Table, read_each

SHAPE_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb")

_PAIRS = {"degrees": {"lon": names.LON, "lat": names.LAT}, "plane": {"x": names.X, "y": names.Y}}
_NO_DATA_CODES = (-999, -9999, -99999, -32768, 9999, 99999, -999.9, -999.25)


@dataclass(frozen=True)
class Points:
    """The rows of a file of points.

    Attributes
    ----------
    rows
        Every column, as the file has it.
    places
        ``lon, lat`` or ``x, y`` or a geometry, then the covariates: what `fit_kriging` takes.
    values
        NaN for targets.
    """

    source: str
    rows: pd.DataFrame
    places: pd.DataFrame
    values: pd.Series
    findings: tuple[Finding, ...]

    @property
    def has_polygons(self) -> bool:
        return hasattr(self.places, "crs") and self.places.geom_type.str.contains("Polygon").any()

    def row_names(self, marked: pd.Series) -> list[str]:
        """Name the marked rows, for a message."""
        return _row_names(self.source, marked)


def read_points(
    path: PathLike,
    value: str | None = None,
    *,
    covariates: Sequence[str] = (),
    crs: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    like: Points | None = None,
) -> Points:
    """Read points from a table with coordinates, or from a file of shapes.

    Parameters
    ----------
    crs
        The coordinate system of ``x, y``. Without one they are plane coordinates in any unit.
    columns
        From ``lon``, ``lat``, ``x`` or ``y`` to its column, where the usual names do not do.
    like
        Points already read, whose kind of coordinates is preferred where this file has both.
    """
    chosen = dict(columns or {})
    names.require_roles(chosen, ["lon", "lat", "x", "y"])
    plane_first = bool(crs) or "x" in chosen or (like is not None and "x" in like.places)

    def interpret(table: Table, places: Any = None) -> Points:
        if places is None:
            places = _coordinates(table, chosen, crs, plane_first)
        for name in covariates:
            if names.key(name) in ("x", "y", "lon", "lat"):
                raise InputError(f"{name!r} is a coordinate. For a trend use --drift linear.")
            places[name] = _measurements(table, name)
        values = pd.Series(np.nan, places.index) if value is None else _measurements(table, value)
        if like is not None:
            table.findings += _far_from(like, places, table.source)
        return Points(table.source, table.frame, places, values, tuple(table.findings))

    if Path(path).suffix.lower() in SHAPE_SUFFIXES:
        return interpret(*_read_shapes(Path(path), crs))
    return max(read_each(path, interpret, decimal=decimal), key=lambda found: len(found.rows))


def _coordinates(
    table: Table, chosen: Mapping[str, str], crs: str | None, plane_first: bool
) -> pd.DataFrame:
    for kind in ("plane", "degrees") if plane_first else ("degrees", "plane"):
        found = [names.find_column(table, *role, chosen) for role in _PAIRS[kind].items()]
        if found[0] and found[1]:
            east, north = table.numbers(found[0]), table.numbers(found[1])
            break
    else:
        raise NotThisTable(
            f"{table.source}: there are no columns for lon and lat or x and y. "
            f"{names.list_columns(table)} Name them with --column x=NAME --column y=NAME."
        )
    if kind == "plane" and crs is None:
        return pd.DataFrame({"x": east, "y": north})

    from ecmicro.core.crs import require_degrees

    # Failed geocoding leaves zeros, which would put a point off the coast of Africa.
    at_origin = (east == 0) & (north == 0)
    if np.hypot(east, north)[~at_origin].min() > 5 and (
        kind == "degrees" or _crs(crs).is_geographic
    ):
        east, north = east.mask(at_origin), north.mask(at_origin)
        table.findings += finding_if_any(
            "unplaced_point",
            _row_names(table.source, at_origin),
            "Points lie at longitude 0 and latitude 0, far from the others.",
            "Treated as having no coordinates.",
        )
    if crs is not None and (kind == "plane" or _crs(crs).is_geographic or north.abs().max() > 360):
        east, north = _to_degrees(table, east, north, crs)
    require_degrees(east, north, table.source)
    return pd.DataFrame({"lon": east, "lat": north}, table.frame.index)


def _crs(crs: str | None) -> Any:
    import pyproj

    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(f"{crs!r} is not a coordinate system such as EPSG:3310.") from None


def _to_degrees(
    table: Table, east: pd.Series, north: pd.Series, crs: str
) -> tuple[pd.Series, pd.Series]:
    from pyproj import Transformer

    system = _crs(crs)
    lon, lat = Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform(east, north)
    if (np.isinf(lon) & east.notna() & north.notna()).any():
        raise InputError(f"{table.source}: the coordinates lie outside {system.name}. Check --crs.")
    return pd.Series(lon, east.index).where(np.isfinite), pd.Series(lat, east.index).where(
        np.isfinite
    )


def _read_shapes(path: Path, crs: str | None) -> tuple[Table, pd.DataFrame]:
    import geopandas as gpd
    from pyogrio.errors import DataSourceError

    try:
        layers = gpd.list_layers(path).dropna()["name"]
        if len(layers) != 1:
            raise InputError(
                f"{path.name} has {len(layers)} layers of shapes. Save the one to use alone."
            )
        shapes = gpd.read_file(path, layer=layers.iloc[0])
    except DataSourceError:
        problem = "cannot be read as shapes" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.") from None
    if crs is not None and shapes.crs is None:
        shapes = shapes.set_crs(_crs(crs))
    attributes = pd.DataFrame(shapes.drop(columns=shapes.geometry.name))
    table = Table.from_frame(attributes, path.name)
    return table, shapes[[shapes.geometry.name]].set_axis(table.frame.index)


def _measurements(table: Table, name: str) -> pd.Series:
    """Return a column of numbers, less any no-data codes that stand far from the rest."""
    numbers = table.numbers(names.named_column(table, name))
    rest = numbers[~numbers.isin(_NO_DATA_CODES)]
    margin = 2 * (rest.max() - rest.min())
    coded = (numbers < rest.min() - margin) | (numbers > rest.max() + margin)
    table.findings += finding_if_any(
        "no_data_code",
        _row_names(table.source, coded),
        f"Cells of {name!r} hold a no-data code such as -9999.",
        "Treated as empty.",
    )
    return numbers.mask(coded)


def _far_from(known: Points, places: pd.DataFrame, source: str) -> list[Finding]:
    """Notice targets so far off that their coordinates may be swapped or in another unit."""
    axes = [name for name in ("lon", "lat", "x", "y") if name in places and name in known.places]
    low, high = known.places[axes].min(), known.places[axes].max()
    margin = (high - low).max()
    far = (places[axes].lt(low - margin) | places[axes].gt(high + margin)).any(axis=1)
    return finding_if_any(
        "far_target",
        _row_names(source, far),
        "Targets lie far outside the region of the points.",
        "Predicted by little more than the drift; check their coordinates.",
    )


def _row_names(source: str, marked: pd.Series) -> list[str]:
    return [f"{source}, row {row}" for row in marked.index[marked]]
