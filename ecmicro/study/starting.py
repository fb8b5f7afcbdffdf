"""Writing a first study file for a user's own files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from textwrap import fill, indent
from typing import Any, cast

import numpy as np
import tomli_w

from ecmicro.bills.reading import tables_of_bills
from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.spelling import Keys, about, speaking
from ecmicro.demand.daily.emissions import load_unit
from ecmicro.demand.daily.reading import read_daily
from ecmicro.demand.options import DAYS
from ecmicro.io.areas import read_areas
from ecmicro.io.batches import DATABASE_SUFFIXES
from ecmicro.io.bill_columns import HoldsBills
from ecmicro.io.columns import AmbiguousColumn
from ecmicro.io.days import read_days
from ecmicro.io.energy_columns import UsageOptions
from ecmicro.io.files import TABLE_SUFFIXES, PathLike, expand_paths, unpack
from ecmicro.io.grids import is_json_rows
from ecmicro.io.hours import time_columns
from ecmicro.io.ids import id_column
from ecmicro.io.options import AREAS, SHAPEFILE_COMPANIONS
from ecmicro.io.output import replacing_file
from ecmicro.io.tables import NotThisTable, Table, read_each
from ecmicro.io.usage import CELL, read_usage_rows
from ecmicro.panel.totals import combine
from ecmicro.study.description import FORMAT, study_keys, validate_study
from ecmicro.weather.calendar import is_daily
from ecmicro.weather.layouts import has_provider_layout, refuse_packed_netcdf
from ecmicro.weather.netcdf import NETCDF_SUFFIXES
from ecmicro.weather.normals import station_normals
from ecmicro.weather.reading import read_weather
from ecmicro.weather.runs import netcdf_runs, table_labels
from ecmicro.weather.tables import holds_numbers

TEMPLATE = """\
# An ecmicro study. Run it with: ecmicro run {name} --out results
# Paths are relative to this file. Remove the # before an option to use it.
format = {format}
title = "Microclimate zones"

[usage]
{usage}
{reading}

[privacy]
{privacy}

[areas]
{areas}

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

# Demand by day or hour, with any weather beside it.
[daily]
{daily}

[projection]
{scenarios}
# periods = ["2036-2045"]

[rates]
{tariff}
# baseline_share = 0.55

