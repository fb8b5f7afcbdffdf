"""Who pays more and who pays less, in groups that may be shown."""

from __future__ import annotations

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecmicro.core.privacy import Privacy, coarsened
from ecmicro.rates.allowances import bin_of
from ecmicro.rates.billing import AppliedTariff, Dimensions, Services, Tally
from ecmicro.rates.customers import Customers, Part

DAYS_A_MONTH = 365.25 / 12
DECILES, INCOME_GROUPS, WORST = 10, 5, 5
# A bill that moves by less than this share neither wins nor loses.
UNCHANGED = 0.001
# Of the first three, a group's largest account sets how its mean is rounded.
SIZED = ("usage", "present", "moved")
VALUES = (*SIZED, "days", "proposed", "heads", "winners", "losers", "over_cap")
LARGEST = [f"largest_{name}" for name in SIZED]
POOLED = "small groups, pooled"


class Comparison(NamedTuple):
    """Two tariffs to compare.

    Attributes
    ----------
    decile_of
        The decile of each bin of daily use.
    cap
        The rise, as a share, past which accounts are counted.
    """

    before: AppliedTariff
    after: AppliedTariff
    decile_of: np.ndarray
    cap: float


def deciles_of(accounts_by_bin: np.ndarray) -> np.ndarray:
    """Return the decile, from 0, of each bin of daily use."""
    middle = (accounts_by_bin.cumsum() - accounts_by_bin / 2) / accounts_by_bin.sum()
    return (DECILES * middle).astype(int).clip(0, DECILES - 1)


