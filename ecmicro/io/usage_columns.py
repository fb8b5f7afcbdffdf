"""What the columns of a table of area totals mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.io import labels
from ecmicro.io.columns import (
    find_column,
    key,
    missing_column,
    spelled_out,
)
from ecmicro.io.dates import month_of_year, readings
from ecmicro.io.energy_columns import (
    HEC,
    HOUSEHOLDS,
    USAGE,
    UsageOptions,
    energy_columns,
    of_one_fuel,
)
from ecmicro.io.ids import id_column
from ecmicro.io.labels import Kind, Labels, find_labels
from ecmicro.io.tables import Table

ROLES = (
    "area_id", "month", "year", "usage", "export", "households", "hec", "merged", *labels.ROLES,
)  # fmt: skip

MONTH = (
    r"(bill|billing|usage|calendar|service|report|reporting|revenue)?"
    r"(month|period|yearmonth|yearmo|monthyear|yyyymm|ym|mo|mon)(name|number|num|no|ofyear|start)?",
    r".*date|time|timestamp",
    r"(year|calendar)?(quarter|qtr)",
)
YEAR = (r"(bill|billing|usage|calendar|service|report|reporting|revenue)?(year|yr|yyyy)",)
MERGED = (r"combined|merged",)


@dataclass(frozen=True)
class UsageColumns:
    """The column that plays each role, or None.

    Attributes
    ----------
    usage
        One column, or one for each part of the use, with what its heading says of it.
    """

    area_id: str
    month: str
    year: str | None
    usage: dict[str, Kind]
    households: str | None
    hec: str | None
    merged: str | None
    labels: Labels
    class_in_names: bool

    @property
    def known(self) -> set[str | None]:
        """All that play a role."""
        singles = {self.area_id, self.month, self.year, self.households, self.hec, self.merged}
        return {*singles, *self.usage, *self.labels.of(*labels.ROLES)}


def usage_columns(table: Table, options: UsageOptions) -> UsageColumns:
    """Recognise the columns of a long table of area totals."""
    chosen, classes = options.columns, options.customer_class
    area_id = id_column(table, chosen)
    labelled = find_labels(table, chosen, [area_id])
    free = [c for c in of_one_fuel(table, options) if c not in labelled.of(*labels.ROLES)]
    month = find_column(table, "month", MONTH, chosen, among=free)
    if month is None:
        raise missing_column(table, "month", "the month, and none is named for a month")
    # A code such as R is part of every other heading.
    named = len(classes) == 1 and len(key(classes[0])) > 3
    word = re.escape(key(classes[0])) if named else "residential|domestic"
    of_class = [c for c in free if re.search(rf"(?<!non)({word})", spelled_out(table.heading(c)))]
    of_class = of_class if named or not classes else []
    # Beside one class's columns, "total" means all classes together.
    general = [c for c in free if not (of_class and key(c).startswith("total"))]

    def find(role: str, patterns: Sequence[str], without: Sequence[str] = ()) -> str | None:
        return find_column(
            table,
            role,
            patterns,
            chosen,
            among=of_class,
            simplify=lambda n: re.sub(word, "", spelled_out(n)),
        ) or find_column(
            table, role, patterns, chosen, among=[c for c in general if c not in without]
        )

    hec = find("hec", HEC)
    usage = {}
    # Whoever names the average means it to be used.
    if "hec" not in chosen or "usage" in chosen:
        # Other classes' columns are no parts of this one's use.
        others = [c for c in of_class or free if c not in (hec, month)]
        usage = energy_columns(table, options, others, lambda parts: find("usage", USAGE, parts))
    if not usage and hec is None:
        raise missing_column(table, "usage", "energy use (for an average, the role is hec)")
    year = find_column(table, "year", YEAR, chosen)
    if year and re.search("fiscal|^fy", key(year)):
        raise InputError(f"{table.source}: {year!r} is no calendar year. Write months as YYYY-MM.")
    return UsageColumns(
        area_id,
        month,
        year,
        usage,
        find("households", HOUSEHOLDS),
        hec,
        find_column(table, "merged", MERGED, chosen),
        labelled,
        next(iter(usage), hec) in of_class,
    )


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
