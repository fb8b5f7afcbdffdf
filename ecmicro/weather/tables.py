"""Weather in a table: which column is what, and one value for each place and day or month."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.crs import require_degrees
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io import dates, numbers
from ecmicro.io.columns import AREA_ID, LAT, LON, AmbiguousColumn, find_column, key, missing_column
from ecmicro.io.daily_rows import DailyRows, by_day
from ecmicro.io.days import DATE, DAY
from ecmicro.io.hours import local_days, time_columns, without_repeats
from ecmicro.io.ids import read_ids
from ecmicro.io.pairs import ZONE
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import MONTH, YEAR
from ecmicro.weather import variables
from ecmicro.weather.calendar import FEWEST_STEPS, is_daily, solar_timezone
from ecmicro.weather.model import ONE_PLACE, Field, Origin, Weather
from ecmicro.weather.providers import follow_provider, readings
from ecmicro.weather.settings import Reading
from ecmicro.weather.units import (
    DEPTH_UNITS,
    MM,
    MM_A_DAY,
    TEMPERATURE_UNITS,
    Measured,
    impossible_finding,
    named_unit,
)

ROLES = (
    "station_id", "area_id", "zone", "lon", "lat", "date", "year", "month", "day", "hour",
    *variables.ROLES,
)  # fmt: skip
STATION = (r"(weather)?(station|stn|site|cell)(id|code|number|no)?|staid", r"(station|site)name")
ELEVATION = (r"(elevation|elev|altitude|alt)(m|ft|feet|meters|metres)?",)
PEOPLE = (r"(total)?(population|pop|people|households|customers|weight)(count|\d{4})?",)
CALENDAR = (
    r"year|yr|month|mo|day|dy|dow|doy|yday|toy|week|quarter|weekday|dayofweek|dayofyear|hour|hr"
    r"|date|time|datetime|timestamp|monthofyear|column\d+"
)
# Normals belong to no year, so they are dated to this one.
NORMAL_YEAR = 2001


class TableSteps(NamedTuple):
    """Converted variables by place and time, their units and origins, and ``D`` or ``M``."""

    days: DailyRows
    units: dict[str, str | None]
    origins: dict[str, Origin]
    period: str


class TableWeather(NamedTuple):
    """What one table gives, before other files complete its first and last day."""

    steps: TableSteps | None
    keyed_by: str
    sites: pd.DataFrame
    findings: list[Finding]
    source: str

    def weather(self, days: DailyRows | None = None) -> Weather:
        """Return the weather, with these days in place of the table's own."""
        fields, sites, findings = {}, self.sites, self.findings
        if steps := self.steps:
            days = days or steps.days
            findings = findings + days.findings
            for name in days.rows.dropna(axis=1, how="all"):
                values = days.rows[name].unstack("place").to_period(steps.period)
                values, unit = values.rename_axis(index=None, columns=None), steps.units[name]
                if unit == MM:
                    length = 1 if steps.period == "D" else values.index.days_in_month
                    values, unit = values.div(length, axis=0), MM_A_DAY
                lonlat = sites[["lon", "lat"]].reindex(values.columns) if "lon" in sites else None
                fields[name] = Field(values, lonlat, unit, steps.origins.get(name))
        return Weather.from_fields(fields, self.keyed_by, sites, findings, self.source)


def table_weather(table: Table, reading: Reading, taken: Sequence[str] = ()) -> TableWeather:
    """Read a long table of hourly, daily or monthly weather. ``taken`` columns are not weather."""
    table = replace(table, frame=table.frame.copy(), option=reading.option)
    provider = follow_provider(table)
    chosen = {r: c for r, c in provider.roles.items() if c not in reading.columns.values()}
    chosen |= columns_present(table, reading.columns) if reading.for_load else reading.columns
    if reading.by and any(key(column) == key(reading.by) for column in table.frame):
        chosen.setdefault("zone", reading.by)
    reading = replace(reading, columns=chosen)
    keyed_by, places, sites, used = _places(table, reading)
    _complete_dates(table, reading)
    used += filter(None, time_columns(table, chosen))
    free = [column for column in table.frame if column not in (*taken, *used)]
    if not (columns := choose_columns(table, free, reading)):
        if reading.normals and "elevation" in sites:
            return TableWeather(None, keyed_by, sites, table.findings, table.source)
        raise missing_column(table, "temperature", "the mean temperature")
    utc_zone = None if reading.for_load else "UTC"
    if "lon" in sites and sites.lon.notna().any():
        utc_zone = solar_timezone(sites.lon)
    steps = read_steps(table, places, columns, reading, provider.units, utc_zone)
    return TableWeather(steps, keyed_by, sites, table.findings, table.source)


