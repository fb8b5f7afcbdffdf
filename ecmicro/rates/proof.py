"""Billing determinants, and the proof that they and the prices give the revenue."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.privacy import Privacy
from ecmicro.rates.billing import AppliedTariff, Dimensions, Grouping, Services, Tally
from ecmicro.rates.customers import Customers, Part
from ecmicro.rates.seasons import ALL

POOLED_ZONES = "small zones, pooled"


class Counts(NamedTuple):
    """The quantity of each line of the proof; and zones by their tiers, then their unused room."""

    lines: np.ndarray
    by_zone: Tally

    def __add__(self, other: Counts) -> Counts:  # type: ignore[override]
        return Counts(self.lines + other.lines, self.by_zone + other.by_zone)


def proof_groups(applied: AppliedTariff, rows: Services, privacy: Privacy) -> Iterator[Grouping]:
    """Yield the groups of accounts whose use or charges the proof gives, or leaves over."""
    tiers, gross, top_up = rows.charges(applied)
    everyone, charged = rows.zone * 0, (gross + top_up).sum(axis=0)
    yield Grouping(rows.programme, len(rows.dimensions.programmes), charged, charged > 0, privacy)
    for quantity in [*tiers.reshape(-1, len(everyone)), top_up.sum(axis=0)]:
        yield Grouping(everyone, 1, quantity, quantity > 0, privacy.of_margins)
    # The number of accounts under a limit is not shown, so only one that dominates matters.
    rule = replace(privacy.of_margins, min_accounts=1)
    for room, stays_under in _room(rows, applied):
        yield Grouping(everyone, 1, room, stays_under, rule)


def _room(rows: Services, applied: AppliedTariff) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, by limit and season, the services' unused room under it, and if they stay under it.

    The days and the allowances are known, so the room follows from the tiers' quantities.
    """
    baseline, usage = rows.allowance(applied) * rows.days, rows.usage(applied.climate)
    for limit in applied.tariff.tier_limits:
        room = limit * baseline - usage
        yield from zip(rows.by_service(room.clip(0)), rows.by_service(room) > 0, strict=True)


def prove(
    customers: Customers, dimensions: Dimensions, applied: AppliedTariff, privacy: Privacy
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the proof and the determinants by zone, for bills that have passed `proof_groups`.

    The proof has ``line, unit, quantity, price, revenue``, and the determinants ``zone, season,
    tier, usage``. Zones with too few accounts in a tier are pooled.
    """
    counts = reduce(Counts.__add__, customers.each(partial(_counts_of, dimensions, applied)))
    tariff = applied.tariff
    tiers = [
        (season, tier + 1)
        for season in dimensions.seasons
        for tier in range(tariff.prices.shape[1])
    ]
    names = [f"Tier {tier}" + ("" if season == ALL else f", {season}") for season, tier in tiers]
    priced = [
        *(
            (name, customers.unit, price)
            for name, price in zip(names, tariff.prices.flat, strict=True)
        ),
        ("Fixed charge", "days", tariff.fixed_charge_per_day),
        ("Minimum bills", "added", 1.0),
        *((f"Discount, {name}", "charged", -share) for name, share in tariff.discounts.items()),
    ]
    lines = pd.DataFrame(priced, columns=["line", "unit", "price"])
    lines.insert(2, "quantity", counts.lines)
    lines["revenue"] = lines.quantity * lines.price
    proof = lines[(lines.index < len(names)) | lines.revenue.ne(0)]
    return proof, _determinants(counts.by_zone, dimensions, tiers, privacy)


def _counts_of(dimensions: Dimensions, applied: AppliedTariff, part: Part) -> Counts:
    rows, zones = Services(part, dimensions), len(dimensions.zones.labels)
    tiers, gross, top_up = rows.charges(applied)
    tiers, charged = tiers.swapaxes(0, 1).reshape(-1, len(rows.zone)), (gross + top_up).sum(axis=0)
    discounted = np.bincount(rows.programme, charged, len(dimensions.programmes))[1:]
    cells = [*((each, each > 0) for each in tiers), *_room(rows, applied)]
    return Counts(
        np.array([*tiers.sum(axis=1), rows.service_days.sum(), top_up.sum(), *discounted]),
        Tally.stacked([rows.tally(rows.zone, zones, each, among=among) for each, among in cells]),
    )


def _determinants(
    tally: Tally, dimensions: Dimensions, tiers: list[tuple[str, int]], privacy: Privacy
) -> pd.DataFrame:
    accounts, totals, largest = tally.exposure
    is_room = np.arange(accounts.shape[1]) >= len(tiers)
    accounts = accounts * np.where(is_room, privacy.min_accounts, 1)
    pooled = privacy.of_margins.pool(accounts, totals, largest)
    pooled = np.ones(len(accounts), bool) if pooled is None else pooled
    columns = pd.MultiIndex.from_tuples(tiers, names=["season", "tier"])
    usage = pd.DataFrame(totals[:, ~is_room], columns=columns)
    zones = pd.Index(np.where(pooled, POOLED_ZONES, dimensions.zones.labels), name="zone")
    usage = usage.groupby(zones, sort=False).sum()
    return usage[usage.any(axis=1)].stack([0, 1]).rename("usage").reset_index()
