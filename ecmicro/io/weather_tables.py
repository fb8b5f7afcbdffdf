"""Weather in a table: which column is what, and one value for each place and day or month."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.findings import Finding, finding_if_any
from ecmicro.geometry.projection import require_degrees
from ecmicro.io.columns import AREA_ID, LAT, LON, find_column, key, missing_column
from ecmicro.io.days import read_days
from ecmicro.io.ids import read_ids
from ecmicro.io.pairs import ZONE
from ecmicro.io.tables import Table
from ecmicro.io.units import to_celsius, to_millimetres

ROLES = (
    "station_id", "area_id", "zone", "lon", "lat", "date", "year", "month", "day",
    "temperature", "tmin", "tmax", "precipitation",
)  # fmt: skip
_DEGREES = r"(in)?(deg(rees?)?)?(o?[cfk]|celsius|fahrenheit|kelvin)?"
_TEMP = r"(air)?temp(erature)?(2m)?"
_DEPTH = r"(in)?(mm|cm|in|inch|inches|millimet(er|re)s)?((per)?(day|d|month))?"
_RAIN = r"precip(itation)?|prcp|ppt|pr|rr|tp"


def _temperature(short: str, word: str) -> str:
    return rf"(daily|monthly)?({short}|({word})(daily|monthly)?{_TEMP}|{_TEMP}({word})){_DEGREES}"


TEMPERATURE = (
    _temperature("tmean|tavg|tave|tas|t2m|tg", "mean|avg|average"),
    _TEMP + _DEGREES,
    r".*tavgnormal",
)
TMIN = (_temperature("tmin|tasmin|tn", "min|minimum|low"),)
TMAX = (_temperature("tmax|tasmax|tx", "max|maximum|high"),)
PRECIPITATION = tuple(
    rf"(total|daily|monthly)*({name})(sum|total|amount)?{_DEPTH}" for name in (_RAIN, "rain(fall)?")
)
STATION = (r"(weather)?(station|stn|site|cell)(id|code|number|no)?|staid", r"(station|site)name")
ONE_PLACE = "all"
# Past this share, rows that disagree are different series and not corrections.
MOST_CONFLICTS = 0.2


@dataclass(frozen=True)
class WeatherOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    temperature_unit: str | None = None
    precipitation_unit: str | None = None


@dataclass(frozen=True)
class Records:
    """The weather of one table or NetCDF file.

    Attributes
    ----------
    values
        ``tmean_c``, ``precip_mm`` or both, each as places by daily or monthly periods.
    keyed_by
        ``station``, ``area``, ``zone``, or ``region`` for one series that stands for everywhere.
    """

    source: str
    values: dict[str, pd.DataFrame]
    keyed_by: str
    lonlat: pd.DataFrame | None
    findings: list[Finding]


def table_records(table: Table, options: WeatherOptions) -> Records:
    """Read a long table of hourly, daily or monthly weather."""
    table.option = "--weather-column"
    columns = _value_columns(table, options.columns)
    raw = pd.DataFrame({role: _numbers(table, column) for role, column in columns.items()})
    filled = raw.notna().any(axis=1).to_numpy()
    if not filled.any():
        raise InputError(f"{table.source}: {next(iter(columns.values()))!r} has no values.")
    days, clock = read_days(table, filled, options.columns)
    keyed_by, places, lonlat, _ = places_of(table, options.columns, filled)
    rows = pd.DataFrame({"place": places, "day": days, "clock": clock})[filled]
    period = rows.day.dt.to_period("M")
    is_daily = rows.groupby(["place", period]).day.nunique().mean() > 1.5
    rows["period"] = rows.pop("day").dt.to_period("D") if is_daily else period
    steps = rows.groupby(["place", "period"]).clock.transform("nunique")
    span = 1 / steps if is_daily else period.dt.days_in_month
    values = _converted(table, columns, raw[filled], options, span, period.dt.month.nunique() == 12)
    rows = _without_repeats(table, rows.join(values))
    by_period = rows.groupby(["place", "period"])
    means, counts = by_period[list(values)].mean(), by_period[list(values)].count()
    # A day with only its morning is not that day's mean.
    usual = counts.max(axis=1).groupby("place").transform("median")
    means = means.where(counts.ge(0.75 * usual, axis=0))
    if "precip_mm" in means:
        means["precip_mm"] *= np.maximum(usual, counts.precip_mm)
    frames = {name: means[name].unstack() for name in means}
    return Records(table.source, frames, keyed_by, lonlat, table.findings)


def _value_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    def find(role: str, patterns: tuple[str, ...]) -> str | None:
        # One quantity given in two units is no rivalry.
        def same(first: str, second: str) -> bool:
            return (
                len({re.sub(f"({_DEGREES}|{_DEPTH})$", "", key(c)) for c in (first, second)}) == 1
            )

        return find_column(table, role, patterns, chosen, same=same)

    found = {"temperature": find("temperature", TEMPERATURE)}
    extremes = {"tmin": find("tmin", TMIN), "tmax": find("tmax", TMAX)}
    if all(extremes.values()) and "temperature" not in chosen:
        found |= extremes
    found["precipitation"] = find("precipitation", PRECIPITATION)
    if not any(found.values()):
        raise missing_column(table, "temperature", "the mean temperature")
    return {role: column for role, column in found.items() if column}


def _numbers(table: Table, column: str) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(table.frame[column]):
        # Weather services write T for a trace of rain and M for a missing value.
        marks = {"T": "0", "Trace": "0", "trace": "0", "M": ""}
        table.frame[column] = table.text(column).replace(marks)
    return table.numbers(column)


def _converted(
    table: Table,
    columns: Mapping[str, str],
    raw: pd.DataFrame,
    options: WeatherOptions,
    days: pd.Series,
    all_year: bool,
) -> pd.DataFrame:
    """Return ``tmean_c`` and ``precip_mm``, as far as the table has them."""
    values = pd.DataFrame(index=raw.index)
    for role, column in columns.items():
        heading = table.heading(column)
        if column in table.headings:
            in_cells = table.text(column).head(200).str.extract(r"(°\s?[CFcf]|mm)$")[0].dropna()
            heading = " ".join([heading, *in_cells.head(1)])
        if role == "precipitation":
            unit = options.precipitation_unit
            values[role] = to_millimetres(raw[role], table.source, heading, unit, days)
        else:
            unit = options.temperature_unit
            values[role] = to_celsius(raw[role], table.source, heading, unit, all_year)
        lost = raw[role][raw[role].notna() & values[role].isna()]
        table.findings += finding_if_any(
            "impossible_weather",
            [f"{table.source}, row {row}: {value:g}" for row, value in lost.items()],
            "Weather values are impossible, or are codes for a missing value.",
            "They were read as missing.",
        )
    if "tmin" in values:
        midpoint = (values.pop("tmin") + values.pop("tmax")) / 2
        values["temperature"] = values.get("temperature", midpoint).fillna(midpoint)
    return values.rename(columns={"temperature": "tmean_c", "precipitation": "precip_mm"})


def places_of(
    table: Table, chosen: Mapping[str, str], filled: np.ndarray
) -> tuple[str, pd.Series, pd.DataFrame | None, list[str | None]]:
    """Return the kind of place, each row's place, their coordinates, and the columns read."""
    lon, lat = find_column(table, "lon", LON, chosen), find_column(table, "lat", LAT, chosen)
    free = [column for column in table.frame if key(column) not in ("timezone", "tz")]
    # Beside coordinates, a county or a state only says where a station is.
    roles: dict[str, tuple[str, ...]] = {
        "station_id": STATION,
        "area_id": AREA_ID[:2],
        "zone": ZONE,
    }
    if not (lon and lat):
        roles = {"area_id": AREA_ID[:2], "zone": ZONE, "station_id": STATION, "area": AREA_ID[2:]}
    order = sorted(roles, key=lambda role: role not in chosen)
    found = ((r, find_column(table, r, roles[r], chosen, among=free)) for r in order)
    role, column = next(((r, c) for r, c in found if c), ("region", None))
    places = pd.Series(ONE_PLACE, table.frame.index)
    if column:
        places = read_ids(table, column).astype(str)
        # A spreadsheet names a place once, in a cell merged over its rows.
        places = places.mask(places.eq("")).ffill().fillna("")
    if not (lon and lat):
        return role.removesuffix("_id"), places, None, [column]
    lonlat = pd.DataFrame({"lon": table.numbers(lon), "lat": table.numbers(lat)})
    require_degrees(lonlat.lon, lonlat.lat, table.source)
    if not column:
        role, places = "station", lonlat.lon.astype(str) + " " + lonlat.lat.astype(str)
    located = lonlat[filled].groupby(places).median().dropna()
    return role.removesuffix("_id"), places, located, [column, lon, lat]


def _without_repeats(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.drop_duplicates()
    overruled = rows[rows.duplicated(["place", "period", "clock"], keep="last")]
    examples = overruled.place + " " + overruled.period.astype(str)
    if len(overruled) > max(1, MOST_CONFLICTS * len(rows)):
        raise InputError(
            f"{table.source}: many rows give different weather for the same place and time, such "
            f"as {examples.iloc[0]!r}. Keep one series for each place, or name the column that "
            "tells places apart with --weather-column station_id=NAME (or area_id, or zone)."
        )
    table.findings += finding_if_any(
        "conflicting_weather",
        examples,
        "The weather of one place and time is given twice, with different values.",
        "The later row was used.",
    )
    return rows[~rows.index.isin(overruled.index)]
