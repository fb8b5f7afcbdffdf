"""Reading the areas' shapes or points, and joining other tables to them."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.core.limits import MOST_AREAS, require_at_most
from ecmicro.core.spelling import takes
from ecmicro.io import columns as names
from ecmicro.io.area_shapes import with_sound_shapes
from ecmicro.io.attributes import attribute_columns
from ecmicro.io.files import TABLE_SUFFIXES, PathLike, require_modest_if_zip
from ecmicro.io.ids import id_column, match_ids, read_ids, respelled_finding, unmatched_error
from ecmicro.io.options import AREAS, ATTRIBUTES
from ecmicro.io.tables import NotThisTable, Table, read_each

PLACE_ROLES = ("area_id", "lon", "lat", "x", "y", "geometry")
WKT = (r"geometry|geom|thegeom|wkt|shape",)


@takes(AREAS)
def read_areas(
    source: PathLike | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    id_pattern: str | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> gpd.GeoDataFrame:
    """Read areas as polygons or points, indexed by ``area_id``.

    Parameters
    ----------
    source
        Anything that GeoPandas reads, a table with coordinates or WKT, or a (Geo)DataFrame.
    columns
        From a role (``area_id``, ``income``, ``households``, ``name``, ``lon``, ``lat``, ``x``,
        ``y``, ``geometry``) to the column that plays it, where the usual names do not do.
    id_pattern
        A regular expression for the id within its cell.
    crs
        The coordinate system, if the file names none or a wrong one.
    layer
        The layer or sheet, in a file that has several with ids.

    Returns
    -------
    geopandas.GeoDataFrame
        Valid shapes and their attributes, with ``income`` and ``households`` so named.

    Examples
    --------
    >>> places = pd.DataFrame({"ZIP": ["02108", "02109"], "lon": [-71.06, -71.05], "lat": 42.36})
    >>> read_areas(places).index.tolist()
    ['02108', '02109']
    """
    chosen = dict(columns or {})
    table, shapes, used = _table_and_shapes(source, chosen, layer)
    table.option = "--area-column"
    require_at_most(len(shapes), MOST_AREAS, f"areas in {table.source}", "Cut it to the region.")
    id_name = id_column(table, chosen)
    ids = pd.Index(read_ids(table, id_name, id_pattern).astype(str), name="area_id")
    facts = {name: column for name, column in chosen.items() if name not in PLACE_ROLES}
    attributes = attribute_columns(table, facts, [id_name, *used, "area_id", "geometry"])
    areas = gpd.GeoDataFrame(attributes.set_axis(ids), geometry=shapes.values)
    return with_findings(with_sound_shapes(areas, table, crs), table.findings)


def read_shapes(path: PathLike) -> gpd.GeoDataFrame:
    """Read polygons that need no ids, such as city limits."""
    shapes = _read_spatial(Path(path), {}, None)
    if not isinstance(shapes, gpd.GeoDataFrame):
        raise InputError(f"{Path(path).name} is not a map file, such as a GeoPackage or shapefile.")
    return shapes.set_geometry(shapes.make_valid())


@takes(ATTRIBUTES)
def join_attributes(
    areas: gpd.GeoDataFrame,
    source: PathLike | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    id_pattern: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> gpd.GeoDataFrame:
    """Return the areas with the columns of another table, matched by id.

    Parameters
    ----------
    areas
        From `read_areas`.
    source
        Any table with the areas' ids, or with the Census API's ``state, county, tract`` and perhaps
        ``block group``; also that API's JSON.
    columns
        From ``area_id``, ``income``, ``households`` or any new name to a column of the table.
    id_pattern
        A regular expression for the id within its cell.
    sheet
        The sheet of a workbook.
    decimal
        ``.`` or ``,``, for a file that leaves it open.

    Returns
    -------
    geopandas.GeoDataFrame
        A column that the areas already had is replaced.

    Examples
    --------
    >>> areas = read_areas(pd.DataFrame({"GEOID": ["06037101110"], "lon": -118.3, "lat": 34.3}))
    >>> census = pd.DataFrame({"B19013_001E": [68972], "state": 6, "county": 37, "tract": 101110})
    >>> join_attributes(areas, census).income.tolist()
    [68972.0]
    """
    chosen = dict(columns or {})

    def interpret(table: Table) -> tuple[Table, pd.DataFrame]:
        table.option = None
        id_name = id_column(table, chosen)
        facts = {name: column for name, column in chosen.items() if name != "area_id"}
        attributes = attribute_columns(table, facts, [id_name, "area_id", "geometry"])
        return table, attributes.set_axis(read_ids(table, id_name, id_pattern).astype(str))

    found = read_each(source, interpret, sheets=[sheet] if sheet else (), decimal=decimal)
    table, attributes = max(found, key=lambda pair: len(pair[1]))
    repeated = attributes.index.duplicated(keep="last")
    matches = match_ids(areas.index, attributes.index[~repeated])
    if matches.empty:
        raise unmatched_error(table.source, attributes.index, "the areas", areas.index)
    rivals = attributes[attributes.index.isin(attributes.index[repeated].intersection(matches))]
    rivals = rivals[~rivals.reset_index().duplicated().to_numpy()]
    joined = attributes[~repeated].loc[matches].set_axis(matches.index).reindex(areas.index)
    findings = table.findings + respelled_finding(matches)
    findings += finding_if_any(
        "conflicting_attributes",
        rivals.index[rivals.index.duplicated()].unique(),
        f"Areas have several rows that differ in {table.source}.",
        "The last row was used.",
    )
    findings += finding_if_any(
        "no_attributes",
        areas.index.difference(matches.index),
        f"Areas have no row in {table.source}.",
        "Its columns are empty for them.",
    )
    findings += finding_if_any(
        "column_replaced",
        joined.columns.intersection(areas.columns).drop("name", errors="ignore"),
        f"The areas already had a column that {table.source} also has.",
        "The joined table's column was used.",
    )
    if "name" in areas and "name" not in chosen:
        joined = joined.drop(columns="name", errors="ignore")
    return with_findings(areas.assign(**dict(joined.items())), findings_of(areas) + findings)


def as_areas(areas: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Return a caller's own GeoDataFrame in the form that `read_areas` gives."""
    is_read = "findings" in areas.attrs and areas.index.name == "area_id" and areas.index.is_unique
    return areas if is_read else read_areas(areas)


