"""Reading daily or hourly demand, with the weather and activity that go with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, merge_findings, severity_of
from ecmicro.core.limits import require_at_most
from ecmicro.core.names import as_names
from ecmicro.core.spelling import takes
from ecmicro.demand.daily import activity
from ecmicro.demand.daily.calendar import public_holidays
from ecmicro.demand.daily.data import ONE_REGION, DailyData, Record, screened
from ecmicro.demand.daily.drivers import HOLIDAY, MOST_DAYS, NO_PANDEMIC
from ecmicro.demand.daily.emissions import grams_per_kwh, load_unit
from ecmicro.demand.daily.features import FeatureChoice, as_features
from ecmicro.demand.daily.weather import PopulationWeights, read_population, with_derived
from ecmicro.demand.options import DAYS
from ecmicro.io.columns import named_column
from ecmicro.io.daily_rows import join_split_days
from ecmicro.io.days import parse_day
from ecmicro.io.files import PathLike, expand_paths
from ecmicro.io.hours import time_columns
from ecmicro.io.ids import match_ids, read_ids
from ecmicro.io.tables import Table, read_each
from ecmicro.weather.aggregation import zone_labels
from ecmicro.weather.model import Weather
from ecmicro.weather.reading import cells_around, read_parts
from ecmicro.weather.settings import Reading
from ecmicro.weather.tables import TableSteps, columns_present, read_steps
from ecmicro.weather.units import ANY_TEMPERATURE

Source: TypeAlias = PathLike | pd.DataFrame
Sources: TypeAlias = Source | Iterable[PathLike]
# The share of its steps that a day of demand needs.
FEWEST_STEPS = 0.9


@takes(DAYS)
def read_daily(
    source: Sources,
    target: str,
    *,
    by: str | None = None,
    zones: str | Sequence[str] = (),
    weather: Weather | Sources = (),
    population: Source | None = None,
    country: str | None = None,
    stringency: Source | None = None,
    mobility: Source | None = None,
    gdp: Source | None = None,
    carbon_intensity: str | None = None,
    features: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    temperature_unit: str | None = None,
    timezone: str | None = None,
    hour_ending: bool = False,
    first_day: str | None = None,
    last_day: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> DailyData:
    """Read demand by day, hour or part of an hour. Every other column is a feature.

    Parameters
    ----------
    source
        Tables, globs or a DataFrame.
    target, carbon_intensity
        Columns of ``source``. Rows with an empty target are kept, to be predicted.
    by, zones
        The column that tells zones apart, and the only zones to read.
    weather, population
        More features, as a `Weather`, tables or NetCDF, and the people by whom to weight stations
        and cells.
    country
        Such as ``FR`` or ``US-CA``. It adds holidays, and picks the rows of the activity files.
    stringency, mobility, gdp
        Oxford's and Google's files as published, and a table of quarters.
    features, ignore
        The only columns to use, and columns not to use.
    unit
        Of the target, if its heading does not say. Hours of energy are added up, and hours of
        power or of an unknown unit are averaged.
    timezone, hour_ending
        The local zone, for times in UTC, and whether times mark the end of their step.
    columns
        From a role (``date``, ``hour``, ``temperature``, ``holiday``, ...) to its column.
    temperature_unit
        ``C``, ``F`` or ``K``, for columns that do not name it.
    first_day, last_day
        As ``YYYY-MM-DD``. Days outside them are left out.
    sheet, decimal
        The sheet of a workbook, and the decimal mark where a file leaves it open.

    Returns
    -------
    DailyData
        Each zone's demand and features by local day, with temperatures in °C.

    Examples
    --------
    >>> hours = pd.date_range("2024-01-01", periods=48, freq="h")
    >>> rows = pd.DataFrame({"time": hours, "load_mwh": 10, "temp_f": 50})
    >>> read_daily(rows, "load_mwh").to_frame()[["demand", "tmean_c"]].to_numpy()
    array([[240.,  10.],
           [240.,  10.]])
    """
    choice = FeatureChoice(columns or {}, as_names(features), as_names(ignore))
    reading = Reading(
        choice.columns,
        temperature_unit,
        timezone=timezone,
        hour_ending=hour_ending,
        by=by,
        wanted=choice.takes,
        choose=choice.of_table,
        required=(ANY_TEMPERATURE,),
        to_pascals=False,
        for_load=True,
        option="--column",
    )
    findings: list[Finding] = []
    units = set()

    def interpret(table: Table) -> TableSteps:
        names = {"demand": target, "carbon_intensity": carbon_intensity}
        names = {role: named_column(table, name) for role, name in names.items() if name}
        units.add(own_unit := load_unit(table.heading(named_column(table, target)), unit))
        places, zone_column = _places(table, by, as_names(zones))
        targets = pd.DataFrame({role: table.numbers(str(name)) for role, name in names.items()})
        if carbon_intensity:
            targets["carbon_intensity"] *= grams_per_kwh(
                table.heading(str(names["carbon_intensity"]))
            )
        summed = ["demand"] if own_unit and own_unit.endswith("h") else []
        taken = [*map(str, names.values()), *zone_column]
        part = replace(table, frame=table.frame.loc[places.index].copy())
        chosen = columns_present(table, choice.columns)
        taken += filter(None, time_columns(part, chosen))
        found = choice.of_table(part, [c for c in part.frame if c not in taken], chosen)
        steps = read_steps(
            part, places, found, replace(reading, columns=chosen),
            targets=targets, summed=summed, fewest_steps=FEWEST_STEPS,
        )  # fmt: skip
        findings.extend(part.findings)
        return steps

    sheets = [sheet] if sheet else []
    tables = [
        steps
        for each in _sources(source) or expand_paths([])
        for steps in read_each(each, interpret, sheets=sheets, decimal=decimal)
    ]
    if len(units) > 1:
        raise InputError(f"The files give {target!r} in different units. Convert them to one.")
    parts = []
    joined = join_split_days([(each.days, frozenset(each.units.items())) for each in tables])
    for days, steps in zip(joined, tables, strict=True):
        rows, guessed = as_features(days.rows, steps.units)
        parts.append(rows)
        findings += [*days.findings, *guessed]
    rows = _within(_joined(parts, findings), first_day, last_day)
    labels = zone_labels(rows.index.get_level_values("place").to_series())
    outside = places = None
    if isinstance(weather, Weather) or _sources(weather):
        people = None if population is None else read_population(population, by)
        weights = PopulationWeights(labels, by, people)
        if isinstance(weather, Weather):
            outside = weights.features([weather], choice)
        else:
            cells = cells_around(None if people is None else people[["lon", "lat"]].to_numpy())
            outside = weights.features(read_parts(weather, replace(reading, cells=cells)), None)
        findings += weights.findings
        places = weights.places
    choice.require_all_met()
    indices = _activity(stringency, mobility, gdp, country)
    records = {}
    for zone in labels:
        record = _record(rows.loc[zone], None if outside is None else outside.loc[zone], country)
        record = _with_activity(record, indices)
        records[zone], noticed = screened(zone, record)
        findings += noticed
    return DailyData(records, target, units.pop(), country, tuple(merge_findings(findings)), places)


def _sources(given: Sources) -> list[Path | pd.DataFrame]:
    if isinstance(given, pd.DataFrame):
        dated = isinstance(given.index, pd.DatetimeIndex | pd.PeriodIndex) and not given.index.name
        return [given.rename_axis("date") if dated else given]
    return [*expand_paths(given)] if given else []


def _places(table: Table, by: str | None, zones: Sequence[str]) -> tuple[pd.Series, list[str]]:
    """Return the zone of each row that is wanted, and the column that gives it."""
    if by is None:
        if zones:
            raise InputError("Choosing a zone needs the column that names the zones. Add --by.")
        return pd.Series(ONE_REGION, table.frame.index), []
    column = named_column(table, by)
    # A spreadsheet names a zone once, in a cell merged over its rows.
    places = read_ids(table, column).astype(str).replace("", None).ffill().dropna()
    wanted = pd.Index([*map(str, zones)] or places.unique())
    matches = match_ids(wanted, pd.Index(places.unique()))
    if len(matches) < len(wanted) or places.empty:
        raise InputError(
            f"{table.source}: {column!r} has no {quote_some(wanted.difference(matches.index))}. "
            f"It has {quote_some(places.unique(), 12)}."
        )
    return places[places.isin(matches)], [column]


def _joined(parts: list[pd.DataFrame], findings: list[Finding]) -> pd.DataFrame:
    rows = pd.concat(parts)
    again = rows.demand.groupby(level=[0, 1]).nunique()
    findings += finding_if_any(
        "conflicting_daily_files",
        [f"{date:%Y-%m-%d}" for _, date in again.index[again > 1]],
        "Files give different demand for the same day.",
        "The later file was used.",
        severity_of((again > 1).mean()),
    )
    return rows.groupby(level=[0, 1]).last()


def _within(rows: pd.DataFrame, first: str | None, last: str | None) -> pd.DataFrame:
    for text, keeps in ((first, np.greater_equal), (last, np.less_equal)):
        if text is not None:
            rows = rows[keeps(rows.index.get_level_values("date"), parse_day(text))]
    if rows.demand.isna().all():
        raise InputError(
            "The target has no value" + " in the chosen days" * bool(first or last) + "."
        )
    dates = rows.index.get_level_values("date")
    span = (dates.max() - dates.min()).days
    require_at_most(span, MOST_DAYS, "days from first to last", "Check the years of the dates.")
    return rows


def _record(rows: pd.DataFrame, weather: pd.DataFrame | None, country: str | None) -> Record:
    features = rows.drop(columns=["demand", "carbon_intensity"], errors="ignore").asfreq("D")
    if weather is not None:
        weather = weather.reindex(features.index)
        if weather.isna().all(axis=None):
            raise InputError(
                f"The weather has none of the days from {rows.index[0]:%Y-%m-%d} to "
                f"{rows.index[-1]:%Y-%m-%d}, which the demand covers."
            )
        order = features.columns.union(weather.columns, sort=False)
        features = features.combine_first(weather)[order]
    if country:
        known = pd.Series(public_holidays(country, features.index), features.index)
        features[HOLIDAY] = np.fmax(features.get(HOLIDAY, known), known)
    return Record(with_derived(features), rows.demand, rows.get("carbon_intensity"))


def _activity(
    stringency: Source | None, mobility: Source | None, gdp: Source | None, country: str | None
) -> dict[str, pd.Series]:
    readers = {
        "stringency": (activity.read_stringency, stringency),
        "workplaces": (activity.read_mobility, mobility),
        "gdp": (activity.read_gdp, gdp),
    }
    return {name: read(file, country) for name, (read, file) in readers.items() if file is not None}


def _with_activity(record: Record, indices: Mapping[str, pd.Series]) -> Record:
    features = record.features.copy()
    for name, values in indices.items():
        if name == "workplaces":
            holiday = features.get(HOLIDAY, pd.Series(0.0, features.index))
            values = activity.smoothed_mobility(values, holiday)
        features[name] = values
        if features[name].isna().all():
            raise InputError(
                f"The {name} file runs from {values.index[0]:%Y-%m-%d} to "
                f"{values.index[-1]:%Y-%m-%d}, and has none of the days of the demand."
            )
        # These indices begin with the pandemic, so the days before them were ordinary.
        if name in NO_PANDEMIC:
            features.loc[features.index < values.index[0], name] = NO_PANDEMIC[name]
    return Record(features, record.demand, record.carbon_intensity)
