"""What the columns of a usage table mean, and the options that settle what they leave open."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ecmicro.errors import InputError, quote_some
from ecmicro.findings import finding_if_any
from ecmicro.io import fuels, labels
from ecmicro.io.columns import AmbiguousColumn, find_column, key, missing_column, named_column
from ecmicro.io.dates import month_of_year, readings
from ecmicro.io.ids import id_column
from ecmicro.io.labels import Kind, Labels, find_labels
from ecmicro.io.tables import Table

ROLES = (
    "area_id", "month", "year", "usage", "export", "households", "hec", "merged", *labels.ROLES,
)  # fmt: skip

_ENERGY = f"{fuels.ANY_UNIT}|usage|used?|consum(ption|ed)|sales|energy|electricity"
_HOME = "households?|customers?|cust|accounts?|accts?|meters?|homes?|premises?|dwellings?|hh"
_FILLER = "total|tot|sum|of|in|monthly|billed|sold|delivered|net|electric(al)?|elec|power|gas"
_SCALE = "thousands?|millions?"

USAGE = (
    rf"(?=.*({_ENERGY}))({_ENERGY}|{_FILLER}|{_SCALE})+",
    r"value|quantity|qty|elec|electric|gas",
)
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
MERGED = (r"combined|merged",)
# A column of use may be for one part of it. Parts of one of these sorts add up to the whole.
PARTS = (labels.PERIOD, labels.TIER, labels.IMPORT, r"^(day|night)|(?<!per)(day|night)$")


@dataclass(frozen=True)
class UsageOptions:
    """How to read usage files. `ecmicro.read_usage` describes each option."""

    columns: Mapping[str, str] = field(default_factory=dict)
    customer_class: Sequence[str] = ()
    fuel: str | None = None
    unit: str | None = None
    heat_content: float | None = None
    id_pattern: str | None = None
    sheet: Sequence[str] = ()
    decimal: str | None = None
    table: str | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Pass over what is None, and let one name stand for a list of one."""
        for name in ("customer_class", "sheet"):
            if isinstance(given.get(name), str):
                given[name] = [given[name]]
        return cls(**{name: value for name, value in given.items() if value is not None})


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
    of_class = [c for c in free if re.search(rf"(?<!non)({word})", key(table.heading(c)))]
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
            simplify=lambda n: re.sub(word, "", key(n)),
        ) or find_column(
            table, role, patterns, chosen, among=[c for c in general if c not in without]
        )

    hec = find("hec", HEC)
    usage = {}
    # Whoever names the average means it to be used.
    if "hec" not in chosen or "usage" in chosen:
        usage = energy_columns(table, options, free, lambda parts: find("usage", USAGE, parts))
    if not usage and hec is None:
        raise missing_column(table, "usage", "energy use (for an average, the role is hec)")
    return UsageColumns(
        area_id,
        month,
        find_column(table, "year", YEAR, chosen),
        usage,
        find("households", HOUSEHOLDS),
        hec,
        find_column(table, "merged", MERGED, chosen),
        labelled,
        next(iter(usage), hec) in of_class,
    )


def of_one_fuel(table: Table, options: UsageOptions) -> list[str]:
    """Return the table's columns but those of the other fuel, where each fuel has its own."""
    patterns = "|".join(f"({pattern})" for pattern in (USAGE[0], *HEC[:2]))
    named = {c: _fuel_of(table.heading(c)) for c in table.frame if re.fullmatch(patterns, key(c))}
    wanted = fuels.stated_fuel(options.fuel) or fuels.ELECTRICITY
    others = [column for column, fuel in named.items() if fuel not in ("", wanted)]
    if wanted not in named.values() or options.columns.keys() & {"usage", "hec"}:
        others = []
    table.findings += finding_if_any(
        "other_fuels",
        others,
        "Columns hold another fuel.",
        f"Only {wanted} was read.",
        "minor" if options.fuel else "major",
    )
    return [column for column in table.frame if column not in others]


