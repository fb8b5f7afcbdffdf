"""A table of monthly use with its weather, for one region or for several."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.demand.weather import zone_labels
from ecmicro.errors import InputError, count_of
from ecmicro.findings import Finding, finding_if_any, merge_findings
from ecmicro.io.attributes import INCOME
from ecmicro.io.columns import find_column, key, named_column, require_roles
from ecmicro.io.days import read_days
from ecmicro.io.files import PathLike
from ecmicro.io.ids import read_ids
from ecmicro.io.tables import Table, read_each
from ecmicro.io.usage_columns import HEC, HOUSEHOLDS, unit_of
from ecmicro.io.weather import Weather, combine_records
from ecmicro.io.weather_tables import ONE_PLACE, WeatherOptions, table_records
from ecmicro.panel.screening import FLAG_MEANINGS, gross_errors

ROLES = (
    "month", "year", "date", "temperature", "tmin", "tmax", "precipitation", "households",
    "lon", "lat",
)  # fmt: skip
COVARIATES = {
    "income": (*INCOME, r"(annual|mean|average)?(salary|wages?)|incomeper(head|capita|person)"),
    "population": (r"(total|resident)?(population|pop)|residents|inhabitants",),
}
OWN_COLUMNS = ("zone", "month", "use", "households", "tmean_c", "precip_mm")
# One year to validate on, and two to cross-validate between.
FEWEST_MONTHS = 36
FEWEST_WITH_PRECIPITATION = 0.8
DAYS_IN_MEAN_MONTH = 365.25 / 12


@dataclass(frozen=True, repr=False, eq=False)
class ClimateHistory:
    """Monthly use and weather by zone.

    Attributes
    ----------
    table
        ``zone, month, use, households, tmean_c, precip_mm`` and the covariates, for the usable
        months. A zone's precipitation is either complete or all NaN.
    unit
        ``kWh``, ``therms``, or None where the file does not say.
    per_household
        Whether ``use`` is an average, not a total.
    """

    table: pd.DataFrame
    weather: Weather
    target: str
    unit: str | None
    per_household: bool
    findings: tuple[Finding, ...] = ()

    @property
    def zones(self) -> pd.Index:
        return zone_labels(self.table.zone)

    @property
    def covariates(self) -> list[str]:
        return [column for column in self.table if column not in OWN_COLUMNS]

    @property
    def measure(self) -> str:
        """What ``use`` is counted in, for an axis or a sentence."""
        return (
            f"{self.unit or self.target}{' per household' * bool(self.per_household and self.unit)}"
        )

    def of(self, zone: str) -> pd.DataFrame:
        """Return one zone's rows, by month."""
        return self.table[self.table.zone == zone].drop(columns="zone").set_index("month")

    def __repr__(self) -> str:
        return (
            f"{self.measure} and weather of {count_of(len(self.zones), 'zone')} from "
            f"{self.table.month.min()} to {self.table.month.max()}"
        )


