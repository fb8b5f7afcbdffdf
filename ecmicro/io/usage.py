"""Reading utilities' tables of use by area and month into tidy rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.findings import Finding, finding_if_any
from ecmicro.io import dates
from ecmicro.io.batches import is_database, is_streamed, open_stream
from ecmicro.io.bill_columns import HoldsBills, holds_bills
from ecmicro.io.columns import key, missing_column, require_roles
from ecmicro.io.ids import read_ids
from ecmicro.io.tables import Table, read_each
from ecmicro.io.usage_columns import (
    RESIDENTIAL,
    ROLES,
    UsageColumns,
    lengthened,
    unit_of,
    usage_columns,
    wanted_labels,
)

CELL = ["area_id", "month"]
VALUES = ["usage", "households", "hec"]
SIDE_TABLE_SHARE = 0.05
MOST_CONFLICTS_SHARE = 0.1


@dataclass(frozen=True)
class UsageOptions:
    """How to read usage files. `ecmicro.read_usage` describes each option."""

    columns: Mapping[str, str] = field(default_factory=dict)
    classes: Sequence[str] = ()
    id_pattern: str | None = None
    unit: str | None = None
    sheets: Sequence[str] = ()
    decimal: str | None = None
    table: str | None = None


@dataclass
class UsageRows:
    """One table's rows.

    Attributes
    ----------
    rows
        ``area_id``, ``month`` (counted from January 1970), ``usage``, ``households``, ``hec``,
        ``merged`` and ``flag``.
    unit
        None if the table does not name it.
    maybe_average
        The name of the usage column, if nothing says that it holds totals.
    """

    table: Table
    rows: pd.DataFrame
    unit: str | None
    maybe_average: str | None


def read_usage_rows(source: Any, options: UsageOptions) -> list[UsageRows]:
    """Return the rows of each usage table in a file, or raise `HoldsBills`."""
    if is_streamed(source) and holds_bills(
        open_stream(source, options.table).head, options.columns
    ):
        raise HoldsBills
    if not isinstance(source, Path | pd.DataFrame) or is_database(source):
        raise InputError("A database table must hold bills, with a column of accounts.")
    interpret = partial(_interpret, options=options)
    parts = read_each(source, interpret, sheets=options.sheets, decimal=options.decimal)
    if len(parts) > 1 and not options.sheets and all(part.table.sheet for part in parts):
        return _sheets_meant(parts, options.classes)
    return parts


def _interpret(table: Table, options: UsageOptions) -> UsageRows:
    if holds_bills(table, options.columns):
        raise HoldsBills
    require_roles(options.columns, ROLES)
    table = lengthened(table, options.columns)
    columns = usage_columns(table, options.columns, options.classes)
    _fill_merged_cells(table, columns)
    labels = _keep_classes(table, columns, options.classes)
    values, unit = _values(table, columns, options.unit)
    ids = read_ids(table, columns.area_id, options.id_pattern)
    has_value = values.notna().any(axis=1).to_numpy()
    months = _months(table, columns, has_value)
    rows = values.assign(area_id=ids.array, month=months, merged=_is_merged(table, columns))
    rows["flag"] = table.text("flag").astype("category").array if "flag" in table.frame else None
    if columns.hec and re.search("daily|perday", key(table.heading(columns.hec))):
        first_days = pd.DatetimeIndex(np.nan_to_num(months).astype(int).astype("M8[M]"))
        rows["hec"] *= first_days.days_in_month.to_numpy()
    nameless = ids.eq("").to_numpy()
    table.findings += finding_if_any(
        "no_area_id",
        [f"{table.source}, row {number}" for number in rows.index[nameless & has_value]],
        "Rows have values but no area.",
        "They were left out.",
    )
    kept = ~nameless & ~np.isnan(months)
    rows = rows[kept].astype({"month": int})
    if rows.empty:
        raise InputError(f"{table.source}: no row has both an area and a month.")
    if labels is not None and labels.nunique() > 1:
        rows = _add_up_classes(rows, labels.to_numpy()[kept])
    else:
        _require_one_row_per_cell(table, columns, rows)
    is_total = "usage" in options.columns or re.search("tot|sum", key(columns.usage or "total"))
    may_be_average = not (is_total or columns.households or columns.hec)
    return UsageRows(table, rows, unit, columns.usage if may_be_average else None)


def _fill_merged_cells(table: Table, columns: UsageColumns) -> None:
    """Repeat a label down its block where, as in a pivot table, only the first row shows it."""
    for column in filter(
        None, (columns.area_id, columns.month, columns.year, columns.customer_class)
    ):
        cells = table.text(column)
        blank = cells.eq("")
        if blank.mean() >= 0.5 and not blank.iloc[0]:
            table.frame[column] = cells.mask(blank).ffill()
            table.findings += finding_if_any(
                "labels_filled_down",
                [f"{table.source}: {column}"],
                "A column shows each label only on the first row of its block.",
                "The label was applied to the rows below it.",
            )


def _keep_classes(table: Table, columns: UsageColumns, classes: Sequence[str]) -> pd.Series | None:
    """Narrow the table to the wanted customer classes, and return each remaining row's class."""
    if columns.customer_class is None:
        if classes and not columns.class_in_names and table.sheet is None:
            raise missing_column(table, "class", "the customer class")
        return None
    labels = table.text(columns.customer_class)
    wanted = wanted_labels(table.source, labels.unique().tolist(), classes)
    table.findings += finding_if_any(
        "no_class",
        [f"{table.source}, row {number}" for number in labels.index[labels.eq("")]],
        "Rows name no customer class.",
        "They were left out.",
    )
    kept = labels.isin(wanted)
    table.frame = table.frame[kept]
    return labels[kept].map({label: key(label) for label in wanted})


