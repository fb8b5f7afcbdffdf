"""Whether the tariff and the bills speak of the same schedule, zones, heating and programmes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any, severity_of
from ecmicro.io.columns import key
from ecmicro.rates.billing import Dimensions, Zones
from ecmicro.rates.seasons import ALL
from ecmicro.rates.tariff import Tariff, label_key


def on_schedule(kinds: pd.DataFrame, schedules: str | Sequence[str]) -> np.ndarray:
    """Mark the kinds of bill that the tariff prices. Of several schedules, the user must choose."""
    schedules = [schedules] if isinstance(schedules, str) else schedules
    counts = kinds.rows.groupby(kinds.schedule).sum().sort_values(ascending=False, kind="stable")
    present = [name for name in counts.index[counts > 0] if name]
    if absent := [name for name in schedules if key(name) not in map(key, present)]:
        remedy = "Name their column with --column schedule=NAME."
        remedy = f"They are on {quote_some(present, 8)}." if present else remedy
        raise InputError(f"No bill is on the rate schedule {absent[0]!r}. {remedy}")
    if not schedules and len(set(map(key, present))) > 1:
        raise InputError(
            f"The bills are on several rate schedules, {quote_some(present, 8)}, and a tariff is "
            "one. Choose with --schedule NAME; given more than once, all are billed on this tariff."
        )
    return kinds.schedule.map(key).isin(map(key, schedules)).to_numpy() | (not schedules)


def mismatches(
    tariff: Tariff, kinds: pd.DataFrame, zones: Zones, dimensions: Dimensions
) -> list[Finding]:
    """Name what only one side has, and refuse where bills would be priced on the wrong entry.

    ``kinds`` has the bills that are priced, and ``zones`` are those of the present tariff.
    """
    return [
        *_zones(tariff, zones),
        *_heating(tariff, kinds, dimensions),
        *_programmes(tariff, kinds, dimensions),
    ]


def _zones(tariff: Tariff, zones: Zones) -> list[Finding]:
    table = tariff.allowance_kwh_per_day
    named = (
        {label_key(name): name for name in table if name != ALL}
        if isinstance(table, Mapping)
        else {}
    )
    ours = {label_key(label): label for label in zones.labels}
    unused = [name for each, name in named.items() if each not in ours]
    unlisted = [name for each, name in ours.items() if each not in named]
    if unused and len(unused) == len(named):
        raise InputError(
            f"The tariff has allowances for the zones {quote_some(unused, 8)}, but no account "
            f"is in any of them: the zones are {quote_some(unlisted, 8)}. Say which "
            "area is in which of the tariff's zones with --present-zones."
        )
    return finding_if_any(
        "tariff_zone_unused",
        unused,
        "The tariff has allowances for zones that no account is in.",
        f"Zones that it does not list ({quote_some(unlisted)}) have its entry `all`."
        if unlisted
        else "They were given to nobody.",
        "major" if unlisted else "minor",
    )


def _heating(tariff: Tariff, kinds: pd.DataFrame, dimensions: Dimensions) -> list[Finding]:
    def names(table: Any, depth: int = 0) -> Iterator[str]:
        for name, inner in table.items() if isinstance(table, Mapping) else ():
            yield from [name] * bool(depth)
            yield from names(inner, depth + 1)

    seasons = {ALL, *map(label_key, dimensions.seasons)}
    named = {
        label_key(n): n for n in names(tariff.allowance_kwh_per_day) if label_key(n) not in seasons
    }
    ours = {label_key(dimensions.heating[each]) for each in dimensions.heating_of[kinds.index]}
    unlisted = [name for name in dimensions.heating if label_key(name) in ours - {ALL, *named}]
    unused = [name for each, name in named.items() if each not in ours]
    billed = f"The bills have {quote_some(unlisted)}" if unlisted else "No bill has them"
    return finding_if_any(
        "tariff_heating_unused",
        unused,
        "The tariff has allowances for heating types or seasons that no bill names.",
        f"{billed}; what is not listed has the entry `all`.",
        "major" if unlisted or ALL in ours else "minor",
    ) + finding_if_any(
        "heating_not_in_tariff",
        unlisted if named and not unused else [],
        "Bills have heating types that the tariff does not list.",
        "They have its entry `all`.",
        "major" if len(unlisted) > 1 else "minor",
    )


def _programmes(tariff: Tariff, kinds: pd.DataFrame, dimensions: Dimensions) -> list[Finding]:
    listed = dimensions.programme_of[kinds.index]
    lacking = kinds[(listed == 0) & kinds.programme.ne("")].groupby("programme").rows.sum()
    for name in lacking.index:
        if like := [
            d
            for d in tariff.discounts
            if key(d) in key(name) or (len(name) > 2 and key(name) in key(d))
        ]:
            raise InputError(
                f"Bills have the programme {name!r}, and the tariff only {quote_some(like)}. "
                f'Give it its own entry under [discounts]: "{name}" = {tariff.discounts[like[0]]}, '
                "say, or 0 for no discount."
            )
    return finding_if_any(
        "programme_not_in_tariff",
        lacking.sort_values(ascending=False).index,
        "Bills name programmes that the tariff has no discount for.",
        "They were billed in full.",
        severity_of(lacking.sum() / kinds.rows.sum()),
    ) + finding_if_any(
        "discount_unused",
        [name for n, name in enumerate(dimensions.programmes) if n and n not in listed],
        "The tariff has discounts that no bill's programme column names.",
        "They were given to nobody.",
        "major" if len(lacking) or not listed.any() else "minor",
    )