def energy_columns(
    table: Table,
    options: UsageOptions,
    among: Sequence[str],
    find_whole: Callable[[Sequence[str]], str | None],
) -> dict[str, Kind]:
    """Return the column of all use or, failing that, those of its parts; or none.

    ``find_whole`` looks for the first among all columns but the given ones.
    """

    def of_part(pattern: str) -> list[str]:
        rests = {c: re.subn(rf"{pattern}|summer|winter", "", key(c)) for c in among}
        return [
            column
            for column, (rest, _) in rests.items()
            if re.search(pattern, key(column)) and re.fullmatch(USAGE[0], rest)
        ]

    chosen = options.columns
    exports = of_part(rf"({labels.EXPORT})|{labels.PERIOD}")
    exports = [column for column in exports if re.search(labels.EXPORT, key(column))]
    exports = [named_column(table, chosen["export"])] if "export" in chosen else exports
    sorts = [found for found in map(of_part, (f"({sort})" for sort in PARTS)) if found]
    whole = find_whole([*exports, *(column for found in sorts for column in found)])
    imports = [found for found in sorts if re.search(labels.IMPORT, key(found[0]))]
    if whole and "export" not in chosen:
        if exports and not (imports or "usage" in chosen or "net" in key(whole)):
            raise InputError(
                f"{table.source}: {whole!r} may or may not be net of {exports[0]!r}. Say --column "
                f"usage={whole} if it is, or --column export={exports[0]} to subtract it."
            )
        return {whole: column_kind(table, whole, options.unit)}
    complete = [[whole]] if whole else imports or [found for found in sorts if len(found) > 1]
    if len(complete) > 1:
        raise AmbiguousColumn(table, "usage", [found[0] for found in complete])
    parts = [*complete[0], *exports] if complete else []
    return {
        column: column_kind(table, column, options.unit)._replace(
            part=key(column) if len(parts) > 1 else "",
            exported=table.source if column in exports else "",
            tier=int(tier[1]) if (tier := re.search(labels.TIER, key(column))) else 0,
        )
        for column in parts
    }


def column_kind(table: Table, column: str, stated: str | None) -> Kind:
    """Return the fuel and the unit that the user states, or a column's heading or cells name."""
    heading = table.heading(column)
    if stated is not None:
        return Kind(fuel=_fuel_of(heading, by_unit=False), unit=fuels.stated_unit(stated))
    suffixes = []
    if not pd.api.types.is_numeric_dtype(table.frame[column]):
        cells = table.text(column)
        suffixes = (
            cells[cells.str.contains("[hH]")].str.replace(r"^[^a-zA-Z]+", "", regex=True).unique()
        )
    names = {fuels.unit_named(text) for text in [heading, *suffixes]} - {None}
    if len(names) > 1:
        raise InputError(
            f"{table.source}: {column!r} mixes units: {quote_some(sorted(map(str, names)))}. "
            "Put the units in a column of their own."
        )
    unit = next(iter(names), None)
    other = re.search(rf"(?i)[\W_]({fuels.OTHER_QUANTITIES}|mbtu)\W*$", heading)
    scales = {"thousand": 1e3, "million": 1e6} if "Btu" not in (unit or "") else {}
    return Kind(
        fuel=_fuel_of(heading, by_unit=False),
        unit=unit or (other[1] if other and not key(other[1]).startswith("day") else ""),
        scale=next((size for word, size in scales.items() if word in key(heading)), 1.0),
    )


def _fuel_of(heading: str, by_unit: bool = True) -> str:
    if named := re.search(r"gas|elec", key(heading)):
        return fuels.GAS if named[0] == "gas" else fuels.ELECTRICITY
    return fuels.UNITS[unit].fuel if by_unit and (unit := fuels.unit_named(heading)) else ""


def unit_of(table: Table, column: str, stated: str | None) -> tuple[str | None, float]:
    """Return the unit that a column is reported in, if anything names one, and the factor to it."""
    kind = column_kind(table, column, stated)
    if kind.unit not in fuels.UNITS:
        return None, kind.scale
    unit = fuels.reported_unit(kind.fuel or fuels.UNITS[kind.unit].fuel, {kind.unit})
    return unit, kind.scale * fuels.conversion(kind.unit, unit, None, table.source)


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