def read_history(
    source: PathLike | pd.DataFrame,
    target: str,
    *,
    by: str | None = None,
    covariates: Sequence[str] | None = None,
    per_household: bool | None = None,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> ClimateHistory:
    """Read one row for each month, or for each month and group, with use and weather.

    Parameters
    ----------
    target
        The column of use.
    by
        The column that tells regions apart; ``zone`` if there is one.
    covariates
        Columns that move use but are not climate; by default income and population, if present.
    per_household
        Whether the target is an average; by default its name decides.
    columns
        From a role in `ROLES` to the column that plays it, where the usual names do not do.
    """
    chosen = dict(columns or {})
    require_roles(chosen, ROLES)

    def interpret(table: Table) -> ClimateHistory:
        column = named_column(table, target)
        table, zone = with_zone_column(table, by)
        rows = _rows(table, column, zone, covariates, chosen)
        options = WeatherOptions(chosen | {"zone": zone}, temperature_unit, precipitation_unit)
        weather = weather_of(table, options)
        name, factor = unit_of(table, column, unit)
        is_average = any(re.fullmatch(pattern, key(column)) for pattern in HEC)
        rows = rows.assign(use=rows.use * factor).merge(
            weather.to_frame()[["zone", "month", "tmean_c", "precip_mm"]], how="left"
        )
        rows, findings = _usable(rows, table.source)
        kept = zone_labels(rows.zone)
        return ClimateHistory(
            rows,
            Weather(weather.tmean_c.loc[kept], weather.precip_mm.loc[kept], lonlat=weather.lonlat),
            column,
            name,
            is_average if per_household is None else per_household,
            tuple(merge_findings([*weather.findings, *findings])),
        )

    found = read_each(source, interpret, sheets=[sheet] if sheet else (), decimal=decimal)
    if len(found) > 1:
        raise InputError(f"{source}: several tables hold {target!r}. Choose one with --sheet.")
    return found[0]


def with_zone_column(table: Table, by: str | None) -> tuple[Table, str]:
    """Return the table with a column that names every row's zone, and that column's name."""
    column = named_column(table, by) if by else find_column(table, "zone", ("zone",))
    if column is None:
        return replace(table, frame=table.frame.assign(zone=ONE_PLACE)), "zone"
    # A spreadsheet names a zone once, in a cell merged over its rows.
    names = read_ids(table, column).astype(str).replace("", None).ffill()
    if names.isna().any():
        raise table.cell_error(column, "", "names no zone. Fill it in.")
    return replace(table, frame=table.frame.assign(**{column: names})), column


def weather_of(table: Table, options: WeatherOptions) -> Weather:
    """Read a table's weather, for commands whose option for naming columns is ``--column``."""
    try:
        return combine_records([table_records(table, options)])
    except InputError as error:
        error.args = (str(error).replace("--weather-column", "--column"),)
        raise


def _rows(
    table: Table, target: str, zone: str, covariates: Sequence[str] | None, chosen: dict[str, str]
) -> pd.DataFrame:
    """Return ``zone, month, use, households`` and the covariates, for the rows that have use."""
    use = table.numbers(target)
    if use.isna().all():
        raise InputError(f"{table.source}: {target!r} has no values.")
    days, _ = read_days(table, use.notna().to_numpy(), chosen)
    free = table.frame.columns.drop([target, zone])
    households = find_column(table, "households", HOUSEHOLDS, chosen, among=free)
    rows = pd.DataFrame({"zone": table.text(zone), "month": days, "use": use})
    rows["month"] = rows.month.dt.to_period("M")
    rows["households"] = table.numbers(households).where(lambda n: n > 0) if households else np.nan
    if covariates is None:
        found = [find_column(table, role, names, among=free) for role, names in COVARIATES.items()]
        covariates = [column for column in found if column]
    for column in (named_column(table, name) for name in covariates):
        if column not in free or column in ("zone", "month", "use", "tmean_c", "precip_mm"):
            raise InputError(f"{column!r} cannot be a covariate, since it has another role.")
        rows[f"{column} count" if column == "households" else column] = table.numbers(column)
    rows = rows[use.notna()].drop_duplicates()
    if len(twice := rows[rows.duplicated(["zone", "month"])]):
        raise InputError(
            f"{table.source}, row {twice.index[0]}: {twice.month.iloc[0]} has more than one row. "
            "Keep one for each month, or name the column that tells regions apart with --by."
        )
    return rows


def _usable(rows: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[Finding]]:
    """Leave out the months and zones that cannot be modelled, and say which."""
    rows = rows.sort_values(["zone", "month"], ignore_index=True)
    given, findings = rows, []

    def without(unfit: pd.Series, code: str, message: str) -> pd.DataFrame:
        cases = rows.zone[unfit] + " " + rows.month[unfit].astype(str)
        findings.extend(finding_if_any(code, cases, message, "Those months were left out."))
        return rows[~unfit]

    rows = without(rows.use <= 0, "history_not_positive", "A month's use is zero or negative.")
    rows = without(_gross(rows), "history_gross_error", FLAG_MEANINGS["gross_error"])
    with_use = rows.zone.value_counts()
    rows = without(rows.tmean_c.isna(), "history_no_weather", "Months of use have no temperature.")
    has_rain = rows.precip_mm.notna().groupby(rows.zone).mean() >= FEWEST_WITH_PRECIPITATION
    findings += finding_if_any(
        "history_no_precipitation",
        has_rain.index[~has_rain],
        "Zones have little or no record of precipitation.",
        "Their climate is temperature alone.",
    )
    rows = rows.assign(precip_mm=rows.precip_mm.where(rows.zone.map(has_rain).astype(bool)))
    gaps = rows.zone.map(has_rain).astype(bool) & rows.precip_mm.isna()
    rows = without(gaps, "history_no_weather", "Months of use have no precipitation.")
    counts = pd.crosstab(rows.zone, rows.month.dt.month).reindex(
        index=given.zone.unique(), columns=range(1, 13), fill_value=0
    )
    enough = (counts.sum(axis=1) >= FEWEST_MONTHS) & (counts.min(axis=1) >= 2)
    if not enough.any():
        longest = counts.sum(axis=1).max()
        cause = (
            f"the weather covers only {longest} of the {with_use.max()} months of use"
            if with_use.max() > max(longest, FEWEST_MONTHS - 1)
            else f"the history has {count_of(longest, 'usable month')}"
        )
        raise InputError(
            f"{source}: {cause}. Telling climate from other change needs {FEWEST_MONTHS}, with "
            "every calendar month at least twice."
        )
    findings += finding_if_any(
        "history_too_short",
        enough.index[~enough],
        f"Zones have under {FEWEST_MONTHS} usable months, or lack a season.",
        "They were left out.",
    )
    return _with_covariates_filled(rows[rows.zone.map(enough)], findings)


def _gross(rows: pd.DataFrame) -> pd.Series:
    if rows.empty:
        return rows.use > 0
    daily = np.log10(rows.use / rows.month.dt.days_in_month)
    wide = rows.assign(daily=daily).pivot(index="zone", columns="month", values="daily")
    gross = gross_errors(wide.to_numpy(), wide.columns.month.to_numpy())
    at = wide.index.get_indexer(rows.zone), wide.columns.get_indexer(rows.month)
    return pd.Series(gross[at], rows.index)


def _with_covariates_filled(
    rows: pd.DataFrame, findings: list[Finding]
) -> tuple[pd.DataFrame, list[Finding]]:
    """Carry a yearly figure over the months that lack it, as the latest year often does."""
    names = [column for column in rows if column not in OWN_COLUMNS]
    filled = rows.groupby("zone")[["households", *names]].transform(lambda v: v.ffill().bfill())
    gaps = (filled.notna() & rows[filled.columns].isna()).any()
    findings = findings + finding_if_any(
        "history_covariate_gaps",
        gaps.index[gaps],
        "Columns that describe the region are empty in some months.",
        "The zone's previous value was used, or else its first.",
    )
    return rows.assign(**filled)[[*OWN_COLUMNS, *names]].reset_index(drop=True), findings
