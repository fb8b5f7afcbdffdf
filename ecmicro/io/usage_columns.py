"""What the columns of a usage table mean: their roles, their units and their customer class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.io.columns import find_column, key, missing_column
from ecmicro.io.dates import month_of_year, readings
from ecmicro.io.ids import id_column
from ecmicro.io.tables import Table

ROLES = ("area_id", "month", "year", "usage", "households", "hec", "class", "merged")

# Multiples of the unit that results are given in.
UNITS = {"kwh": ("kWh", 1.0), "mwh": ("kWh", 1e3), "gwh": ("kWh", 1e6), "therms": ("therms", 1.0)}
UNIT_SPELLINGS = {
    "kwh": r"kwhs?|kilowatthours?",
    "mwh": r"mwhs?|megawatthours?",
    "gwh": r"gwhs?|gigawatthours?",
    "therms": r"therms?|thms?",
}
_ENERGY = (
    "|".join(UNIT_SPELLINGS.values()) + "|usage|used?|consum(ption|ed)|sales|energy|electricity"
)
_HOME = "households?|customers?|cust|accounts?|accts?|meters?|homes?|premises?|dwellings?|hh"
_FILLER = "total|tot|sum|of|in|monthly|billed|sold|delivered|net|electric(al)?|elec|power|gas"
_SCALE = "thousands?|millions?"

USAGE = (rf"(?=.*({_ENERGY}))({_ENERGY}|{_FILLER}|{_SCALE})+", r"value|elec|electric|gas")
HEC = (
    r"hec(kwh|therms)?",
    rf"(?=.*({_ENERGY}))(?=.*(average|avg|mean|per({_HOME})))"
    rf"({_ENERGY}|{_FILLER}|{_HOME}|average|avg|mean|per|month|daily|day)+",
    r"average|avg|mean",
)
HOUSEHOLDS = (rf"(?=.*({_HOME}))({_HOME}|total|tot|number|num|no|n|of|count|cnt|active|billed)+",)
MONTH = (
    r"(bill|billing|usage|calendar|service|report|reporting|revenue)?"
    r"(month|period|yearmonth|yearmo|monthyear|yyyymm|ym|mo|mon)(name|number|num|no|ofyear|start)?",
    r".*date|time|timestamp",
)
YEAR = (r"(bill|billing|usage|calendar|service|report|reporting|revenue)?(year|yr|yyyy)",)
CLASS = (
    r"(customer|cust|revenue|service)?(class|sector|segment)|customer(type|category)",
    "rateclass",
)
MERGED = (r"combined|merged",)
RESIDENTIAL = r"(?<!non)resid|(?<!non)domestic|^res$"


@dataclass(frozen=True)
class UsageColumns:
    """The column that plays each role, or None."""

    area_id: str
    month: str
    year: str | None
    usage: str | None
    households: str | None
    hec: str | None
    customer_class: str | None
    merged: str | None
    class_in_names: bool


def usage_columns(table: Table, chosen: Mapping[str, str], classes: Sequence[str]) -> UsageColumns:
    """Recognise the columns of a long table."""
    area_id = id_column(table, chosen)
    month = find_column(table, "month", MONTH, chosen)
    if month is None:
        raise missing_column(table, "month", "the month, and none is named for a month")
    word = key(classes[0]) if len(classes) == 1 else "residential|domestic"
    of_class = [c for c in table.frame if re.search(rf"(?<!non)({word})", key(table.heading(c)))]
    # Beside one class's columns, "total" means all classes together.
    general = [c for c in table.frame if not (of_class and key(c).startswith("total"))]

    def find(role: str, patterns: Sequence[str]) -> str | None:
        return find_column(
            table,
            role,
            patterns,
            chosen,
            among=of_class,
            simplify=lambda n: re.sub(word, "", key(n)),
        ) or find_column(table, role, patterns, chosen, among=general)

    hec = find("hec", HEC)
    # Whoever names the average means it to be used.
    usage = None if "hec" in chosen and "usage" not in chosen else find("usage", USAGE)
    if usage is None and hec is None:
        raise missing_column(table, "usage", "energy use (for an average, the role is hec)")
    return UsageColumns(
        area_id,
        month,
        find_column(table, "year", YEAR, chosen),
        usage,
        find("households", HOUSEHOLDS),
        hec,
        find_column(table, "class", CLASS, chosen),
        find_column(table, "merged", MERGED, chosen),
        (usage or hec) in of_class,
    )


def unit_of(table: Table, column: str, stated: str | None) -> tuple[str | None, float]:
    """Return a column's unit (None if nothing names it) and the factor that converts to it."""
    if stated is not None:
        if (name := _unit_named(stated)) is None:
            raise InputError(f"{stated!r} is not a known unit. Use kWh, MWh, GWh or therms.")
        return UNITS[name]
    heading = key(table.heading(column))
    in_cells = table.text(column).drop_duplicates() if _has_letters(table, column) else []
    names = {_unit_named(text) for text in [heading, *in_cells]} - {None}
    if len(names) > 1:
        raise InputError(
            f"{table.source}: {column!r} mixes units: {quote_some(sorted(map(str, names)))}."
        )
    scale = 1e3 if "thousand" in heading else 1e6 if "million" in heading else 1.0
    unit, factor = UNITS[str(names.pop())] if names else (None, 1.0)
    return unit, factor * scale


