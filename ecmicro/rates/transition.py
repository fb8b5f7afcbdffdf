"""Getting from the present tariff to the proposed one: a phase-in, and the jumps at borders."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.privacy import Privacy
from ecmicro.io.ids import match_ids
from ecmicro.rates.billing import AppliedTariff, Dimensions, Zones
from ecmicro.rates.customers import Customers
from ecmicro.rates.impacts import DAYS_A_MONTH, Comparison, bill_impacts
from ecmicro.rates.pricing import solve_prices
from ecmicro.rates.seasons import season_of_days

if TYPE_CHECKING:
    import geopandas as gpd

MOST_YEARS = 10
MOST_PAIRS = 300


def largest_rise(impacts: pd.DataFrame) -> float:
    """Return the largest rise, in per cent, of any group's annual bill."""
    return float(impacts.change_pct[impacts.by != "season"].max())


def phase_in(
    customers: Customers,
    dimensions: Dimensions,
    comparison: Comparison,
    impacts: pd.DataFrame,
    revenues: tuple[float, float],
    adjust: str,
    privacy: Privacy,
) -> tuple[pd.DataFrame, list[AppliedTariff]]:
    """Return the fewest equal yearly steps that keep every shown group's rise under the cap.

    Allowances and revenue move in straight lines, and prices are solved anew for each step. There
    is a row for each year, zone, season and heating type. After `MOST_YEARS` the cap is given up.
    The tariffs of the years before the last are returned too.
    """
    cap, rise = 100 * comparison.cap, largest_rise(impacts)
    fewest = int(
        np.clip(np.ceil(np.log1p(max(rise, 0) / 100) / np.log1p(comparison.cap)), 1, MOST_YEARS)
    )
    # Where the present tariff has other zones, each pair of an old and a new one moves on its own.
    before, after = comparison.before, comparison.after
    pairs, pair_of = np.unique(
        [before.zones.of_area, after.zones.of_area], axis=1, return_inverse=True
    )
    zones = Zones(after.zones.labels[pairs[1]], pair_of.ravel())
    old, new = before.allowances[pairs[0]], after.allowances[pairs[1]]
    for years in range(fewest, MOST_YEARS + 1):
        steps, yearly = [], [before]
        for year in range(1, years + 1):
            share, applied = year / years, after._replace(zones=zones, allowances=new)
            if year < years:
                blend = AppliedTariff(
                    before.tariff, zones, ((1 - share) * old + share * new).round(2)
                )
                applied = solve_prices(
                    customers, dimensions, blend, np.interp(share, [0, 1], revenues), adjust
                )[0]
            found = impacts
            if years > 1:
                found = bill_impacts(
                    customers,
                    dimensions,
                    comparison._replace(before=yearly[-1], after=applied),
                    privacy,
                )[0]
            steps.append(_step(year, applied, dimensions, found, before.zones.labels[pairs[0]]))
            if largest_rise(found) > cap and years < MOST_YEARS:
                break
            yearly.append(applied)
        else:
            break
    table = pd.concat(steps, ignore_index=True)
    used = pd.Series(customers.billed).groupby(zones.of_area).any().to_numpy()
    table = table[np.tile(used.repeat(np.prod(dimensions.shape[1:])), len(steps))]
    table = table.drop(columns=[] if before.zones is not after.zones else ["present_zone"])
    return table.reset_index(drop=True), yearly[1:-1]


def _step(
    year: int,
    applied: AppliedTariff,
    dimensions: Dimensions,
    impacts: pd.DataFrame,
    present: pd.Index,
) -> pd.DataFrame:
    zone, season, kind = (each.ravel() for each in np.indices(applied.allowances.shape))
    prices = applied.tariff.prices[season]
    return pd.DataFrame({
        "year": year,
        "zone": applied.zones.labels[zone],
        "present_zone": present[zone],
        "season": np.array(dimensions.seasons)[season],
        "heating": np.array(dimensions.heating)[kind],
        "kwh_per_day": applied.allowances.ravel(),
        "fixed_charge_per_day": applied.tariff.fixed_charge_per_day,
        **{f"tier_{tier}_price": each for tier, each in enumerate(prices.T, 1)},
        "largest_group_rise_pct": largest_rise(impacts),
        "accounts_over_cap_pct": impacts.over_cap_pct.iloc[0],
    })  # fmt: skip


def boundary_jumps(
    applied: AppliedTariff,
    allowances: pd.DataFrame,
    dimensions: Dimensions,
    area_ids: pd.Index,
    areas: gpd.GeoDataFrame | None,
) -> pd.DataFrame:
    """Return the monthly bill of one and the same home on either side of each border.

    The home uses the mean of the two zones' averages. Without polygons, all pairs are listed.
    """
    averages = allowances.average_kwh_per_day.to_numpy().reshape(dimensions.shape)
    kind = int(np.isfinite(averages).sum(axis=(0, 1)).argmax())
    days = np.bincount(season_of_days(applied.tariff.seasons))[:, None] * DAYS_A_MONTH / 366
    tariff, rows = replace(applied.tariff, discounts={}), []
    for pair in _borders(dimensions.zones, area_ids, areas):
        usage = averages[list(pair), :, kind].mean(axis=0)[:, None] * days
        if np.isfinite(usage).all():
            _, gross, top_up = tariff.charges(
                usage, days, applied.allowances[list(pair), :, kind].T
            )
            bills = (gross + top_up).sum(axis=0)
            order = np.argsort(-bills, kind="stable")
            rows.append(
                (*dimensions.zones.labels[np.array(pair)[order]], usage.sum(), *bills[order])
            )
    table = pd.DataFrame(
        rows, columns=["dearer_zone", "cheaper_zone", "usage", "dearer_bill", "cheaper_bill"]
    )
    table["jump"] = table.dearer_bill - table.cheaper_bill
    table["jump_pct"] = 100 * table.jump / table.cheaper_bill
    return table.sort_values("jump", ascending=False, kind="stable").head(MOST_PAIRS).round(2)


def _borders(
    zones: Zones, area_ids: pd.Index, areas: gpd.GeoDataFrame | None
) -> list[tuple[int, int]]:
    if areas is not None and len(matches := match_ids(area_ids, areas.index)):
        shapes, zone = (
            areas.geometry.loc[matches],
            zones.of_area[area_ids.get_indexer(matches.index)],
        )
        first, second = zone[shapes.sindex.query(shapes, "intersects")]
        if touching := sorted({*zip(first[first < second], second[first < second], strict=True)}):
            return touching
    return list(combinations(range(len(zones.labels)), 2))
