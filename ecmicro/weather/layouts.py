"""Providers' files that are not plain tables: a preamble gives the place, or rows are variables."""

import csv
import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io.columns import key
from ecmicro.io.dates import month_of_year
from ecmicro.io.files import sniffed, unpack
from ecmicro.io.grids import text_grid
from ecmicro.io.tables import Table, laid_out
from ecmicro.weather.netcdf import NETCDF_SUFFIXES

FIRST_BYTES = 200
GHCN_ELEMENTS = {"TAVG": "0.1 °C", "TMAX": "0.1 °C", "TMIN": "0.1 °C", "PRCP": "0.1 mm"}


def provider_tables(path: Path) -> list[Table]:
    """Return the tables of a file in one of the `LAYOUTS`. Any other file gives none."""
    if path.suffix.lower() not in (".csv", ".txt", ".gz", ".zip", ".dly", ".json"):
        return []
    refuse_packed_netcdf(path)
    tables, others = [], []
    for name, data in unpack(path):
        if read := _reader_of(data[:FIRST_BYTES]):
            tables += read(name, sniffed(data)[0].splitlines(keepends=True))
        elif not name.lower().endswith(".txt"):
            others.append(name)
    if tables and others:
        raise InputError(f"{others[0]} is not laid out as {tables[0].source} is. Unpack them.")
    return tables


def has_provider_layout(path: Path) -> bool:
    """Say from its first bytes whether a file, perhaps gzipped, is in one of the `LAYOUTS`."""
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    with suppress(OSError, EOFError, zlib.error), opened(path, "rb") as file:
        return _reader_of(file.read(FIRST_BYTES)) is not None
    return False


def refuse_packed_netcdf(path: Path) -> None:
    """Refuse a zip of NetCDF files, as the Climate Data Store sends."""
    if path.suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if any(name.lower().endswith(NETCDF_SUFFIXES) for name in archive.namelist()):
                raise InputError(f"{path.name} packs NetCDF files. Unpack it, and name those.")


def _reader_of(start: bytes) -> Callable[[str, list[str]], list[Table]] | None:
    text = sniffed(start)[0] if start else ""
    return next((read for pattern, read in LAYOUTS.items() if re.match(pattern, text)), None)


def _power_tables(name: str, lines: list[str]) -> list[Table]:
    start = next((n + 1 for n, line in enumerate(lines) if "END HEADER" in line), 0)
    table, preamble = _table(name, lines, start, len(lines)), "".join(lines[:start])
    if "PARAMETER" in table.frame:
        table = _power_months(table)
    for column in table.frame:
        if unit := re.search(rf"(?m)^\W*{re.escape(column)}\s.*(\(.*\))", preamble):
            table.headings[column] = f"{column} {unit[1]}"
    if "HR" in table.frame and re.search(r"\bUTC\b", preamble):
        table.headings["HR"] = "HR UTC"
    if at := re.search(r"(?i)latitude\s+(-?[\d.]+)\s+longitude\s+(-?[\d.]+)", preamble):
        table.frame = table.frame.assign(lon=float(at[2]), lat=float(at[1]))
    return [table]


def _open_meteo_tables(name: str, lines: list[str]) -> list[Table]:
    starts = [n for n, line in enumerate(lines) if re.match(r"(location_id,)?time,", line)]
    places = pd.DataFrame(csv.DictReader(lines[: min(starts, default=0)]))
    tables = []
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
        table = _table(name, lines, start, stop)
        located = places[places.latitude.ne("")].rename(columns=key)
        ids = table.frame.pop("location_id") if "location_id" in table.frame else None
        rows = (
            [0] * len(table.frame) if ids is None else pd.Index(located.locationid).get_indexer(ids)
        )
        about = located.iloc[rows].set_axis(table.frame.index)
        table.frame = table.frame.join(about[["latitude", "longitude", "elevation"]])
        if located.timezone.isin(["GMT", "UTC"]).all():
            table.headings["time"] = "time UTC"
        tables.append(table)
    return tables


def _table(name: str, lines: list[str], start: int, stop: int) -> Table:
    grid, dialect = text_grid(name, "".join(lines[start:stop]).encode())
    return laid_out(name, grid.set_axis(grid.index + start), dialect.separator)