def _has_letters(table: Table, column: str) -> bool:
    cells = table.frame[column]
    return (
        not pd.api.types.is_numeric_dtype(cells) and table.text(column).str.contains("[hH]").any()
    )


def _unit_named(text: str) -> str | None:
    return next((u for u, pattern in UNIT_SPELLINGS.items() if re.search(pattern, key(text))), None)


def wanted_labels(source: str, labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Return the labels that stand for the classes asked for; the residential one by default."""
    keys = {label: key(label) for label in labels if key(label)}
    wanted = []
    for name in classes or ["residential"]:
        pattern = RESIDENTIAL if key(name) == "residential" else rf"(?<!non){re.escape(key(name))}"
        matches = [label for label in keys if keys[label] == key(name)]
        matches = matches or [label for label in keys if re.search(pattern, keys[label])]
        if len({keys[label] for label in matches}) != 1:
            problem = "several classes" if matches else "no class"
            raise InputError(
                f"{source}: {problem} called {name!r} among {quote_some(matches or keys, 8)}. "
                "Choose with --class NAME; given more than once, the classes are added up."
            )
        wanted += matches
    return wanted


def lengthened(table: Table, chosen: Mapping[str, str]) -> Table:
    """Turn a table with one column per month into one with a row per month.

    Words beside the month, as in ``kWh 2015-01``, name the resulting column; without any it is
    called ``value``. Any other table is returned as it is.
    """
    by_label: dict[str, dict[str, str]] = {}
    for column in table.frame:
        if split := _label_and_month(column) or _label_and_month(table.heading(column)):
            months = by_label.setdefault(split[0], {})
            if months.setdefault(split[1], column) != column:
                raise InputError(f"{table.source}: two columns are both for {split[1]!r}.")
    by_label = {label: months for label, months in by_label.items() if len(months) > 1}
    if not by_label or "month" in chosen:
        return table
    spread = {column for months in by_label.values() for column in months.values()}
    all_months = list(dict.fromkeys(month for months in by_label.values() for month in months))
    kept = [c for c in table.frame if c not in spread and not _is_yearly_summary(c)]
    long = table.frame[kept].iloc[np.tile(np.arange(len(table.frame)), len(all_months))].copy()
    long["month"] = np.repeat(all_months, len(table.frame))
    headings = {column: table.headings[column] for column in kept if column in table.headings}
    for label, months in by_label.items():
        known = any(re.fullmatch(p, key(label)) for p in USAGE + HEC) or label in chosen.values()
        name = label if label and (known or len(by_label) > 1) else "value"
        blank = pd.Series("", table.frame.index, dtype=str)
        parts = [table.text(months[month]) if month in months else blank for month in all_months]
        long[name] = pd.concat(parts).array
        headings[name] = label or name
    return replace(table, frame=long, headings=headings)


def _is_yearly_summary(column: str) -> bool:
    return any(re.fullmatch(pattern, key(column)) for pattern in USAGE + HEC + MONTH)


def _label_and_month(name: str) -> tuple[str, str] | None:
    if readings(name) or month_of_year(name):
        return "", name
    words = [w for w in re.findall(r"[^\W\d_]+", name) if not month_of_year(w) and w.lower() != "m"]
    rest = re.sub(r"[^\W\d_]+", lambda word: "" if word[0] in words else word[0], name)
    rest = rest.strip(" _-.,:()[]/")
    is_month = readings(rest) and not re.fullmatch(r"\d{5}", rest)
    return (" ".join(words), rest) if is_month or (rest.isalpha() and month_of_year(rest)) else None
