"""A rate design from end to end."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecmicro.core.findings import Finding, finding_if_any, merge_findings
from ecmicro.core.privacy import Privacy
from ecmicro.core.result import FileWriters, Result, Summary
from ecmicro.core.spelling import takes
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_ids
from ecmicro.io.pairs import one_spelling
from ecmicro.io.tidy import stack_tables
from ecmicro.panel.options import USAGE
from ecmicro.panel.panel import Panel
from ecmicro.rates.allowances import measure_use, shares_of
from ecmicro.rates.billing import AppliedTariff, Dimensions, Zones
from ecmicro.rates.climate import Source, combined, to_normal_weather, to_projected_climates
from ecmicro.rates.gate import Gate
from ecmicro.rates.impacts import bill_impacts
from ecmicro.rates.matching import mismatches, on_schedule
from ecmicro.rates.options import RATES, require_range
from ecmicro.rates.proof import prove
from ecmicro.rates.proposal import Case, propose
from ecmicro.rates.sources import READING_KEYWORDS, open_customers
from ecmicro.rates.tariff import Tariff, read_tariff
from ecmicro.rates.transition import boundary_jumps
from ecmicro.rates.workbook import Workpapers, write_workbook
from ecmicro.zones.zoning import Zones as AnyZones
from ecmicro.zones.zoning import zones_by_area

if TYPE_CHECKING:
    import geopandas as gpd

CAP = 0.1


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RateDesign(Result):
    """A proposed tariff and its workpapers. All come from the bills that privacy lets through.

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
        tables["rates_ledger.csv"] = self.ledger
        # All but the proof, which has a unit on each line, hold use or allowances.
        tables = {
            name: t if "unit" in t else t.assign(unit=self.unit) for name, t in tables.items()
        }
        tables["zone_lookup.csv"] = self.lookup
        return {name: table for name, table in tables.items() if len(table)}

    def _files(self) -> FileWriters:
        note = f"# Approximate: {self.approximation}.\n" if self.approximation else ""
        tariff = note + self.proposed.to_toml()
        workpapers = Workpapers(self.tables(), self.period, self.privacy, self.approximation)
        return {
            "proposed_tariff.toml": lambda path: path.write_text(tariff, "utf-8"),
            "workpapers.xlsx": partial(write_workbook, workpapers),
        }

    def _summary(self) -> Summary:
        head = (
            f"Revenue {self.revenues[0]:,.0f} → {self.revenues[1]:,.0f}, with prices × "
            f"{self.factor:.4f}"
        )
        zones = self.impacts[self.impacts.by == "zone"].rename(columns={"group": "zone"})
        return [
            head + " (approximate)" * bool(self.approximation),
            self.allowances.iloc[:, :4],
            zones[["zone", "present_bill", "change_pct"]],
        ]


