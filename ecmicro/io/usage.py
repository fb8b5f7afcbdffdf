"""Reading utilities' tables of use by area and month into tidy rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.io import dates, fuels
from ecmicro.io.batches import is_database, is_streamed, open_stream
from ecmicro.io.bill_columns import HoldsBills, holds_bills
from ecmicro.io.columns import advice, key, missing_column, require_roles, words
from ecmicro.io.energy_columns import UsageOptions, column_kind
from ecmicro.io.ids import read_ids
from ecmicro.io.labels import RESIDENTIAL, Kind
from ecmicro.io.tables import NotThisTable, Table, read_each
from ecmicro.io.usage_columns import ROLES, UsageColumns, lengthened, usage_columns

CELL = ["area_id", "month"]
VALUES = ["usage", "households", "hec"]
MOST_SEGMENTS = 60
SIDE_TABLE_SHARE = 0.05
MOST_CONFLICTS_SHARE = 0.1
WHOLE_YEAR = r"(?i)(\d{4}\s*)?(totals?|annual|year|ytd|all)(\s*(total|months|\d{4}))?"


@dataclass
class UsageRows:
    """One table's rows, in the table's own units.

    Attributes
    ----------
    rows
        By row number: ``area_id``, ``month`` (counted from January 1970), ``usage``,
        ``households``, ``hec``, ``merged``, ``flag``, the ``kind`` as a position in ``kinds``, and
        the ``position`` in the table.
    maybe_average
        The name of the usage column, if nothing says that it holds totals.
    """

    table: Table
    columns: UsageColumns
    rows: pd.DataFrame
    kinds: list[Kind]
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
    parts = read_each(source, interpret, sheets=options.sheet, decimal=options.decimal)
    if len(parts) > 1 and not options.sheet and all(part.table.sheet for part in parts):
        return _sheets_meant(parts, options.customer_class)
    return parts


def _interpret(table: Table, options: UsageOptions) -> UsageRows:
    if holds_bills(table, options.columns):
        raise HoldsBills
    require_roles(options.columns, ROLES)
    table = lengthened(table, options.columns)
    columns = _columns(table, options)
    classed = columns.labels.of("class") or columns.class_in_names or table.sheet is not None
    if options.customer_class and not classed:
        raise missing_column(table, "class", "the customer class")
    _fill_merged_cells(table, columns)
    _drop_yearly_totals(table, columns)
    rows, kinds = _values(table, columns, options.unit)
    at = rows.position.to_numpy()
    has_value = np.bincount(at, rows[VALUES].notna().any(axis=1), len(table.frame)) > 0
    ids, months = (
        read_ids(table, columns.area_id, options.id_pattern),
        _months(table, columns, has_value),
    )
    rows = rows.assign(
        area_id=ids.array[at],
        month=months[at],
        merged=_is_merged(table, columns)[at],
        flag=_flags(table, columns)[at],
    )
    if columns.hec and re.search("daily|perday", key(table.heading(columns.hec))):
        first_days = pd.DatetimeIndex(np.nan_to_num(months[at]).astype(int).astype("M8[M]"))
        rows["hec"] *= first_days.days_in_month.to_numpy()
    nameless = rows.area_id.eq("")
    lost = rows[nameless & has_value[at]]
    table.findings += finding_if_any(
        "no_area_id",
        [f"{table.source}, row {number}" for number in lost.index],
        "Rows have values but no area.",
        "They were left out.",
        severity_of(len(lost) / len(rows), lost.usage.abs().sum() / (rows.usage.abs().sum() or 1)),
    )
    rows = rows[~nameless & rows.month.notna()].astype({"month": int})
    if rows.empty:
        raise InputError(f"{table.source}: no row has both an area and a month.")
    usage = next(iter(columns.usage), None)
    is_total = "usage" in options.columns or re.search("tot|sum", key(usage or "total"))
    may_be_average = not (is_total or columns.households or columns.hec)
    return UsageRows(table, columns, rows, kinds, usage if may_be_average else None)


def _columns(table: Table, options: UsageOptions) -> UsageColumns:
    """Recognise the columns. Bills that pass for totals would escape the privacy rule."""
    bills = f"If each row is one account's bill, say {advice('account_id', 'NAME')}"
    try:
        columns = usage_columns(table, options)
    except NotThisTable as error:
        raise NotThisTable(f"{error} {bills} first.") from None
    for column in columns.labels.of("segment", "part", "class"):
        if table.text(column).nunique() > MOST_SEGMENTS:
            raise InputError(
                f"{table.source}: {column!r} has too many values for a label. {bills}."
            )
    return columns


def _fill_merged_cells(table: Table, columns: UsageColumns) -> None:
    """Repeat a label down its block where, as in a pivot table, only the first row shows it."""
    for column in filter(
        None, (columns.area_id, columns.month, columns.year, *columns.labels.of("class"))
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


def _drop_yearly_totals(table: Table, columns: UsageColumns) -> None:
    yearly = table.text(columns.month).str.fullmatch(WHOLE_YEAR)
    if yearly.any() and not yearly.all():
        table.findings += finding_if_any(
            "rows_without_data",
            [f"{table.source}, row {number}" for number in table.frame.index[yearly]],
            "Rows hold totals, notes or a repeated header.",
            "They were not read as data.",
        )
        table.frame = table.frame[~yearly]


def _values(
    table: Table, columns: UsageColumns, stated: str | None
) -> tuple[pd.DataFrame, list[Kind]]:
    """Return `VALUES`, ``kind`` and ``position``, with the rows once for each column of use."""
    values = pd.DataFrame(np.nan, table.frame.index, VALUES).assign(
        position=range(len(table.frame))
    )
    if columns.households:
        values["households"] = table.numbers(columns.households).to_numpy()
    of_average = (
        column_kind(table, columns.hec, None if columns.usage else stated)
        if columns.hec
        else Kind()
    )
    names = columns.labels.columns
    codes, distinct = np.zeros(len(values), int), [()]
    if names:
        codes, distinct = pd.MultiIndex.from_arrays([table.text(c) for c in names]).factorize()
    frames, kinds = [], list[Kind]()
    for column, kind in (columns.usage or {"": of_average}).items():
        kind = kind if kind.unit else kind._replace(unit=of_average.unit)
        rows = values.assign(kind=codes + len(kinds))
        if column:
            rows["usage"] = table.numbers(column).to_numpy()
        if columns.hec and len(columns.usage) < 2:
            rows["hec"] = table.numbers(columns.hec).to_numpy() * _ratio(table, of_average, kind)
        frames.append(rows)
        kinds += [
            columns.labels.kind(dict(zip(names, each, strict=True)), kind) for each in distinct
        ]
    return pd.concat(frames), kinds


def _ratio(table: Table, average: Kind, total: Kind) -> float:
    """Return what one unit of the averages is in that of the totals, as kWh are beside MWh."""
    ours, theirs = (fuels.UNITS.get(name) for name in (average.unit or "kWh", total.unit))
    if not (ours and theirs) or (not average.unit and theirs.fuel != fuels.ELECTRICITY):
        return average.scale / total.scale
    if (ours.fuel, ours.is_volume) != (theirs.fuel, theirs.is_volume):
        raise InputError(
            f"{table.source}: the totals are in {total.unit} but the averages in {average.unit}. "
            "Name the one to use with --column hec=NAME."
        )
    return ours.size * average.scale / (theirs.size * total.scale)


def _flags(table: Table, columns: UsageColumns) -> pd.Categorical:
    """Return the flags of a panel that ecmicro wrote, and mask where a count is withheld."""
    flags = table.text("flag") if "flag" in table.frame else pd.Series("", table.frame.index)
    if columns.households:
        # Such as "<15" or "*". The use beside it is of too few accounts.
        uncounted = table.numbers(columns.households).isna().to_numpy()
        flags = flags.mask(uncounted & table.text(columns.households).ne("").to_numpy(), "masked")
    return pd.Categorical(flags)


def _months(table: Table, columns: UsageColumns, has_value: np.ndarray) -> np.ndarray:
    """Return each row's month, with NaN only on rows that hold no value either."""
    codes, distinct = pd.factorize(table.text(columns.month))
    distinct = [_last_month_of_quarter(text) for text in distinct]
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


