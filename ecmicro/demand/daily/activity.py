"""Indices of human activity as they are published: COVID stringency, mobility and GDP."""

import re

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.columns import find_column, key, missing_column
from ecmicro.io.dates import looks_like_date, year_number
from ecmicro.io.days import read_days, to_days
from ecmicro.io.files import PathLike
from ecmicro.io.tables import Table, read_each

NATION = r"country(region)?(code|name)?|isocode|location|entity|code|geo"
PART = r"region(code|name)|subregion1|iso31662code"
FINER = r"city(code|name)|subregion2|metroarea"
STRINGENCY = (r"stringency(index)?(average)?", r"stringency.*")
GDP = (r"gdp", r".*gdp.*", r"(obs)?value")
QUARTER = (r"quarter|qtr|(time)?period|(observation)?date|time", r"year")


def read_stringency(source: PathLike | pd.DataFrame, country: str | None = None) -> pd.Series:
    """Read the Oxford stringency index by date, from a column for each day or a row for each."""

    def interpret(table: Table) -> pd.Series:
        table = _rows_of(table, country)
        if len(days := [name for name in table.frame if looks_like_date(name)]) < 2:
            return _by_date(table, "stringency", STRINGENCY)
        cells = table.frame[days].iloc[0].rename("stringency").to_frame()
        values = Table.from_frame(cells, table.source).numbers("stringency").to_numpy()
        return _in_order(values, to_days(days, table.source), table, "stringency")

    return pd.concat(read_each(source, interpret)).groupby(level=0).last()


def read_mobility(source: PathLike | pd.DataFrame, country: str | None = None) -> pd.Series:
    """Read the change in presence at workplaces by date, in percent, from Google's reports."""
    found = read_each(
        source, lambda t: _by_date(_rows_of(t, country), "workplaces", ("workplace.*",))
    )
    return pd.concat(found).groupby(level=0).last()


def smoothed_mobility(workplaces: pd.Series, holiday: pd.Series) -> pd.Series:
    """Remove holidays and weekends, which the models have already, so that vacations remain.

    A holiday takes the value of the day before, and each day the mean of the week around it.
    """
    daily = workplaces.asfreq("D")
    ordinary = daily.mask(holiday.reindex(daily.index).gt(0)).ffill(limit=7)
    return ordinary.rolling(7, min_periods=4, center=True).mean()


def read_gdp(source: PathLike | pd.DataFrame, country: str | None = None) -> pd.Series:
    """Read quarterly, monthly or yearly GDP, and give each day the value of its period."""

    def interpret(table: Table) -> pd.Series:
        table = _rows_of(table, country)
        when = find_column(table, "quarter", QUARTER) or table.frame.columns[0]
        others = [name for name in table.frame if name != when]
        column = others[0] if len(others) == 1 else find_column(table, "gdp", GDP, among=others)
        if column is None:
            raise missing_column(table, "gdp", "GDP")
        values, cells = table.numbers(column).dropna(), table.text(when)
        if year := find_column(table, "year", ("year",), among=others):
            cells = table.text(year) + " Q" + cells.str.lstrip("Qq")
        starts = to_days([_period_start(cell) for cell in cells[values.index]], table.source)
        if np.isnat(starts).any():
            unread = table.text(when)[values.index[np.isnat(starts)][0]]
            raise table.cell_error(when, unread, "is not a quarter. Write such as 2021-Q3.")
        return _in_order(values.to_numpy(), starts, table, "gdp")

    gdp = pd.concat(read_each(source, interpret)).groupby(level=0).last()
    gap = gdp.index.to_series().diff().median().days if len(gdp) > 1 else 90
    periods = gdp.index.to_period("M" if gap < 45 else "Q" if gap < 200 else "Y")
    days = pd.date_range(periods[0].start_time, periods[-1].end_time.normalize(), unit="us")
    return gdp.groupby(periods).last().reindex(days.to_period(periods.freq)).set_axis(days)


def _period_start(cell: str) -> str:
    if quarter := re.fullmatch(r"(\d{4})[qt]([1-4])|[qt]([1-4])(\d{4})", key(cell)):
        return f"{quarter[1] or quarter[4]}-{3 * int(quarter[2] or quarter[3]) - 2:02}-01"
    return f"{year}-01-01" if (year := year_number(cell)) else cell


def _by_date(table: Table, name: str, patterns: tuple[str, ...]) -> pd.Series:
    if (column := find_column(table, name, patterns)) is None:
        raise missing_column(table, name, name)
    values = table.numbers(column).to_numpy()
    return _in_order(values, read_days(table, np.isfinite(values))[0], table, name)


def _in_order(values: np.ndarray, days: np.ndarray, table: Table, name: str) -> pd.Series:
    series = pd.Series(values, pd.DatetimeIndex(days).as_unit("us"), name=name).dropna()
    if series.empty:
        raise InputError(f"{table.source} has no value of {name} for this place.")
    if (series.groupby(level=0).nunique() > 1).mean() > 0.2:
        raise InputError(f"{table.source} has several series of {name}. Keep one.")
    return series.groupby(level=0).last()


def _rows_of(table: Table, country: str | None) -> Table:
    """Keep the rows of the country, or of its part where the file has that, such as ``US-CA``."""
    table.option = None

    def labels(pattern: str) -> pd.DataFrame:
        columns = [name for name in table.frame if re.fullmatch(pattern, key(name))]
        cells = {
            c: table.text(c).str.casefold().str.replace(r"[\W_]", "", regex=True) for c in columns
        }
        return pd.DataFrame(cells, table.frame.index)

    nations, parts = labels(NATION), labels(PART)
    keep = labels(FINER).eq("").all(axis=1)
    if country and nations.shape[1]:
        keep &= nations.isin(_spellings(re.split(r"[-_ /]", country.strip())[0])).any(axis=1)
    elif len(nations.drop_duplicates()) > 1 and nations.shape[1]:
        raise InputError(f"{table.source} covers several countries. Choose one with --country.")
    own = keep & parts.eq(key(country or "none")).any(axis=1)
    keep = own if own.any() else keep & parts.eq("").all(axis=1)
    if not keep.any():
        has = quote_some(table.text(nations.columns[0]).unique()) if nations.shape[1] else "regions"
        raise InputError(f"{table.source} has no national rows for {country!r}. It has {has}.")
    table.frame = table.frame[keep]
    return table


def _spellings(code: str) -> list[str]:
    """Return the keys of a country's name and of its two- and three-letter codes."""
    from holidays.registry import COUNTRIES

    spellings = ([key(name) for name in names] for names in COUNTRIES.values())
    return next((names for names in spellings if key(code) in names), [key(code)])
