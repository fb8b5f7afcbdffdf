"""Which columns hold the use, in bills or in totals. Every column of energy is read or named."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import finding_if_any
from ecmicro.io import fuels, labels, numbers
from ecmicro.io.columns import advice, key, named_columns, spelled_out, words
from ecmicro.io.labels import Kind
from ecmicro.io.tables import Table

_ENERGY = f"{fuels.ANY_UNIT}|usage|used?|consum(ption|ed)|sales|energy|electricity"
_HOME = "households?|customers?|cust|accounts?|accts?|meters?|homes?|premises?|dwellings?|hh|bills"
_FILLER = (
    "total|tot|sum|of|in|monthly|billed|sold|delivered|net|electric(al)?|elec|power|gas|quantity"
)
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
# The columns of one of these sorts add up to the whole.
SORTS = (
    labels.IMPORT + "|forward|purchased|(?<=wh)in$",
    labels.PERIOD,
    labels.TIER,
    "^(day|night)|(day|night)$",
)
OUTWARD = labels.EXPORT + "|reverse|soldback|(?<=wh)out$"
MAYBE_OUTWARD = f"{OUTWARD}|{labels.SOLAR}|{labels.PRODUCTION}|^(pv|nem)"
SAMPLED_ROWS = 2_000
# A heading with one of these words is about use, but is none.
NO_USE = (
    r"avg|average|mean|per|daily|allowance|allotment|prior|prev(ious)?|last|ytd|annual|read(ing)?s?"
    r"|rate|price|charges?|cost|amount|amt|revenue|usd|demand|k(w|va|varh?)|days|pct|percent|share"
    r"|factor|multiplier|customers|count|accounts|date|dt|id|code|type|flag|month|year|period|hec"
)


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
    without_solar: bool = False
    months_per_bill: int | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Pass over what is None, and let one name stand for a list of one."""
        for name in ("customer_class", "sheet"):
            if isinstance(given.get(name), str):
                given[name] = [given[name]]
        return cls(**{name: value for name, value in given.items() if value is not None})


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
    chosen, energy = options.columns, _energy_values(table, among)

    def named(pattern: str) -> list[str]:
        return [column for column in energy if re.search(pattern, spelled_out(column))]

    stated = {r: named_columns(table, chosen[r]) for r in ("usage", "export") if r in chosen}
    outward = list(dict.fromkeys([*stated.get("export", ()), *named(MAYBE_OUTWARD)]))
    sorts = [[c for c in named(sort) if c not in outward] for sort in SORTS]
    parts = [column for sort in sorts for column in sort]
    exports = stated.get("export", [])
    if used := stated.get("usage"):
        whole = None
    elif whole := find_whole([*outward, *parts]):
        used = [whole]
    elif not (used := _parts_of_use(table, energy.drop(columns=outward, errors="ignore"), sorts)):
        return {}
    is_net = "usage" in chosen or (whole and (sorts[0] or "net" in key(whole)))
    if outward and not (exports or is_net):
        if whole or set(outward) - set(named(OUTWARD)):
            raise InputError(
                f"{table.source}: {quote_some(used)} may or may not be net of "
                f"{quote_some(outward)}. Say {advice('usage', *used)} if it is, or "
                f"{advice('export', *outward)} to subtract that."
            )
        exports = outward
    _report_unread(table, energy, used, [*exports, *(parts + outward if whole else ())])
    return {
        column: column_kind(table, column, options.unit)._replace(
            part=spelled_out(column) if len(used + exports) > 1 else "",
            exported=table.source if column in exports else "",
            tier=int(tier[1]) if (tier := re.search(labels.TIER, key(column))) else 0,
        )
        for column in used + exports
    }


def _energy_values(table: Table, among: Sequence[str]) -> pd.DataFrame:
    """Return the first rows of the columns of numbers whose headings speak of energy."""
    about = f"{_ENERGY}|{labels.PERIOD}|{labels.TIER}"
    found = {}
    for column in among:
        spelled = [*words(column), spelled_out(column)]
        is_energy = fuels.unit_named(table.heading(column)) or any(
            re.fullmatch(about, word) or re.search(MAYBE_OUTWARD, word) for word in spelled
        )
        if is_energy and "$" not in column and not any(re.fullmatch(NO_USE, w) for w in spelled):
            cells = table.text(column).head(SAMPLED_ROWS).reset_index(drop=True)
            digits = numbers.bare_digits(cells[~cells.str.fullmatch(numbers.MISSING)])
            values = pd.to_numeric(digits.str.replace(",", ""), errors="coerce").astype(float)
            if not len(values) or values.notna().mean() > 0.9:
                found[column] = values
    values = pd.DataFrame(found).fillna(0)
    # A column of yes and no, as for having solar panels, is no energy.
    return values.loc[:, ~(values.isin([0, 1]).all() & values.any())]


def _parts_of_use(table: Table, energy: pd.DataFrame, sorts: list[list[str]]) -> list[str]:
    """Return the columns that add up to all use, where their headings or figures show which."""
    columns, sorts = list(energy), [sort for sort in sorts if sort]
    if len(columns) == 1 and not sorts:
        return columns if fuels.unit_named(table.heading(columns[0])) else []
    covered = {column for sort in sorts for column in sort}
    complete = [s for s in sorts if len(s) > 1 or re.search(SORTS[0], spelled_out(s[0]))]
    sums = [energy[sort].sum(axis=1) for sort in complete]
    if complete and covered == set(columns) and all(_agree(sums[0], other) for other in sums):
        return complete[0]
    if len(columns) < 2:
        return []
    raise InputError(
        f"{table.source}: {quote_some(columns, 8)} each hold energy. Name the one with all of it, "
        f"or all that add up to it, as in {advice('usage', *columns)}. Name exports with "
        f"{advice('export', 'NAME')}."
    )


def _agree(first: pd.Series, second: pd.Series) -> bool:
    return bool(np.isclose(first, second, rtol=0.005, atol=2).mean() > 0.9)


def _report_unread(table: Table, energy: pd.DataFrame, used: list[str], known: list[str]) -> None:
    fuel = _fuel_of(table.heading(used[0]))
    unread = [
        c for c in energy if c not in used + known and _fuel_of(table.heading(c)) in ("", fuel)
    ]
    read = energy.reindex(columns=used).sum(axis=1)
    if unread and not _agree(read, energy[unread].sum(axis=1)):
        table.findings += finding_if_any(
            "energy_column_unread",
            [", ".join(unread)],
            "Other columns hold energy too.",
            f"Only {quote_some(used, 8)} was read as use.",
            "major",
        )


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
    # A title may give it, as in "Sales (MWh)" or "in therms".
    in_title = re.findall(r"(?:\(|\bin )(\w+)", table.title)
    unit = next(iter(names), None) or next(filter(None, map(fuels.unit_named, in_title)), None)
    other = re.search(rf"(?i)[\W_]({fuels.OTHER_QUANTITIES}|mbtu)\W*$", heading)
    scales = (
        {"thousand": 1e3, "000s": 1e3, "x1000": 1e3, "million": 1e6}
        if "Btu" not in (unit or "")
        else {}
    )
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
