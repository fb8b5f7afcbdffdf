"""Writing a first study file for a user's own files."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import tomli_w

from ecmicro.errors import InputError, quote_some
from ecmicro.io.areas import read_areas
from ecmicro.io.batches import DATABASE_SUFFIXES
from ecmicro.io.bill_columns import HoldsBills
from ecmicro.io.columns import AmbiguousColumn
from ecmicro.io.files import TABLE_SUFFIXES, PathLike, expand_paths
from ecmicro.io.ids import id_column
from ecmicro.io.netcdf import NETCDF_SUFFIXES
from ecmicro.io.output import replacing_file
from ecmicro.io.runs import netcdf_labels, table_labels
from ecmicro.io.stations import read_station_climate
from ecmicro.io.tables import NotThisTable, read_each
from ecmicro.io.usage import CELL, UsageOptions, read_usage_rows
from ecmicro.io.weather import read_weather
from ecmicro.study.description import FORMAT

SHAPEFILE_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".xml")

TEMPLATE = """\
# An ecmicro study. Run it with: ecmicro run {name} --out results
# Paths are relative to this file. Remove the # before an option to use it.
format = {format}
title = "Microclimate zones"

[usage]
{usage}
# The roles in `columns` are area_id, month, year, usage, households, hec, class and merged.
{columns}
# customer_class = "Residential"
# unit = "kWh"                  # or MWh or therms, where the header does not say
# first_month = "2015-01"
# last_month = "2020-12"

[areas]
{areas}
# columns = {{ area_id = "GEOID" }}
# crs = "EPSG:3310"             # where the file names none

# Tables of income or other facts, joined to the areas by id.
{attributes}
[zones]
count = 3                       # or "auto"
# method = "spatial"            # or kmeans, ward, dtw, softdtw, kshape
# max_pieces = 9                # patches on the map, for all zones together
# min_households = 10000        # in every zone
# compare = "official_zone"     # a column of the areas, or a table, with existing zones

[climate]
{stations}
# columns = ["elevation_m"]

[models]
# covariates = ["log_income"]

# Daily or monthly weather, for forecasts and the impact of climate.
[weather]
{weather}

[projection]
{scenarios}
# periods = ["2036-2045"]

[rates]
{tariff}
# baseline_share = 0.55

# docs/study-file.md also describes [privacy], [kriging], [forecast], [daily] and [downscaling].
"""


def init_study(files: PathLike | Iterable[PathLike], out: PathLike = "study.toml") -> Path:
    """Work out what each file holds, and write a commented study file for them."""
    out = Path(out)
    if out.exists():
        raise InputError(f"{out} already exists. Move it, or name another file with --out.")
    found: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, str] = {}
    notes: list[str] = []
    for path in expand_paths(files):
        if path.suffix.lower() not in SHAPEFILE_COMPANIONS:
            found[_kind(path, columns, notes)].append(_relative(path, out.parent))
    if not found["usage"]:
        raise InputError("None of the files has use by area and month. Include the usage file.")
    if len(found["areas"]) > 1:
        raise InputError(f"{quote_some(found['areas'])} each hold areas. Name only one of them.")
    tables_of_weather = [name for name in found["weather"] if _has_stations(out.parent / name)]
    choices = ", ".join(_line(role, column) for role, column in columns.items())
    text = TEMPLATE.format(
        name=out.name,
        format=FORMAT,
        usage=_line("files", found["usage"]),
        columns="\n".join([*notes, f"columns = {{ {choices} }}"])
        if columns
        else '# columns = { month = "Bill month" }',
        areas=_line("file", found["areas"][0])
        if found["areas"]
        else '# file = "areas.gpkg"           # needed: polygons, or a table with lon and lat',
        attributes="".join(
            f"[[attributes]]\n{_line('file', name)}\n\n" for name in found["attributes"]
        )[:-1]
        or '# [[attributes]]\n# file = "income.csv"\n',
        stations=_first("stations", found["stations"] + tables_of_weather, "normals.csv"),
        weather=_all("files", found["weather"], "weather.csv"),
        scenarios=_all("scenarios", found["scenarios"], "tas_*.nc"),
        tariff=_first("tariff", found["tariff"], "tariff.toml"),
    )
    with replacing_file(out) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return out


def _kind(path: Path, columns: dict[str, str], notes: list[str]) -> str:
    if (suffix := path.suffix.lower()) == ".toml":
        return "tariff"
    if suffix in NETCDF_SUFFIXES:
        return "scenarios" if netcdf_labels(path)["scenario"] else "weather"
    if suffix in (*TABLE_SUFFIXES, *DATABASE_SUFFIXES, ".zip"):
        with suppress(NotThisTable):
            _read_choosing(path, columns, notes)
            return "usage"
        with suppress(InputError):
            if any(read_each(path, lambda table: table_labels(table, {})[0].scenario.ne("").any())):
                return "scenarios"
        with suppress(InputError):
            read_weather(path)
            return "weather"
        if _has_stations(path):
            return "stations"
    with suppress(NotThisTable):
        read_areas(path)
        return "areas"
    read_each(path, id_column)
    return "attributes"


def _has_stations(path: Path) -> bool:
    with suppress(InputError):
        return any("temperature" in name for name in read_station_climate(path, [7, 8])[0])
    return False


def _read_choosing(path: Path, columns: dict[str, str], notes: list[str]) -> None:
    """Read a usage file. Of rival columns, choose the one whose rows repeat and skip least."""

    def merit(trial: dict[str, str]) -> tuple[int, int]:
        try:
            parts = read_usage_rows(path, UsageOptions(trial))
        except InputError:
            return 0, 0
        cells = sum(len(part.rows.drop_duplicates(CELL)) for part in parts)
        return cells, -sum(part.rows.month.max() - part.rows.month.min() for part in parts)

    try:
        read_usage_rows(path, UsageOptions(columns))
    except HoldsBills:
        return
    except AmbiguousColumn as rivals:
        merits = {name: merit(columns | {rivals.role: name}) for name in rivals.candidates}
        best, second = sorted(merits, key=merits.__getitem__, reverse=True)[:2]
        if not merits[best][0]:
            raise NotThisTable(str(rivals)) from None
        columns[rivals.role] = best
        reason = "has fewer repeats or gaps" if merits[best] > merits[second] else "is only a guess"
        notes.append(f"# Check this: {second!r} could be the {rivals.role} too. {best!r} {reason}.")


def _relative(path: Path, folder: Path) -> str:
    with suppress(ValueError):
        path = min(
            Path(os.path.relpath(path.resolve(), folder.resolve())),
            path.resolve(),
            key=lambda p: len(p.parts),
        )
    return path.as_posix()


def _line(key: str, value: object) -> str:
    return tomli_w.dumps({key: value}).strip()


def _first(key: str, names: list[str], example: str) -> str:
    return _line(key, names[0]) if names else f"# {_line(key, example)}"


def _all(key: str, names: list[str], example: str) -> str:
    return _line(key, names) if names else f'# {key} = ["{example}"]'
