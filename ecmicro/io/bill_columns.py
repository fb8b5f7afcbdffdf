"""What the columns of a table of account-level bills mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ecmicro.core.errors import InputError
from ecmicro.io import labels
from ecmicro.io.columns import (
    AREA_ID,
    LAT,
    LON,
    find_column,
    key,
    missing_column,
    require_roles,
    spelled_out,
)
from ecmicro.io.dates import looks_like_date
from ecmicro.io.energy_columns import USAGE, UsageOptions, energy_columns, of_one_fuel
from ecmicro.io.labels import MOST_LABELS, Kind, Labels, find_labels
from ecmicro.io.repeats import is_annotation, is_measure
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import MONTH, YEAR

_ACCOUNT = r"(service|billing|contract|customer|utility)?(account|acct)"
_HOLDER = rf"{_ACCOUNT}|(service|billing)?agreement|customer|cust|contract|sa"
_PLACE = r"premises?|servicepoint|sp|household"
_NUMBER = r"id|no|nr|num|number|key|ref"
_PERIOD = r"(bill|billing|service|read|reading|meterread|usage|consumption)?(period)?"
PATTERNS = {
    "account_id": (
        rf"({_HOLDER})({_NUMBER})|{_ACCOUNT}",
        rf"({_PLACE})({_NUMBER})|premise|customer",
    ),
    "meter_id": (rf"meter({_NUMBER}|serial)?|mpan",),
    "start": (
        rf"(date)?{_PERIOD}(start|from|begin)(date|dt)?|(prev(ious)?|prior|last)read(ing)?(date|dt)",
        r".*(start|begin|from)date",
    ),
    "end": (
        rf"(date)?{_PERIOD}(end|to|thru|through)(date|dt)?",
        r"(current|present|meter)?read(ing)?(date|dt)",
        r".*(end|thru|through)date",
    ),
    "days": (
        r"(no|num|number)?(of)?(bill|billing|billed|service|usage|read)?days(billed|ofservice)?",
    ),
    "usage": (USAGE[0], "quantity|qty"),
    "export": (),
    "area_id": AREA_ID[:3],
    "lon": LON,
    "lat": LAT,
    "estimated": (r"(is)?estimated?(read|bill)?(flag)?|read(ing)?(type|code|status)",),
    "cancelled": (
        r"(is)?(cancell?(ed|ation)?|void(ed)?|revers(al|ed))(flag|ind|date)?",
        r"(bill|transaction|record)(status|type|code)|status",
    ),
    "issued": (
        r"(bill|statement|invoice|issue|posting)(date|dt)|date(billed|issued)|(issued|posted)(on|at)?",
        r"(bill)?(version|revision)(no|number)?",
    ),
    "month": MONTH[:1],
    "year": YEAR,
}
ROLES = (*PATTERNS, *labels.ROLES)
# Each of these has its own bills, which add up to the account's.
METER = (
    rf"({_PLACE}|site|location|service|serviceagreement|sa|register|channel)({_NUMBER})|premises?"
    r"|esiid|nmi|mprn|pod(id)?|register|servicepoint"
)
REBILL_FLAG = r"(is)?(rebill(ed)?|correct(ed|ion))(flag|ind)?"
OWN_ROLES = ("account_id", "meter_id", "start", "end", "days")


class HoldsBills(Exception):
    """A table that was taken for area totals has a row for each account."""


def holds_bills(table: Table, chosen: Mapping[str, str]) -> bool:
    """Say whether a table's rows are single accounts'."""

    def has(*roles: str) -> bool:
        patterns = [pattern for role in roles for pattern in PATTERNS[role]]
        return any(re.fullmatch(p, spelled_out(c)) for p in patterns for c in table.frame)

    if any(role in chosen for role in OWN_ROLES):
        return True
    if has("account_id", "meter_id") and has("start", "end", "days"):
        return True
    # Beside a month alone, "customer number" may be a count.
    certain = rf"({_HOLDER}|{_PLACE}|meter)id|(account|acct)(no|number)?"
    return "households" not in chosen and any(
        re.fullmatch(certain, spelled_out(c)) for c in table.frame
    )


@dataclass(frozen=True)
class BillColumns:
    """What each column of a table of bills is.

    Attributes
    ----------
    roles
        The column of each role in `PATTERNS` that the table has, and that is needed.
    usage
        One column, or one for each part of the use, with what its heading says of it.
    meters
        Columns of ids, such as a meter's or a premise's, whose bills add up.
    few_valued, many_valued
        The columns that are not understood, and might tell rows with the same dates apart.
    ids
        Those of the many-valued that stay the same from bill to bill, as an address does.
    ignored
        Those that are known to tell a rebill from its bill.
    """

    roles: dict[str, str]
    usage: dict[str, Kind]
    labels: Labels
    meters: list[str]
    few_valued: list[str]
    many_valued: list[str]
    ids: list[str]
    ignored: list[str]

    @property
    def coded(self) -> list[str]:
        """Those with few distinct values."""
        few = [c for role, c in self.roles.items() if role not in ("account_id", "lon", "lat")]
        return [*few, *self.labels.columns, *self.few_valued]

    @property
    def all(self) -> list[str]:
        rest = [*self.usage, *self.meters, *self.many_valued, *self.ignored]
        return list(dict.fromkeys([*self.roles.values(), *self.coded, *rest]))


def bill_columns(table: Table, options: UsageOptions) -> BillColumns:
    """Recognise the columns of a table of bills, from some of its rows."""
    chosen = options.columns
    require_roles(chosen, ROLES)
    found: dict[str, str] = {}
    free = of_one_fuel(table, options)

    def find(role: str, patterns: tuple[str, ...] | None = None) -> bool:
        if column := find_column(table, role, patterns or PATTERNS[role], chosen, among=free):
            if column not in free:
                raise InputError(
                    f"{table.source}: {column!r} was named for two roles. Give it one."
                )
            found[role] = column
            free.remove(column)
        return role in found

    if not find("account_id") and not find("account_id", PATTERNS["meter_id"]):
        raise missing_column(table, "account_id", "the account")
    by_place = "lon" in chosen or "lat" in chosen
    if (by_place or not find("area_id")) and not (find("lon") and find("lat")):
        raise missing_column(table, "area_id", "the area, nor as lon and lat")
    find("estimated")
    labelled = find_labels(table, chosen, found.values())
    free = [column for column in free if column not in labelled.of(*labels.ROLES)]
    usage = energy_columns(
        table,
        options,
        free,
        lambda parts: find_column(
            table, "usage", PATTERNS["usage"], chosen, among=[c for c in free if c not in parts]
        ),
    )
    if not usage:
        raise missing_column(table, "usage", "energy use")
    has_start, has_end = find("start"), find("end")
    if not (has_start and has_end):
        dated = has_start or has_end or ("month" not in chosen and find("end", (r"(bill)?date",)))
        if not (dated and find("days")):
            free += filter(None, (found.pop("start", None), found.pop("end", None)))
            if has_start or has_end or not find("month"):
                role = "start" if dated and not has_start else "end"
                raise missing_column(table, role, f"a bill's {role}, nor as its number of days")
            find("year")
    for role in ("cancelled", "issued"):
        # Of rivals the first will do, since the others are still watched as unknown columns.
        named = [c for p in PATTERNS[role] for c in free if re.fullmatch(p, spelled_out(c))]
        find(role, (key(named[0]),) if named else None)
    find("meter_id")
    return _with_other_columns(table, found, usage, labelled, [c for c in free if c not in usage])


def _with_other_columns(
    table: Table, found: dict[str, str], usage: dict[str, Kind], labelled: Labels, free: list[str]
) -> BillColumns:
    def is_few_valued(column: str) -> bool:
        cells = table.text(column).drop_duplicates().head(MOST_LABELS + 1)
        few = len(cells) <= min(MOST_LABELS, max(len(table.frame) // 4, 2))
        return few and not any(map(looks_like_date, cells))

    parts = labelled.of("part")
    meters = [found.pop("meter_id")] if "meter_id" in found else []
    meters += [c for c in parts if table.text(c).nunique() > MOST_LABELS]
    meters += [column for column in free if re.fullmatch(METER, key(column))]
    ignored = [*labelled.of("ignore"), *(c for c in free if re.fullmatch(REBILL_FLAG, key(c)))]
    unknown = [c for c in free if c not in meters + ignored and not is_measure(table, c)]
    # These are understood, but not as a reason for a second row.
    unknown += labelled.of("class", "schedule", "segment")
    unknown += [found[role] for role in ("cancelled", "lon", "lat") if role in found]
    few = [c for c in dict.fromkeys(unknown) if is_few_valued(c) and not is_annotation(c)]
    few = [column for column in few if column not in (found.get("lon"), found.get("lat"))]
    roles = {**labelled.roles, "part": [column for column in parts if column not in meters]}
    many = [column for column in dict.fromkeys(unknown) if column not in few]
    ids = [
        c for c in many if not is_annotation(c) and 2 * table.text(c).nunique() < len(table.frame)
    ]
    return BillColumns(found, usage, Labels(table.source, roles), meters, few, many, ids, ignored)