def _values(
    table: Table, columns: UsageColumns, stated: str | None
) -> tuple[pd.DataFrame, str | None]:
    values = pd.DataFrame(np.nan, table.frame.index, VALUES)
    unit = None
    if columns.hec:
        unit, factor = unit_of(table, columns.hec, None if columns.usage else stated)
        values["hec"] = table.numbers(columns.hec).to_numpy() * factor
    if columns.usage:
        total_unit, factor = unit_of(table, columns.usage, stated)
        values["usage"] = table.numbers(columns.usage).to_numpy() * factor
        if unit and total_unit and unit != total_unit:
            raise InputError(
                f"{table.source}: {columns.usage!r} is in {total_unit} but {columns.hec!r} in "
                f"{unit}. Name the one to use with --column hec=NAME."
            )
        unit = total_unit or unit
    if columns.households:
        values["households"] = table.numbers(columns.households).to_numpy()
    return values, unit


def _months(table: Table, columns: UsageColumns, has_value: np.ndarray) -> np.ndarray:
    """Return each row's month, with NaN only on rows that hold no value either."""
    codes, distinct = pd.factorize(table.text(columns.month))
    of_year = np.array([dates.month_of_year(text) for text in distinct], float)
    if np.isfinite(of_year[codes]).mean() <= 0.5:
        months = np.array(dates.to_months(distinct, table.source), float)[codes]
    elif columns.year is None:
        raise missing_column(table, "year", f"the year, which {columns.month!r} does not give")
    else:
        year_codes, year_texts = pd.factorize(table.text(columns.year))
        years = np.array([dates.year_number(text) for text in year_texts], float)[year_codes]
        _require_read(table, columns.year, np.isnan(years) & has_value, "is not a year.")
        months = (years - 1970) * 12 + of_year[codes] - 1
    _require_read(
        table, columns.month, np.isnan(months) & has_value, "is not a month. Write it as YYYY-MM."
    )
    return months


def _require_read(table: Table, column: str, unread: np.ndarray, problem: str) -> None:
    if unread.any():
        raise table.cell_error(column, table.text(column)[unread].iloc[0], problem)


def _is_merged(table: Table, columns: UsageColumns) -> np.ndarray | bool:
    if columns.merged is None:
        return False
    return table.text(columns.merged).str.fullmatch(r"(?i)y|yes|t|true|1").to_numpy()


def _add_up_classes(rows: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    rows = rows.assign(label=labels).drop_duplicates([*CELL, "label"], keep="last")
    rows["usage"] = rows.usage.fillna(rows.hec * rows.households)
    if rows.usage.isna().all():
        raise InputError("Averages of several classes cannot be added up without their counts.")
    rows.loc[rows.usage.isna(), "households"] = np.nan
    grouped = rows.groupby(CELL, observed=True)
    totals = grouped[["usage", "households"]].sum(min_count=1).join(grouped.merged.any())
    return totals.reset_index().assign(hec=np.nan, flag=None)


def _require_one_row_per_cell(table: Table, columns: UsageColumns, rows: pd.DataFrame) -> None:
    """Refuse a table that is split further than by area and month: its rows are not revisions."""
    repeated = rows[rows.duplicated(CELL, keep=False)]
    rivals = repeated.drop_duplicates(CELL + VALUES)
    conflicts = rivals.duplicated(CELL).sum()
    if conflicts <= max(2, MOST_CONFLICTS_SHARE * len(rows)):
        return
    area, month = rivals[rivals.duplicated(CELL)].iloc[0][CELL]
    same_cell = table.frame.loc[rivals.index[rivals.area_id.eq(area) & rivals.month.eq(month)]]
    values = (columns.usage, columns.households, columns.hec)
    differing = [c for c in same_cell if c not in values and same_cell[c].nunique() > 1]
    cause = f" They differ in {quote_some(differing)}." if differing else ""
    raise InputError(
        f"{table.source}: {conflicts:,} rows repeat an area and month with other values, such as "
        f"{area!r} in {pd.Period(ordinal=month, freq='M')}.{cause} Total them by area "
        "and month, or "
        "name the column that splits them with --column class=NAME and choose with --class."
    )


def _sheets_meant(parts: list[UsageRows], classes: Sequence[str]) -> list[UsageRows]:
    """Keep the sheets that are parts of one table, as a sheet for each year or county is."""
    names = [str(part.table.sheet) for part in parts]
    named = RESIDENTIAL if not classes else "|".join(re.escape(key(name)) for name in classes)
    parts = [
        p for p, name in zip(parts, names, strict=True) if re.search(named, key(name))
    ] or parts
    main = max(parts, key=lambda part: len(part.rows))
    main_areas = main.rows.area_id.unique().astype(str)
    parts = [
        part
        for part in parts
        if len(part.rows) >= SIDE_TABLE_SHARE * len(main.rows)
        or part.rows.area_id.isin(main_areas).any()
    ]
    kept = [str(part.table.sheet) for part in parts]
    stacked = pd.concat([part.rows[CELL + VALUES] for part in parts]).drop_duplicates()
    if stacked.duplicated(CELL).mean() > MOST_CONFLICTS_SHARE:
        raise InputError(
            f"{main.table.source}: the sheets {quote_some(kept, 6)} give different values for the "
            "same areas and months. Choose with --sheet NAME."
        )
    main.table.findings += _left_out([name for name in names if name not in kept])
    return parts


def _left_out(sheets: list[str]) -> list[Finding]:
    return finding_if_any(
        "sheet_left_out",
        sheets,
        "Sheets hold another class, or a small side table about other areas.",
        "They were left out. Name every sheet wanted to read them too.",
    )
