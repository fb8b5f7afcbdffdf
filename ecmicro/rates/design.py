"""A rate design from end to end."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.findings import Finding, finding_if_any, merge_findings
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_ids
from ecmicro.io.output import write_csv, writes_safely
from ecmicro.privacy import Privacy
from ecmicro.rates.allowances import measure_use, set_allowances, shares_of
from ecmicro.rates.billing import Schedule, Setting, Zones
from ecmicro.rates.climate import Source, combined, to_normal_weather, to_projected_climates
from ecmicro.rates.impacts import Question, bill_impacts, deciles_of
from ecmicro.rates.pricing import revenue, solve_prices
from ecmicro.rates.proof import prove
from ecmicro.rates.sources import open_customers
from ecmicro.rates.tariff import Tariff, allowance_table, read_tariff
from ecmicro.rates.transition import boundary_jumps, phase_in

if TYPE_CHECKING:
    import geopandas as gpd
    from matplotlib.figure import Figure

CAP = 0.1


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RateDesign:
    """A proposed tariff and its workpapers. No table shows a group that privacy forbids.

    Attributes
    ----------
    revenues, factor
        Present and proposed revenue over the period of the bills, and what prices were scaled by.
    approximation
        What was assumed in place of bills; None if the figures are exact.
    """

    present: Tariff
    proposed: Tariff
    revenues: tuple[float, float]
    factor: float
    allowances: pd.DataFrame
    proof: pd.DataFrame
    determinants: pd.DataFrame
    impacts: pd.DataFrame
    by_area: pd.DataFrame
    jumps: pd.DataFrame
    phase_in: pd.DataFrame
    climate_allowances: pd.DataFrame
    climate_impacts: pd.DataFrame
    lookup: pd.DataFrame
    ledger: pd.DataFrame
    period: str
    unit: str
    cap: float
    privacy: Privacy
    approximation: str | None
    findings: tuple[Finding, ...]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that have rows, by file name, each marked if it is approximate."""
        tables = {
            "allowances.csv": self.allowances,
            "revenue_proof.csv": self.proof,
            "determinants.csv": self.determinants,
            "bill_impacts.csv": self.impacts,
            "bill_impacts_by_area.csv": self.by_area,
            "boundary_jumps.csv": self.jumps,
            "phase_in.csv": self.phase_in,
            "climate_allowances.csv": self.climate_allowances,
            "climate_bill_impacts.csv": self.climate_impacts,
        }
        if self.approximation:
            tables = {name: table.assign(precision="approximate") for name, table in tables.items()}
        tables |= {"zone_lookup.csv": self.lookup, "rates_ledger.csv": self.ledger}
        return {name: table for name, table in tables.items() if len(table)}

    @writes_safely
    def write(self, folder: PathLike) -> None:
        """Write the tables, the proposed tariff and the workbook into a folder."""
        from ecmicro.rates.workbook import write_workbook

        for name, table in self.tables().items():
            write_csv(table, Path(folder, name))
        note = f"# Approximate: {self.approximation}.\n" if self.approximation else ""
        Path(folder, "proposed_tariff.toml").write_text(note + self.proposed.to_toml(), "utf-8")
        write_workbook(self, Path(folder, "workpapers.xlsx"))

    def plot(self) -> Figure:
        """Draw the change in bills by zone, by use and by income."""
        from ecmicro.plots.rates import plot_impacts

        return plot_impacts(self)

    def __repr__(self) -> str:
        head = (
            f"Revenue {self.revenues[0]:,.0f} → {self.revenues[1]:,.0f}, with prices × "
            f"{self.factor:.4f}"
        )
        zones = self.impacts[self.impacts.by == "zone"].filter(
            ["group", "present_bill", "change_pct"]
        )
        tables = self.allowances.iloc[:, :4], zones.rename(columns={"group": "zone"})
        lines = [head + " (approximate)" * bool(self.approximation)]
        return "\n".join(lines + [table.to_string(index=False, max_rows=24) for table in tables])


