"""Writing a table in the format that its file's extension names."""

from __future__ import annotations

import csv
import gzip
import io
import warnings
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ecmicro.core.errors import InputError

if TYPE_CHECKING:
    import geopandas as gpd

# A name with no extension, or with .txt, promises no format and gets CSV.
TABLE_FORMATS = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx", ".txt", "")
SHAPE_FORMATS = (".gpkg", ".geojson")
GEOTIFF_FORMATS = (".tif", ".tiff")
IMAGE_FORMATS = (".png", ".svg", ".pdf")
PAGE_FORMATS = (".html", ".htm")
MOST_SHEET_ROWS = 1_048_576


def format_of(path: Path, allowed: Sequence[str]) -> str:
    """Return a file's extension, or refuse one that its content cannot be written as.

    >>> format_of(Path("Use.2024.CSV.gz"), TABLE_FORMATS)
    '.csv.gz'
    """
    packed = path.suffix.lower() == ".gz"
    extension = "".join(path.suffixes[-2:] if packed else path.suffixes[-1:]).lower()
    if extension not in allowed:
        raise InputError(
            f"{path.name}: this output cannot be written as {extension or 'a bare name'}. End its "
            f"name in one of {', '.join(filter(None, allowed))}."
        )
    return extension


def refuse_other_formats(path: Path, own: str) -> None:
    """Refuse an extension that promises another format than a file's own. Others name none."""
    others = {*TABLE_FORMATS, *SHAPE_FORMATS, *GEOTIFF_FORMATS, ".gz", ".json", ".nc", ".pkl"}
    if path.suffix.lower() in others - {""}:
        format_of(path, [own])


def write_table(frame: pd.DataFrame, path: Path, shapes: gpd.GeoSeries | None = None) -> None:
    """Write the columns of a table, without its index. ``shapes`` place its rows on a map."""
    extension = format_of(path, TABLE_FORMATS + (() if shapes is None else SHAPE_FORMATS))
    if extension in SHAPE_FORMATS:
        _write_layer(_typed(frame), shapes, path, extension)
    elif extension == ".parquet":
        _typed(frame).to_parquet(path, index=False, compression="zstd")
    elif extension == ".xlsx":
        _write_sheet(_typed(frame), path)
    else:
        separator = "\t" if extension.startswith(".tsv") else ","
        # Without a time in its header, the same table packs to the same bytes.
        packed = extension.endswith(".gz")
        with gzip.GzipFile(path, "wb", 6, mtime=0) if packed else path.open("wb") as file:
            _write_text(frame, file, separator)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of a table, without its index, so that spreadsheets keep text as text."""
    with path.open("wb") as file:
        _write_text(frame, file, ",")


def write_geopackage(areas: gpd.GeoDataFrame, path: Path) -> None:
    """Write areas, with their index, as the one layer of a GeoPackage."""
    frame = areas.reset_index()
    _write_layer(frame.drop(columns=frame.geometry.name), frame.geometry, path, ".gpkg")


def _write_text(frame: pd.DataFrame, file: BinaryIO | gzip.GzipFile, separator: str) -> None:
    arrays, needs_quotes = [], False
    for _, cells in frame.items():
        if pd.api.types.is_numeric_dtype(cells):
            arrays.append(pa.array(cells, from_pandas=True))
            continue
        codes, distinct = pd.factorize(cells)
        text = _inert(pd.Series(distinct).astype(str))
        needs_quotes |= bool(text.str.contains(rf'["{separator}\r\n]').any())
        arrays.append(pa.array(text, pa.large_string()).take(pa.array(codes, mask=codes < 0)))
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(
        _inert(pd.Series(frame.columns).astype(str))
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    file.write(header.getvalue().encode())
    names = [str(position) for position in range(len(arrays))]
    pyarrow.csv.write_csv(pa.table(arrays, names), file, options)


def _inert(text: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = text.str.match(r"(?s)[=+\-@\t\r].") & ~text.str.fullmatch(
        r"[+-]?[\d.]+([eE][+-]?\d+)?"
    )
    return text.mask(formula, "'" + text)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep numbers, and spell all else as CSV does: other programs do not know pandas' months."""
    others = [name for name, cells in frame.items() if not pd.api.types.is_numeric_dtype(cells)]
    return frame.astype(dict.fromkeys(others, "str")).rename(columns=str)


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(frame) >= MOST_SHEET_ROWS:
        raise InputError(
            f"{path.name}: {len(frame):,} rows do not fit in a worksheet. Write .parquet or .csv."
        )
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        # Left to itself, the workbook bears the time, and no two runs give the same file.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, (name, cells) in enumerate(frame.replace([np.inf, -np.inf], np.nan).items()):
            sheet.write_string(0, column, name)
            write = sheet.write if pd.api.types.is_numeric_dtype(cells) else sheet.write_string
            for row, cell in cells.set_axis(range(1, len(cells) + 1)).dropna().items():
                write(row, column, cell)
    path.write_bytes(content.getvalue())


def _write_layer(frame: pd.DataFrame, shapes: gpd.GeoSeries, path: Path, extension: str) -> None:
    import geopandas as gpd

    # A GeoPackage keeps these names for itself, and does not tell Name from name.
    taken, names = {"fid", "geom", "geometry"}, []
    for name in map(str, frame.columns):
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names.append(name)
    frame = pd.DataFrame(frame).set_axis(names, axis=1)
    frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "str"))
    layer = gpd.GeoDataFrame(frame, geometry=shapes.array)
    driver = "GPKG"
    if extension == ".geojson":
        layer, driver = layer.to_crs("EPSG:4326"), "GeoJSON"
    # GDAL reports a full disk as a failed SQL statement, or not at all. Python names it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        layer.to_file(
            content := io.BytesIO(), driver=driver, layer=path.stem, index=False, use_arrow=True
        )
    path.write_bytes(content.getvalue())
