"""The rate design: allowances, the revenue proof, and who wins and loses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.io.ids import match_ids
from ecmicro.plots.layers import zone_name
from ecmicro.plots.rates import change_layer
from ecmicro.report.content import Block, Listing, Picture, Section, listing
from ecmicro.report.sections.data import ledger_listing

if TYPE_CHECKING:
    import geopandas as gpd

    from ecmicro.rates.design import RateDesign

MOST_ROWS = 20


def rates_sections(design: RateDesign, areas: gpd.GeoDataFrame | None = None) -> list[Section]:
    """Return a section on the tariff and one on its impacts."""
    mark = " Approximate." if design.approximation else ""
    before, after = design.revenues
    allowances = design.allowances.kwh_per_day
    opening = (
        f"{'Approximately, the' if design.approximation else 'The'} proposed allowances run from "
        f"{allowances.min():g} to {allowances.max():g} {design.unit} a day, and prices change by "
        f"{design.factor - 1:+.1%} to bring in {after:,.0f} from the use of {design.period} "
        f"({round(after / (before or 1) - 1, 4) + 0:+.2%} on the present tariff)."
    )
    left_out = {"rates_withheld_for_privacy", "rates_no_zone"}
    if count := sum(each.count for each in design.findings if each.code in left_out):
        opening += (
            f" That is from {design.impacts.accounts.iloc[0]:,} accounts, and leaves out "
            f"the bills, or some months, of {count:,}."
        )
    blocks: list[Block] = [
        f"Zones change the size of a tier, not its price. Both tariffs are applied to the use of "
        f"{design.period}, with no response to price, and money is in the tariff's currency. "
        f"Accounts are left out unless their groups have {design.privacy}, and the means of groups "
        "are rounded so that they hide any one account."
        + (
            f" All figures are approximate: {design.approximation}." if design.approximation else ""
        ),
        _allowances(design, mark),
        _proof(design, mark),
    ]
    if len(design.ledger) > 2:
        blocks.append(ledger_listing(design.ledger, design.unit))
    return [Section("The proposed tariff", [opening], blocks), _impacts(design, areas, mark)]


def _allowances(design: RateDesign, mark: str) -> Listing:
    rows = design.allowances
    label = (rows.season + ", " + rows.heating).str.replace(r"^all, |, all$", "", regex=True)
    spelled = rows.kwh_per_day.map(str) + rows.get("flag", rows.zone.str[:0]).ne("").map(
        {True: " *", False: ""}
    )
    wide = rows.assign(label=label, spelled=spelled).pivot(
        index="zone", columns="label", values="spelled"
    )
    wide = wide.loc[rows.zone.unique(), label.unique()].head(2 * MOST_ROWS).reset_index()
    columns = {"zone": ("Zone", zone_name)} | {
        name: ("Allowance" if name == "all" else name.capitalize(), "{:s}")
        for name in wide.columns[1:]
    }
    flagged = (
        " * lies outside the stated range." if spelled.str.contains("*", regex=False).any() else ""
    )
    return listing(wide, columns, f"Allowances, in {design.unit} a day.{flagged}{mark}")


def _proof(design: RateDesign, mark: str) -> Listing:
    sides = {
        name: rows.set_index("line") for name, rows in design.proof.groupby("tariff", sort=False)
    }
    wide = pd.concat(
        {name: rows[["quantity", "price", "revenue"]] for name, rows in sides.items()}, axis=1
    )
    wide.columns = [f"{tariff} {name}" for tariff, name in wide.columns]
    wide.loc["Total", ["present revenue", "proposed revenue"]] = design.revenues
    units = (
        design.proof.groupby("line")
        .unit.first()
        .reindex(wide.index)
        .where(lambda u: u.isin([design.unit, "days"]))
    )
    wide.insert(0, "line", wide.index + (" (" + units + ")").fillna(""))
    spellings = {"quantity": "{:,.0f}", "price": "{:.5f}", "revenue": "{:,.0f}"}
    columns = {"line": ("Line", "{}")} | {
        c: (c.capitalize(), spellings[c.split()[1]]) for c in wide.columns[1:]
    }
    return listing(
        wide, columns, f"The revenue proof. workpapers.xlsx has it with live formulas.{mark}"
    )


def _impacts(design: RateDesign, areas: gpd.GeoDataFrame | None, mark: str) -> Section:
    impacts, about = design.impacts, "about " * bool(design.approximation)
    everyone, worst = impacts.iloc[0], impacts[impacts.by == "worst hit"]
    sentence = (
        f"{about}{everyone.winners_pct:.0f}% of accounts pay less and {everyone.losers_pct:.0f}% "
        "pay more."
    )
    if len(worst):
        top = worst.iloc[0]
        sentence += (
            f" The worst-hit group, {top.group} of use, pays about {top.change_pct:.1f}% "
            f"more ({top.change:,.2f} a month)."
        )
    if (years := design.phase_in.year.max()) > 1:
        rise = design.phase_in.largest_group_rise_pct.max()
        sentence += (
            f" Phased in over {count_of(years, 'year')}, no group's bill rises by over "
            f"{rise:.1f}% a year."
        )
    conclusions = [sentence[0].upper() + sentence[1:]]
    blocks: list[Block] = [
        Picture(
            design.plot(),
            "The change in each group's bills, and the shares of its accounts that win and "
            f"lose.{mark}",
        ),
        _groups(
            impacts[impacts.by.isin(["all", "zone", "season"])].head(MOST_ROWS),
            f"Mean monthly bills.{mark}",
        ),
    ]
    if areas is not None and len(design.by_area):
        from ecmicro.plots.zones import plot_layer

        changes, ids = design.by_area.set_index("area_id").change_pct, areas.index
        layer = change_layer(match_ids(ids, changes.index).map(changes).reindex(ids).astype(float))
        blocks.append(
            Picture(plot_layer(areas, layer), f"The change in each area's mean bill.{mark}")
        )
    if len(worst):
        blocks.append(_groups(worst, f"The worst-hit groups, by zone and decile of use.{mark}"))
    if "area_income" in impacts:
        columns = {
            "group": ("Fifth", "{}"),
            "area_income": ("Area income", "{:,.0f}"),
            "change_pct": ("Change in bill", "{:+.1f}%"),
            "present_burden_pct": ("Present burden", "{:.2f}%"),
            "proposed_burden_pct": ("Proposed burden", "{:.2f}%"),
        }
        caption = (
            "Area-level results: bills as a share of the area's income, not of a household's "
            f"own.{mark}"
        )
        blocks.append(listing(impacts[impacts.by == "area income"], columns, caption))
    if len(design.jumps):
        jump = design.jumps.iloc[0]
        blocks.append(
            f"The largest jump at a boundary is between {zone_name(jump.dearer_zone)} and "
            f"{zone_name(jump.cheaper_zone)}: the same home, using {jump.usage:,.0f} "
            f"{design.unit} a month, pays {about}{jump.jump:,.2f} ({jump.jump_pct:.1f}%) more "
            "in the first."
        )
    if len(design.climate_impacts):
        blocks.append(_drift(design, mark))
    return Section("What happens to bills", conclusions, blocks)


def _groups(rows: pd.DataFrame, caption: str) -> Listing:
    names = rows.group.where(rows.by != "zone", rows.group.map(zone_name)).replace(
        "all", "All accounts"
    )
    columns = {
        "group": ("Group", lambda name: name[0].upper() + name[1:]),
        "accounts": ("Accounts", "{:,}"),
        "present_bill": ("Present", "{:,.2f}"),
        "proposed_bill": ("Proposed", "{:,.2f}"),
        "change": ("Change", "{:+,.2f}"),
        "change_pct": ("In %", "{:+.1f}%"),
        "losers_pct": ("Pay more", "{:.0f}%"),
    }
    return listing(rows.assign(group=names), columns, caption)


def _drift(design: RateDesign, mark: str) -> Listing:
    keys, later = ["scenario", "period"], design.climate_allowances
    drift = (100 * (later.projected_kwh_per_day / later.kwh_per_day - 1)).groupby(
        [later.scenario, later.period]
    )
    rows = design.climate_impacts.query("by == 'all'").join(drift.agg(["min", "max"]), on=keys)
    columns = {
        "scenario": ("Scenario", "{}"),
        "period": ("Period", "{}"),
        "change_pct": ("Revenue", "{:+.1f}%"),
        "min": ("Least change in an allowance", "{:+.1f}%"),
        "max": ("Most", "{:+.1f}%"),
    }
    caption = (
        "The drift under a projected climate: revenue if the tariff stood, and allowances if set "
        f"again.{mark}"
    )
    return listing(rows, columns, caption)