def read_steps(
    table: Table,
    places: pd.Series,
    columns: Mapping[str, str],
    reading: Reading,
    implied_units: Mapping[str, str] | None = None,
    utc_zone: str | None = None,
    targets: pd.DataFrame | None = None,
    summed: Sequence[str] = (),
    fewest_steps: float = FEWEST_STEPS,
) -> TableSteps:
    """Return converted variables by ``place`` and local day or month.

    Parameters
    ----------
    columns
        The column of each variable.
    implied_units
        By column, for headings that name none.
    utc_zone
        The time zone for times in UTC, if the user states none.
    targets, summed
        Other values to bring to the same step, and those of them that add up over a day.
    """
    raw = pd.DataFrame({name: readings(table, c) for name, c in columns.items()}, table.frame.index)
    needed = raw.notna().any(axis=1) if targets is None else _has_cells(table)
    if not needed.any():
        raise InputError(f"{table.source}: {next(iter(columns.values()))!r} has no values.")
    times = local_days(
        table, places, needed.to_numpy(), reading.columns, reading.timezone, reading.hour_ending,
        utc_zone,
    )  # fmt: skip
    raw, sub_daily = raw.loc[times.index], bool(times.steps.max() > 1)
    daily = sub_daily or is_daily(times.date, times.place)
    if reading.for_load and not daily:
        if times.date.nunique() > 2:
            raise InputError(f"{table.source} has one row a month. For that, use ecmicro impact.")
        daily = True
    if not daily:
        times["date"] = times.date.dt.to_period("M").dt.to_timestamp()
    converter = reading.converter(table.source, times.date.dt.month.nunique() == 12, sub_daily)
    headings = {n: _heading(table, c, (implied_units or {}).get(c)) for n, c in columns.items()}
    indicators = [name for name, column in columns.items() if table.frame[column].dtype == bool]
    converted = converter.convert(
        {n: Measured(raw[n].to_numpy(), headings[n]) for n in raw if n not in indicators},
        1 if daily else times.date.dt.days_in_month.to_numpy(),
    )
    values = raw.assign(**{name: each.values for name, each in converted.items()})
    units = dict.fromkeys(columns) | {name: each.unit for name, each in converted.items()}
    table.findings += converter.findings
    for name in raw:
        lost = raw[name][raw[name].notna() & values[name].isna()]
        table.findings += impossible_finding(
            [f"{table.source}, row {row}: {value:g}" for row, value in lost.items()], len(raw)
        )
    if reading.for_load and "pr" in units and units["pr"] is None:
        # The models do not need the unit, so an unknown one only keeps the column's own name.
        values, units[columns["pr"]] = values.rename(columns={"pr": columns["pr"]}), None
    if targets is not None:
        values = targets.loc[values.index].join(values.drop(columns=[*targets], errors="ignore"))
    kept = without_repeats(table, times, values)
    if sub_daily and reading.derive and "tas" in values:
        for name in ("tasmax", "tasmin"):
            values[name], units[name] = values.get(name, values.tas), units.get(name, units["tas"])
    how = dict.fromkeys([*summed, *(name for name in units if units[name] == MM)], "sum")
    how |= {"tasmax": "max", "tasmin": "min"}
    days = by_day(table.source, times.loc[kept], values.loc[kept], how, fewest_steps)
    steps = int(times.steps.max()) if daily else 0
    origins = {n: Origin(c, table.heading(c), headings[n], steps) for n, c in columns.items()}
    return TableSteps(days, units, origins, "D" if daily else "M")