def design_rates(
    usage: Any,
    zones: pd.Series,
    tariff: Tariff | PathLike,
    baseline_share: float | Mapping[str, float],
    *,
    rule: str = "average",
    allowed: tuple[float, float] | None = None,
    target_revenue: float | None = None,
    adjust: str = "tiers",
    cap: float = CAP,
    present_zones: pd.Series | None = None,
    areas: gpd.GeoDataFrame | None = None,
    normalised: Source | None = None,
    projections: Source | None = None,
    min_accounts: int = Privacy.min_accounts,
    max_share: float = Privacy.max_share,
    progress: Callable[[str], None] | None = None,
    **reading: Any,
) -> RateDesign:
    """Set allowances by zone, solve the prices, and measure what that does to bills.

    Parameters
    ----------
    usage
        Bills, a histogram, area totals or a `Panel`. Only bills give exact figures.
    zones, present_zones
        Each area's zone; and its zone in the present tariff, if that has other zones.
    baseline_share
        One share, or shares by ``all``, season, heating type or ``season/heating type``.
    rule
        ``average``: that share of average use. ``quantile``: the quantity under which that share of
        all energy falls.
    allowed
        Flag allowances whose share of average use is outside this range.
    target_revenue, adjust
        Over the period of the bills; by default the present revenue. It is met by scaling all
        ``tiers``, the ``upper`` ones, or the ``fixed`` charge.
    cap
        The most that a group's bill may rise in one year of the phase-in, as a share.
    areas
        For incomes, borders, and bills that have coordinates.
    normalised, projections
        From `Forecast.normalised`, to set allowances in normal weather; and `Projection.table`.
    reading
        Options of `read_usage`, and for area means the ``spread`` of use within an area.
    """
    present = tariff if isinstance(tariff, Tariff) else read_tariff(tariff)
    privacy, announce = Privacy(min_accounts, max_share), progress or (lambda step: None)
    if not 0 < cap <= 1 or (allowed and not 0 <= allowed[0] < allowed[1] <= 2):
        raise InputError("The cap and the allowed range are shares, such as 0.1, and 0.5 to 0.6.")
    with open_customers(usage, privacy, areas, progress, **reading) as customers:
        setting = Setting.of(customers, zones, present)
        labels, shares = setting.zones.labels, shares_of(baseline_share, setting)
        old_zones = setting.zones if present_zones is None else Zones.of(customers, present_zones)
        before = Schedule.of(present, old_zones, setting)

        def allowances_in(climate: np.ndarray | None) -> pd.DataFrame:
            use = actual if climate is None else measure_use(customers, setting, climate)
            return set_allowances(
                use, setting, shares, rule, privacy, 1 if customers.unit == "kWh" else 2
            )

        announce("Setting the allowances")
        actual = measure_use(customers, setting)
        normal = (
            None if normalised is None else to_normal_weather(normalised, labels, customers.dates)
        )
        allowances = _flagged(allowances_in(normal), allowed)
        cells = allowances.kwh_per_day.to_numpy().reshape(setting.shape)
        draft = replace(
            present,
            allowance_kwh_per_day=allowance_table(
                cells, list(labels), setting.seasons, setting.heating
            ),
        )
        announce("Solving the prices")
        earned = revenue(customers, setting, before)
        target = earned if target_revenue is None else target_revenue
        after, factor = solve_prices(
            customers, setting, Schedule(draft, setting.zones, cells), target, adjust
        )
        proofs = {
            name: prove(customers, setting, each, privacy)
            for name, each in (("present", before), ("proposed", after))
        }
        revenues = earned, float(proofs["proposed"][0].revenue.sum())
        announce("Measuring the bill impacts")
        question, income = (
            Question(before, after, deciles_of(actual.services), cap),
            _incomes(customers.area_ids, areas),
        )
        impacts, by_area = bill_impacts(customers, setting, question, privacy, income)
        steps = phase_in(customers, setting, question, impacts, revenues, adjust, privacy)
        drifted, warmed = {}, {}
        futures = (
            ()
            if projections is None
            else to_projected_climates(projections, labels, customers.dates)
        )
        for scenario, period, climate in futures:
            announce(f"Billing the climate of {period} under {scenario}")
            later = allowances_in(combined(climate, normal)).kwh_per_day
            drifted[scenario, period] = allowances.iloc[:, :4].assign(projected_kwh_per_day=later)
            change = question._replace(before=after, after=after._replace(climate=climate))
            warmed[scenario, period] = bill_impacts(customers, setting, change, privacy, income)[0]
    used = actual.tally.totals[..., 0].sum()
    return RateDesign(
        present=present,
        proposed=after.tariff,
        revenues=revenues,
        factor=factor,
        allowances=allowances,
        proof=_stacked({name: pair[0] for name, pair in proofs.items()}, "tariff"),
        determinants=_stacked({name: pair[1] for name, pair in proofs.items()}, "tariff"),
        impacts=impacts,
        by_area=by_area,
        jumps=boundary_jumps(after, allowances, setting, customers.area_ids, areas),
        phase_in=steps,
        climate_allowances=_stacked(drifted, "scenario", "period"),
        climate_impacts=_stacked(warmed, "scenario", "period").rename(
            columns=lambda c: c.replace("proposed", "projected")
        ),
        lookup=zones.dropna().rename("zone").rename_axis("area_id").reset_index().drop_duplicates(),
        ledger=customers.ledger.table(("billed", used), {}, privacy)
        if customers.ledger
        else pd.DataFrame(),
        period=f"{customers.dates[0]:%Y-%m} to {customers.dates[-1]:%Y-%m}",
        unit=customers.unit,
        cap=cap,
        privacy=privacy,
        approximation=customers.approximation,
        findings=tuple(
            merge_findings([*customers.findings, *_cautions(allowances, setting, steps, cap)])
        ),
    )


