"""The zones: how far they can be relied on, and how they compare with others and with climate."""

from __future__ import annotations

import calendar

import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.plots.zones import plot_confidence, plot_cycles, plot_zone_map
from ecmicro.report.content import Block, Listing, Picture, Section, listing
from ecmicro.zones.existing import ZoneComparison
from ecmicro.zones.selection import PENALTY_PER_ZONE, STABLE, PieceTradeOff
from ecmicro.zones.snapping import Snapping
from ecmicro.zones.zoning import Zoning

METHODS = {
    "spatial": "a search for connected, compact zones that many resamples of the years agree on",
    "kmeans": "k-means, which takes no account of the map",
    "ward": "Ward's method, merging only neighbours",
    "dtw": "dynamic time warping of up to a month, which takes no account of the map",
    "softdtw": "soft dynamic time warping of up to a month, which takes no account of the map",
    "kshape": "k-Shape, which takes no account of the map",
}
SURE = 0.7
MOST_CROSSTAB_COLUMNS = 10


def zones_section(zoning: Zoning, snapping: Snapping | None = None) -> Section:
    """Show the map, the annual cycles and the size of each zone."""
    how = "The zones were given, not drawn here."
    if zoning.settings:
        how = (
            f"Areas with like patterns were grouped by {METHODS[zoning.settings.method]}. "
            "Zones are numbered from the most winter-peaking to the most summer-peaking."
        )
    blocks: list[Block] = [
        Picture(
            plot_zone_map(zoning),
            "The zones. An area without usable bills has its neighbours' zone.",
        ),
        "An area's seasonal pattern is its daily use per household in each calendar "
        "month, relative "
        f"to its own average. It shows when homes heat and cool, whatever their size. {how}",
    ]
    if snapping:
        blocks.append(f"Boundaries follow larger units. {snapping.conclusion}")
    blocks += [
        Picture(
            plot_cycles(zoning),
            "Each zone's mean year, in per cent above or below its own average.",
        ),
        _summary(zoning),
    ]
    return Section("The zones", _headlines(zoning), blocks)


def reliability_section(zoning: Zoning, trade_off: PieceTradeOff | None) -> Section:
    """Show held-out fit, confidence, and the curves behind the number of zones and pieces."""
    holdout, conclusions = zoning.holdout, []
    validation = (
        "The data cannot be split into two periods of a year or more with these zones in each, so "
        f"the fit of {zoning.fit:.0%} is on the data that they were drawn from, which "
        "flatters them."
    )
    if holdout and zoning.settings:
        validation = (
            f"The same method was run on {holdout.earlier.period} alone and judged on "
            f"{holdout.later.period}. Those zones explain {holdout.fit:.0%} of the differences in "
            "the later years' seasonal patterns (the held-out fit). Zones drawn on the later years "
            f"agree with them at {holdout.stability:.2f} (the stability: an adjusted Rand index, "
            "1 for the same zones and 0 for unrelated ones)."
        )
        if holdout.stability < STABLE and zoning.worth_drawing:
            conclusions.append(
                "The boundaries are not stable: zones drawn on the earlier and on the later years "
                f"agree at only {holdout.stability:.2f} out of 1. Another number of zones may "
                "hold better."
            )
    elif not zoning.settings:
        validation = f"The zones explain {zoning.fit:.0%} of the differences in seasonal pattern."
    sure = (zoning.confidence[zoning.territory.has_data] >= SURE).mean()
    blocks: list[Block] = [
        validation,
        Picture(
            plot_confidence(zoning),
            "The share of resamples of the years in which an area keeps its zone. It is "
            f"{SURE:.0%} or more for {sure:.0%} of the areas with data; the dark areas "
            "are in doubt.",
        ),
    ]
    if zoning.curve:
        caption = (
            f"Why {count_of(zoning.curve.chosen, 'zone')}: among the numbers that give "
            "stable zones, "
            f"each further zone must add {100 * PENALTY_PER_ZONE:g} points of held-out fit."
        )
        blocks.append(Picture(zoning.curve.plot(), caption))
    if trade_off and trade_off.table.dropna().pieces.nunique() == 1:
        blocks.append("Allowing more pieces would not change the zones.")
    elif trade_off:
        caption = (
            "What more pieces would buy. "
            "Each point is a zoning of the earlier years, judged on the later, and drawn with "
            "less effort than the zones above."
        )
        blocks.append(Picture(trade_off.plot(), caption))
    return Section("How far the zones can be relied on", conclusions, blocks)