def _power_months(table: Table) -> Table:
    """Turn a row for each parameter and year, with a column for each month, into rows of months."""
    named = {key(column): column for column in table.frame}
    months = {column: month for column in table.frame if (month := month_of_year(column))}
    about = [named[name] for name in ("lat", "lon", "year") if name in named]
    rows = table.frame.rename(columns=months).melt([*about, "PARAMETER"], months.values(), "MO")
    rows = rows.groupby([*about, "MO", "PARAMETER"]).value.last().unstack().reset_index()
    return Table.from_frame(rows.rename(columns={"MO": "month"}), table.source)


def _open_meteo_json(name: str, lines: list[str]) -> list[Table]:
    tables = []
    with suppress(ValueError, KeyError):
        content = json.loads("".join(lines))
        for place in content if isinstance(content, list) else [content]:
            for step in (step for step in ("hourly", "daily") if step in place):
                about = {axis: place[axis] for axis in ("latitude", "longitude")}
                table = Table.from_frame(
                    pd.DataFrame(place[step] | about).astype(str).fillna(""), name
                )
                table.headings = {c: f"{c} ({unit})" for c, unit in place[f"{step}_units"].items()}
                table.headings["time"] = "time" + " UTC" * (place["timezone"] in ("GMT", "UTC"))
                tables.append(table)
        if tables:
            return tables
    raise InputError(f"{name} has no hourly or daily weather, or is truncated. Fetch it again.")


def _prism_tables(name: str, lines: list[str]) -> list[Table]:
    table = _table(name, lines, 0, len(lines))
    at = re.search(r"Lat:\s*(-?[\d.]+)\s+Lon:\s*(-?[\d.]+)", "".join(lines[:10]))
    if at and "Longitude" not in table.frame:
        table.frame = table.frame.assign(lon=float(at[2]), lat=float(at[1]))
    return [table]


def _ghcn_elements(name: str, lines: list[str]) -> list[Table]:
    """GHCN-Daily's files by station or year: a row for each day and element, often unheaded."""
    rows = [(*row[:4], *(row[5:6] or [""])) for row in csv.reader(lines) if len(row) > 3]
    return [_ghcn_table(name, rows)]


def _ghcn_dly(name: str, lines: list[str]) -> list[Table]:
    """GHCN-Daily's fixed columns: a line for each month and element, and 8 characters a day."""
    rows = [
        (
            line[:11],
            f"{line[11:17]}{day:02d}",
            line[17:21],
            line[at : at + 5],
            line[at + 6 : at + 7],
        )
        for line in lines
        if line[17:21] in GHCN_ELEMENTS
        for day, at in enumerate(range(21, 269, 8), 1)
        if line[at : at + 5].strip() not in ("", "-9999")
    ]
    return [_ghcn_table(name, rows)]


def _ghcn_table(name: str, rows: list) -> Table:
    """From station, date, element, value and quality flag to the columns of NOAA's other files."""
    cells = pd.DataFrame(rows, columns=["STATION", "DATE", "element", "value", "quality"])
    cells = cells[cells.element.isin(list(GHCN_ELEMENTS))]
    if cells.empty:
        raise InputError(f"{name} has no temperature or precipitation. Choose another station.")
    cells = cells.assign(value=cells.value.str.strip(), quality="," + cells.quality.str.strip())
    wide = cells.groupby(["STATION", "DATE", "element"]).last().unstack(fill_value="")
    table = Table.from_frame(wide.value.join(wide.quality.add_suffix("_ATTRIBUTES")), name)
    table.headings = {c: f"{c} ({unit})" for c, unit in GHCN_ELEMENTS.items() if c in table.frame}
    return table


# How each kind of file begins, and its reader.
LAYOUTS = {
    r"\W*BEGIN HEADER": _power_tables,
    r"\W*(location_id,)?latitude,longitude,elevation,utc_offset_seconds": _open_meteo_tables,
    r'(?s)[\s\[]*\{\s*"latitude".*"(generationtime_ms|utc_offset_seconds)"': _open_meteo_json,
    r"\W*PRISM Time Series Data": _prism_tables,
    r"ID,DATE,ELEMENT,DATA_VALUE,|[A-Z]{2}[A-Z0-9]{9},\d{8},[A-Z][A-Z0-9*]{3},": _ghcn_elements,
    r"[A-Z]{2}[A-Z0-9]{9}\d{6}[A-Z][A-Z0-9*]{3}[ \d-]{5}": _ghcn_dly,
}