def _stacked(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    tables = {key: table for key, table in tables.items() if len(table)}
    return pd.concat(tables, names=names).droplevel(-1).reset_index() if tables else pd.DataFrame()


def _flagged(allowances: pd.DataFrame, allowed: tuple[float, float] | None) -> pd.DataFrame:
    if allowed is None:
        return allowances
    outside = [allowances.share_of_average < allowed[0], allowances.share_of_average > allowed[1]]
    return allowances.assign(flag=np.select(outside, ["below the range", "above the range"], ""))


def _incomes(area_ids: pd.Index, areas: gpd.GeoDataFrame | None) -> np.ndarray | None:
    if areas is None or "income" not in areas:
        return None
    return match_ids(area_ids, areas.index).map(areas.income).reindex(area_ids).to_numpy(float)


def _cautions(
    allowances: pd.DataFrame, setting: Setting, steps: pd.DataFrame, cap: float
) -> list[Finding]:
    names = "zone " + allowances.zone + ", " + allowances.season + ", " + allowances.heating
    names = names.str.replace(", all", "")
    unused = [p for n, p in enumerate(setting.programmes) if n and n not in setting.programme_of]
    return [
        *finding_if_any(
            "allowance_outside_range",
            names[allowances.flag.ne("")] if "flag" in allowances else [],
            "Allowances lie outside the stated share of average use.",
            "They were kept, and are flagged.",
        ),
        *finding_if_any(
            "allowance_borrowed",
            names[allowances.basis != "own use"],
            "Groups have too few accounts, or one too large, to show their use.",
            "Their allowance comes from other groups.",
        ),
        *finding_if_any(
            "discount_unused",
            unused,
            "The tariff has discounts that no bill's programme column names.",
            "They were given to nobody.",
        ),
        *finding_if_any(
            "cap_not_met",
            steps.year[steps.largest_group_rise_pct > 100 * cap].unique(),
            "Even over ten years, some group's bill rises by more than the cap in a year.",
            "The phase-in is shown all the same.",
        ),
    ]