def _headlines(zoning: Zoning) -> list[str]:
    areas = count_of(len(zoning.zones), "area")
    if not zoning.worth_drawing:
        return [
            f"The {areas} show no zones worth drawing: their seasonal patterns do not "
            "follow the map "
            "in any lasting way. Any zones below only divide noise."
        ]
    holdout = zoning.holdout if zoning.settings else None
    fit = f"{holdout.fit:.0%}" if holdout else f"{zoning.fit:.0%}"
    headlines = [
        f"The {areas} fall into {count_of(len(zoning.labels), 'zone')} in "
        f"{count_of(zoning.pieces, 'piece')}. The zones explain {fit} of the differences between "
        f"areas in seasonal use{', in years that they were not drawn on' if holdout else ''}."
    ]
    peaks = zoning.summary.dropna(subset="peak_month")
    if len(peaks) > 1:
        lean = pd.Series(
            zoning.territory.summer_over_winter(zoning.cycles.loc[peaks.index].to_numpy()),
            peaks.index,
        )
        first, last = (
            f"{zone_name(zone)} peaks in {calendar.month_name[peaks.peak_month[zone]]}, "
            f"{peaks.peak_pct[zone]:.0f}% above its average"
            for zone in (lean.idxmin(), lean.idxmax())
        )
        headlines.append(f"At one end, {first}; at the other, {last}.")
    return headlines


def _summary(zoning: Zoning) -> Listing:
    columns = {
        "zone": ("Zone", "{}"),
        "areas": ("Areas", "{:,}"),
        "households": ("Households", "{:,.0f}"),
        "patches": ("Patches", "{:,}"),
        "hec": (f"{zoning.panel.unit} per household a month", "{:,.0f}"),
        "peak_month": ("Peak month", "{}"),
        "peak_pct": ("Peak above average", "{:.0f}%"),
        "confidence": ("Mean confidence", "{:.0%}"),
    }
    summary = zoning.summary.reset_index()
    summary["peak_month"] = summary.peak_month.map(dict(enumerate(calendar.month_name)))
    caption = "The zones in figures."
    if summary.patches.sum() > zoning.pieces:
        caption += " Patches include detached land, which is not counted among the pieces."
    return listing(summary, columns, caption, list(zone_colours(zoning.labels).values()))


def comparison_section(comparison: ZoneComparison) -> Section:
    """Set the zones beside an existing zoning."""
    ours, theirs = comparison.table.to_dict("records")
    name = "" if comparison.other.name == "existing" else f"{comparison.other.name}: "
    conclusion = (
        f"The existing zoning ({name}{count_of(theirs['zones'], 'zone')} in "
        f"{count_of(theirs['pieces'], 'piece')}) explains {theirs['fit']:.0%} where these zones "
        f"explain {ours['fit']:.0%}. Adopting them would move {comparison.moved_share:.0%} of "
        f"{comparison.counted}."
    )
    validation = (
        "Both are judged on the later years, with our zones drawn on the earlier years alone."
        if comparison.held_out
        else "There are too few years to hold any out, so the comparison flatters our zones."
    )
    blocks: list[Block] = [
        f"{conclusion} That is {comparison.moved:,.0f} {comparison.counted}, after each existing "
        f"zone is paired with the new zone that it overlaps most. {validation}",
        Picture(comparison.plot(), "The two zonings. Each map has its own colours."),
    ]
    crosstab = comparison.crosstab
    crosstab = crosstab.rename(index=zone_name, columns=str).rename_axis(
        index="New zone", columns="Existing zone"
    )
    if len(crosstab.columns) > len(crosstab):
        crosstab = crosstab.T
    if len(crosstab.columns) <= MOST_CROSSTAB_COLUMNS:
        headings = [f"column {position}" for position in range(len(crosstab.columns))]
        cells = (
            crosstab.set_axis(headings, axis=1)
            .replace(0, float("nan"))
            .assign(label=crosstab.index)
        )
        columns: dict[str, tuple[str, str]] = {"label": (str(crosstab.index.name), "{}")}
        columns |= {
            key: (label, "{:,.0f}") for key, label in zip(headings, crosstab.columns, strict=True)
        }
        caption = (
            f"{comparison.counted.capitalize()} by {str(crosstab.index.name).lower()} (rows) and "
            f"{str(crosstab.columns.name).lower()} (columns)."
        )
        blocks.append(listing(cells, columns, caption))
    return Section("Against the existing zones", [conclusion], blocks)