def findings_of(areas: gpd.GeoDataFrame) -> list[Finding]:
    """Return what was noticed while the areas were read."""
    records = areas.attrs.get("findings", [])
    return [Finding(**record | {"examples": tuple(record["examples"])}) for record in records]


def with_findings(areas: gpd.GeoDataFrame, findings: Iterable[Finding]) -> gpd.GeoDataFrame:
    """Attach findings as plain data, so that the frame can still be saved in any format."""
    areas.attrs["findings"] = [asdict(finding) for finding in findings]
    return areas


def _table_and_shapes(
    source: PathLike | pd.DataFrame, chosen: Mapping[str, str], layer: str | None
) -> tuple[Table, gpd.GeoSeries, list[str]]:
    """Return the attributes, the shapes, and the columns that the shapes were made from."""
    frame, name = source, "the areas"
    if not isinstance(source, pd.DataFrame):
        frame, name = _read_spatial(Path(source), chosen, layer), Path(source).name
    if isinstance(frame, gpd.GeoDataFrame):
        attributes = pd.DataFrame(frame.drop(columns=frame.geometry.name))
        if attributes.index.name is None and not isinstance(attributes.index, pd.RangeIndex):
            attributes = attributes.rename_axis(
                "area_id" if attributes.index.dtype == "str" else None
            )
        if len(attributes) and not len(attributes.columns) and attributes.index.name is None:
            raise InputError(f"{name}: the shapes have no ids. Add a column called area_id.")
        return Table.from_frame(attributes, name), frame.geometry, []
    found = read_each(
        source, lambda table: _shapes_in_table(table, chosen), sheets=[layer] if layer else ()
    )
    return max(found, key=lambda parts: len(parts[1]))


def _read_spatial(path: Path, chosen: Mapping[str, str], layer: str | None) -> pd.DataFrame | None:
    """Read a file of shapes; return None for a plain table."""
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in (".parquet", ".geoparquet"):
        try:
            return gpd.read_parquet(path)
        except (ValueError, OSError, pa.ArrowException):
            return None
    if path.suffix.lower() in TABLE_SUFFIXES:
        return None
    if path.is_file():
        require_modest_if_zip(path, path.name, path.stat().st_size)
    try:
        # GDAL warns of what is repaired and reported below.
        with warnings.catch_warnings(action="ignore"):
            layer = layer or _layer_with_ids(path, chosen)
            return layer and gpd.read_file(path, layer=layer, on_invalid="fix")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        if path.suffix.lower() == ".zip":
            return None
        reason = str(error).split(";")[0].replace(str(path), path.name).rstrip(".")
        raise InputError(
            f"{path.name}: cannot be read as a map file ({reason}). It may be empty or truncated."
        ) from None


def _layer_with_ids(path: Path, chosen: Mapping[str, str]) -> str | None:
    layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
    if len(layers) <= 1:
        return layers[0] if layers else None
    with_ids = []
    for name in layers:
        first = pyogrio.read_dataframe(path, layer=name, max_features=1, read_geometry=False)
        try:
            id_column(Table.from_frame(first), chosen)
            with_ids.append(name)
        except InputError:
            continue
    if len(with_ids) != 1:
        raise InputError(
            f"{path.name} has the layers {quote_some(layers, 8)}. Choose one with --layer NAME."
        )
    return with_ids[0]


def _shapes_in_table(
    table: Table, chosen: Mapping[str, str]
) -> tuple[Table, gpd.GeoSeries, list[str]]:
    table.option = "--area-column"
    if column := names.find_column(table, "geometry", WKT, chosen):
        text = table.text(column)
        shapes = shapely.from_wkt(text.mask(text.eq("")).to_numpy(object, na_value=None), "ignore")
        if (unread := shapely.is_missing(shapes) & text.ne("")).any():
            raise table.cell_error(column, text[unread].iloc[0], "is not a shape in WKT.")
        return table, gpd.GeoSeries(shapes), [column]
    pairs = [(("lon", names.LON), ("lat", names.LAT)), (("x", names.X), ("y", names.Y))]
    for pair in pairs[::-1] if "x" in chosen else pairs:
        east, north = (names.find_column(table, role, found, chosen) for role, found in pair)
        if east and north:
            x, y = table.numbers(east), table.numbers(north)
            points = np.where(x.notna() & y.notna(), shapely.points(x, y), None)
            return table, gpd.GeoSeries(points), [east, north]
    raise NotThisTable(
        f"{table.source}: there are no shapes, and no columns for lon and lat or x and y. "
        + names.list_columns(table)
    )
