"""Facts about areas, such as income, from the area file or from tables joined to it by id."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.columns import find_column, key, named_column
from ecmicro.io.energy_columns import HOUSEHOLDS
from ecmicro.io.tables import Table

INCOME = (
    r"income",
    r"(median|med|mean|average|avg)?(household|hh)?(income|inc)(usd|\d{4})?|mhi|b19013e?0*1e?",
    r"(?!.*(margin|moe|error|low|pct|percent|share|class|group|rank))(.*(median|mean|percapita).*income.*)",
)
NAME = ("name", "areaname", "namelsad", "namelsad10", "namelsad20", "label", "geodisplaylabel")


def attribute_columns(table: Table, chosen: Mapping[str, str], skip: list[str]) -> pd.DataFrame:
    """Return the table's columns, typed, with ``income``, ``households`` and ``name`` so called.

    ``chosen`` maps further new names to the columns that they are for.
    """
    free = [column for column in table.frame if column not in skip]
    roles = {name: named_column(table, column) for name, column in chosen.items()}
    for role, patterns in (("income", INCOME), ("households", HOUSEHOLDS)):
        if column := find_column(table, role, patterns, chosen, among=free):
            roles[role] = column
    by_key = {key(column): column for column in free}
    if "name" not in roles and (label := next((by_key[n] for n in NAME if n in by_key), None)):
        roles["name"] = label
    rest = {c: c for c in free if c not in roles.values() and c not in roles}
    return pd.DataFrame(
        {name: _typed(table, column, name) for name, column in (roles | rest).items()},
        table.frame.index,
    )


def attribute(areas: pd.DataFrame, name: str) -> pd.Series:
    """Return the column of the areas that the user means by ``name``."""
    columns = [column for column in areas.columns if column != "geometry"]
    matches = [name] if name in columns else [c for c in columns if key(str(c)) == key(name)]
    if len(matches) != 1:
        raise InputError(
            f"The areas have no column {name!r}. They have {quote_some(columns, 12) or 'none'}."
        )
    return areas[matches[0]]


def numeric_attribute(areas: pd.DataFrame, name: str) -> pd.Series:
    """Return a column of the areas as floats. ``log_income`` is the log10 of ``income``."""
    logged = name.startswith("log_") and name not in areas
    column = attribute(areas, name.removeprefix("log_") if logged else name)
    values = Table.from_frame(column.reset_index(drop=True).to_frame(), "the areas").numbers(
        str(column.name)
    )
    values = values.set_axis(areas.index).rename(name)
    return np.log10(values.where(values > 0)) if logged else values


def _typed(table: Table, column: str, name: str) -> pd.Series:
    if name in ("income", "households"):
        return table.numbers(column)
    if column not in table.headings and not pd.api.types.is_string_dtype(table.frame[column]):
        return table.frame[column]
    text = table.text(column)
    # Leading zeros mark a code, and a name is text whatever it looks like.
    if name != "name" and not text.str.match(r"0\d").any():
        recorded = len(table.findings)
        with suppress(InputError):
            values = table.numbers(column)
            del table.findings[recorded:]
            if values.notna().any():
                return values
    return text.mask(text.eq(""))
