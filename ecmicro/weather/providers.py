"""The conventions of weather providers' tables, which their headings do not state.

Each provider is known by its column names. Its quality flags blank the values that
they reject, and its units and roles are passed on to the one table reader.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from ecmicro.core.findings import finding_if_any, severity_of
from ecmicro.io.columns import key
from ecmicro.io.tables import Table
from ecmicro.weather.units import MISSING_CODES, only_possible_unit

GHCN_STATION = r"(GHCND:)?[A-Z]{2}[A-Z0-9]{9}"
GSOD_STATION = r"[0-9A]\d{9,10}"
# The highest temperature on record is 134 °F.
HOTTEST_F = 135
LCD_KEPT = r"station|date|latitude|longitude|elevation"
LCD_HOURLY = (
    r"hourly(drybulbtemperature|dewpointtemperature|precipitation|relativehumidity|windspeed"
    r"|stationpressure)"
)
LCD_DAILY = r"daily((average|maximum|minimum)drybulbtemperature|precipitation)"


@dataclass
class Conventions:
    """What a provider's documentation says: the unit of a column, and the column of a role."""

    units: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)


def follow_provider(table: Table) -> Conventions:
    """Clean a table in place as its provider says, and return the provider's conventions."""
    named = {key(column): column for column in table.frame}
    providers: tuple[Callable[[Table, dict[str, str]], Conventions | None], ...]
    providers = _lcd, _gsod, _ghcn_daily, _cimis, _nasa_power
    found = (provider(table, named) for provider in providers)
    return next(filter(None, found), Conventions())


def readings(table: Table, column: str) -> pd.Series:
    """Return a column of weather as numbers. Services write T for a trace and M for missing."""
    if not pd.api.types.is_numeric_dtype(table.frame[column]):
        marks = {"T": "0", "Tr": "0", "Trace": "0", "trace": "0", "TRACE": "0", "M": ""}
        table.frame[column] = table.text(column).replace(marks)
    return table.numbers(column)


def _ghcn_daily(table: Table, named: dict[str, str]) -> Conventions | None:
    """NOAA's archive holds whole tenths of °C and mm; Climate Data Online, °F and inches or metric.

    The columns are the same in all three, so the decimals tell them apart.
    """
    thermal = [named[name] for name in ("tavg", "tmax", "tmin", "tobs") if name in named]
    measured = thermal + ([named["prcp"]] if "prcp" in named else [])
    flagged = [column for column in measured if f"{key(column)}attributes" in named]
    if not (measured and "date" in named and (flagged or _ids_match(table, named, GHCN_STATION))):
        return None
    # NOAA's monthly summaries have the same columns, and other flags and units.
    if table.text(named["date"]).str.fullmatch(r"\d{4}-\d\d").all():
        return None
    for column in flagged:
        # The flags are of measurement, quality and source. Any of quality is a failed check.
        flags = table.text(named[f"{key(column)}attributes"])
        _reject(table, column, flags.str.match(r"[^,]*,\s*[A-Z]"))
    _drop(table, r".*attributes|name")
    degrees = _known(table, thermal)
    rain = _known(table, measured[len(thermal) :])
    unit: str | None
    if not _are_whole(degrees):
        unit = only_possible_unit(degrees, all_year=False, highest_c=60) or "C"
    elif not _are_whole(rain):
        unit = "F" if len(degrees) or not _are_whole(rain * 10) else None
    else:
        unit = "tenths C" if rain.any() or (abs(degrees) > HOTTEST_F).any() else None
    if unit is None:
        return Conventions()
    depth = {"C": "mm", "F": "inches", "tenths C": "tenths mm"}.get(unit, "")
    return Conventions(dict.fromkeys(measured, depth) | dict.fromkeys(thermal, unit))