def columns_present(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    """Return the choices of columns that concern this table, and not one beside it."""
    keys = {key(column) for column in table.frame}
    return {role: name for role, name in chosen.items() if key(name) in keys}


def choose_columns(table: Table, free: list[str], reading: Reading) -> dict[str, str]:
    """Return the column of each variable that is wanted."""
    if reading.choose:
        return reading.choose(table, free, reading.columns)
    found = known_columns(table, free, reading.columns, reading.required)
    if "temperature" in reading.columns:
        found = {name: c for name, c in found.items() if name not in ("tasmax", "tasmin")}
    unread = []
    for column in (c for c in free if c not in found.values()):
        name = variables.variable_name(column)
        name = column if name in found or name in variables.PATTERNS else name
        if reading.wanted(name) and not re.fullmatch(CALENDAR, key(column)):
            if not holds_numbers(table, column) or is_date(table, column):
                continue
            try:
                readings(table, column)
                found[name] = column
            except InputError:
                if not reading.required:
                    raise
                unread.append(f"{table.source}: {column}")
    table.findings += finding_if_any(
        "weather_not_read",
        unread,
        "Columns of weather other than temperature and precipitation hold text among numbers.",
        "They were not read.",
    )
    found = {name: column for name, column in found.items() if reading.wanted(name)}
    # Wind or humidity alone does not make a table of weather.
    return found if not reading.required or found.keys() & variables.PATTERNS else {}


def known_columns(
    table: Table, free: Sequence[str], chosen: Mapping[str, str], unique: Sequence[str] = ()
) -> dict[str, str]:
    """Find temperatures and precipitation. Rival columns are refused if the name is ``unique``."""

    def same(first: str, second: str) -> bool:
        # One quantity given in two units is no rivalry.
        unit = f"({variables.DEGREES}|{variables.DEPTH})$"
        return re.sub(unit, "", key(first)) == re.sub(unit, "", key(second))

    found = {}
    for role, name in variables.ROLES.items():
        patterns = (key(variables.COLUMNS[name]), *variables.PATTERNS[name])
        try:
            if column := find_column(table, role, patterns, chosen, among=free, same=same):
                found[name] = column
        except AmbiguousColumn:
            if name in unique:
                raise
    return found


def holds_numbers(table: Table, column: str) -> bool:
    """Say whether most of a column's first values are numbers."""
    if pd.api.types.is_numeric_dtype(table.frame[column]):
        return True
    cells = table.text(column)
    sample = cells[~cells.str.fullmatch(numbers.MISSING) & ~cells.isin(["T", "M"])].head(200)
    return sample.empty or bool(sample.map(numbers.looks_like_number).mean() > 0.5)


def is_date(table: Table, column: str) -> bool:
    """Say whether a column spells out dates or times of day."""
    cells = replace(table, frame=table.frame.head(20)).text(column)
    spelled = cells.map(dates.looks_like_date) & cells.str.contains(r"\d[-/ ]\w|\..*\.")
    return bool((spelled | cells.str.match(r"\d?\d:\d\d")).mean() > 0.5)


def _has_cells(table: Table) -> pd.Series:
    return pd.DataFrame({column: table.text(column).ne("") for column in table.frame}).any(axis=1)


def _heading(table: Table, column: str, implied: str | None) -> str:
    """Return all that says a column's unit: its heading, its cells, or else its provider."""
    heading = table.heading(column)
    if not pd.api.types.is_numeric_dtype(table.frame[column]):
        in_cells = table.text(column).head(200).str.extract(r"(°\s?[CFcf]|mm)$")[0].dropna()
        heading = " ".join([heading, *in_cells.head(1)])
    # A height of measurement, as in T2M or temperature_2m, is not a depth in metres.
    bare = re.sub(r"(?i)(?<=\d)m\b", "", heading)
    if implied and not named_unit(bare, TEMPERATURE_UNITS | DEPTH_UNITS):
        return f"{heading} ({implied})"
    return heading


def _places(table: Table, reading: Reading) -> tuple[str, pd.Series, pd.DataFrame, list[str]]:
    """Return the kind of place, each row's place, what is known of each, and the columns read."""
    chosen = reading.columns
    about = {"lon": LON, "lat": LAT} | ({"population": PEOPLE} if reading.for_load else {})
    found = {role: find_column(table, role, patterns, chosen) for role, patterns in about.items()}
    located = bool(found["lon"] and found["lat"])
    free = [column for column in table.frame if key(column) not in ("timezone", "tz")]
    # Beside coordinates, a county or a state only says where a station is.
    roles: dict[str, tuple[str, ...]] = {
        "station_id": STATION,
        "area_id": AREA_ID[:2],
        "zone": ZONE,
    }
    if not located:
        roles = {"area_id": AREA_ID[:2], "zone": ZONE, "station_id": STATION, "area": AREA_ID[2:]}
        found["lon"] = found["lat"] = None
    if reading.for_load:
        # A daily model's zones may each have several stations.
        roles = {"station_id": STATION} | ({} if located else {"zone": ("zone",)})
    order = sorted(roles, key=lambda role: role not in chosen or reading.for_load)
    candidates = ((r, find_column(table, r, roles[r], chosen, among=free)) for r in order)
    role, column = next(((r, c) for r, c in candidates if c), ("region", None))
    rows = pd.DataFrame({r: table.numbers(c) for r, c in found.items() if c}, table.frame.index)
    # Only climate evidence needs the elevation, so a fault in it stops nothing else.
    with nullcontext() if reading.normals else suppress(InputError):
        if elevation := find_column(table, "elevation", ELEVATION):
            found["elevation"] = elevation
            in_feet = re.search(r"(ft|feet)$", key(table.heading(elevation)))
            rows["elevation"] = table.numbers(elevation) * (0.3048 if in_feet else 1)
    places = _labels(table, column) if column else pd.Series(ONE_PLACE, table.frame.index)
    if located:
        require_degrees(rows.lon, rows.lat, table.source)
        if not column:
            role, places = "station", rows.lon.astype(str) + " " + rows.lat.astype(str)
    if zone := find_column(table, "zone", ("zone",), chosen):
        zones = _labels(table, zone) if zone == column else read_ids(table, zone).astype(str)
        if reading.for_load and zone != column:
            places = zones + " " + places
    sites = rows.mask(rows <= -999).groupby(places.fillna("")).median()
    if zone:
        sites["zone"] = zones.replace("", None).groupby(places).first()
    used = [name for name in (column, zone, *found.values()) if name]
    return role.removesuffix("_id"), places.fillna(""), sites, used


def _labels(table: Table, column: str) -> pd.Series:
    labels = read_ids(table, column).astype(str)
    # A spreadsheet names a place once, in a cell merged over its rows.
    return labels.mask(labels.eq("")).ffill().fillna("")


def _complete_dates(table: Table, reading: Reading) -> None:
    """Bring days of the year, 360-day calendars and normals to dates that exist."""
    roles = {"date": DATE, "year": YEAR, "month": (*MONTH, "monthofyear"), "day": DAY}
    roles["day_of_year"] = ("doy|yday|dayofyear|julianday",)
    date, year, month, day, day_of_year = (
        (reading.columns.get(role) in table.frame and reading.columns[role])
        or next((c for c in table.frame if re.fullmatch("|".join(patterns), key(c))), None)
        for role, patterns in roles.items()
    )  # fmt: skip
    if year and day_of_year and not (date or month):
        first = pd.to_datetime(table.numbers(year).astype("Int64").astype(str), errors="coerce")
        days = first + pd.to_timedelta(table.numbers(day_of_year) - 1, "D")
        table.frame["date"] = days.dt.strftime("%Y-%m-%d").where(days.dt.year == first.dt.year)
    elif reading.normals and not (date or year):
        table.frame = table.frame.assign(year=NORMAL_YEAR, **({} if month else {"month": 1}))
    elif date:
        parts = table.text(date).drop_duplicates().str.extract(r"^((\d{4})[-/]?02[-/]?(29|30)\b.*)")
        absent = parts[0][_lacks_day(parts[1].astype(float), parts[2].astype(float))]
        if parts[2].eq("30").any() and not table.text(date).str.contains(r"[-/]31\b").any():
            table.frame = table.frame[~table.text(date).isin(absent)]
    elif year and month and day:
        days = pd.to_numeric(table.text(day), errors="coerce")
        codes, names = pd.factorize(table.text(month))
        february = np.array([dates.month_of_year(name) == 2 for name in names])[codes]
        if (february & days.eq(30)).any() and days.max() == 30:
            years = pd.to_numeric(table.text(year), errors="coerce")
            table.frame = table.frame[~(february & _lacks_day(years, days))]


def _lacks_day(years: pd.Series, days: pd.Series) -> pd.Series:
    """Mark the days of February that only a climate model's calendar has."""
    leap = (years % 4 == 0) & ((years % 100 != 0) | (years % 400 == 0))
    return days > 28 + leap