def bill_impacts(
    customers: Customers,
    dimensions: Dimensions,
    comparison: Comparison,
    privacy: Privacy,
    income: np.ndarray | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the impacts by group, and by area. Money and use are for one account and month.

    Groups cut across programmes and tiers, so exact means would give away a group's one discounted
    or heavy user. They are rounded to `Privacy.resolution`.

    ``by`` is ``all``, ``zone``, ``season``, ``decile``, ``area income`` or ``worst hit``.
    """
    work = partial(_tallies_of, dimensions, comparison, len(customers.area_ids))
    tallies = reduce(lambda a, b: {name: a[name] + b[name] for name in a}, customers.each(work))
    labels, deciles = dimensions.zones.labels, pd.Index([str(d + 1) for d in range(DECILES)])
    seasons = Tally(*(each[0] for each in tallies["season"]))
    tables = {
        "all": _table(tallies["all"], pd.Index(["all"]), privacy),
        "zone": _table(tallies["zone"], labels, privacy),
        "season": _table(seasons, pd.Index(dimensions.seasons), privacy, overlapping=True)[
            : len(dimensions.seasons) * (len(dimensions.seasons) > 1)
        ],
        "decile": _table(tallies["decile"], deciles, privacy),
    }
    open_zones = labels.isin(tables["zone"].index)
    shown = _areas_shown(tallies["area"], dimensions.zones.of_area, open_zones, privacy)
    areas = _sums(tallies["area"], customers.area_ids)[shown]
    if income is not None and np.isfinite(income[shown]).any():
        tables["area income"] = _by_income(areas, income[shown])
    open_cells = open_zones[:, None] & deciles.isin(tables["decile"].index)
    tables["worst hit"] = _worst(tallies["zone and decile"], labels, open_cells, privacy)
    rows = pd.concat(tables, names=["by", "group"])
    by_area = (
        _spelled(areas, privacy).reset_index().assign(zone=labels[dimensions.zones.of_area[shown]])
    )
    return _spelled(rows, privacy).reset_index(), by_area[
        ["area_id", "zone", *by_area.columns[1:-1]]
    ]


def _tallies_of(
    dimensions: Dimensions, comparison: Comparison, areas: int, part: Part
) -> dict[str, Tally]:
    rows, zones = Services(part, dimensions), len(dimensions.zones.labels)
    usage, days = rows.by_service(rows.usage(comparison.before.climate)), rows.service_days
    before, after = rows.revenue(comparison.before), rows.revenue(comparison.after)

    def values(
        used: np.ndarray, billed: np.ndarray, old: np.ndarray, new: np.ndarray
    ) -> list[np.ndarray]:
        marks = [
            billed > 0,
            new < old * (1 - UNCHANGED),
            new > old * (1 + UNCHANGED),
            new > old * (1 + comparison.cap),
        ]
        return [used, old, np.abs(new - old), billed, new, *(rows.heads * each for each in marks)]

    whole, everyone = (
        values(*(each.sum(axis=0) for each in (usage, days, before, after))),
        rows.zone * 0,
    )
    decile = comparison.decile_of[bin_of(whole[0] / days.sum(axis=0))]
    groups = {
        "all": (everyone, 1),
        "zone": (rows.zone, zones),
        "decile": (decile, DECILES),
        "area": (rows.area, areas),
        "zone and decile": (rows.zone * DECILES + decile, zones * DECILES),
    }
    by_season = [
        rows.tally(everyone, 1, *values(*each), among=each[1] > 0, sized=len(SIZED))
        for each in zip(usage, days, before, after, strict=True)
    ]
    return {
        name: rows.tally(*group, *whole, sized=len(SIZED)) for name, group in groups.items()
    } | {"season": Tally.stacked(by_season)}


def _sums(tally: Tally, labels: pd.Index) -> pd.DataFrame:
    cells = np.column_stack([tally.totals, tally.largest, tally.accounts])
    return pd.DataFrame(cells, labels, [*VALUES, *LARGEST, "accounts"])


def _joined(sums: pd.DataFrame, groups: ArrayLike) -> pd.DataFrame:
    how = {column: "max" if column in LARGEST else "sum" for column in sums}
    return sums.groupby(groups, sort=False).agg(how)


def _table(
    tally: Tally, labels: pd.Index, privacy: Privacy, overlapping: bool = False
) -> pd.DataFrame:
    sums, pooled = _sums(tally, labels), privacy.pool(*tally.exposure, overlapping=overlapping)
    if pooled is None:
        return sums[:0]
    return _joined(sums, np.where(pooled, POOLED, labels)).query("accounts > 0")


def _areas_shown(
    tally: Tally, zone_of: np.ndarray, open_zones: np.ndarray, privacy: Privacy
) -> np.ndarray:
    """Within each zone that is shown, hide enough areas that their remainder passes too."""
    shown = np.zeros(len(zone_of), bool)
    for zone in np.flatnonzero(open_zones):
        members = np.flatnonzero((zone_of == zone) & (tally.accounts > 0))
        if (
            pooled := privacy.pool(*Tally(*(each[members] for each in tally)).exposure)
        ) is not None:
            shown[members[~pooled]] = True
    return shown


def _by_income(areas: pd.DataFrame, income: np.ndarray) -> pd.DataFrame:
    """Put whole areas into fifths of the accounts, by the areas' income."""
    areas = areas.assign(income=income).query("income > 0").sort_values("income", kind="stable")
    share = (areas.accounts.cumsum() - areas.accounts / 2) / areas.accounts.sum()
    fifth = (INCOME_GROUPS * share).astype(int) + 1
    return _joined(areas.assign(income=areas.income * areas.days), fifth).rename(index=str)


def _worst(tally: Tally, zones: pd.Index, open_cells: np.ndarray, privacy: Privacy) -> pd.DataFrame:
    """Return the zones' deciles with the largest rise, unless they would give others away."""
    names = pd.Index([f"zone {zone}, decile {d + 1}" for zone in zones for d in range(DECILES)])
    sums, exposure = _sums(tally, names), [each.reshape(-1, DECILES) for each in tally.exposure]
    shown = np.zeros(open_cells.shape, bool)

    def rest_passes(line: tuple) -> bool:
        accounts, total, largest = (np.where(shown, 0, each)[line] for each in exposure)
        return not accounts.any() or bool(
            privacy.allows(accounts.sum(), total.sum(), largest.max())
        )

    rise = (sums.proposed / sums.present.where(sums.present > 0)).where(
        privacy.allows(*tally.exposure)
    )
    for cell in names.get_indexer(
        rise[open_cells.ravel() & (rise > 1 + UNCHANGED)].nlargest(WORST).index
    ):
        zone, decile = divmod(cell, DECILES)
        shown[zone, decile] = True
        shown[zone, decile] = rest_passes((zone,)) and rest_passes((slice(None), decile))
    return sums.loc[rise[shown.ravel()].sort_values(ascending=False).index]


def _spelled(sums: pd.DataFrame, privacy: Privacy) -> pd.DataFrame:
    months = sums.days / DAYS_A_MONTH

    def mean(total: pd.Series, sized: str) -> pd.Series:
        step = privacy.resolution(sums.accounts, sums[sized], sums[f"largest_{sized}"]) / months
        return pd.Series(coarsened(total / months, step, 0.01), sums.index)

    present, change = mean(sums.present, "present"), mean(sums.proposed - sums.present, "moved")
    table = pd.DataFrame({
        "accounts": sums.accounts.round().astype(int),
        "usage": mean(sums.usage, "usage"),
        "present_bill": present,
        "proposed_bill": present + change,
        "change": change,
        "change_pct": 100 * change / present.where(present > 0),
        **{f"{name}_pct": 100 * sums[name] / sums.heads for name in VALUES[-3:]},
    })  # fmt: skip
    if "income" in sums:
        table["area_income"] = sums.income / sums.days
        for side in ("present", "proposed"):
            table[f"{side}_burden_pct"] = 100 * 12 * table[f"{side}_bill"] / table.area_income
    # To the whole per cent, a share does not single out an account.
    return table.round(2).round({f"{name}_pct": 0 for name in VALUES[-3:]}) + 0
