"""Allowances by zone, season and heating type."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.privacy import Privacy
from ecmicro.rates.billing import Dimensions, Grouping, Services
from ecmicro.rates.customers import Customers, Part
from ecmicro.rates.seasons import ALL
from ecmicro.rates.tariff import label_key

RULES = ("average", "quantile")
# The edges of bins of daily use, 1% apart.
EDGES = np.append(0, np.geomspace(1e-2, 1e4, 1_390))


class Use(NamedTuple):
    """The use of each zone, season and heating type.

    Attributes
    ----------
    totals
        The billed use, and the days.
    binned
        The use and the days of the bills in each bin of daily use.
    services
        The accounts in each bin of their mean daily use.
    """

    totals: np.ndarray
    binned: np.ndarray
    services: np.ndarray

    def __add__(self, other: Use) -> Use:  # type: ignore[override]
        return Use(
            self.totals + other.totals, self.binned + other.binned, self.services + other.services
        )


def bin_of(daily: np.ndarray) -> np.ndarray:
    """Return the bin of each daily use."""
    step = np.log(EDGES[2] / EDGES[1])
    return (
        (np.log(daily.clip(EDGES[1] / 2) / EDGES[1]) / step + 1).clip(0, len(EDGES) - 1).astype(int)
    )


def allowance_groups(rows: Services, privacy: Privacy) -> Iterator[Grouping]:
    """Yield, for each season, the zones' heating types, whose average use is published."""
    zones, _, types = rows.dimensions.shape
    for usage, days in zip(rows.by_service(rows.usage()), rows.service_days, strict=True):
        yield Grouping(rows.zone * types + rows.heating, zones * types, usage, days > 0, privacy)


def measure_use(
    customers: Customers, dimensions: Dimensions, climate: np.ndarray | None = None
) -> Use:
    """Go through the bills once."""
    return reduce(Use.__add__, customers.each(partial(_use_of, dimensions, climate)))


def _use_of(dimensions: Dimensions, climate: np.ndarray | None, part: Part) -> Use:
    rows, (zones, _, types) = Services(part, dimensions), dimensions.shape
    usage, group = rows.usage(climate), rows.zone * types + rows.heating
    used, days = rows.by_service(usage), rows.service_days
    totals = [[np.bincount(group, season, zones * types) for season in v] for v in (used, days)]
    cell = rows.by_bill(group) * len(EDGES) + bin_of(usage.sum(axis=0) / (rows.end - rows.start))
    binned = [
        [np.bincount(cell, season, zones * types * len(EDGES)) for season in rows.weighted(values)]
        for values in (usage, rows.days)
    ]
    services = np.bincount(bin_of(used.sum(axis=0) / days.sum(axis=0)), rows.heads, len(EDGES))
    return Use(
        np.reshape(totals, (2, -1, zones, types)).swapaxes(1, 2),
        np.reshape(binned, (2, -1, zones, types, len(EDGES))).swapaxes(1, 2),
        services,
    )


def shares_of(share: float | Mapping[str, float], dimensions: Dimensions) -> np.ndarray:
    """Return seasons by heating types, from one share or from shares by name.

    A name is ``all``, a season, a heating type, or ``season/heating type``. The narrowest wins.
    """

    def spelled(*labels: str) -> str:
        return "/".join(map(label_key, labels))

    named = share if isinstance(share, Mapping) else {ALL: share}
    given = {spelled(*name.split("/")): value for name, value in named.items()}
    if len(given) < len(named):
        raise InputError(
            f"Two of the baseline shares {quote_some(named, 12)} are for the same homes. Keep one."
        )
    names = [
        [
            [spelled(season, kind), spelled(kind), spelled(season), ALL]
            for kind in dimensions.heating
        ]
        for season in dimensions.seasons
    ]
    if unknown := set(given) - set(np.ravel(names)):
        raise InputError(
            f"There is a baseline share for {quote_some(unknown)}, but the seasons are "
            f"{quote_some(dimensions.seasons, 6)} and the heating types "
            f"{quote_some(dimensions.heating, 6)}."
        )
    shares = np.array(
        [[next((given[n] for n in each if n in given), np.nan) for each in row] for row in names]
    )
    if not ((shares > 0) & (shares <= 2)).all():
        raise InputError(
            "Every season and heating type needs a baseline share, such as 0.55 for 55%."
        )
    return shares


def set_allowances(
    use: Use, dimensions: Dimensions, shares: np.ndarray, rule: str, decimals: int
) -> pd.DataFrame:
    """Return ``zone, season, heating, kwh_per_day, average_kwh_per_day, share_of_average, basis``.

    A group without bills that may be shown takes its allowance from other groups.
    """
    if rule not in RULES:
        raise InputError(f"{rule!r} is not a rule for allowances. Use {' or '.join(RULES)}.")
    if rule == "quantile" and (shares >= 1).any():
        raise InputError("Under the quantile rule, the baseline share must be below 1.")
    shown = use.totals[0] > 0
    if not shown.any(axis=(0, 2)).all():
        season = dimensions.seasons[shown.any(axis=(0, 2)).argmin()]
        raise InputError(
            f"In the season {season!r} there is no use, or too little to show, so it can have no "
            "allowance. Give a whole year of bills."
        )
    zone_of, season_of, type_of = np.indices(dimensions.shape)
    rows = []
    for zone, season, kind in np.ndindex(dimensions.shape):
        peers = shown & (season_of == season)
        choices = {
            "own use": peers & (zone_of == zone) & (type_of == kind),
            "this heating type in other zones": peers & (type_of == kind),
            "other heating types in this zone": peers & (zone_of == zone),
            "all other groups": peers,
        }
        basis = next(name for name, members in choices.items() if members.any())
        usage, days = use.totals[:, choices[basis]].sum(axis=1)
        share = shares[season, kind]
        allowance = share * usage / days
        if rule == "quantile":
            allowance = _quantity_under(share, *use.binned[:, choices[basis]].sum(axis=1))
        allowance = round(float(allowance), decimals)
        average = usage / days if basis == "own use" else np.nan
        labels = dimensions.zones.labels[zone], dimensions.seasons[season], dimensions.heating[kind]
        rows.append(
            (*labels, allowance, round(average, decimals + 1), round(allowance / average, 3), basis)
        )
    names = ["kwh_per_day", "average_kwh_per_day", "share_of_average", "basis"]
    return pd.DataFrame(rows, columns=["zone", "season", "heating", *names])


def _quantity_under(share: float, usage: np.ndarray, days: np.ndarray) -> float:
    """Return the daily quantity that puts this share of all energy in the first tier."""
    below = np.append(0, usage.cumsum()[:-1])
    return float(np.interp(share * usage.sum(), below + EDGES * days[::-1].cumsum()[::-1], EDGES))