# docs/study-file.md also describes [kriging], [forecast], [impact] and [downscaling].
"""

LOAD = r"(?i)(?<![a-z])(load|demand|consum|usage)"
# Sunshine and carbon intensity have units of energy too, and evaporation has a demand.
NOT_LOAD = r"(?i)m\^?-?[2²]|solar|rad(?!e)|[gd][hn]i|evap|co2|carbon"

# What stands in the file, commented out, for the keys that were not given.
SUGGESTIONS = {
    "usage": {
        "columns": '{ month = "Bill month" }   # docs/data.md and docs/bills.md list the roles',
        "customer_class": '"Residential"',
        "fuel": '"electricity"',
        "unit": '"kWh"                  # where the files do not say',
        "first_month": '"2015-01"',
        "last_month": '"2020-12"',
    },
    "privacy": {"min_accounts": "15", "max_share": "0.15"},
    "areas": {
        "file": '"areas.gpkg"           # needed: polygons, or a table with lon and lat',
        "columns": '{ area_id = "GEOID" }',
        "crs": '"EPSG:3310"             # where the file names none',
    },
}


def init_study(
    files: PathLike | Iterable[PathLike],
    out: PathLike = "study.toml",
    *,
    usage: Mapping[str, Any] | None = None,
    privacy: Mapping[str, Any] | None = None,
    areas: Mapping[str, Any] | None = None,
) -> Path:
    """Work out what each file holds, and write a commented study file for them.

    Parameters
    ----------
    files
        Usage files, the areas, and any income, weather, daily demand, scenarios or tariff.
    out
        The study file, which must not exist.
    usage, privacy, areas
        Keys for these tables of the study file, such as ``{"customer_class": "R"}``. The files are
        read with them.

    Returns
    -------
    pathlib.Path
        The study file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     use = Path(folder, "use.csv")
    ...     _ = use.write_text("zip,month,customers,use\\n90001,2024-01,100,4000\\n")
    ...     study = init_study(use, Path(folder, "study.toml"), usage={"unit": "therms"})
    ...     'unit = "therms"' in study.read_text()
    True
    """
    out, usage, areas = Path(out), dict(usage or {}), dict(areas or {})
    if out.exists():
        raise InputError(f"{out} already exists. Move it, or name another file with --out.")
    validate_study({"usage": usage, "areas": areas, "privacy": privacy or {}}, "The options")
    usage["columns"] = dict(usage.get("columns", {}))
    options = UsageOptions.of(**{f.name: usage.get(f.name) for f in fields(UsageOptions)})
    found: dict[str, list[str]] = defaultdict(list)
    notes: list[str] = []
    not_usage: list[str] = []
    for path in expand_paths(files):
        if path.suffix.lower() not in SHAPEFILE_COMPANIONS:
            found[_kind(path, options, areas, notes, not_usage)].append(_relative(path, out.parent))
    if not found["usage"]:
        raise InputError(" ".join(["None of the files has use by area and month.", *not_usage[:1]]))
    if len(found["areas"]) > 1:
        raise InputError(f"{quote_some(found['areas'])} each hold areas. Name only one of them.")
    with suppress(HoldsBills):
        # Classes, fuels and units are settled over all files, and the options for that are here.
        paths = [out.parent / name for name in found["usage"]]
        combine([rows for path in paths for rows in read_usage_rows(path, options)], options)
    if usage.get("degree_days"):
        weather = expand_paths(usage["degree_days"])
        usage["degree_days"] = [_relative(path, out.parent) for path in weather]
    tables_of_weather = [name for name in found["weather"] if _has_stations(out.parent / name)]
    text = TEMPLATE.format(
        name=out.name,
        format=FORMAT,
        usage=_line("files", found["usage"]),
        reading="\n".join([*notes, _keys("usage", usage)]),
        privacy=_keys("privacy", privacy or {}),
        areas=_keys("areas", {"file": next(iter(found["areas"]), None), **areas}),
        attributes="".join(
            f"[[attributes]]\n{_line('file', name)}\n\n" for name in found["attributes"]
        )[:-1]
        or '# [[attributes]]\n# file = "income.csv"\n',
        stations=_all("stations", found["stations"] or tables_of_weather, "normals.csv"),
        weather=_all("files", found["weather"], "weather.csv"),
        daily=_daily(found["daily"], out.parent),
        scenarios=_all("scenarios", found["scenarios"], "tas_*.nc"),
        tariff=_first("tariff", found["tariff"], "tariff.toml"),
    )
    with replacing_file(out) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return out


def _kind(
    path: Path,
    options: UsageOptions,
    areas: Mapping[str, Any],
    notes: list[str],
    not_usage: list[str],
) -> str:
    """Say what a file holds. ``not_usage`` gains the reason why a table holds no usage."""
    if (suffix := path.suffix.lower()) == ".toml":
        return "tariff"
    if suffix in NETCDF_SUFFIXES:
        return "scenarios" if netcdf_runs(path)[0][0]["scenario"] else "weather"
    if has_provider_layout(path):
        return "weather"
    refuse_packed_netcdf(path)
    if suffix == ".json" and is_json_rows(unpack(path)[0][1]):
        return _attributes(path)
    if suffix in (*TABLE_SUFFIXES, *DATABASE_SUFFIXES, ".zip"):
        try:
            _read_choosing(path, options, notes)
            return "usage"
        except NotThisTable as reason:
            not_usage.append(str(reason))
        with suppress(InputError):
            if any(read_each(path, lambda table: table_labels(table, {})[0].scenario.ne("").any())):
                return "scenarios"
        if _load_columns(path):
            return "daily"
        with suppress(InputError):
            read_weather(path)
            return "weather"
        if _has_stations(path):
            return "stations"
    with suppress(NotThisTable), about(AREAS):
        read_areas(path, **areas)
        return "areas"
    return _attributes(path)


def _attributes(path: Path) -> str:
    try:
        with about():
            read_each(path, id_column)
    except NotThisTable as error:
        raise InputError(
            f"{error} If it holds no facts about areas, leave it out, and name it in the study "
            "file afterwards: daily demand goes under [daily], and weather under [weather]."
        ) from None
    return "attributes"


def _load_columns(path: Path) -> list[str]:
    """Return the columns of demand in a table of days or hours, those that say so first."""

    def of_table(table: Table) -> list[str]:
        named = [c for c in table.frame if re.search(LOAD, table.heading(c))]
        with_unit = [c for c in table.frame if load_unit(table.heading(c))]
        columns = [
            column
            for column in dict.fromkeys(named + with_unit)
            if not re.search(NOT_LOAD, table.heading(column)) and holds_numbers(table, column)
        ]
        if not columns:
            return []
        date, _ = time_columns(table, {})
        days, _ = read_days(table, np.zeros(len(table.frame), bool), {"date": date} if date else {})
        return columns if is_daily(days) else []

    with suppress(InputError):
        return [column for columns in read_each(path, of_table) for column in columns]
    return []


def _daily(names: list[str], folder: Path) -> str:
    """Return the keys for files of demand: as comments, if they cannot be read without more."""
    if not names:
        return '# files = ["load.csv"]\n# target = "load_mw"'
    target, *rivals = dict.fromkeys(_load_columns(folder / names[0]))
    lines = f"{_line('files', names)}\n{_line('target', target)}"
    try:
        with speaking(Keys(study_keys())), about(DAYS):
            read_daily([folder / name for name in names], target)
    except InputError as error:
        return indent(
            f"{fill(f'Check this before using the lines below. {error}', 98)}\n{lines}", "# "
        )
    return lines + f"\n# Check this: {quote_some(rivals)} could be the demand too." * bool(rivals)


def _has_stations(path: Path) -> bool:
    with suppress(InputError):
        return any("temperature" in name for name in station_normals(path, [7, 8])[0])
    return False


def _read_choosing(path: Path, options: UsageOptions, notes: list[str]) -> None:
    """Read a usage file. Of rival columns, choose the one whose rows repeat and skip least."""
    columns = cast(dict[str, str], options.columns)

    def merit(trial: dict[str, str]) -> tuple[int, int]:
        try:
            parts = read_usage_rows(path, replace(options, columns=trial))
        except InputError:
            return 0, 0
        cells = sum(len(part.rows.drop_duplicates(CELL)) for part in parts)
        return cells, -sum(part.rows.month.max() - part.rows.month.min() for part in parts)

    try:
        read_usage_rows(path, options)
    except HoldsBills:
        tables_of_bills(path, options)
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


def _keys(table: str, given: Mapping[str, Any]) -> str:
    """Return a line for each key that is given, and a comment for other usual ones."""
    lines = {key: f"# {key} = {example}" for key, example in SUGGESTIONS[table].items()}
    for key, value in given.items():
        if isinstance(value, Mapping) and value:
            lines[key] = f"{key} = {{ {', '.join(_line(*pair) for pair in value.items())} }}"
        elif value is not None and not isinstance(value, Mapping):
            lines[key] = _line(key, value)
    return "\n".join(lines.values())


def _first(key: str, names: list[str], example: str) -> str:
    return _line(key, names[0]) if names else f"# {_line(key, example)}"


def _all(key: str, names: list[str], example: str) -> str:
    return _line(key, names) if names else f'# {key} = ["{example}"]'