def _last_month_of_quarter(text: str) -> str:
    """Date a calendar quarter's use as a bill of three months is. Other text stays as it is."""
    found = re.fullmatch(r"(?i)(\d{4})\W*q([1-4])|q([1-4])\W*(\d{4})", text)
    return f"{found[1] or found[4]}-{3 * int(found[2] or found[3]):02}" if found else text


def _require_read(table: Table, column: str, unread: np.ndarray, problem: str) -> None:
    if unread.any():
        raise table.cell_error(column, table.text(column)[unread].iloc[0], problem)


def _is_merged(table: Table, columns: UsageColumns) -> np.ndarray:
    if columns.merged is None:
        return np.zeros(len(table.frame), bool)
    return table.text(columns.merged).str.fullmatch(r"(?i)y|yes|t|true|1").to_numpy()


def _sheets_meant(parts: list[UsageRows], classes: Sequence[str]) -> list[UsageRows]:
    """Keep the sheets that are parts of one table, as a sheet for each year or county is."""
    names = [str(part.table.sheet) for part in parts]
    named = RESIDENTIAL if not classes else "|".join(re.escape(key(name)) for name in classes)
    parts = [
        p
        for p, name in zip(parts, names, strict=True)
        if re.search(named, key(name) if classes else " ".join(words(name)))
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
    labelled = [
        p.rows[CELL + VALUES].assign(kind=p.rows.kind.map(dict(enumerate(p.kinds)))) for p in parts
    ]
    if (
        pd.concat(labelled).drop_duplicates().duplicated([*CELL, "kind"]).mean()
        > MOST_CONFLICTS_SHARE
    ):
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
