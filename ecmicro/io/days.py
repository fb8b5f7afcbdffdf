"""The day or month that each row of a table is about."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io import dates
from ecmicro.io.columns import find_column, missing_column
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import MONTH, YEAR

DATE = (r"date", r"(obs|observation|local|valid)?(date|time|datetime|timestamp)(utc|local)?")
DAY = (r"day|dy|dd|dayofmonth",)


def to_days(texts: Sequence[str], source: str) -> np.ndarray:
    """Read the distinct cells of a column as days: a month is its first, and the unreadable NaT.

    >>> to_days(["13/02/2024", "01/03/2024", "soon"], "a.csv").astype(str).tolist()
    ['2024-02-13', '2024-03-01', 'NaT']
    """
    days = np.full(len(texts), np.datetime64("NaT"), "datetime64[D]")
    for position, (text, month) in enumerate(
        zip(texts, dates.to_months(texts, source), strict=True)
    ):
        if month is not None:
            reading = next(r for r in dates.readings(text) if r.month == month % 12 + 1)
            days[position] = np.datetime64(month, "M") + np.timedelta64((reading.day or 1) - 1, "D")
    return days


def parse_day(text: object) -> np.datetime64:
    """Read the day that an option gives."""
    if np.isnat(day := to_days([str(text)], "The first or last day")[0]):
        raise InputError(f"{text!r} is not a day. Write YYYY-MM-DD.")
    return day


def read_days(
    table: Table, needed: np.ndarray, chosen: Mapping[str, str] | None = None
) -> tuple[np.ndarray, pd.Series]:
    """Return each row's day, from one column or from year, month and day, and its time of day.

    Parameters
    ----------
    needed
        The rows that must have a date. Any other is NaT if it has none.
    """
    chosen = chosen or {}
    day = find_column(table, "day", DAY, chosen)
    column = find_column(table, "date", () if "month" in chosen else DATE, chosen)
    column = column or find_column(table, "month", (*MONTH, "monthofyear"), chosen) or day
    if column is None:
        raise missing_column(table, "date", "the date or the month")
    of_year = _each(table, column, dates.month_of_year)
    if np.isfinite(of_year).mean() <= 0.5:
        codes, distinct = pd.factorize(table.text(column))
        days = to_days(distinct, table.source)[codes]
        _require(table, column, np.isnat(days) & needed, "a date. Write YYYY-MM-DD or YYYY-MM.")
        clock = pd.Series(distinct).str.extract(r"(\d?\d:\d\d.*)$")[0].fillna("")
        return days, pd.Series(clock.to_numpy()[codes], table.frame.index)
    year = find_column(table, "year", YEAR, chosen)
    if year is None:
        raise missing_column(table, "year", f"the year, which {column!r} does not give")
    years = _each(table, year, dates.year_number)
    _require(table, year, np.isnan(years) & needed, "a year.")
    _require(table, column, np.isnan(of_year) & needed, "a month.")
    parts = {"year": years, "month": of_year, "day": table.numbers(day).to_numpy() if day else 1}
    days = pd.to_datetime(pd.DataFrame(parts), errors="coerce").to_numpy("datetime64[D]")
    _require(table, day or column, np.isnat(days) & needed, "a day of its month.")
    hour = find_column(table, "hour", ("hour|hr",))
    return days, table.text(hour) if hour else pd.Series("", table.frame.index)


def _each(table: Table, column: str, read: Callable[[str], int | None]) -> np.ndarray:
    codes, distinct = pd.factorize(table.text(column))
    return np.array([read(text) for text in distinct], float)[codes]


def _require(table: Table, column: str, unread: np.ndarray, kind: str) -> None:
    if unread.any():
        raise table.cell_error(column, table.text(column)[unread].iloc[0], f"is not {kind}")
