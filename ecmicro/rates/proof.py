"""Billing determinants, and the proof that they and the prices give the revenue."""

from __future__ import annotations

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.privacy import Privacy
from ecmicro.rates.billing import Rows, Schedule, Setting, Tally
from ecmicro.rates.customers import Customers, Part
from ecmicro.rates.seasons import ALL

POOLED_LINES, POOLED_ZONES = "Small lines, pooled", "small zones, pooled"
# With known prices and a known total, the use in two pooled tiers could be solved for.
FEWEST_POOLED_TIERS = 3


class Counts(NamedTuple):
    """The quantity of each line of the proof; and zones by their seasons' tiers."""

    lines: Tally
    by_zone: Tally

    def __add__(self, other: Counts) -> Counts:  # type: ignore[override]
        return Counts(self.lines + other.lines, self.by_zone + other.by_zone)


def prove(
    customers: Customers, setting: Setting, schedule: Schedule, privacy: Privacy
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the proof and the determinants by zone.

    The proof has ``line, unit, quantity, price, revenue``, and the determinants ``zone, season,
    tier, usage``. Lines and zones with too few accounts are pooled.
    """
    counts = reduce(Counts.__add__, customers.each(partial(_counts_of, setting, schedule)))
    tariff = schedule.tariff
    tiers = [
        (season, tier + 1) for season in setting.seasons for tier in range(tariff.prices.shape[1])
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
    lines.insert(2, "quantity", counts.lines.totals[0, :, 0])
    lines["revenue"] = lines.quantity * lines.price
    accounts, _, largest = (each[0] for each in counts.lines.exposure)
    exposure = accounts, lines.revenue.to_numpy(), largest * lines.price.abs().to_numpy()
    is_tier = lines.index < len(names)
    small_tier = (~privacy.allows(*exposure) & (accounts > 0) & is_tier).any()
    pooled = privacy.pool(*exposure, overlapping=True)
    while (
        small_tier
        and pooled is not None
        and (pooled & is_tier).sum() < min(FEWEST_POOLED_TIERS, len(names))
    ):
        pooled[np.where(is_tier & ~pooled, accounts, np.inf).argmin()] = True
    pooled = np.ones(len(lines), bool) if pooled is None else pooled
    proof = lines[~pooled & (is_tier | lines.revenue.ne(0))]
    if pooled.any():
        rest = pd.DataFrame({"line": [POOLED_LINES], "revenue": lines.revenue[pooled].sum()})
        proof = pd.concat([proof, rest], ignore_index=True)
    return proof, _determinants(
        counts.by_zone, setting, tiers, privacy, hidden=pooled[is_tier].any()
    )


def _counts_of(setting: Setting, schedule: Schedule, part: Part) -> Counts:
    rows = Rows(part, setting)
    tiers, gross, top_up = rows.charges(schedule)
    tiers, charged = tiers.swapaxes(0, 1).reshape(-1, len(rows.zone)), (gross + top_up).sum(axis=0)
    quantities = [*tiers, rows.service_days.sum(axis=0), top_up.sum(axis=0)]
    quantities += [charged * (rows.programme == p) for p in range(1, len(setting.programmes))]
    zones = len(setting.zones.labels)
    return Counts(
        Tally.stacked([rows.tally(rows.zone * 0, 1, each, among=each > 0) for each in quantities]),
        Tally.stacked([rows.tally(rows.zone, zones, each, among=each > 0) for each in tiers]),
    )


def _determinants(
    tally: Tally, setting: Setting, tiers: list[tuple[str, int]], privacy: Privacy, hidden: bool
) -> pd.DataFrame:
    pooled = None if hidden else privacy.pool(*tally.exposure)
    if pooled is None:
        return pd.DataFrame(columns=["zone", "season", "tier", "usage"])
    columns = pd.MultiIndex.from_tuples(tiers, names=["season", "tier"])
    usage = pd.DataFrame(tally.totals[..., 0], columns=columns)
    zones = pd.Index(np.where(pooled, POOLED_ZONES, setting.zones.labels), name="zone")
    return usage.groupby(zones, sort=False).sum().stack([0, 1]).rename("usage").reset_index()