@takes(USAGE, RATES, passes_on=READING_KEYWORDS)
def design_rates(
    usage: Any,
    zones: AnyZones,
    tariff: Tariff | PathLike,
    baseline_share: float | Mapping[str, float],
    *,
    schedule: str | Sequence[str] = (),
    rule: str = "average",
    allowed: tuple[float, float] | None = None,
    target_revenue: float | None = None,
    adjust: str = "tiers",
    cap: float = CAP,
    present_zones: AnyZones | None = None,
    areas: gpd.GeoDataFrame | None = None,
    normalised: Source | None = None,
    projections: Source | None = None,
    published: Panel | None = None,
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
        Each area's zone, as a `Zoning` or as labels; and its zone in the present tariff, if that
        has other zones.
    tariff
        The present tariff, or its file.
    schedule
        The rate schedule, or several, that the tariff is for, where the bills are on several.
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
    published
        A panel of the same bills that is published beside these figures, as in a study. Nothing
        private then follows from the two together.
    min_accounts, max_share
        The privacy rule, as in `read_usage`. Accounts of groups that fail it are left out.
    progress
        Called with a description of each step.
    reading
        Options of `read_usage`, and for area means the ``spread`` of use within an area.

    Returns
    -------
    RateDesign
        The proposed tariff, the allowances, the revenue proof and the impacts.

    Examples
    --------
    >>> bills = pd.DataFrame({"account_id": range(40), "zip": "90001", "month": "2024-06"})
    >>> tariff = Tariff(allowance_kwh_per_day=10, tier_limits=[1], tier_prices=[0.2, 0.3])
    >>> design = design_rates(bills.assign(kwh=900), pd.Series({"90001": "inland"}), tariff, 0.5)
    >>> design.proposed.allowance_kwh_per_day, design.revenues[0]
    ({'inland': 15.0}, 9600.0)
    """
    present = tariff if isinstance(tariff, Tariff) else read_tariff(tariff)
    privacy, announce = Privacy(min_accounts, max_share), progress or (lambda step: None)
    require_range(allowed)
    zones = one_spelling(zones_by_area(zones, areas))
    old = zones if present_zones is None else one_spelling(zones_by_area(present_zones, areas))
    with open_customers(usage, privacy, areas, progress, **reading) as everyone:
        drawn = published is not None
        priced = on_schedule(everyone.kinds, schedule)
        dimensions = Dimensions.of(everyone, Zones.of(everyone, zones, drawn), present, priced)
        old_zones = dimensions.zones if present_zones is None else Zones.of(everyone, old, drawn)
        kinds = everyone.kinds[priced & (everyone.kinds.rows > 0)]
        findings = [*everyone.findings, *mismatches(present, kinds, old_zones, dimensions)]
        labels, dates = dimensions.zones.labels, everyone.dates
        # Area means are in the open already, so what is made of them gives nothing away.
        rule_of_privacy = Privacy(1, 1) if everyone.is_public else privacy
        case = Case(
            dimensions,
            AppliedTariff.of(present, old_zones, dimensions),
            shares_of(baseline_share, dimensions),
            rule,
            None if normalised is None else to_normal_weather(normalised, labels, dates),
            target_revenue,
            adjust,
            cap,
            _incomes(everyone.area_ids, areas),
            rule_of_privacy,
        )
        zoned = ~(dimensions.zones.lacking | old_zones.lacking)
        gate = Gate.of(everyone, dimensions, rule_of_privacy, priced, zoned, published)
        gate, proposal = propose(gate, case, announce)
        customers, comparison = gate.customers, proposal.comparison
        after, allowances = comparison.after, _flagged(proposal.allowances, allowed)
        proofs = {
            name: prove(customers, dimensions, each, case.privacy)
            for name, each in (("present", case.before), ("proposed", after))
        }
        drifted, warmed = {}, {}
        futures = () if projections is None else to_projected_climates(projections, labels, dates)
        for scenario, period, climate in futures:
            announce(f"Billing the climate of {period} under {scenario}")
            use = measure_use(customers, dimensions, combined(climate, case.normal))
            later = case.allowances(use, customers.unit).kwh_per_day
            drifted[scenario, period] = allowances.iloc[:, :4].assign(projected_kwh_per_day=later)
            change = comparison._replace(before=after, after=after._replace(climate=climate))
            warmed[scenario, period] = bill_impacts(
                customers, dimensions, change, case.privacy, case.income
            )[0]
        ledger, left_out = gate.accounting(proposal.billed)
    months = dates.to_period("M") if everyone.period is None else everyone.period
    hidden = int((everyone.billed & zoned).sum()) - len(proposal.by_area)
    message = "Areas have too few accounts to show, or would give away one that has."
    action = "They count in their zones, and have no row of their own among the impacts."
    findings += [Finding("areas_not_shown", hidden, message, action)] * (hidden > 0)
    findings += [*left_out, *_cautions(allowances, proposal.steps, cap, zones, old)]
    return RateDesign(
        present=present,
        proposed=after.tariff,
        revenues=proposal.revenues,
        factor=proposal.factor,
        allowances=allowances,
        proof=stack_tables({name: pair[0] for name, pair in proofs.items()}, "tariff"),
        determinants=stack_tables({name: pair[1] for name, pair in proofs.items()}, "tariff"),
        impacts=proposal.impacts,
        by_area=proposal.by_area,
        jumps=boundary_jumps(after, allowances, dimensions, everyone.area_ids, areas),
        phase_in=proposal.steps,
        climate_allowances=stack_tables(drifted, "scenario", "period"),
        climate_impacts=stack_tables(warmed, "scenario", "period").rename(
            columns=lambda c: c.replace("proposed", "projected")
        ),
        lookup=zones.rename("zone").rename_axis("area_id").reset_index(),
        ledger=ledger,
        period=f"{months[0]} to {months[-1]}",
        unit=everyone.unit,
        cap=cap,
        privacy=privacy,
        approximation=everyone.approximation,
        findings=tuple(merge_findings(findings)),
    )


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
    allowances: pd.DataFrame, steps: pd.DataFrame, cap: float, *zonings: pd.Series
) -> list[Finding]:
    names = "zone " + allowances.zone + ", " + allowances.season + ", " + allowances.heating
    names = names.str.replace(", all", "")
    return [
        *finding_if_any(
            "allowance_outside_range",
            names[allowances.flag.ne("")] if "flag" in allowances else [],
            "Allowances lie outside the stated share of average use.",
            "They were kept, and are flagged.",
            "major",
        ),
        *finding_if_any(
            "allowance_borrowed",
            names[allowances.basis != "own use"],
            "Groups have no accounts whose use may be shown.",
            "Their allowance comes from other groups.",
        ),
        *finding_if_any(
            "zones_respelled",
            {pair: 0 for zones in zonings for pair in zones.attrs.get("respelled", ())},
            "A zone's name is spelt in several ways.",
            "They were taken to be one zone.",
        ),
        *finding_if_any(
            "cap_not_met",
            steps.year[steps.largest_group_rise_pct > 100 * cap].unique(),
            "Even over ten years, some group's bill rises by more than the cap in a year.",
            "The phase-in is shown all the same.",
            "major",
        ),
    ]
