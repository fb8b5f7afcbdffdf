"""Finding the coordinates and covariates in a table, and putting them on one plane."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.errors import InputError, quote_some

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from pyproj import CRS

_DEGREES = ("lon", "lat")


@dataclass(frozen=True)
class Layout:
    """Where a table of points keeps what, as learnt from the table that a model was fitted on.

    An array holds ``x, y`` and then covariates. A data frame holds ``lon, lat`` or ``x, y`` or a
    geometry, whose centroids are used, and every other column is a covariate.

    Attributes
    ----------
    plane
        The plane, in km, of points that are tied to the Earth; None for bare ``x, y``.
    covariates
        Their names.
    """

    plane: CRS | None
    covariates: tuple[Any, ...]

    @classmethod
    def of(cls, table: Any) -> Layout:
        coordinates, in_degrees, rest = _take_apart(table)
        known = coordinates[np.isfinite(coordinates).all(axis=1)]
        if not (in_degrees and len(known)):
            return cls(None, tuple(rest.columns))
        from ecmicro.core.crs import local_crs

        return cls(local_crs(*known.T), tuple(rest.columns))

    @property
    def unit(self) -> str:
        """The unit of distance, where it is known."""
        return "" if self.plane is None else "km"

    def shapes(self, polygons: Any) -> np.ndarray:
        """Return the geometries of a GeoDataFrame or GeoSeries, on the plane."""
        if (geometry := geometry_of(polygons)) is None:
            raise InputError("Blocks must be a GeoDataFrame or GeoSeries of polygons.")
        return (geometry if self.plane is None else geometry.to_crs(self.plane)).to_numpy()

    def read(self, table: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the table's points on the plane, and its covariates."""
        coordinates, in_degrees, rest = _take_apart(table)
        if in_degrees != (self.plane is not None) and np.isfinite(coordinates).all(axis=1).any():
            kinds = ["plain x and y", "longitude and latitude (or a geometry with a CRS)"]
            raise InputError(
                f"The model was fitted on {kinds[not in_degrees]}, but these points have "
                f"{kinds[in_degrees]}. Give both in the same way."
            )
        if self.plane is not None and in_degrees:
            from ecmicro.core.crs import project

            coordinates = project(coordinates[:, 0], coordinates[:, 1], self.plane)
        if not isinstance(table, pd.DataFrame) and rest.shape[1] == len(self.covariates):
            rest.columns = list(self.covariates)
        if lacking := [name for name in self.covariates if name not in rest.columns]:
            raise InputError(f"The targets lack {quote_some(lacking)}, which the drift needs.")
        return coordinates, _numbers(rest[list(self.covariates)])


def values_of(values: ArrayLike, table: Any) -> np.ndarray:
    """Return one number for each row of the table; a Series is joined on its index."""
    index = index_of(table)
    if isinstance(values, pd.Series) and index is not None and not values.index.equals(index):
        if not (values.index.is_unique and values.index.isin(index).any()):
            raise InputError(
                "The values' index does not match the points'. Give them the same index, or pass "
                "the values as an array in the points' order."
            )
        values = values.reindex(index)
    if np.shape(values) != (len(table),):
        raise InputError(
            f"There are {len(table):,} points but the values have shape {np.shape(values)}. "
            "Give one value for each point."
        )
    return _numbers(pd.DataFrame({"values": values}))[:, 0]


def index_of(table: Any) -> pd.Index | None:
    """Return the caller's index, if the table has one."""
    return table.index if isinstance(table, pd.DataFrame | pd.Series) else None


def geometry_of(table: Any) -> GeoSeries | None:
    """Return the caller's shapes, if the table is a GeoDataFrame or a GeoSeries."""
    return table.geometry if hasattr(table, "crs") and hasattr(table, "geometry") else None


def with_geometry(table: pd.DataFrame, geometry: GeoSeries | None) -> pd.DataFrame:
    """Return the table as a GeoDataFrame with one shape for each row, if there are shapes."""
    if geometry is None:
        return table
    import geopandas as gpd

    return gpd.GeoDataFrame(table, geometry=geometry.array)


def _take_apart(table: Any) -> tuple[np.ndarray, bool, pd.DataFrame]:
    """Return the coordinates, whether they are degrees, and the other columns."""
    if geometry_of(table) is not None:
        import shapely

        frame = table if table.ndim == 2 else table.to_frame("geometry")
        centres = shapely.centroid(table.geometry.to_numpy())
        coordinates = shapely.bounds(centres)[:, :2]
        rest = pd.DataFrame(frame.drop(columns=frame.geometry.name))
        if table.crs is None:
            return coordinates, False, rest
        return to_degrees(coordinates, table.crs), True, rest
    if isinstance(table, pd.DataFrame):
        for pair in (_DEGREES, ("x", "y")):
            if set(pair) <= set(table.columns):
                coordinates = _numbers(table[list(pair)])
                if pair == _DEGREES:
                    _check_degrees(coordinates)
                return coordinates, pair == _DEGREES, table.drop(columns=list(pair))
        raise InputError(
            f"The points have the columns {quote_some(table.columns, 6)}. Name their coordinates "
            "lon and lat, or x and y."
        )
    if np.ndim(table) != 2 or np.shape(table)[1] < 2:
        raise InputError("Points must be rows of x, y and then any covariates.")
    array = _numbers(pd.DataFrame(table))
    names = [f"column {position + 1}" for position in range(2, array.shape[1])]
    return np.ascontiguousarray(array[:, :2]), False, pd.DataFrame(array[:, 2:], columns=names)


def to_degrees(coordinates: np.ndarray, crs: Any) -> np.ndarray:
    """Return ``lon, lat`` rows for ``x, y`` rows in a coordinate system."""
    from pyproj import Transformer

    to_wgs84 = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    return np.column_stack(to_wgs84.transform(coordinates[:, 0], coordinates[:, 1]))


def _check_degrees(coordinates: np.ndarray) -> None:
    from ecmicro.core.crs import require_degrees

    require_degrees(coordinates[:, 0], coordinates[:, 1], "The points")


def _numbers(columns: pd.DataFrame) -> np.ndarray:
    try:
        return np.ascontiguousarray(columns.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError):
        text = columns.select_dtypes(exclude=["number", "bool"]).columns
        raise InputError(
            f"Kriging needs numbers, but there is text in {quote_some(text)}. Convert it, and pass "
            "only the coordinates and the covariates of the drift as points."
        ) from None