def _gsod(table: Table, named: dict[str, str]) -> Conventions | None:
    """NOAA's Global Summary of the Day is in °F and inches, with nines for what is missing."""
    as_published = {"TEMP", "MAX", "MIN", "PRCP"} <= set(table.frame)
    if not (as_published or ("temp" in named and _ids_match(table, named, GSOD_STATION))):
        return None
    codes = {"prcp": 99.99} | dict.fromkeys(("wdsp", "mxspd", "gust", "visib", "sndp"), 999.9)
    codes |= dict.fromkeys(("temp", "dewp", "max", "min", "slp", "stp"), 9999.9)
    for name in codes.keys() & named.keys():
        # Most days have no gust and no snow, which is no fault in the weather.
        noted = name in ("temp", "dewp", "max", "min", "prcp")
        _reject(table, named[name], table.numbers(named[name]).eq(codes[name]), noted)
    _drop(table, r".*attributes|name|frshtt")
    units = dict.fromkeys(("temp", "dewp", "max", "min"), "F") | {"prcp": "inches"}
    roles = {"tmax": "max", "tmin": "min"}
    return Conventions(
        {named[name]: unit for name, unit in units.items() if name in named},
        {role: named[name] for role, name in roles.items() if name in named},
    )


def _lcd(table: Table, named: dict[str, str]) -> Conventions | None:
    """NOAA's Local Climatological Data: whole °F and inches, or from version 2 °C and mm.

    Routine hourly reports (FM-15) stand among special ones, which repeat the hour's rain, and
    summaries of the day (SOD).
    """
    lead = named.get("hourlydrybulbtemperature") or named.get("dailyaveragedrybulbtemperature")
    if lead is None:
        return None
    hourly = key(lead).startswith("hourly")
    if "reporttype" in named:
        routine = table.text(named["reporttype"]).eq("FM-15" if hourly else "SOD")
        table.frame = table.frame[routine] if routine.any() else table.frame
    kept = LCD_HOURLY if hourly else LCD_DAILY
    _drop(table, rf"(?!({LCD_KEPT}|{kept})$).*")
    measured = [column for column in table.frame if re.fullmatch(kept, key(column))]
    for column in measured:
        _reject(table, column, table.text(column).str.endswith(("s", "*")))
    metric = not _are_whole(_known(table, [lead]))
    units = {c: "C" if metric else "F" for c in measured if "temperature" in key(c)}
    return Conventions(units | {c: "mm" if metric else "inches" for c in measured if "Prec" in c})


def _cimis(table: Table, named: dict[str, str]) -> Conventions | None:
    """CIMIS follows each value with a flag: M is missing, I meaningless and S out of service."""
    if not {"stnid", "qc"} <= named.keys():
        return None
    for column, flag in pairwise(list(table.frame)):
        if re.fullmatch(r"qc\d*", key(flag)):
            _reject(table, column, table.text(flag).isin(["M", "I", "S"]))
    _drop(table, r"qc\d*|jul|stnname|cimisregion")
    return Conventions()


def _nasa_power(table: Table, named: dict[str, str]) -> Conventions | None:
    """NASA POWER is in °C and, by day, in mm. Its preamble says so, but is often cut off."""
    if "year" not in named or not ({"doy", "dy"} & named.keys()):
        return None
    units = {c: "C" for c in table.frame if re.fullmatch(r"T2M(_MAX|_MIN|DEW|WET)?", c)}
    if "hr" not in named:
        units |= {c: "mm" for c in table.frame if c.startswith("PRECTOT")}
    return Conventions(units, {"month": named["mo"]} if "mo" in named else {}) if units else None


def _ids_match(table: Table, named: dict[str, str], pattern: str) -> bool:
    if "station" not in named:
        return False
    return bool(table.text(named["station"]).drop_duplicates().str.fullmatch(pattern).all())


def _known(table: Table, columns: list[str]) -> np.ndarray:
    values = np.ravel([readings(table, column) for column in columns])
    return values[np.isfinite(values) & ~np.isin(values, MISSING_CODES)]


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.allclose(values, values.round(), rtol=0))


def _reject(table: Table, column: str, rejected: pd.Series, noted: bool = True) -> None:
    cells = table.text(column)
    listed = rejected & cells.ne("") & noted
    table.findings += finding_if_any(
        "flagged_weather",
        [f"{table.source}, row {n}: {cell}" for n, cell in cells[listed].items()],
        "The provider marks weather values as missing, suspect or wrong.",
        "They were read as missing.",
        severity_of(listed.mean()),
    )
    if rejected.any():
        table.frame = table.frame.assign(**{column: cells.mask(rejected, "")})


def _drop(table: Table, pattern: str) -> None:
    table.frame = table.frame[[c for c in table.frame if not re.fullmatch(pattern, key(c))]]
