"""What the columns of a table of account-level bills mean."""

import re
from collections.abc import Mapping

from ecmicro.errors import InputError
from ecmicro.io.columns import AREA_ID, LAT, LON, find_column, key, missing_column, require_roles
from ecmicro.io.tables import Table
from ecmicro.io.usage_columns import CLASS, MONTH, USAGE, YEAR

_HOLDER = r"(service|billing)?(account|acct|agreement)|customer|cust|contract|sa"
_PLACE = r"premises?|servicepoint|sp|household"
_NUMBER = r"id|no|nr|num|number|key|ref"
_PERIOD = r"(bill|billing|service|read|reading|meterread|usage|consumption)?(period)?"
PATTERNS = {
    "account_id": (
        rf"({_HOLDER})({_NUMBER})|account|acct",
        rf"({_PLACE})({_NUMBER})|premise|customer",
    ),
    "meter_id": (rf"meter({_NUMBER}|serial)?|mpan",),
    "start": (
        rf"(date)?{_PERIOD}(start|from|begin)(date|dt)?|(prev(ious)?|prior|last)read(ing)?(date|dt)",
    ),
    "end": (
        rf"(date)?{_PERIOD}(end|to|thru|through)(date|dt)?",
        r"(current|present|meter)?read(ing)?(date|dt)",
    ),
    "days": (
        r"(no|num|number)?(of)?(bill|billing|billed|service|usage|read)?days(billed|ofservice)?",
    ),
    "usage": USAGE[:1],
    "area_id": AREA_ID[:3],
    "lon": LON,
    "lat": LAT,
    "class": CLASS,
    "estimated": (r"(is)?estimated?(read|bill)?(flag)?|read(ing)?(type|code|status)",),
    "cancelled": (r"(is)?(cancell?(ed|ation)?|void(ed)?|revers(al|ed))(flag)?|(bill)?status",),
    "heating": (r"heat(ing)?(type|fuel|code)?|(is)?allelectric",),
    "programme": (r"(discount|assistance)?program(me)?(name|code)?|discount",),
    "month": MONTH[:1],
    "year": YEAR,
}
ROLES = tuple(PATTERNS)
OWN_ROLES = ("account_id", "meter_id", "start", "end", "days")


class HoldsBills(Exception):
    """A table that was taken for area totals has a row for each account."""


def holds_bills(table: Table, chosen: Mapping[str, str]) -> bool:
    """Say whether a table's rows are single accounts'."""

    def has(*roles: str) -> bool:
        patterns = [pattern for role in roles for pattern in PATTERNS[role]]
        return any(re.fullmatch(p, key(c)) for p in patterns for c in table.frame)

    if any(role in chosen for role in OWN_ROLES):
        return True
    if has("account_id", "meter_id") and has("start", "end", "days"):
        return True
    # Beside a month alone, "customer number" may be a count.
    certain = rf"({_HOLDER}|{_PLACE}|meter)id|(account|acct)(no|number)?"
    return "households" not in chosen and any(re.fullmatch(certain, key(c)) for c in table.frame)


def bill_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    """Return the column of each role that the table has, and that is needed."""
    require_roles(chosen, ROLES)
    found: dict[str, str] = {}

    def find(role: str, patterns: tuple[str, ...] | None = None) -> bool:
        free = [column for column in table.frame if column not in found.values()]
        if column := find_column(table, role, patterns or PATTERNS[role], chosen, among=free):
            found[role] = column
        return role in found

    if not find("account_id") and not find("account_id", PATTERNS["meter_id"]):
        raise missing_column(table, "account_id", "the account")
    if not find("usage"):
        raise missing_column(table, "usage", "energy use")
    has_start, has_end = find("start"), find("end")
    if not (has_start and has_end):
        dated = has_start or has_end or ("month" not in chosen and find("end", (r"(bill)?date",)))
        if not (dated and find("days")):
            found.pop("start", None), found.pop("end", None)
            if has_start or has_end or not find("month"):
                role = "start" if dated and not has_start else "end"
                raise missing_column(table, role, f"a bill's {role}, nor as its number of days")
            find("year")
    by_place = "lon" in chosen or "lat" in chosen
    if (by_place or not find("area_id")) and not (find("lon") and find("lat")):
        raise missing_column(table, "area_id", "the area, nor as lon and lat")
    for role in ("meter_id", "class", "estimated", "cancelled", "heating", "programme"):
        find(role)
    if len(set(found.values())) < len(found):
        raise InputError(f"{table.source}: one column was named for two roles. Give each its own.")
    return found
