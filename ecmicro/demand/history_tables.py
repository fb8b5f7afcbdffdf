"""A table of monthly use with its weather, for one region or for several."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, merge_findings, severity_of
from ecmicro.core.names import as_names
from ecmicro.core.spelling import takes
from ecmicro.demand.history import History
from ecmicro.demand.options import HISTORY
from ecmicro.io.attributes import INCOME
from ecmicro.io.columns import find_column, key, missing_column, named_column, require_roles
from ecmicro.io.days import read_days
from ecmicro.io.energy_columns import HEC, HOUSEHOLDS, unit_of
from ecmicro.io.files import PathLike
from ecmicro.io.ids import read_ids
from ecmicro.io.tables import Table, read_each
from ecmicro.panel.screening import FLAG_MEANINGS, gross_errors
from ecmicro.weather.aggregation import zone_labels
from ecmicro.weather.model import ONE_PLACE
from ecmicro.weather.reading import surface_weather
from ecmicro.weather.settings import Reading
from ecmicro.weather.tables import table_weather
from ecmicro.weather.variables import AIR_TEMPERATURES

ROLES = (
    "month", "year", "date", "temperature", "tmin", "tmax", "precipitation", "households",
    "lon", "lat",
)  # fmt: skip
COVARIATES = {
    "income": (*INCOME, r"(annual|mean|average)?(salary|wages?)|incomeper(head|capita|person)"),
    "population": (r"(total|resident)?(population|pop)|residents|inhabitants",),
}
OWN_COLUMNS = ("zone", "month", "use", "households")


@takes(HISTORY)
def read_history(
    source: PathLike | pd.DataFrame,
    target: str,
    *,
    by: str | None = None,
    covariates: str | Sequence[str] | None = None,
    per_household: bool | None = None,
    columns: Mapping[str, str] | None = None,
    unit: str | None = None,
    temperature_unit: str | None = None,
    precipitation_unit: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> History:
    """Read one row for each month, or for each month and group, with use and weather.

    Parameters
    ----------
    source
        A table or a DataFrame, such as a study's ``zone_history.csv``.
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
    unit
        Of the target, such as ``kWh`` or ``therms``, if neither its heading nor a ``unit`` column
        says.
    temperature_unit, precipitation_unit, sheet, decimal
        As for `read_weather`.

    Returns
    -------
    History
        Without the months whose use is not positive or is a gross error.

    Examples
    --------
    >>> months = pd.period_range("2020-01", periods=36, freq="M")
    >>> rows = pd.DataFrame({"month": months, "hec": 40, "unit": "therms", "tmean_c": 15})
    >>> read_history(rows, "hec")
    therms per household and weather of 1 zone from 2020-01 to 2022-12
    """
    chosen, named = dict(columns or {}), None if covariates is None else as_names(covariates)
    require_roles(chosen, ROLES)

    def interpret(table: Table) -> History:
        column = named_column(table, target)
        table, zone = _with_zone_column(table, by)
        rows = _rows(table, column, zone, named, chosen)
        reading = Reading(
            chosen | {"zone": zone},
            temperature_unit,
            precipitation_unit,
            wanted=(*AIR_TEMPERATURES, "pr").__contains__,
            option="--column",
        )
        weather = surface_weather([table_weather(table, reading, [column]).weather()])
        name, factor = unit_of(table, column, unit or _unit_in_rows(table, column))
        is_average = any(re.fullmatch(pattern, key(column)) for pattern in HEC)
        rows, findings = _screened(rows.assign(use=rows.use * factor), table.source)
        labels = zone_labels(rows.zone)
        months = pd.period_range(rows.month.min(), rows.month.max(), name="month")
        wide = {
            each: rows.pivot(index="zone", columns="month", values=each).reindex(
                labels, columns=months
            )
            for each in rows.columns.drop(["zone", "month"])
        }
        if "tas" not in weather:
            raise missing_column(table, "temperature", "the mean temperature")
        return History(
            wide.pop("use"),
            wide.pop("households"),
            weather.map_fields(lambda each: each.at(labels)),
            labels.to_series(),
            name,
            column,
            is_average if per_household is None else per_household,
            wide,
            findings=tuple(merge_findings([*weather.findings, *findings])),
        )

    found = read_each(source, interpret, sheets=[sheet] if sheet else (), decimal=decimal)
    if len(found) > 1:
        raise InputError(f"{source}: several tables hold {target!r}. Choose one with --sheet.")
    return found[0]


def _with_zone_column(table: Table, by: str | None) -> tuple[Table, str]:
    """Return the table with a column that names every row's zone, and that column's name."""
    column = named_column(table, by) if by else find_column(table, "zone", ("zone",))
    if column is None:
        return replace(table, frame=table.frame.assign(zone=ONE_PLACE)), "zone"
    # A spreadsheet names a zone once, in a cell merged over its rows.
    names = read_ids(table, column).astype(str).replace("", None).ffill()
    if names.isna().any():
        raise table.cell_error(column, "", "names no zone. Fill it in.")
    return replace(table, frame=table.frame.assign(**{column: names})), column


def _unit_in_rows(table: Table, target: str) -> str | None:
    """Return what a ``unit`` column says, unless the target's own heading names a unit."""
    column = find_column(table, "unit", (r"units?|uom|unitofmeasure",))
    if column is None or unit_of(table, target, None)[0]:
        return None
    units = table.text(column)[table.text(column).ne("")]
    if units.map(key).nunique() > 1:
        raise InputError(
            f"{table.source}: {column!r} mixes {quote_some(units.unique())}. Keep one unit."
        )
    return next(iter(units), None)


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


def _screened(rows: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[Finding]]:
    """Leave out the months whose use cannot be right, and say which."""
    rows = rows.sort_values(["zone", "month"], ignore_index=True)
    findings: list[Finding] = []

    def without(unfit: pd.Series, code: str, message: str) -> pd.DataFrame:
        cases = rows.zone[unfit] + " " + rows.month[unfit].astype(str)
        severity = severity_of(unfit.mean())
        findings.extend(
            finding_if_any(code, cases, message, "Those months were left out.", severity)
        )
        return rows[~unfit]

    rows = without(rows.use <= 0, "history_not_positive", "A month's use is zero or negative.")
    rows = without(_gross(rows), "history_gross_error", FLAG_MEANINGS["gross_error"])
    if rows.empty:
        raise InputError(f"{source}: no month has use above zero.")
    return _with_covariates_filled(rows, findings)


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
    gaps = filled.notna() & rows[filled.columns].isna()
    findings = findings + finding_if_any(
        "history_covariate_gaps",
        gaps.columns[gaps.any()],
        "Columns that describe the region are empty in some months.",
        "The zone's previous value was used, or else its first.",
        severity_of(*gaps.mean()),
    )
    return rows.assign(**filled)[[*OWN_COLUMNS, *names]].reset_index(drop=True), findings
